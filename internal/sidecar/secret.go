package sidecar

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"extauthz/pkg/limit"
)

// minKeySecret is the fewest bytes that keep a short key from being found by trying secrets too.
const minKeySecret = 16

// ReadHasher returns the hasher for --key-secret-file, or nil if path is empty.
func ReadHasher(path string) (*limit.Hasher, error) {
	if path == "" {
		return nil, nil
	}
	secret, err := readSecret(path)
	if err != nil {
		return nil, fmt.Errorf("--key-secret-file: %w", err)
	}
	if len(secret) < minKeySecret {
		return nil, fmt.Errorf("--key-secret-file: %s holds %d bytes, want at least %d; try `openssl rand -hex 32`", path, len(secret), minKeySecret)
	}
	return limit.NewHasher([]byte(secret)), nil
}

// ReadAdminToken returns the token in --admin-token-file, or none if path is empty.
func ReadAdminToken(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	token, err := readSecret(path)
	if err != nil {
		return "", fmt.Errorf("--admin-token-file: %w", err)
	}
	return token, nil
}

// readSecret returns a file's text, less the white space that editors add.
func readSecret(path string) (string, error) {
	data, err := readText(path)
	if err != nil {
		return "", err
	}
	secret := strings.TrimSpace(string(data))
	if secret == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return secret, nil
}

// readText reads a file by its byte order mark, if it has one. PowerShell's > writes UTF-16.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}
