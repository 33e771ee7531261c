package sidecar

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"
)

// listenForChecks binds HOST:PORT or unix:PATH, and returns the bound address in the same form.
func listenForChecks(address string) (net.Listener, string, error) {
	path, unix := strings.CutPrefix(address, "unix:")
	if !unix {
		l, err := listenTCP("--listen", address)
		if err != nil {
			return nil, "", err
		}
		return l, l.Addr().String(), nil
	}

	path = strings.TrimPrefix(path, "//")
	removeStaleSocket(path)
	l, err := net.Listen("unix", path)
	if err == nil && !strings.HasPrefix(path, "@") {
		// Envoy runs as another user. The socket's folder decides who may reach it.
		if err = os.Chmod(path, 0o666); err != nil {
			err = errors.Join(err, l.Close())
		}
	}
	if err != nil {
		return nil, "", fmt.Errorf("--listen: %w", err)
	}
	return l, "unix:" + path, nil
}

// removeStaleSocket removes a socket that a killed process left behind, and nothing else.
func removeStaleSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
		return
	}
	if conn, err := net.Dial("unix", path); err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // if it stays, listening says so
	}
}

func listenTCP(flag, address string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return nil, ConfigError{fmt.Errorf("%s is %q, want HOST:PORT", flag, address)}
	}
	l, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return l, nil
}
