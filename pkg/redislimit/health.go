package redislimit

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// health is one server's state. Each change is one log line.
type health struct {
	address string
	log     *slog.Logger
	// fault is set while the server is out of use.
	fault atomic.Pointer[error]

	mu      sync.Mutex
	known   bool
	problem string
	since   time.Time
}

func newHealth(address string, log *slog.Logger) *health {
	return &health{address: address, log: log, since: time.Now()}
}

// errOr returns why the server is out of use, or otherwise.
func (h *health) errOr(otherwise error) error {
	if fault := h.fault.Load(); fault != nil {
		return *fault
	}
	return otherwise
}

func (h *health) fail(err error) { h.set(&err, describe(err)) }

// pass puts the server in use. If it has been shedding jobs, that is reported as an outage all the same.
func (h *health) pass(shedding bool) {
	if shedding && h.fault.Load() == nil {
		h.set(nil, describe(errOverloaded))
	} else {
		h.set(nil, "")
	}
}

func (h *health) set(fault *error, problem string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fault.Store(fault)
	if h.known && problem == h.problem {
		return
	}
	h.known, h.problem, h.since = true, problem, time.Now()
	if problem == "" {
		h.log.Info("redis is up", "address", h.address)
	} else {
		h.log.Error("redis is down: rules follow their on_error", "address", h.address, "cause", problem)
	}
}

func (h *health) status() NodeStatus {
	h.mu.Lock()
	defer h.mu.Unlock()
	return NodeStatus{Address: h.address, Problem: h.problem, Since: h.since}
}

// causes explains Redis's refusals, each known by a part of its text. The first that fits is used.
var causes = []struct{ sign, cause string }{
	{"WRONGPASS", "wrong user or password"},
	{"NOAUTH", "Redis wants a password"},
	{"'time'", "Redis refuses the TIME command: grant +time"},
	{"NOPERM", "the ACL user lacks a right"},
	{"can't run this command", "the ACL user may not run one of TIME, MGET and PSETEX: grant +time +mget +psetex"},
	{"no permissions", "the ACL user lacks a right"},
	{"OOM", "Redis is out of memory"},
	{"READONLY", "the server is a replica"},
	{"LOADING", "Redis is loading its data"},
	{"MISCONF", "Redis refuses writes because it cannot save to disk"},
	{"CLUSTERDOWN", "the cluster is down"},
	{"BUSY", "Redis is busy with another script"},
}

// describe names an error's cause in words that stay the same for as long as the cause does.
func describe(err error) string {
	var netErr net.Error
	var opErr *net.OpError
	var dnsErr *net.DNSError
	switch {
	case errors.As(err, &dnsErr):
		return "cannot resolve " + dnsErr.Name
	case errors.As(err, &netErr) && netErr.Timeout():
		return errSlow.Error()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "the connection was closed"
	case errors.As(err, &opErr):
		return opErr.Err.Error()
	}
	// Redis repeats the arguments of a command that it does not know, and HELLO's hold the password.
	text, _, _ := strings.Cut(err.Error(), ", with args")
	if position := strings.LastIndex(text, " script: "); position >= 0 {
		text = text[:position]
	}
	for _, c := range causes {
		if strings.Contains(text, c.sign) {
			return c.cause + " (" + text + ")"
		}
	}
	return text
}
