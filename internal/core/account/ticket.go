package account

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

// ticketClaims are what the link of an invitation or a claim carries.
type ticketClaims struct {
	ID        string `json:"id"`
	ExpiresAt int64  `json:"exp"`
}

func ticketLink(tokens token.Signer, kind token.Kind, id string, expiresAt time.Time) string {
	return tokens.Endpoint + "/sign-in?ticket=" + tokens.Sign(kind, ticketClaims{ID: id, ExpiresAt: expiresAt.Unix()})
}

func (s *Service) readTicket(kind token.Kind, ticket string) (claims ticketClaims, ok bool) {
	ok = s.Tokens.Verify(kind, ticket, &claims) == nil && s.Now().Unix() < claims.ExpiresAt
	return claims, ok
}

// ClaimLink returns a link that makes whoever first signs in through it an
// administrator. It needs no store, so it can be made beside a running instance.
func ClaimLink(keys *vault.Keyring, endpoint string, now time.Time) string {
	return ticketLink(token.Signer{Keys: keys, Endpoint: endpoint}, token.Claim, rand.Text(), now.Add(ClaimLifetime))
}

// IsClaim reports whether a ticket has the form of a claim link's.
func IsClaim(ticket string) bool { return strings.HasPrefix(ticket, string(token.Claim)) }

func (s *Service) redeemClaim(ctx context.Context, ticket string) (changes []store.Change, claimed bool, err error) {
	if !IsClaim(ticket) {
		return nil, false, nil
	}
	claims, ok := s.readTicket(token.Claim, ticket)
	if !ok {
		return nil, false, errBadClaim
	}
	used, err := s.spend(ctx, claims.ID, time.Unix(claims.ExpiresAt, 0), errBadClaim)
	return []store.Change{used}, err == nil, err
}
