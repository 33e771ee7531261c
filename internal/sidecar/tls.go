package sidecar

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
)

// listenerTLS returns nil for plain text. The files are read at each handshake, which is rare, so a
// renewed certificate is used at once. While they are unreadable or half replaced, the last good ones serve.
func (c *Config) listenerTLS() (*tls.Config, error) {
	if c.TLSCert == "" {
		if c.TLSClientCA != "" {
			return nil, ConfigError{errors.New("--tls-client-ca needs --tls-cert and --tls-key")}
		}
		return nil, nil
	}
	current, err := keepingLastGood(c.Log, func() (*tls.Config, error) {
		cert, err := readKeyPair(c.TLSCert, c.TLSKey)
		if err != nil {
			return nil, err
		}
		config := &tls.Config{Certificates: []tls.Certificate{*cert}, MinVersion: tls.VersionTLS12}
		if c.TLSClientCA != "" {
			config.ClientAuth = tls.RequireAndVerifyClientCert
			config.ClientCAs, err = readCAs(c.TLSClientCA)
		}
		return config, err
	})
	if err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return current(), nil }}, nil
}

// redisTLS returns nil if no flag asks for more than the system's CAs.
func (c *Config) redisTLS() (*tls.Config, error) {
	if c.RedisCA == "" && c.RedisCert == "" {
		return nil, nil
	}
	config := &tls.Config{}
	var err error
	if c.RedisCA != "" {
		if config.RootCAs, err = readCAs(c.RedisCA); err != nil {
			return nil, err
		}
	}
	if c.RedisCert != "" {
		current, err := keepingLastGood(c.Log, func() (*tls.Certificate, error) { return readKeyPair(c.RedisCert, c.RedisKey) })
		if err != nil {
			return nil, err
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return current(), nil }
	}
	return config, nil
}

// keepingLastGood loads once, and returns a function that loads again or else gives the last success.
func keepingLastGood[T any](log *slog.Logger, load func() (*T, error)) (func() *T, error) {
	first, err := load()
	if err != nil {
		return nil, err
	}
	var good atomic.Pointer[T]
	var failing atomic.Bool
	good.Store(first)
	return func() *T {
		fresh, err := load()
		wasFailing := failing.Swap(err != nil)
		if err == nil {
			good.Store(fresh)
		} else if !wasFailing {
			log.Error("keeping the last good certificate", "error", err)
		}
		return good.Load()
	}, nil
}

func readKeyPair(certFile, keyFile string) (*tls.Certificate, error) {
	certPEM, certErr := readText(certFile)
	keyPEM, keyErr := readText(keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("%s and %s: %w", certFile, keyFile, err)
	}
	return &cert, nil
}

func readCAs(file string) (*x509.CertPool, error) {
	pem, err := readText(file)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return pool, nil
}
