package testbed

import (
	"net"
	"net/url"
	"slices"
	"syscall"

	"github.com/redis/go-redis/v9"
)

// redisReady is common to the start-up line of every Redis and Valkey.
const redisReady = "Ready to accept connections"

// Redis is a running redis-server that keeps nothing on disk.
type Redis struct {
	*Process
	Addr   string        // 127.0.0.1:PORT
	Dir    string        // the server's working folder
	Client *redis.Client // for looking at the server; it knows --requirepass

	args     []string
	password string
}

// RedisProgram returns the server under test: $REDIS_SERVER, or redis-server.
func RedisProgram(t T) string {
	t.Helper()
	return Program(t, "REDIS_SERVER", "redis-server", "run `make redis`")
}

// StartRedis starts an empty Redis, with extra arguments such as
// "--requirepass", "secret".
func StartRedis(t T, args ...string) *Redis {
	t.Helper()
	r := &Redis{Dir: t.TempDir(), args: args}
	if i := slices.Index(args, "--requirepass"); i >= 0 {
		r.password = args[i+1]
	}
	r.Process = StartListening(t, redisReady, func() *Process {
		r.Addr = FreeAddr(t)
		return r.start(t)
	})
	r.Client = redis.NewClient(&redis.Options{Addr: r.Addr, Password: r.password, ReadTimeout: Patience})
	t.Cleanup(func() { _ = r.Client.Close() }) // a test may have closed it already
	return r
}

func (r *Redis) start(t T) *Process {
	t.Helper()
	host, port, err := net.SplitHostPort(r.Addr)
	Must(t, err)
	args := []string{"--bind", host, "--port", port, "--dir", r.Dir, "--save", "", "--appendonly", "no"}
	return Start(t, RedisProgram(t), append(args, r.args...)...)
}

// URL returns the server's redis:// URL, with its password if it has one.
func (r *Redis) URL() string {
	u := url.URL{Scheme: "redis", Host: r.Addr}
	if r.password != "" {
		u.User = url.UserPassword("", r.password)
	}
	return u.String()
}

// Restart kills the server if it is running, and starts it again on the same
// port with the same arguments.
func (r *Redis) Restart() {
	t := r.t
	t.Helper()
	r.Kill()
	r.Process = StartListening(t, redisReady, func() *Process { return r.start(t) })
}

// Freeze suspends the server: connections still open, and nothing is answered.
func (r *Redis) Freeze() { r.Signal(syscall.SIGSTOP) }

// Thaw resumes a frozen server.
func (r *Redis) Thaw() { r.Signal(syscall.SIGCONT) }
