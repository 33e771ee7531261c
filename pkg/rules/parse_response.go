package rules

import (
	"encoding/json"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
	"gopkg.in/yaml.v3"

	"extauthz/internal/text"
	"extauthz/internal/yamltree"
	"extauthz/pkg/limit"
	"extauthz/pkg/rules/internal/attr"
)

// Bounds on a denial. Envoy refuses a response whose headers pass 60 KiB or number 100.
const (
	maxResponseBody    = 64 << 10
	maxResponseHeaders = 32
	maxHeaderValue     = 1024
)

var (
	defaultResponse = Response{Status: http.StatusTooManyRequests, QuotaHeaders: true}

	placeholderText = regexp.MustCompile(`\{\{\s*(\.?[\w-]+)\s*\}\}`)
	statusRange     = regexp.MustCompile(`^(?:([1-5])[xX][xX]|([1-5]\d\d)(?:\s*-\s*([1-5]\d\d))?)$`)
	framingHeaders  = []string{"content-length", "transfer-encoding", "connection", "keep-alive", "upgrade", "te", "host"}
)

func (p *parser) parseResponse(n *yaml.Node) Response {
	f, r := p.Fields(n, responseFields), defaultResponse
	if s, ok := p.Word(f.Get("status"), "`status`"); ok {
		r.Status, _ = strconv.Atoi(s) // zero if it is no number
		if r.Status < 200 || r.Status > 599 {
			p.Errorf(f.Get("status"), "`status` is %s; write an HTTP status from 200 to 599, such as 429", text.Quote(s))
		}
	}
	if s, ok := p.Scalar(f.Get("body"), "`body`"); ok {
		r.body = p.parseBody(f.Get("body"), s)
		r.ContentType = guessContentType(r.AppendBody(nil, "1", "1", "1"))
	}
	if s, ok := p.Word(f.Get("content_type"), "`content_type`"); ok {
		r.ContentType = s
		if !validContentType(s) {
			p.Errorf(f.Get("content_type"), "%s is not a content type; write one such as `application/json`", text.Quote(s))
		}
	}
	r.Headers = p.parseHeaders(f.Get("headers"))
	r.QuotaHeaders = p.Boolean(f.Get("quota_headers"), "`quota_headers`", true)
	return r
}

func (p *parser) parseBody(n *yaml.Node, s string) (pieces []bodyPiece) {
	if len(s) > maxResponseBody {
		p.Errorf(n, "`body` is longer than %d KB; write a shorter one", maxResponseBody>>10)
		return nil
	}
	start := 0
	for _, at := range placeholderText.FindAllStringSubmatchIndex(s, -1) {
		name := s[at[2]:at[3]]
		i := yamltree.FindWord(placeholders, name)
		if i < 0 {
			p.Errorf(n, "unknown placeholder %s; %s", text.Quote(s[at[0]:at[1]]), text.Advise(name, placeholders))
			continue
		}
		pieces, start = append(pieces, bodyPiece{s[start:at[0]], i}), at[1]
	}
	return append(pieces, bodyPiece{s[start:], len(placeholders)})
}

func guessContentType(body []byte) string {
	if json.Valid(body) && strings.ContainsAny(string(body), "{[") {
		return "application/json"
	}
	return "text/plain; charset=utf-8"
}

func validContentType(s string) bool {
	media, _, err := mime.ParseMediaType(s)
	return err == nil && strings.Contains(media, "/") && validHeaderValue(s)
}

func validHeaderValue(s string) bool {
	return len(s) <= maxHeaderValue && httpguts.ValidHeaderFieldValue(s) && utf8.ValidString(s)
}

func (p *parser) parseHeaders(n *yaml.Node) (headers []Header) {
	if n == nil {
		return nil
	}
	if n.Kind != yaml.MappingNode || len(n.Content) > 2*maxResponseHeaders {
		p.Errorf(n, "`headers` is a map of at most %d headers; write each as `name: value`, with no dash", maxResponseHeaders)
		return nil
	}
	names := map[string]*yaml.Node{}
	for i := 0; i < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		h, ok := Header{Name: p.headerName(key)}, false
		if p.HasValue(key, value) {
			h.Value, ok = p.Word(value, "a header")
		}
		switch {
		case h.Name == "" || !ok:
		case names[h.Name] != nil:
			p.Errorf(key, "%s is already set on line %d; keep one", text.Quote(h.Name), names[h.Name].Line)
		case h.Name == "content-type":
			p.Errorf(key, "`content-type` is not set here; write `content_type` beside `headers`")
		case slices.Contains(framingHeaders, h.Name):
			p.Errorf(key, "`%s` is for Envoy to set; remove it", h.Name)
		case !validHeaderValue(h.Value):
			p.Errorf(value, "a header's value is one line of at most %d bytes; write it so", maxHeaderValue)
		case placeholderText.MatchString(h.Value):
			p.Errorf(value, "placeholders work only in `body`; write plain text here, as `Retry-After` and the quota headers are sent anyway")
		}
		headers = append(headers, h)
		names[h.Name] = key
	}
	return headers
}

func (p *parser) parseAfterResponse(r *Rule, rule yamltree.Fields) {
	f := p.Fields(rule.Get("after_response"), afterFields)
	if f == nil {
		return
	}
	r.Provisional = true
	if r.shape.Algorithm == limit.LeakyBucket {
		p.Errorf(rule.Name("after_response"), "`after_response` does not work with `leaky_bucket`, whose turns cannot be given back; use `token_bucket`")
	}
	for _, item := range p.Items(f.Get("count"), "`count`") {
		if s, ok := p.Word(item, "a status"); ok {
			statuses, ok := parseStatuses(s)
			r.AfterResponse.Count = append(r.AfterResponse.Count, statuses)
			if !ok {
				p.Errorf(item, "%s is not a status; write one such as `401`, `5xx` or `500-504`, or a list of them", text.Quote(s))
			}
		}
	}
	if s, ok := p.Word(f.Get("cost"), "`cost`"); ok {
		a, err := attr.Parse(s)
		if err != nil || a.Source != attr.FromHeader {
			p.Errorf(f.Get("cost"), "%s is not a response header; write `header.NAME`, and put the estimate in the rule's own `cost`", text.Quote(s))
			return
		}
		r.AfterResponse.CostHeader = a.Name
	}
}

func parseStatuses(s string) (r StatusRange, ok bool) {
	m := statusRange.FindStringSubmatch(s)
	if m == nil {
		return r, false
	}
	from, to := m[2], m[3]
	if m[1] != "" {
		from, to = m[1]+"00", m[1]+"99"
	} else if to == "" {
		to = from
	}
	r.From, _ = strconv.Atoi(from) // three digits each
	r.To, _ = strconv.Atoi(to)
	return r, r.From <= r.To
}
