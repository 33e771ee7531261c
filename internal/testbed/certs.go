package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Certs holds the paths of a private CA's PEM files. The server's certificate is for 127.0.0.1 and localhost.
type Certs struct {
	CA, ServerCert, ServerKey, ClientCert, ClientKey string

	client *tls.Config
}

// NewCerts makes a new CA, and a certificate each for a server and a client.
func NewCerts(t T) *Certs {
	t.Helper()
	var ca *x509.Certificate
	var caKey *ecdsa.PrivateKey
	// The first certificate signs itself, and then the others.
	issue := func(name string) (certFile, keyFile string) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		Must(t, err)
		cert := &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
			DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
			BasicConstraintsValid: true, IsCA: ca == nil, KeyUsage: x509.KeyUsageDigitalSignature,
		}
		if ca == nil {
			ca, caKey, cert.KeyUsage = cert, key, x509.KeyUsageCertSign
		}
		certDER, err := x509.CreateCertificate(rand.Reader, cert, ca, key.Public(), caKey)
		Must(t, err)
		keyDER, err := x509.MarshalPKCS8PrivateKey(key)
		Must(t, err)
		return WriteFile(t, name+".crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))),
			WriteFile(t, name+".key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
	}
	c := &Certs{}
	c.CA, _ = issue("ca")
	c.ServerCert, c.ServerKey = issue("server")
	c.ClientCert, c.ClientKey = issue("client")

	pair, err := tls.LoadX509KeyPair(c.ClientCert, c.ClientKey)
	Must(t, err)
	c.client = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{pair}}
	c.client.RootCAs.AppendCertsFromPEM([]byte(ReadFile(t, c.CA)))
	return c
}

// Client returns a configuration that trusts the CA and presents the client's certificate.
func (c *Certs) Client() *tls.Config { return c.client.Clone() }

// TLSRedis is a Redis that also has a TLS port, where it requires a client certificate.
type TLSRedis struct {
	*Redis
	TLSAddr string
}

// StartRedisTLS is [StartRedis] with a TLS port.
func StartRedisTLS(t T, certs *Certs, args ...string) *TLSRedis {
	t.Helper()
	addr := FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	args = append([]string{"--tls-port", port, "--tls-ca-cert-file", certs.CA, "--tls-cert-file", certs.ServerCert, "--tls-key-file", certs.ServerKey}, args...)
	return &TLSRedis{StartRedis(t, args...), addr}
}

// URL returns the rediss:// URL, without a password.
func (r *TLSRedis) URL() string { return "rediss://" + r.TLSAddr }
