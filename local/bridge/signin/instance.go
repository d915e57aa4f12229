// Package signin connects a program on this computer to an instance, as a
// public OAuth client, and keeps its tokens. The bridge and `satchel login` share it.
package signin

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/transport/api"
)

// requestTimeout outlasts the instance's own deadline for a request.
const requestTimeout = 45 * time.Second

// Instance is a Satchel instance and the way to reach it.
type Instance struct {
	// Origin is its endpoint, with no final slash.
	Origin string
	HTTP   *http.Client
}

// NewInstance takes an instance's address or any URL of it. caCertFile is that of Transport.
func NewInstance(address, caCertFile string) (Instance, error) {
	origin, err := OriginOf(address)
	if err != nil {
		return Instance{}, err
	}
	transport, err := Transport(caCertFile)
	if err != nil {
		return Instance{}, err
	}
	return Instance{Origin: origin, HTTP: &http.Client{
		Transport: transport,
		Timeout:   requestTimeout,
		// A redirect could carry a token elsewhere, or send a payment again.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// MCPURL is the instance's MCP endpoint, and the resource that its tokens are for.
func (i Instance) MCPURL() string { return i.Origin + api.MCPPath }

// ParseAddress reads a pasted URL, and finds the origin in it. With no scheme it
// is https, or on this computer http.
func ParseAddress(address string) (given *url.URL, origin string, err error) {
	if address = pasted.Trim(address); !strings.Contains(address, "://") {
		address = "//" + address
	}
	if given, err = url.Parse(address); err != nil {
		return nil, "", errors.New("give the instance's address or MCP URL, such as https://satchel.example.com")
	}
	if given.Scheme == "" {
		if given.Scheme = "https"; egress.Loopback(given.Hostname()) {
			given.Scheme = "http"
		}
	}
	origin, err = app.Origin(given.Scheme + "://" + given.Host)
	return given, origin, err
}

// OriginOf returns the origin of any URL of an instance, if tokens may go there.
func OriginOf(address string) (string, error) {
	given, origin, err := ParseAddress(address)
	if err == nil && Unencrypted(given) {
		return "", fmt.Errorf("%s would carry tokens unencrypted. Use https://, with --ca-cert for a private authority", origin)
	}
	return origin, err
}

// Unencrypted reports whether requests to u would cross a network unencrypted.
func Unencrypted(u *url.URL) bool { return u.Scheme != "https" && !egress.Loopback(u.Hostname()) }

// Transport trusts the PEM certificates in caCertFile, if given, beside the system's.
func Transport(caCertFile string) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone() //nolint:errcheck // It always is one.
	if caCertFile != "" {
		roots, err := rootsWith(caCertFile)
		if err != nil {
			return nil, app.BadSetting("ca-cert", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return transport, nil
}

func rootsWith(file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file) //nolint:gosec // The user names the file.
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM([]byte(strings.ReplaceAll(string(text), "\ufeff", ""))) {
		return nil, fmt.Errorf("%s holds no PEM certificate. It should be plain text with an unindented -----BEGIN CERTIFICATE----- line; openssl x509 -inform der converts a binary one", file)
	}
	return roots, nil
}
