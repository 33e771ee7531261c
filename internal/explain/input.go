package explain

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"extauthz/pkg/rules"
)

// DefaultIP is the peer of a request that names none. It is reserved for documentation.
const DefaultIP = "203.0.113.1"

// An Input is a request as one would give it to curl.
type Input struct {
	// Method is GET by default, or POST if there is a body.
	Method string `json:"method"`
	// URL may leave out the scheme, or be a path alone.
	URL string `json:"url"`
	// Headers are each "Name: value". As in curl, "Name:" leaves out a header that would be
	// implied, and "Name;" sends an empty one.
	Headers []string `json:"headers"`
	// Body is a form, unless Headers give another content type.
	Body string `json:"body"`
	// IP is the peer's address, or empty for [DefaultIP].
	IP string `json:"ip"`
}

// An InputError is a mistake in one field of an [Input].
type InputError struct {
	// Field is "method", "url", "headers" or "ip".
	Field string
	// Index is the header at fault, for "headers".
	Index int
	error
}

// Request returns the request as curl would send it and Envoy would present it. The path is not
// cleaned, and no User-Agent or Accept is made up. An error is an [*InputError].
func (in Input) Request() (*rules.Request, error) {
	r := &rules.Request{Method: cmp.Or(strings.TrimSpace(in.Method), http.MethodGet), Body: in.Body}
	if in.Body != "" && strings.TrimSpace(in.Method) == "" {
		r.Method = http.MethodPost
	}
	if !httpguts.ValidHeaderFieldName(r.Method) { // both are tokens
		return nil, &InputError{Field: "method", error: fmt.Errorf("%.80q is not a method; write one such as GET or POST", in.Method)}
	}
	peer, err := netip.ParseAddr(cmp.Or(strings.TrimSpace(in.IP), DefaultIP))
	if err != nil {
		return nil, &InputError{Field: "ip", error: fmt.Errorf("%.80q is not an address; write one such as 198.51.100.7 or 2001:db8::7", in.IP)}
	}
	origin, path, err := splitURL(strings.TrimSpace(in.URL))
	if err != nil {
		return nil, &InputError{Field: "url", error: err}
	}
	r.Peer, r.Host, r.Path = peer.String(), origin.Host, path
	if err := setHeaders(r, in.Headers, impliedHeaders(origin, in.Body)); err != nil {
		return nil, err
	}
	return r, nil
}

// setHeaders gives a request the headers in lines, then the implied ones that no line names.
func setHeaders(r *rules.Request, lines []string, implied []rules.Header) error {
	for i, line := range lines {
		h, sent, err := parseHeader(line)
		if err != nil {
			return &InputError{Field: "headers", Index: i, error: err}
		}
		implied = slices.DeleteFunc(implied, func(other rules.Header) bool { return other.Name == h.Name })
		if sent && h.Name == "host" {
			r.Host = h.Value
		} else if sent {
			r.Headers = append(r.Headers, h)
		}
	}
	r.Headers = append(r.Headers, implied...)
	return nil
}

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// splitURL leaves the path and query as typed, since their spelling is what rules are tried against.
func splitURL(raw string) (origin *url.URL, path string, err error) {
	const example = "write one such as https://example.com/login, or just /login"
	if raw == "" {
		return nil, "", errors.New("the URL is empty; " + example)
	}
	if strings.ContainsFunc(raw, func(c rune) bool { return c <= ' ' || c == 0x7f }) {
		return nil, "", fmt.Errorf("the URL %.80q has a space or a control character; write a space as %%20", raw)
	}
	rest, _, _ := strings.Cut(raw, "#")
	scheme := "http"
	if before, after, found := strings.Cut(rest, "://"); found && !strings.ContainsAny(before, "/?") {
		scheme, rest = before, after
	} else if strings.HasPrefix(rest, "/") {
		rest = "localhost" + rest
	}
	authority := rest
	if i := strings.IndexAny(rest, "/?"); i >= 0 {
		authority, path = rest[:i], rest[i:]
	}
	origin, err = url.Parse(scheme + "://" + authority)
	if err != nil || origin.Hostname() == "" || defaultPorts[origin.Scheme] == "" {
		return nil, "", fmt.Errorf("%.80q is not an HTTP URL; %s", raw, example)
	}
	origin.Host = strings.TrimSuffix(origin.Host, defaultPorts[origin.Scheme])
	return origin, "/" + strings.TrimPrefix(path, "/"), nil
}

func impliedHeaders(origin *url.URL, body string) []rules.Header {
	headers := []rules.Header{{Name: "x-forwarded-proto", Value: origin.Scheme}}
	if origin.User != nil {
		password, _ := origin.User.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(origin.User.Username() + ":" + password))
		headers = append(headers, rules.Header{Name: "authorization", Value: "Basic " + credentials})
	}
	if body != "" {
		headers = append(headers,
			rules.Header{Name: "content-type", Value: "application/x-www-form-urlencoded"},
			rules.Header{Name: "content-length", Value: strconv.Itoa(len(body))})
	}
	return headers
}

// parseHeader reads one of [Input.Headers]. sent is false for "Name:".
func parseHeader(line string) (h rules.Header, sent bool, err error) {
	name, value, found := strings.Cut(line, ":")
	value = strings.Trim(value, " \t\r\n")
	sent = value != ""
	if !found {
		name, found = strings.CutSuffix(strings.TrimSpace(line), ";")
		sent = true
	}
	name = strings.TrimSpace(name)
	if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return h, false, fmt.Errorf("%.80q is not a header; write `Name: value`, on one line", line)
	}
	return rules.Header{Name: strings.ToLower(name), Value: value}, sent, nil
}
