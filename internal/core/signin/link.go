package signin

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
)

// ClaimLifetime is how long a link from ClaimLink works.
const ClaimLifetime = time.Hour

var errBadClaim = fault.New(fault.Forbidden, "This link was used, has expired or is for another endpoint. Run `satchel admin claim` again.")

// linkClaims are the signed content of the token in an invitation or claim link.
type linkClaims struct {
	ID        string `json:"id"`
	ExpiresAt int64  `json:"exp"`
}

func signInLink(tokens token.Signer, kind token.Kind, id string, expiresAt time.Time) string {
	return tokens.Endpoint + "/sign-in?ticket=" + tokens.Sign(kind, linkClaims{ID: id, ExpiresAt: expiresAt.Unix()})
}

func (s *Service) readLinkToken(kind token.Kind, linkToken string) (claims linkClaims, ok bool) {
	ok = s.Tokens.Verify(kind, linkToken, &claims) == nil && s.Now().Unix() < claims.ExpiresAt
	return claims, ok
}

// ClaimLink returns a link that makes whoever first signs in through it an
// administrator. It needs no store, so it can be made beside a running instance.
func ClaimLink(keys *vault.Keyring, endpoint string, now time.Time) string {
	return signInLink(token.Signer{Keys: keys, Endpoint: endpoint}, token.Claim, rand.Text(), now.Add(ClaimLifetime))
}

// IsClaim reports whether a token has a claim link's prefix. It does not verify it.
func IsClaim(linkToken string) bool { return strings.HasPrefix(linkToken, string(token.Claim)) }

// redeemClaim returns the change that uses up a claim link. Any other token gives no
// changes and no error.
func (s *Service) redeemClaim(ctx context.Context, linkToken string) (changes []store.Change, claimed bool, err error) {
	if !IsClaim(linkToken) {
		return nil, false, nil
	}
	claims, ok := s.readLinkToken(token.Claim, linkToken)
	if !ok {
		return nil, false, errBadClaim
	}
	used, err := s.useOnce(ctx, claims.ID, time.Unix(claims.ExpiresAt, 0), errBadClaim)
	return []store.Change{used}, err == nil, err
}
