package testbed

import (
	"context"
	"fmt"
	"net"
	"strings"
)

// Sentinel is a primary and its replica, watched by one sentinel that is quick to fail over.
type Sentinel struct {
	Primary, Replica *Redis
	Addr             string // the sentinel's
}

// StartSentinel starts the three, with one password for all, and returns once a failover is possible.
func StartSentinel(t T, password string) *Sentinel {
	t.Helper()
	args := []string{"--requirepass", password, "--masterauth", password, "--repl-diskless-sync-delay", "0"}
	s := &Sentinel{Primary: StartRedis(t, args...), Replica: StartRedis(t, args...)}
	host, port, _ := net.SplitHostPort(s.Primary.Addr)
	Must(t, s.Replica.Client.Do(context.Background(), "replicaof", host, port).Err())
	Eventually(t, "the replica to sync", s.Replica.inSync)

	StartListening(t, "+slave", func() *Process {
		s.Addr = FreeAddr(t)
		_, own, _ := net.SplitHostPort(s.Addr)
		config := strings.Join([]string{
			"bind 127.0.0.1", "port " + own, "dir " + t.TempDir(), "requirepass " + password,
			fmt.Sprintf("sentinel monitor main %s %s 1", host, port), "sentinel auth-pass main " + password,
			"sentinel down-after-milliseconds main 1000", "sentinel failover-timeout main 3000", "",
		}, "\n")
		return Start(t, RedisProgram(t), WriteFile(t, "sentinel.conf", config), "--sentinel")
	})
	return s
}

// URL names the sentinel and the primary that it watches.
func (s *Sentinel) URL() string {
	return fmt.Sprintf("redis://:%s@%s?master_name=main", s.Primary.password, s.Addr)
}
