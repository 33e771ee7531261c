package sidecar

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"extauthz/pkg/redislimit"
)

// Config has a field for each flag of `extauthz serve`.
type Config struct {
	Rules                         string
	Listen, Metrics, Admin        string
	AdminTokenFile, KeySecretFile string
	TLSCert, TLSKey, TLSClientCA  string

	Redis, RedisPrefix, RedisPasswordFile string
	RedisCA, RedisCert, RedisKey          string
	RedisTimeout                          time.Duration

	Log     *slog.Logger
	Version string
}

// A ConfigError means that the flags make no sense, alone or together.
type ConfigError struct{ error }

func (c *Config) newLimiter(onBatch func(jobs int)) (*redislimit.Limiter, error) {
	if c.Redis == "" && c.RedisPasswordFile+c.RedisCA+c.RedisCert != "" {
		return nil, ConfigError{errors.New("a password or a certificate for Redis is given, but --redis is not")}
	}
	o := redislimit.Options{URL: c.Redis, Prefix: c.RedisPrefix, Timeout: c.RedisTimeout, Log: c.Log, OnBatch: onBatch}
	if c.RedisPasswordFile != "" {
		o.Password = func() (string, error) { return readSecret(c.RedisPasswordFile) }
		if _, err := o.Password(); err != nil {
			return nil, fmt.Errorf("--redis-password-file: %w", err)
		}
	}
	var err error
	if o.TLS, err = c.redisTLS(); err != nil {
		return nil, err
	}
	limiter, err := redislimit.New(o)
	if err != nil {
		return nil, ConfigError{err}
	}
	return limiter, nil
}
