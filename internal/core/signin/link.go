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

// linkClaims are the signed content of the token in an invitation or claim link.
type linkClaims struct {
	ID        string `json:"id"`
	ExpiresAt int64  `json:"exp"`
}

func signInLink(tokens token.Signer, kind token.Kind, id string, expiresAt time.Time) string {
	return tokens.Endpoint + "/sign-in?ticket=" + tokens.Sign(kind, linkClaims{ID: id, ExpiresAt: expiresAt.Unix()})
}

// readLinkToken fails with FORBIDDEN, and a message that ends in remedy.
func (s *Service) readLinkToken(kind token.Kind, linkToken, remedy string) (claims linkClaims, err error) {
	if s.Tokens.Verify(kind, linkToken, &claims) != nil {
		return claims, fault.New(fault.Forbidden, "This link is incomplete or garbled, or is for another address. Check that all of it was copied. %s", remedy)
	}
	if s.Now().Unix() >= claims.ExpiresAt {
		return claims, fault.New(fault.Forbidden, "This link has expired. %s", remedy)
	}
	return claims, nil
}

// Link is what an invitation or a claim link offers.
type Link struct {
	Claim bool
	// Name is the one that an invited account starts with.
	Name string
}

// CheckLink applies a sign-in's checks to a link's token, and uses nothing up. It fails
// with FORBIDDEN if the link does not work.
func (s *Service) CheckLink(ctx context.Context, linkToken string) (Link, error) {
	if _, claimed, err := s.redeemClaim(ctx, linkToken); claimed || err != nil {
		return Link{Claim: claimed}, err
	}
	invitation, err := s.openInvitation(ctx, linkToken)
	if err != nil {
		return Link{}, err
	}
	return Link{Name: invitation.Value.Note}, nil
}

// ClaimLink returns a link that makes whoever first signs in through it an
// administrator. It needs no store, so it can be made beside a running instance.
func ClaimLink(keys *vault.Keyring, endpoint string, now time.Time) string {
	return signInLink(token.Signer{Keys: keys, Endpoint: endpoint}, token.Claim, rand.Text(), now.Add(ClaimLifetime))
}

// redeemClaim returns the change that uses up a claim link. Any other token gives no
// changes and no error.
func (s *Service) redeemClaim(ctx context.Context, linkToken string) (changes []store.Change, claimed bool, err error) {
	if !strings.HasPrefix(linkToken, string(token.Claim)) {
		return nil, false, nil
	}
	const remedy = "Run “satchel admin claim” for a new one."
	claims, err := s.readLinkToken(token.Claim, linkToken, remedy)
	if err != nil {
		return nil, false, err
	}
	used, err := s.useOnce(ctx, claims.ID, time.Unix(claims.ExpiresAt, 0), fault.New(fault.Forbidden, "This link was used already. %s", remedy))
	return []store.Change{used}, err == nil, err
}
