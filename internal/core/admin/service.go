// Package admin is what viewers, operators and administrators do to other accounts:
// find them, set their roles, disable them, and invite new ones.
package admin

import (
	"time"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Service checks the actor's role in every method.
type Service struct {
	Store  store.Store
	Tokens token.Signer
	Now    func() time.Time
	// AdminPubkey is the Nostr key, in hex, whose account cannot be demoted or disabled.
	AdminPubkey string
}
