package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const clientPatience = 30 * time.Second

// A Client calls a sidecar's admin API.
type Client struct {
	// Address is HOST:PORT, or a URL for a listener behind a proxy.
	Address string
	// Token is empty if the listener needs none.
	Token string
}

// Call makes the call named usage, reset, ban or unban. If the sidecar refuses it, the error is an [*Error].
func (c Client) Call(ctx context.Context, name string, t Target) (*Standing, error) {
	request, err := c.newRequest(ctx, name, t)
	if err != nil {
		return nil, err
	}
	// A key and the token go to the address given and nowhere else: through no proxy, and after no redirect.
	client := &http.Client{
		Transport: &http.Transport{DisableKeepAlives: true}, Timeout: clientPatience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach an admin listener at %s: %w", request.URL.Host, errors.Unwrap(err))
	}
	defer func() { _ = response.Body.Close() }()

	var answer struct {
		Standing
		Error
	}
	switch err := json.NewDecoder(response.Body).Decode(&answer); {
	case err == nil && answer.Message != "":
		return nil, &Error{Status: response.StatusCode, Message: answer.Message}
	case err != nil || len(answer.Callers) == 0:
		return nil, fmt.Errorf("%s answered %s, and not as an admin listener does; is that the port of serve's --admin?", request.URL.Host, response.Status)
	}
	return &answer.Standing, nil
}

func (c Client) newRequest(ctx context.Context, name string, t Target) (*http.Request, error) {
	base := c.Address
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	address, err := url.JoinPath(base, "api", name)
	if err != nil {
		return nil, fmt.Errorf("the admin address is neither HOST:PORT nor a URL: %w", errors.Unwrap(err))
	}
	body, _ := json.Marshal(t) // strings always marshal
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	return request, nil
}
