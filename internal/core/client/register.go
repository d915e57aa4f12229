package client

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const (
	maxRedirectURIs = 20
	secretPrefix    = "satchel_cs_" //nolint:gosec // Only the prefix.
	unnamed         = "Unnamed app"
)

// ErrRedirectURI is behind every refusal of a registration's redirect URIs.
var ErrRedirectURI = errors.New("client: invalid redirect URI")

// Metadata is the part of a client's description that Satchel reads. The rest,
// grant types among it, is dropped.
type Metadata struct {
	Name         string   `json:"client_name"`
	RedirectURIs []string `json:"redirect_uris"`
	Method       string   `json:"token_endpoint_auth_method"`
	// Methods is what a client that talks to many servers can fall back on.
	Methods []string `json:"token_endpoint_auth_methods_supported"`
}

// Registration is the answer to a client that registered. Only here is its secret known.
type Registration struct {
	Client
	Method, Secret string
}

// Register gives a client its ID, and stores nothing.
func (s *Service) Register(m Metadata) (Registration, error) {
	if err := checkRedirectURIs(m.RedirectURIs); err != nil {
		return Registration{}, fault.New(fault.InvalidArgument, "%v.", err).Because(ErrRedirectURI)
	}
	r := Registration{Client: Client{Name: m.name(), RedirectURIs: m.RedirectURIs, CreatedAt: s.Now().UTC()}, Method: m.method()}
	if r.Method != MethodNone {
		r.Secret = secretPrefix + rand.Text() + rand.Text()
		r.SecretDigest = token.Digest(r.Secret)
	}
	r.ID = s.signID(r.Client)
	return r, nil
}

func checkRedirectURIs(uris []string) error {
	if len(uris) == 0 || len(uris) > maxRedirectURIs {
		return fmt.Errorf("redirect_uris must list 1 to %d URIs", maxRedirectURIs)
	}
	for i, uri := range uris {
		if _, err := DestinationOf(uri); err != nil {
			return fmt.Errorf("redirect_uris[%d] %w", i, err)
		}
	}
	return nil
}

// Named reports whether the client gave a name of its own.
func (c Client) Named() bool { return c.Name != unnamed }

func (m Metadata) name() string { return cmp.Or(label.Clean(m.Name), unnamed) }

// method takes the client's first choice that Satchel has. RFC 7591 sets the
// default, and lets a server answer with another value than was asked for.
func (m Metadata) method() string {
	for _, method := range append([]string{m.Method}, m.Methods...) {
		if slices.Contains(Methods, method) {
			return method
		}
	}
	if m.Method == "" {
		return MethodBasic
	}
	return MethodNone
}
