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
	"extauthz/internal/yamltree"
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

func (p *parser) step(n *yaml.Node, f yamltree.Fields, now time.Time) step {
	s := step{line: n.Line, at: now, request: p.send(f.Get("send")), times: 1, respond: p.respond(f.Get("respond"))}
	if f.Has("times") {
		s.times = p.number(f.Get("times"), "`times`", 1, mostTimes)
	}
	hadRoom := p.requests <= mostRequests
	p.requests += s.times
	if hadRoom && p.requests > mostRequests {
		p.Errorf(n, "the file sends more than %d requests; split it, or test a smaller limit", mostRequests)
	}
	if f.Get("expect") != nil {
		s.line, s.expect = f.Name("expect").Line, p.expect(f.Get("expect"))
	}
	return s
}

func (p *parser) send(n *yaml.Node) *rules.Request {
	f := p.Fields(n, sendFields)
	p.require(n, f, "`send`", "url")
	r := p.request(f)
	r.Claims = p.object(f.Get("jwt"), "`jwt`")
	r.Principal, _ = p.trimmed(f.Get("principal"), "`principal`")
	context, metadata := p.object(f.Get("context"), "`context`"), p.object(f.Get("metadata"), "`metadata`")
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
func (p *parser) request(f yamltree.Fields) *rules.Request {
	var in explain.Input
	var hasURL bool
	in.URL, hasURL = p.Word(f.Get("url"), "`url`")
	in.Method, _ = p.trimmed(f.Get("method"), "`method`")
	in.IP, _ = p.trimmed(f.Get("ip"), "`ip`")
	headers := p.headers(f.Get("headers"))
	for _, h := range headers {
		in.Headers = append(in.Headers, h.forCurl())
	}
	var isJSON bool
	in.Body, isJSON = p.body(f.Get("body"))
	if isJSON && !slices.ContainsFunc(headers, func(h header) bool { return h.Name == "content-type" }) {
		in.Headers = append(in.Headers, "content-type: application/json")
	}

	r, err := in.Request()
	if err == nil {
		return r
	}
	if mistake, located := errors.AsType[*explain.InputError](err); located && hasURL {
		at := f.Get(mistake.Field)
		if mistake.Field == "headers" {
			at = headers[mistake.Index].at
		}
		p.Check(at, err)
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
		body, _ = p.Scalar(n, "`body`")
		return body, false
	}
	encoded, err := json.Marshal(p.data(n))
	if err != nil {
		p.Errorf(n, "`body` cannot be written as JSON; remove its YAML tags")
	}
	return string(encoded), true
}

func (p *parser) respond(n *yaml.Node) *engine.Response {
	f := p.Fields(n, respondFields)
	if f == nil {
		return nil
	}
	r := &engine.Response{Status: http.StatusOK}
	if f.Has("status") {
		r.Status = p.status(f.Get("status"))
	}
	for _, h := range p.headers(f.Get("headers")) {
		r.Headers = append(r.Headers, h.Header)
	}
	return r
}
