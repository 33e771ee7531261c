// Package faults puts a fault-injecting proxy in front of a server. It is apart from testbed so
// that only tests link toxiproxy.
package faults

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"extauthz/internal/testbed"
)

// A Proxy passes TCP connections to a server, until told to misbehave.
type Proxy struct {
	Addr string

	t     testbed.T
	proxy *toxiproxy.Proxy
	cut   bool
}

// StartProxy listens on a free loopback port.
func StartProxy(t testbed.T, server string) *Proxy {
	t.Helper()
	api := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	p := &Proxy{t: t, Addr: testbed.FreeAddr(t), cut: true}
	p.proxy = toxiproxy.NewProxy(api, "proxy", p.Addr, server)
	p.Heal()
	t.Cleanup(p.proxy.Stop)
	return p
}

// Delay holds each reply back.
func (p *Proxy) Delay(d time.Duration) {
	p.add("latency", fmt.Sprintf(`{"latency": %d}`, d.Milliseconds()))
}

// Swallow lets commands through, and discards their replies.
func (p *Proxy) Swallow() { p.add("timeout", `{"timeout": 0}`) }

// Truncate lets commands through, and closes each connection after one more byte of reply.
func (p *Proxy) Truncate() { p.add("limit_data", `{"bytes": 1}`) }

// Cut closes every connection, and refuses new ones.
func (p *Proxy) Cut() {
	p.cut = true
	p.proxy.Stop()
}

// Heal ends every fault.
func (p *Proxy) Heal() {
	p.t.Helper()
	p.proxy.Toxics.ResetToxics(context.Background())
	if p.cut {
		p.cut = false
		testbed.Eventually(p.t, "the proxy to listen", func() bool { return p.proxy.Start() == nil })
	}
}

func (p *Proxy) add(kind, attributes string) {
	p.t.Helper()
	toxic := fmt.Sprintf(`{"type": %q, "stream": "downstream", "attributes": %s}`, kind, attributes)
	if _, err := p.proxy.Toxics.AddToxicJson(strings.NewReader(toxic)); err != nil {
		p.t.Fatalf("adding the fault %s: %v", kind, err)
	}
}
