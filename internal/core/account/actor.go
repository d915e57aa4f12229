package account

import "github.com/satchel-mcp/satchel/internal/platform/fault"

// Actor is who makes a change: what services need to know of a caller.
type Actor struct {
	AccountID string
	// Role is the role in force, which for a token may be below the account's.
	Role Role
	// Fresh is true for the owner's cookie within five minutes of signing in.
	Fresh bool
	// ConnectionID is set when an agent acts.
	ConnectionID string
}

// ErrStaleSignIn asks the owner to sign in again. Pages look for it with errors.Is.
var ErrStaleSignIn = fault.New(fault.Forbidden, "This needs a sign-in from the last five minutes. Sign in again, then repeat it.")

// RequireFresh guards whatever widens access or redirects money.
func (a Actor) RequireFresh() error {
	if !a.Fresh {
		return ErrStaleSignIn
	}
	return nil
}
