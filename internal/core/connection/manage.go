package connection

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Edit is a change to a connection. What is left zero stays.
type Edit struct {
	// Name is the owner's name for it. An empty one gives an OAuth app its own name back.
	Name *string
	// Terms may run more than once.
	Terms func(*Terms)
}

// Name is the owner's name for the connection, or else the app's own.
func (c *Connection) Name() string { return cmp.Or(c.OwnersName, c.ClientName) }

// Editable is what Manage changes: the name and the terms.
func (c *Connection) Editable() any { return []any{c.Name(), c.Terms} }

func (c *Connection) rename(typed string) error {
	switch name := label.Clean(typed); {
	case c.HasKey() && name == "":
		return fault.New(fault.InvalidArgument, "An agent key needs a name, such as that of the server or job that will use it.")
	case c.HasKey():
		c.ClientName = name
	case name == c.ClientName:
		c.OwnersName = ""
	default:
		c.OwnersName = name
	}
	return nil
}

// Manage changes a live connection's name and terms.
func (s *Service) Manage(ctx context.Context, actor account.Actor, id string, edit Edit) (changed Summary, err error) {
	err = store.Retry(ctx, func() error {
		state, err := s.loadLive(ctx, actor.AccountID, id)
		if err != nil {
			return err
		}
		c, old, now := &state.Connection.Value, state.Connection.Value, s.Now()
		if err := c.apply(edit, &state.Account.Value, now); err != nil {
			return err
		}
		if err := actor.CheckRevision(old.Editable(), c.Editable()); err != nil {
			return err
		}
		changed = state.summary(now)
		var entries []store.Change
		if c.Name() != old.Name() {
			entries = append(entries, s.audit(actor, c, "connection.renamed", "renamed "+old.noun(), activity.Changed("name", activity.Quote(old.Name()), activity.Quote(c.Name()))))
		}
		if !reflect.DeepEqual(c.Terms, old.Terms) {
			changes := activity.Diff(old.values(&state.Account.Value), c.values(&state.Account.Value))
			entries = append(entries, s.audit(actor, c, "connection.changed", "changed "+c.noun(), changes...))
		}
		switch {
		case len(entries) == 0:
			return nil
		case c.widens(old.Terms) && !actor.Fresh:
			return account.ErrStaleSignIn
		}
		return store.Save(ctx, s.Store, append(entries, state.Connection.Put())...)
	})
	if err != nil {
		return Summary{}, err
	}
	return changed, nil
}

func (c *Connection) apply(edit Edit, acct *account.Account, now time.Time) (err error) {
	if edit.Name != nil {
		err = c.rename(*edit.Name)
	}
	if edit.Terms != nil && err == nil {
		terms := c.clone()
		edit.Terms(&terms)
		c.Terms, err = terms.clean(acct, now)
	}
	return err
}

func (s *Service) loadLive(ctx context.Context, accountID, id string) (State, error) {
	state, err := s.loadExisting(ctx, accountID, id)
	if err != nil {
		return state, err
	}
	if reason := state.Ended(s.Now()); reason != "" {
		return state, fault.New(fault.Conflict, "%s", state.Connection.Value.ExplainEnd(reason)).
			Plainly("This connection has ended, so it can no longer be changed.")
	}
	return state, nil
}
