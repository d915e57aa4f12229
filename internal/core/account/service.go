package account

import (
	"time"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Service changes an owner's spending limits and mail address, and lists their activity.
type Service struct {
	Store   store.Store
	Tokens  token.Signer
	Now     func() time.Time
	Limiter *ratelimit.Limiter
	// Mail is nil when none is configured.
	Mail mail.Sender
	// Sandbox allows the demo account.
	Sandbox bool
}
