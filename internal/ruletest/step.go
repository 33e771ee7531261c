package ruletest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"gopkg.in/yaml.v3"

	"extauthz/internal/engine"
	"extauthz/internal/explain"
	"extauthz/pkg/rules"
)

// A step sends one request, some number of times, at one instant.
type step struct {
	line    int
	at      time.Time
	request *rules.Request
	times   int
	// respond is nil if no report of the response ever comes.
	respond *engine.Response
	expect  []check
}

func (p *parser) step(n *yaml.Node, f fields, now time.Time) step {
	s := step{line: n.Line, at: now, request: p.send(f.get("send")), times: 1, respond: p.respond(f.get("respond"))}
	if f.has("times") {
		s.times = p.number(f.get("times"), "`times`", 1, mostTimes)
	}
	hadRoom := p.requests <= mostRequests
	p.requests += s.times
	if hadRoom && p.requests > mostRequests {
		p.errorf(n, "the file sends more than %d requests; split it, or test a smaller limit", mostRequests)
	}
	if f.get("expect") != nil {
		s.line, s.expect = f["expect"].name.Line, p.expect(f.get("expect"))
	}
	return s
}

func (p *parser) send(n *yaml.Node) *rules.Request {
	f := p.fields(n, "`send`", "method", "url", "ip", "headers", "body", "jwt", "principal", "context", "metadata")
	p.require(n, f, "`send`", "url")
	r := p.request(f)
	r.Claims = p.object(f.get("jwt"), "`jwt`")
	r.Principal, _ = p.scalar(f.get("principal"), "`principal`")
	context, metadata := p.object(f.get("context"), "`context`"), p.object(f.get("metadata"), "`metadata`")
	r.Context = func(name string) string {
		if context[name] == nil {
			return ""
		}
		return fmt.Sprint(context[name])
	}
	r.Metadata = func(namespace string) map[string]any {
		values, _ := metadata[namespace].(map[string]any)
		return values
	}
	return r
}

// request reads the part of a request that curl could send.
func (p *parser) request(f fields) *rules.Request {
	var in explain.Input
	var hasURL bool
	in.URL, hasURL = p.scalar(f.get("url"), "`url`")
	in.Method, _ = p.scalar(f.get("method"), "`method`")
	in.IP, _ = p.scalar(f.get("ip"), "`ip`")
	headers := p.headers(f.get("headers"))
	for _, h := range headers {
		in.Headers = append(in.Headers, h.forCurl())
	}
	var isJSON bool
	in.Body, isJSON = p.body(f.get("body"))
	if isJSON && !slices.ContainsFunc(headers, func(h header) bool { return h.Name == "content-type" }) {
		in.Headers = append(in.Headers, "content-type: application/json")
	}

	r, err := in.Request()
	if err == nil {
		return r
	}
	if mistake, located := errors.AsType[*explain.InputError](err); located && hasURL {
		at := f.get(mistake.Field)
		if mistake.Field == "headers" {
			at = headers[mistake.Index].at
		}
		p.errorf(at, "%v", err)
	}
	return &rules.Request{}
}

func (h header) forCurl() string {
	if h.Value == "" {
		return h.Name + ";"
	}
	return h.Name + ": " + h.Value
}

// body takes text as it is, and writes a map or a list as JSON.
func (p *parser) body(n *yaml.Node) (body string, isJSON bool) {
	if n == nil {
		return "", false
	}
	if n.Kind == yaml.ScalarNode {
		return n.Value, false
	}
	encoded, err := json.Marshal(p.data(n))
	if err != nil {
		p.errorf(n, "`body` cannot be written as JSON; remove its YAML tags")
	}
	return string(encoded), true
}

func (p *parser) respond(n *yaml.Node) *engine.Response {
	f := p.fields(n, "`respond`", "status", "headers")
	if f == nil {
		return nil
	}
	r := &engine.Response{Status: http.StatusOK}
	if f.has("status") {
		r.Status = p.status(f.get("status"))
	}
	for _, h := range p.headers(f.get("headers")) {
		r.Headers = append(r.Headers, h.Header)
	}
	return r
}
