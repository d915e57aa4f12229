// Package signin connects a program on this computer to an instance, as a
// public OAuth client, and keeps its tokens. The bridge and `satchel login` share it.
package signin

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/server"
)

// requestTimeout outlasts the instance's own deadline for a request.
const requestTimeout = 45 * time.Second

// Instance is a Satchel instance and the way to reach it.
type Instance struct {
	// Origin is its endpoint, with no final slash.
	Origin string
	HTTP   *http.Client
}

// NewInstance takes an instance's address or its MCP URL. caCertFile, if given,
// holds PEM certificates to trust beside the system's.
func NewInstance(address, caCertFile string) (Instance, error) {
	origin, err := originOf(address)
	if err != nil {
		return Instance{}, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone() //nolint:errcheck // It always is one.
	if caCertFile != "" {
		roots, err := trusting(caCertFile)
		if err != nil {
			return Instance{}, app.BadSetting("ca-cert", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return Instance{Origin: origin, HTTP: &http.Client{
		Transport: transport,
		Timeout:   requestTimeout,
		// A redirect could carry a token elsewhere, or send a payment again.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// MCPURL is the instance's MCP endpoint, and the resource that its tokens are for.
func (i Instance) MCPURL() string { return i.Origin + "/api/mcp" }

func originOf(address string) (string, error) {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		if address = "//" + address; onThisComputer(address) {
			address = "http:" + address
		} else {
			address = "https:" + address
		}
	}
	origin, err := app.Origin(strings.TrimSuffix(strings.TrimRight(address, "/"), "/api/mcp"))
	switch {
	case err != nil:
		return "", fmt.Errorf("that is neither an instance's address nor its MCP URL: %w", err)
	case strings.HasPrefix(origin, "http:") && !onThisComputer(origin):
		return "", fmt.Errorf("%s would carry tokens unencrypted. Use https://, with --ca-cert for a private authority", origin)
	}
	return origin, nil
}

func onThisComputer(address string) bool {
	u, err := url.Parse(address)
	return err == nil && server.Loopback(u.Hostname())
}

func trusting(file string) (*x509.CertPool, error) {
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
