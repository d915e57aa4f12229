package connection

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Summary is a connection as its owner sees it.
type Summary struct {
	Connection
	FirstUsedAt, LastUsedAt time.Time
}

// summary reports an expired or idle connection as ended, even before Sweep records it.
func (s State) summary(now time.Time) Summary {
	c := Summary{Connection: s.Connection.Value, FirstUsedAt: s.Usage.Value.FirstUsedAt, LastUsedAt: s.Usage.Value.LastUsedAt}
	if c.EndReason = s.Ended(now); c.EndReason != "" && c.EndedAt.IsZero() {
		c.EndedAt = now.UTC()
	}
	return c
}

// Get finds one of an account's connections, live or ended.
func (s *Service) Get(ctx context.Context, accountID, id string) (Summary, error) {
	state, err := s.loadExisting(ctx, accountID, id)
	if err != nil {
		return Summary{}, err
	}
	return state.summary(s.Now()), nil
}

func (s *Service) loadExisting(ctx context.Context, accountID, id string) (State, error) {
	state, err := Load(ctx, s.Store, accountID, id)
	if err == nil && !state.Connection.Exists() {
		err = errNotFound
	}
	return state, err
}

// List returns an account's live connections, newest first.
func (s *Service) List(ctx context.Context, accountID string) ([]Summary, error) {
	live := liveIndexAt(accountID)
	if err := store.Load(ctx, s.Store, live); err != nil {
		return nil, err
	}
	slices.Reverse(live.Value.IDs)
	summaries, err := s.summaries(ctx, accountID, live.Value.IDs)
	return slices.DeleteFunc(summaries, func(c Summary) bool { return c.EndReason != "" }), err
}

func (s *Service) summaries(ctx context.Context, accountID string, ids []string) ([]Summary, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	acct, instance := account.At(accountID), settings.At()
	states, records := make([]State, len(ids)), []store.Loadable{acct, instance}
	for i, id := range ids {
		states[i] = State{acct, At(accountID, id), usageAt(accountID, id), instance}
		records = append(records, states[i].Connection, states[i].Usage)
	}
	if err := store.Load(ctx, s.Store, records...); err != nil {
		return nil, err
	}
	summaries := make([]Summary, len(states))
	for i, state := range states {
		summaries[i] = state.summary(s.Now())
	}
	return summaries, nil
}
