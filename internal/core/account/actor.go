package account

import (
	"strings"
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
	// ByAPIToken is set when a script of the owner's acts.
	ByAPIToken bool
	// Name is the agent's, or else the account's.
	Name string
	// Revision is set if the actor acts through an edit form. See CheckRevision.
	Revision string
}

// AsOwner returns the account's owner as an actor, with no credential.
func (a *Account) AsOwner() Actor { return Actor{AccountID: a.ID, Role: a.Role, Name: a.Name} }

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
		return fault.New(fault.Forbidden, "This needs the role %s or a higher one. An app has only USER unless the owner passed a higher role on to it.", least).
			Plainly("Your account may not do this. An administrator of this instance can give it the role %s.", strings.ToLower(string(least)))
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

// Audit returns the activity entry saying that the actor did something to an account,
// for the caller's own commit. See activity.New for the form of action.
func (a Actor) Audit(now time.Time, accountID, kind, action string, changes ...activity.Change) []store.Change {
	return []store.Change{activity.Record(now, a.Entry(accountID, kind, action, changes...))}
}

// Entry is Audit's entry before it is recorded. The zero Actor stands for Satchel itself.
func (a Actor) Entry(accountID, kind, action string, changes ...activity.Change) activity.Entry {
	by := activity.Actor{Kind: activity.Owner, ID: a.AccountID, Name: a.Name}
	byRole := a.AccountID != accountID || activity.TopicOf(kind) == "instance"
	switch {
	case a.AccountID == "":
		by = activity.Satchel
	case a.ConnectionID != "":
		by.Kind, by.ID = activity.App, a.ConnectionID
	case a.ByAPIToken:
		by.Kind = activity.APIToken
	case byRole && a.Role == Operator:
		by.Kind = activity.Operator
	case byRole:
		by.Kind = activity.Administrator
	}
	entry := activity.New(by, accountID, kind, action, changes...)
	entry.ConnectionID = a.ConnectionID
	if a.AccountID != accountID {
		entry.ActorID = a.AccountID
	}
	return entry
}
