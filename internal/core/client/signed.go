package client

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/token"
)

// Anyone can register, so a registration is not stored: its client ID carries
// it, signed. No flood of them takes any room, or pushes out an honest one.

const (
	idKind token.Kind = "client_"
	// longestIDWithURI keeps an ID that holds its redirect URI fit for a URL.
	longestIDWithURI = 1000
	uriDigestBytes   = 12
	nonceChars       = 16
)

// signedClient is what a client ID holds.
type signedClient struct {
	Nonce        string `json:"i"`
	Name         string `json:"n"`
	CreatedAt    int64  `json:"t"`
	SecretDigest []byte `json:"s,omitempty"`
	// URI is a client's only redirect URI, which a request may leave out. Else
	// URIDigests stand for them all.
	URI        string   `json:"u,omitempty"`
	URIDigests []string `json:"d,omitempty"`
}

func uriDigest(redirectURI string) string {
	sum := sha256.Sum256([]byte(matchable(redirectURI)))
	return base64.RawURLEncoding.EncodeToString(sum[:uriDigestBytes])
}

// signID returns the ID of a new registration.
func (s *Service) signID(c Client) string {
	signed := signedClient{Nonce: rand.Text()[:nonceChars], Name: c.Name, CreatedAt: c.CreatedAt.Unix()}
	signed.SecretDigest, _ = hex.DecodeString(c.SecretDigest) // token.Digest wrote it.
	if len(c.RedirectURIs) == 1 {
		signed.URI = c.RedirectURIs[0]
		if id := s.Tokens.Sign(idKind, signed); len(id) <= longestIDWithURI {
			return id
		}
		signed.URI = ""
	}
	for _, uri := range c.RedirectURIs {
		signed.URIDigests = append(signed.URIDigests, uriDigest(uri))
	}
	return s.Tokens.Sign(idKind, signed)
}

// fromID reads a registration that no owner has approved yet.
func fromID(tokens token.Signer, clientID string, now time.Time) (Client, error) {
	var signed signedClient
	if tokens.Verify(idKind, clientID, &signed) != nil || now.Sub(time.Unix(signed.CreatedAt, 0)) >= unusedLifetime {
		return Client{}, ErrUnknown
	}
	c := Client{
		ID: clientID, Name: signed.Name, CreatedAt: time.Unix(signed.CreatedAt, 0).UTC(),
		SecretDigest: hex.EncodeToString(signed.SecretDigest), RedirectDigests: signed.URIDigests,
	}
	if signed.URI != "" {
		c.RedirectURIs = []string{signed.URI}
	}
	return c, nil
}
