package connection

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// IdleLimit is how long a connection lasts with no call and no refresh.
	IdleLimit        = 30 * 24 * time.Hour
	recordUseEvery   = time.Minute
	recordUseTimeout = time.Second
	activeList       = "connections.active"
)

// Usage is the part of a connection that changes with calls and refreshes. No payment's
// commit checks it.
type Usage struct {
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

// Listing orders connections by last activity, so that Sweep finds idle ones.
func (u *Usage) Listing() store.Listing {
	if u.Swept {
		return store.Listing{}
	}
	return store.Listing{List: activeList, At: u.activeAt()}
}

func (u *Usage) activeAt() time.Time {
	if u.LastUsedAt.After(u.RotatedAt) {
		return u.LastUsedAt
	}
	return u.RotatedAt
}

func usageAt(accountID, connectionID string) *store.Record[Usage] {
	return store.At[Usage](store.Key{Partition: account.Partition(accountID), Sort: "use#" + connectionID})
}

// recordCall updates u for a call with an access token of generation, and reports whether
// u needs saving.
func (u *Usage) recordCall(generation int, now time.Time) (changed bool) {
	if generation == u.Generation && !u.Delivered {
		u.Delivered, changed = true, true
	}
	if now.Sub(u.LastUsedAt) >= recordUseEvery {
		u.LastUsedAt, changed = now, true
	}
	if u.FirstUsedAt.IsZero() {
		u.FirstUsedAt = now
	}
	return changed
}

// RecordUse saves a call with an access token, if it is the first of its generation or the
// first for a minute. Callers only log its error: the next call tries again.
func (s State) RecordUse(ctx context.Context, data store.Store, generation int, now time.Time) error {
	now = now.UTC()
	if !s.Usage.Value.recordCall(generation, now) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, recordUseTimeout)
	defer cancel()
	retrying := false
	return store.Retry(ctx, func() error {
		if retrying {
			if err := store.Load(ctx, data, s.Usage); err != nil || !s.Usage.Value.recordCall(generation, now) {
				return err
			}
		}
		retrying = true
		return store.Save(ctx, data, s.Usage.Put())
	})
}
