package account

import (
	"time"

	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Actor is who makes a change, as services see a caller.
type Actor struct {
	AccountID string
	// Role is the role in force, which for a token may be below the account's.
	Role Role
	// Fresh is true for the owner's cookie within five minutes of signing in.
	Fresh bool
	// SignInID is set when the owner acts by cookie.
	SignInID string
	// Generation is that of the cookie or API token.
	Generation int
	// ConnectionID is set when an agent acts.
	ConnectionID string
}

// ErrStaleSignIn asks the owner to sign in again. Pages look for it with errors.Is.
var ErrStaleSignIn = fault.New(fault.Forbidden, "This needs a sign-in from the last five minutes. Sign in again, then repeat it.")

// RequireFresh returns ErrStaleSignIn unless the actor is Fresh. Call it before any change
// that widens access or redirects money.
func (a Actor) RequireFresh() error {
	if !a.Fresh {
		return ErrStaleSignIn
	}
	return nil
}

// RequireRole returns FORBIDDEN if the actor's role is below least.
func (a Actor) RequireRole(least Role) error {
	if !a.Role.AtLeast(least) {
		return fault.New(fault.Forbidden, "This needs the role %s or a higher one. An app has only USER unless the owner passed a higher role on to it.", least)
	}
	return nil
}

// RequireFreshRole is RequireRole and then RequireFresh.
func (a Actor) RequireFreshRole(least Role) error {
	if err := a.RequireRole(least); err != nil {
		return err
	}
	return a.RequireFresh()
}

// Audit appends to changes an activity entry saying that the actor did something to
// an account. The zero Actor stands for the instance itself.
func (a Actor) Audit(now time.Time, accountID, kind, summary string, changes ...store.Change) []store.Change {
	entry := activity.Entry{AccountID: accountID, Kind: kind, Summary: summary, ConnectionID: a.ConnectionID}
	if a.AccountID != accountID {
		entry.ActorID = a.AccountID
	}
	return append(changes, activity.Record(now, entry))
}
