package settings

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// The states of registration, as flags and the API spell them.
const (
	Open   = "open"
	Closed = "closed"
)

// Registration is what the operator set for the first sign-in of people who were not invited.
type Registration struct {
	// Closed holds until an administrator chooses, and always if Fixed is set.
	Closed, Fixed bool
}

// ClosedUnder reports whether registration is closed, given the stored settings.
func (r Registration) ClosedUnder(stored Settings) bool {
	if r.Fixed || stored.Registration == "" {
		return r.Closed
	}
	return stored.Registration == Closed
}

// StateUnder is ClosedUnder as Open or Closed.
func (r Registration) StateUnder(stored Settings) string {
	if r.ClosedUnder(stored) {
		return Closed
	}
	return Open
}

// ClosedNow is ClosedUnder the current settings.
func (r Registration) ClosedNow(ctx context.Context, s store.Store) (bool, error) {
	if r.Fixed {
		return r.Closed, nil
	}
	stored, err := Load(ctx, s)
	return r.ClosedUnder(stored), err
}

// choose stores only a change, so that saving the other settings on a laptop
// does not leave registration open once the instance is public.
func (r Registration) choose(stored *Settings, actor account.Actor, state string) error {
	switch current := r.StateUnder(*stored); {
	case state != Open && state != Closed:
		return fault.New(fault.InvalidArgument, "Registration is either open or closed.")
	case state == current:
		return nil
	case r.Fixed:
		return fault.New(fault.Conflict, "Registration is kept %s by --registration (SATCHEL_REGISTRATION). Start the instance without it to choose here.", current)
	case state == Open && !actor.Fresh:
		return account.ErrStaleSignIn
	}
	stored.Registration = state
	return nil
}
