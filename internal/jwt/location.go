package jwt

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"
)

const (
	maxKeysSize  = 1 << 20
	fetchTimeout = 10 * time.Second
	maxRedirects = 5
)

// A location is where a JWKS is kept: a URL or a file.
type location struct{ url, file string }

// read returns the JWKS. Its errors leave out the URL, whose user or query may be a credential.
func (l location) read(ctx context.Context, client *http.Client) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, fmt.Errorf("no answer within %v", fetchTimeout))
	defer cancel()
	body, err := l.open(ctx, client)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		err = quoting.Err
	}
	if err != nil {
		return nil, err
	}
	defer func() { _ = body.Close() }()
	data, err := io.ReadAll(io.LimitReader(body, maxKeysSize+1))
	if len(data) > maxKeysSize {
		return nil, fmt.Errorf("the JWKS is larger than %d MiB", maxKeysSize>>20)
	}
	return data, err
}

func (l location) open(ctx context.Context, client *http.Client) (io.ReadCloser, error) {
	if l.file != "" {
		// Opening a pipe could block for ever.
		if info, err := os.Stat(l.file); err == nil && !info.Mode().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file", l.file)
		}
		return os.Open(l.file)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, l.url, nil)
	if err != nil {
		return nil, errors.New("jwks_url is not a valid URL")
	}
	req.Header.Set("User-Agent", "extauthz")
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		_ = resp.Body.Close()
		return nil, fmt.Errorf("the key server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return resp.Body, nil
}

func newClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxResponseHeaderBytes: maxKeysSize, IdleConnTimeout: time.Minute},
		CheckRedirect: func(req *http.Request, via []*http.Request) error {
			if len(via) > maxRedirects {
				return fmt.Errorf("the key server redirected more than %d times", maxRedirects)
			}
			if via[len(via)-1].URL.Scheme == "https" && req.URL.Scheme != "https" {
				return errors.New("the key server redirected from https to http")
			}
			req.Header.Del("Referer") // It would hand the first URL's query to the next server.
			return nil
		},
	}
}
