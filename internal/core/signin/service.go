// Package signin is how people prove who they are: Nostr keys, passkeys, invitation
// and claim links, and the cookies and API tokens that a sign-in gives.
package signin

import (
	"time"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Service signs people in and manages their credentials.
type Service struct {
	Store  store.Store
	Tokens token.Signer
	Now    func() time.Time
	// AdminPubkey is the Nostr key, in hex, whose account is always an administrator.
	AdminPubkey string
	// Closed refuses the first sign-in of anyone who was not invited.
	Closed bool
	// Sandbox allows the demo account.
	Sandbox bool
}
