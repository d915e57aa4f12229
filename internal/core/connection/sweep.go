package connection

import (
	"context"
	"crypto/rand"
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
		each(ctx, s.Store, store.ListRange{List: expiryList, Until: now}, func(c *store.Record[Connection]) error {
			_, err := s.sweepOne(ctx, c.Value.AccountID, c.Value.ID)
			return err
		}),
		each(ctx, s.Store, store.ListRange{List: activeList, Until: now.Add(-IdleLimit)}, func(use *store.Record[Use]) error {
			_, err := s.sweepOne(ctx, use.Value.AccountID, use.Value.ConnectionID)
			return err
		}),
		each(ctx, s.Store, client.Unused(now), func(app *store.Record[client.Client]) error {
			return client.DeleteUnused(ctx, s.Store, app, now)
		}),
	)
	if outOfTime := ctx.Err() != nil; outOfTime {
		return nil
	}
	return err
}

// EndEverything ends every cookie, API token, code and connection of the
// instance, and returns the number of connections. A restored store needs it,
// having forgotten later revocations and payments. Its first commit alone stops
// them all working, and it is safe to repeat.
func (s *Service) EndEverything(ctx context.Context) (connections int, err error) {
	err = store.Retry(ctx, func() error {
		instance := settings.At()
		if err := store.Load(ctx, s.Store, instance); err != nil {
			return err
		}
		instance.Value.Epoch = rand.Text()[:13]
		return store.Save(ctx, s.Store, instance.Put())
	})
	if err != nil {
		return 0, err
	}
	err = each(ctx, s.Store, store.ListRange{List: activeList}, func(use *store.Record[Use]) error {
		ended, err := s.sweepOne(ctx, use.Value.AccountID, use.Value.ConnectionID)
		if ended {
			connections++
		}
		return err
	})
	return connections, err
}

// sweepOne decides from a fresh read, since lists lag. It reports whether it
// was the one to end the connection.
func (s *Service) sweepOne(ctx context.Context, accountID, id string) (ended bool, err error) {
	err = store.Retry(ctx, func() error {
		live := rosterAt(accountID)
		state, err := Load(ctx, s.Store, accountID, id, live)
		if err != nil {
			return err
		}
		reason := state.Ended(s.Now())
		ended = reason != "" && state.Connection.Exists() && state.Connection.Value.EndedAt.IsZero()
		if reason == "" {
			return nil
		}
		state.Use.Value.Swept = true
		changes := []store.Change{state.Use.Put()}
		if ended {
			changes = append(changes, s.ending(state.Connection, &live.Value, reason)...)
			changes = append(changes, live.Put())
		}
		return store.Save(ctx, s.Store, changes...)
	})
	return ended && err == nil, err
}

// each visits a list's records. One that fails does not hold up the rest.
func each[T any](ctx context.Context, s store.Store, r store.ListRange, visit func(*store.Record[T]) error) error {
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
			if err := visit(record); first == nil {
				first = err
			}
		}
		if r.Cursor = page.Next; r.Cursor == "" {
			return first
		}
	}
}
