package sidecar

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"extauthz/pkg/limit"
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

// minKeySecret is the fewest bytes that keep a short key from being found by trying secrets too.
const minKeySecret = 16

// ReadSecret returns a file's text, less the byte order mark and the white space that editors add.
func ReadSecret(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(data), "\uFEFF"))
	if secret == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return secret, nil
}

// ReadHasher returns the hasher for a key secret file, or nil if path is empty.
func ReadHasher(path string) (*limit.Hasher, error) {
	if path == "" {
		return nil, nil
	}
	secret, err := ReadSecret(path)
	if err != nil {
		return nil, fmt.Errorf("--key-secret-file: %w", err)
	}
	if len(secret) < minKeySecret {
		return nil, fmt.Errorf("--key-secret-file: %s holds %d bytes, want at least %d; try `openssl rand -hex 32`", path, len(secret), minKeySecret)
	}
	return limit.NewHasher([]byte(secret)), nil
}

func (c *Config) newLimiter(onBatch func(jobs int)) (*redislimit.Limiter, error) {
	if c.Redis == "" && c.RedisPasswordFile+c.RedisCA+c.RedisCert != "" {
		return nil, ConfigError{errors.New("a password or a certificate for Redis is given, but --redis is not")}
	}
	o := redislimit.Options{URL: c.Redis, Prefix: c.RedisPrefix, Timeout: c.RedisTimeout, Log: c.Log, OnBatch: onBatch}
	if c.RedisPasswordFile != "" {
		o.Password = func() (string, error) { return ReadSecret(c.RedisPasswordFile) }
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
