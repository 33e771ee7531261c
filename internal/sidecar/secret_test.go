package sidecar

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"extauthz/internal/testbed"
)

func TestSecretsAndCertificatesAreReadHoweverSaved(t *testing.T) {
	certs := testbed.NewCerts(t)
	for name, save := range map[string]func(string) (string, error){
		"UTF-8":               unicode.UTF8.NewEncoder().String,
		"UTF-8 with its mark": unicode.UTF8BOM.NewEncoder().String,
		"UTF-16":              unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String,
	} {
		file := func(text string) string {
			saved, err := save(strings.ReplaceAll(text, "\n", "\r\n"))
			if err != nil {
				t.Fatal(err)
			}
			return testbed.WriteFile(t, "saved", saved)
		}
		if got, err := readSecret(file("s3crét\n")); got != "s3crét" {
			t.Errorf("%s: the secret is %q, %v", name, got, err)
		}
		if _, err := readCAs(file(testbed.ReadFile(t, certs.CA))); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if _, err := readKeyPair(file(testbed.ReadFile(t, certs.ServerCert)), file(testbed.ReadFile(t, certs.ServerKey))); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestASecretNeedNotBeText(t *testing.T) {
	const random = "\x80\x00\xff\xfe\xc3"
	if got, err := readSecret(testbed.WriteFile(t, "secret", random)); got != random {
		t.Errorf("got %q, %v", got, err)
	}
}
