package connection

import (
	"context"
	"errors"

	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Sweep records the end of idle and expired connections, and deletes clients
// that never connected. What is left at ctx's deadline waits for the next run.
func (s *Service) Sweep(ctx context.Context) error {
	now := s.Now()
	err := errors.Join(
		forEachListed(ctx, s.Store, store.ListRange{List: expiryList, Until: now}, func(c *store.Record[Connection]) error {
			_, err := s.endIfLapsed(ctx, c.Value.AccountID, c.Value.ID)
			return err
		}),
		forEachListed(ctx, s.Store, store.ListRange{List: activeList, Until: now.Add(-IdleLimit)}, func(usage *store.Record[Usage]) error {
			_, err := s.endIfLapsed(ctx, usage.Value.AccountID, usage.Value.ConnectionID)
			return err
		}),
		forEachListed(ctx, s.Store, client.Unused(now), func(app *store.Record[client.Client]) error {
			return client.DeleteUnused(ctx, s.Store, app, now)
		}),
	)
	if outOfTime := ctx.Err() != nil; outOfTime {
		return nil
	}
	return err
}

// EndEverything ends every cookie, API token, code and connection of the instance, and
// returns the number of connections. Call it after restoring a backup, which lacks later
// revocations and payments. Its first commit stops them all working, and it is safe to
// repeat.
func (s *Service) EndEverything(ctx context.Context) (connections int, err error) {
	if err := settings.NewEpoch(ctx, s.Store); err != nil {
		return 0, err
	}
	end := func(accountID, id string) error {
		ended, err := s.endIfLapsed(ctx, accountID, id)
		if ended {
			connections++
		}
		return err
	}
	err = forEachListed(ctx, s.Store, store.ListRange{List: activeList}, func(usage *store.Record[Usage]) error {
		return end(usage.Value.AccountID, usage.Value.ConnectionID)
	})
	for _, list := range []string{expiryList, endlessKeyList} {
		err = errors.Join(err, forEachListed(ctx, s.Store, store.ListRange{List: list}, func(c *store.Record[Connection]) error {
			return end(c.Value.AccountID, c.Value.ID)
		}))
	}
	return connections, err
}

// endIfLapsed records the end of a connection that no longer works, and reports whether
// this call ended it. It reads the records again, since lists lag behind them.
func (s *Service) endIfLapsed(ctx context.Context, accountID, id string) (ended bool, err error) {
	err = store.Retry(ctx, func() error {
		live := liveIndexAt(accountID)
		state, err := Load(ctx, s.Store, accountID, id, live)
		if err != nil {
			return err
		}
		reason := state.Ended(s.Now())
		ended = reason != "" && state.Connection.Exists() && state.Connection.Value.EndedAt.IsZero()
		if reason == "" {
			return nil
		}
		state.Usage.Value.Swept = true
		changes := []store.Change{state.Usage.Put()}
		if ended {
			changes = append(changes, s.markEnded(&state.Account.Value, state.Connection, &live.Value, reason)...)
			changes = append(changes, live.Put())
		}
		return store.Save(ctx, s.Store, changes...)
	})
	return ended && err == nil, err
}

// forEachListed calls do for every record of a list. It goes on after an error from do,
// and returns the first.
func forEachListed[T any](ctx context.Context, s store.Store, r store.ListRange, do func(*store.Record[T]) error) error {
	var first error
	r.Limit = store.MaxPageSize
	for {
		page, err := store.Listed[T](ctx, s, r)
		if err != nil {
			return errors.Join(first, err)
		}
		for _, record := range page.Items {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err := do(record); first == nil {
				first = err
			}
		}
		if r.Cursor = page.Next; r.Cursor == "" {
			return first
		}
	}
}
