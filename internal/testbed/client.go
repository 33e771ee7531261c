package testbed

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
)

// Client sends HTTP/1.1 requests to one server, with their paths exactly as
// given. It follows no redirect, and is safe for concurrent use.
type Client struct {
	t         T
	addr      string
	transport *http.Transport
}

// Response is an answer, read to its end.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// NewClient returns a client of the server at addr whose connections come from
// the loopback address source, or from any if that is empty. Prefer 127.0.0.2
// and up: for 127.0.0.1, Envoy adds the machine's own address to
// X-Forwarded-For.
func NewClient(t T, addr, source string) *Client {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(source)}}
	transport := &http.Transport{
		DialContext:           dialer.DialContext,
		DisableCompression:    true,
		MaxIdleConnsPerHost:   256,
		ResponseHeaderTimeout: Patience,
	}
	t.Cleanup(transport.CloseIdleConnections)
	return &Client{t: t, addr: addr, transport: transport}
}

// Get is [Client.Do] for a GET.
func (c *Client) Get(target string, headers ...string) Response {
	c.t.Helper()
	return c.Do(http.MethodGet, target, "", headers...)
}

// Do is [Client.Try], with any error fatal.
func (c *Client) Do(method, target, body string, headers ...string) Response {
	c.t.Helper()
	resp, err := c.Try(method, target, body, headers...)
	Must(c.t, err)
	return resp
}

// Try sends one request. target is a path and query, neither cleaned nor
// escaped. Each header is "Name: value", and may repeat; "Host: name" and
// "Transfer-Encoding: chunked" work too.
func (c *Client) Try(method, target, body string, headers ...string) (Response, error) {
	req, err := http.NewRequest(method, "http://"+c.addr, strings.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	req.URL.Opaque = target
	if strings.HasPrefix(target, "//") {
		// Opaque would be taken for a host. RawPath is also sent as it is.
		if req.URL, err = url.Parse("http://" + c.addr + target); err != nil {
			return Response{}, err
		}
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		value = strings.TrimSpace(value)
		switch strings.ToLower(name) {
		case "host":
			req.Host = value
		case "transfer-encoding":
			req.TransferEncoding = []string{value}
		default:
			req.Header.Add(name, value)
		}
	}
	resp, err := c.transport.RoundTrip(req)
	if err != nil {
		return Response{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	return Response{Status: resp.StatusCode, Header: resp.Header, Body: string(data)}, err
}

// StartUpstream serves h, over HTTP/1.1 and cleartext HTTP/2, as the
// application behind Envoy, and returns its address. A nil h answers 200 "ok".
func StartUpstream(t T, h http.HandlerFunc) string {
	if h == nil {
		h = func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			_, _ = io.WriteString(w, "ok\n")
		}
	}
	s := httptest.NewUnstartedServer(h)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s.Listener.Addr().String()
}
