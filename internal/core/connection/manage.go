package connection

import (
	"context"
	"fmt"
	"reflect"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Manage changes a live connection's terms. edit may run more than once.
func (s *Service) Manage(ctx context.Context, actor account.Actor, id string, edit func(*Terms)) (changed Summary, err error) {
	err = store.Retry(ctx, func() error {
		state, err := s.loadExisting(ctx, actor.AccountID, id)
		if err != nil {
			return err
		}
		c, now := &state.Connection.Value, s.Now()
		if reason := state.Ended(now); reason != "" {
			return fault.New(fault.Conflict, "%s", reason.Explain())
		}
		old, terms := c.Terms, c.clone()
		edit(&terms)
		if terms, err = terms.clean(&state.Account.Value, now); err != nil {
			return err
		}
		if terms.widens(old) && !actor.Fresh {
			return account.ErrStaleSignIn
		}
		c.Terms = terms
		changed = state.summary(now)
		if reflect.DeepEqual(terms, old) {
			return nil
		}
		summary := fmt.Sprintf("The connection of “%s” was changed (%s).", c.ClientName, terms.describe())
		return store.Save(ctx, s.Store, state.Connection.Put(), s.audit(c, "connection.changed", summary))
	})
	if err != nil {
		return Summary{}, err
	}
	return changed, nil
}
