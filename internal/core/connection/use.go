package connection

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// IdleLimit is how long a connection lasts with no call and no refresh.
	IdleLimit      = 30 * 24 * time.Hour
	noteUseEvery   = time.Minute
	noteUseTimeout = time.Second
	activeList     = "connections.active"
)

// Use is the part of a connection that changes as the app works. No payment depends on it.
type Use struct {
	AccountID    string `json:"accountId"`
	ConnectionID string `json:"connectionId"`
	// Generation is that of the newest refresh token, issued at RotatedAt.
	Generation int       `json:"generation"`
	RotatedAt  time.Time `json:"rotatedAt"`
	// Delivered is set once an access token of that generation has been used,
	// which proves that the app received the refresh token too.
	Delivered   bool      `json:"delivered,omitempty"`
	FirstUsedAt time.Time `json:"firstUsedAt,omitzero"`
	LastUsedAt  time.Time `json:"lastUsedAt,omitzero"`
	// Swept is set once the sweep has nothing more to do for the connection.
	Swept bool `json:"swept,omitempty"`
}

// Listing lets the sweep find a connection that has gone idle.
func (u *Use) Listing() store.Listing {
	if u.Swept {
		return store.Listing{}
	}
	return store.Listing{List: activeList, At: u.activeAt()}
}

func (u *Use) activeAt() time.Time {
	if u.LastUsedAt.After(u.RotatedAt) {
		return u.LastUsedAt
	}
	return u.RotatedAt
}

func useAt(accountID, connectionID string) *store.Record[Use] {
	return store.At[Use](store.Key{Partition: account.Partition(accountID), Sort: "use#" + connectionID})
}

// note reports whether a call with an access token of generation changed anything.
func (u *Use) note(generation int, now time.Time) (changed bool) {
	if generation == u.Generation && !u.Delivered {
		u.Delivered, changed = true, true
	}
	if now.Sub(u.LastUsedAt) >= noteUseEvery {
		u.LastUsedAt, changed = now, true
	}
	if u.FirstUsedAt.IsZero() {
		u.FirstUsedAt = now
	}
	return changed
}

// NoteUse records a call with an access token, which seldom needs a write. Its
// error is for the log: the call goes on, and the next one tries again.
func (s State) NoteUse(ctx context.Context, in store.Store, generation int, now time.Time) error {
	now = now.UTC()
	if !s.Use.Value.note(generation, now) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, noteUseTimeout)
	defer cancel()
	stale := false
	return store.Retry(ctx, func() error {
		if stale {
			if err := store.Load(ctx, in, s.Use); err != nil || !s.Use.Value.note(generation, now) {
				return err
			}
		}
		stale = true
		return store.Save(ctx, in, s.Use.Put())
	})
}
