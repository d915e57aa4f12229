package connection

import (
	"cmp"
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// State is every record that decides whether a connection works.
type State struct {
	Account    *store.Record[account.Account]
	Connection *store.Record[Connection]
	Usage      *store.Record[Usage]
	Settings   *store.Record[settings.Settings]
}

// Load reads a connection's state, and any other records, in one round trip.
func Load(ctx context.Context, s store.Store, accountID, connectionID string, others ...store.Loadable) (State, error) {
	state := State{account.At(accountID), At(accountID, connectionID), usageAt(accountID, connectionID), settings.At()}
	return state, store.Load(ctx, s, append(others, state.Account, state.Connection, state.Usage, state.Settings)...)
}

// Ended says why the connection no longer works, or is empty if it does. It
// does not wait for the sweep to record the end.
func (s State) Ended(now time.Time) EndReason {
	c := &s.Connection.Value
	switch {
	case !s.Connection.Exists() || !s.Account.Exists():
		return Restored
	case !c.EndedAt.IsZero():
		return cmp.Or(c.EndReason, Revoked)
	case c.Epoch != s.Settings.Value.Epoch:
		return Restored
	case !c.Live(now):
		return Expired
	case !c.HasKey() && now.Sub(s.Usage.Value.activeAt()) >= IdleLimit:
		return Idle
	default:
		return ""
	}
}
