// Package signin is how people prove who they are: Nostr keys, passkeys, invitation
// and claim links, and the cookies and API tokens that a sign-in gives.
package signin

import (
	"time"

	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Service signs people in and manages their credentials.
type Service struct {
	Store  store.Store
	Tokens token.Signer
	Now    func() time.Time
	// AdminPubkey is the Nostr key, in hex, whose account is always an administrator.
	AdminPubkey string
	// Registration decides on the first sign-in of anyone who was not invited.
	Registration settings.Registration
	// NewAccountsPerDay is how many such people get in while it is open.
	NewAccountsPerDay int
	Limiter           *ratelimit.Limiter
	// Sandbox allows the demo account.
	Sandbox bool

	onlyAccountID string
}

// OnlyAs returns a service whose sign-ins are refused unless they are to that account,
// which it therefore never creates. An empty ID allows any.
func (s *Service) OnlyAs(accountID string) *Service {
	limited := *s
	limited.onlyAccountID = accountID
	return &limited
}
