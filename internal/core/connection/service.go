package connection

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// MaxPerAccount bounds an account's live connections.
const MaxPerAccount = 100

var errNotFound = fault.New(fault.NotFound, "This account has no connection with that ID.")

// Service makes, changes and ends connections, and issues their tokens.
type Service struct {
	Store  store.Store
	Tokens token.Signer
	Now    func() time.Time
}

// State is every record that decides whether a connection works.
type State struct {
	Account    *store.Record[account.Account]
	Connection *store.Record[Connection]
	Use        *store.Record[Use]
	Settings   *store.Record[settings.Settings]
}

// Load reads a connection's state, and any other records, in one round trip.
func Load(ctx context.Context, s store.Store, accountID, connectionID string, others ...store.Loadable) (State, error) {
	state := State{account.At(accountID), At(accountID, connectionID), useAt(accountID, connectionID), settings.At()}
	return state, store.Load(ctx, s, append(others, state.Account, state.Connection, state.Use, state.Settings)...)
}

// Ended says why the connection no longer works, or is empty if it does. It
// does not wait for the sweep to record the end.
func (s State) Ended(now time.Time) EndReason {
	c := &s.Connection.Value
	switch {
	case !s.Connection.Exists() || !s.Account.Exists():
		return Restored
	case !c.EndedAt.IsZero() && c.EndReason == "":
		return Revoked
	case !c.EndedAt.IsZero():
		return c.EndReason
	case c.Epoch != s.Settings.Value.Epoch:
		return Restored
	case !c.Live(now):
		return Expired
	case now.Sub(s.Use.Value.activeAt()) >= IdleLimit:
		return Idle
	default:
		return ""
	}
}

// roster lists the connections of an account that have not been ended. Ended
// ones are kept for good, so without it a count would have to read them all.
type roster struct {
	IDs []string `json:"ids"`
}

func rosterAt(accountID string) *store.Record[roster] {
	return store.At[roster](store.Key{Partition: account.Partition(accountID), Sort: "connections"})
}

// hasRoom refuses one more connection, in place of others, past MaxPerAccount.
func (r roster) hasRoom(replaced int) error {
	if len(r.IDs)-replaced >= MaxPerAccount {
		return fault.New(fault.Conflict, "This account already has %d connected apps, which is the most. Revoke one under Connected apps first.", MaxPerAccount)
	}
	return nil
}

func (r *roster) remove(id string) {
	r.IDs = slices.DeleteFunc(r.IDs, func(listed string) bool { return listed == id })
}

func (s *Service) audit(c *Connection, kind, summary string) store.Change {
	return activity.Record(s.Now(), activity.Entry{AccountID: c.AccountID, ConnectionID: c.ID, Kind: kind, Summary: summary})
}

// authenticate checks that a request comes from the client that was given a
// code or a token. A public client may leave its ID out.
func (s *Service) authenticate(ctx context.Context, shown client.Credentials, clientID string) (*store.Record[client.Client], error) {
	if shown.ID == "" {
		shown.ID = clientID
	}
	record := client.At(shown.ID)
	if err := store.Load(ctx, s.Store, record); err != nil {
		return nil, err
	}
	if err := client.Authenticate(record, shown); err != nil {
		return nil, err
	}
	if shown.ID != clientID {
		return nil, badGrant("This was issued to another client.")
	}
	return record, nil
}
