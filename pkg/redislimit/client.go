package redislimit

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// connections is a pool's size: one for each trip, and one each for probes, the bans beacon and topology.
const connections = mostTrips + 3

var errBadURL = errors.New("the Redis URL is malformed: want redis://[user:password@]host[:port][/db], " +
	"rediss://… or unix:///path, with any of / ? # % in a password percent-encoded")

// A target is where Redis is and how to log in, before its topology is known.
type target struct {
	options  Options
	url      *url.URL
	node     *redis.Options         // unless sentinel is set
	seeds    []string               // the URL's own address, then its addr parameters
	sentinel *redis.FailoverOptions // nil unless the URL has master_name
}

// A link is a client whose topology is known.
type link struct {
	client atomic.Pointer[redis.UniversalClient]
	// On a cluster, cluster is the client. Elsewhere reopen makes another like it, and only is the one shard.
	cluster *redis.ClusterClient
	reopen  func() redis.UniversalClient
	only    *shard
}

func newLink(client redis.UniversalClient, reopen func() redis.UniversalClient) *link {
	k := &link{reopen: reopen}
	k.client.Store(&client)
	k.cluster, _ = client.(*redis.ClusterClient)
	return k
}

// parseTarget never quotes the URL in an error, since it may hold a password.
func parseTarget(o Options) (*target, error) {
	u, err := url.Parse(strings.TrimSpace(o.URL))
	if err != nil || !slices.Contains([]string{"redis", "rediss", "unix"}, u.Scheme) ||
		u.Fragment != "" || u.Scheme != "unix" && (u.Hostname() == "" || strings.Contains(u.Path, "@")) {
		return nil, errBadURL
	}
	if o.TLS != nil && u.Scheme != "rediss" {
		return nil, errors.New("a CA or a client certificate for Redis needs a rediss:// URL")
	}
	t := &target{options: o, url: u}
	if query := u.Query(); query.Has("master_name") {
		if t.sentinel, err = redis.ParseFailoverURL(u.String()); err == nil {
			t.seeds = t.sentinel.SentinelAddrs
		}
	} else {
		more, single := query["addr"], *u
		query.Del("addr")
		single.RawQuery = query.Encode()
		if t.node, err = redis.ParseURL(single.String()); err == nil {
			t.seeds = append([]string{t.node.Addr}, more...)
		}
	}
	switch {
	case err != nil && strings.Contains(u.RawQuery, "@"):
		return nil, errBadURL
	case err != nil:
		return nil, fmt.Errorf("the Redis URL: %w", err)
	}
	return t, nil
}

// ioTimeout is longer than callers wait, so that one slow reply does not cost the connection.
func (t *target) ioTimeout() time.Duration { return max(500*time.Millisecond, 2*t.options.Timeout) }

// connect returns a link with a client of the kind that the server calls for.
func (t *target) connect(ctx context.Context) (*link, error) {
	if t.sentinel != nil {
		return newLink(t.sentinelClient(), t.sentinelClient), nil
	}
	var err error
	for _, seed := range t.seeds {
		var k *link
		if k, err = t.connectThrough(ctx, seed); err == nil {
			return k, nil
		}
	}
	return nil, err
}

func (t *target) connectThrough(ctx context.Context, seed string) (*link, error) {
	client := t.nodeClient(seed)
	// HELLO tells the server's mode, and needs no ACL right.
	hello, err := client.Do(ctx, "HELLO", 2).Slice()
	mode := ""
	if at := slices.Index(hello, any("mode")); at >= 0 && at+1 < len(hello) {
		mode, _ = hello[at+1].(string)
	}
	if err == nil && mode != "cluster" && mode != "sentinel" {
		return newLink(client, func() redis.UniversalClient { return t.nodeClient(seed) }), nil
	}
	_ = client.Close() // it has nothing to flush
	switch {
	case err != nil:
		return nil, err
	case mode == "sentinel":
		return nil, errors.New("this is a sentinel: add ?master_name=NAME to the URL")
	}
	return t.clusterLink(ctx)
}

// The three clients below never retry, and skip the handshake steps that a script call does not need.

func (t *target) nodeClient(addr string) *redis.Client {
	o, timeout := *t.node, t.ioTimeout()
	o.Addr, o.TLSConfig, o.CredentialsProviderContext = addr, t.secure(o.TLSConfig), t.credentials(o.Username, o.Password)
	o.Protocol, o.DisableIdentity, o.MaxRetries, o.DialerRetries = 2, true, -1, 1
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = timeout, timeout, timeout
	o.PoolSize, o.PipelinePoolSize = connections, -1
	return redis.NewClient(&o)
}

func (t *target) sentinelClient() redis.UniversalClient {
	o, timeout := *t.sentinel, t.ioTimeout()
	if o.Username == "" && o.Password == "" {
		// With no login of their own, the data nodes share the sentinels'.
		o.Username, o.Password = o.SentinelUsername, o.SentinelPassword
		if t.options.Password != nil && o.SentinelPassword == "" {
			o.SentinelPassword, _ = t.options.Password() // a failure shows at the first connection
		}
	}
	o.TLSConfig, o.CredentialsProviderContext = t.secure(o.TLSConfig), t.credentials(o.Username, o.Password)
	o.Protocol, o.DisableIdentity, o.MaxRetries, o.DialerRetries = 2, true, -1, 1
	// A dial includes asking the sentinels, and must outlast one that is silent.
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = 2*timeout, timeout, timeout
	o.PoolSize, o.PipelinePoolSize = connections, -1
	return redis.NewFailoverClient(&o)
}

func (t *target) clusterLink(ctx context.Context) (*link, error) {
	o, err := redis.ParseClusterURL(t.url.String())
	if err != nil {
		return nil, fmt.Errorf("the server is a cluster, which this URL does not suit: %w", err)
	}
	timeout := t.ioTimeout()
	o.TLSConfig, o.CredentialsProviderContext = t.secure(o.TLSConfig), t.credentials(o.Username, o.Password)
	o.Protocol, o.DisableIdentity, o.MaxRetries, o.DialerRetries = 2, true, -1, 1
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = timeout, timeout, timeout
	o.PoolSize, o.PipelinePoolSize = connections, -1
	o.MinRetryBackoff, o.ClusterStateReloadInterval = -1, 10*time.Second
	o.ReadOnly, o.RouteByLatency, o.RouteRandomly = false, false, false
	client := redis.NewClusterClient(o)
	// Loading the slot map now means that no request ever waits for it.
	if _, err := client.MasterForKey(ctx, ""); err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return newLink(client, nil), nil
}

// secure adds the caller's trust and certificates to what the URL asks for.
func (t *target) secure(fromURL *tls.Config) *tls.Config {
	given := t.options.TLS
	if fromURL == nil || given == nil {
		return fromURL
	}
	config := fromURL.Clone()
	config.RootCAs, config.Certificates, config.GetClientCertificate = given.RootCAs, given.Certificates, given.GetClientCertificate
	return config
}

func (t *target) credentials(user, password string) func(context.Context) (string, string, error) {
	return func(context.Context) (string, string, error) {
		if t.options.Password == nil {
			return user, password, nil
		}
		current, err := t.options.Password()
		return user, current, err
	}
}
