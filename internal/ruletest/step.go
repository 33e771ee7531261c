package ruletest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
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
	if p.requests += s.times; p.requests > mostRequests && p.requests-s.times <= mostRequests {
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
	headers, typed := p.headers(f.get("headers")), false
	for _, h := range headers {
		line := h.Name + ": " + h.Value
		if h.Value == "" {
			line = h.Name + ";"
		}
		in.Headers, typed = append(in.Headers, line), typed || h.Name == "content-type"
	}
	if body := f.get("body"); body != nil && body.Kind == yaml.ScalarNode {
		in.Body = body.Value
	} else if body != nil {
		encoded, err := json.Marshal(p.data(body))
		if err != nil {
			p.errorf(body, "`body` cannot be written as JSON; remove its YAML tags")
		}
		if in.Body = string(encoded); !typed {
			in.Headers = append(in.Headers, "content-type: application/json")
		}
	}

	r, err := in.Request()
	if mistake := (*explain.InputError)(nil); hasURL && errors.As(err, &mistake) {
		at := f.get(mistake.Field)
		if mistake.Field == "headers" {
			at = headers[mistake.Index].at
		}
		p.errorf(at, "%v", err)
	}
	if err != nil {
		return &rules.Request{}
	}
	return r
}

func (p *parser) respond(n *yaml.Node) *engine.Response {
	f := p.fields(n, "`respond`", "status", "headers")
	if f == nil {
		return nil
	}
	r := &engine.Response{Status: http.StatusOK}
	if f.has("status") {
		r.Status = p.number(f.get("status"), "`status`", 100, 599)
	}
	for _, h := range p.headers(f.get("headers")) {
		r.Headers = append(r.Headers, h.Header)
	}
	return r
}
