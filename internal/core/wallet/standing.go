package wallet

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// ListWithHealth is List, with when each wallet last answered and what is wrong.
// It asks no wallet.
func (s *Service) ListWithHealth(ctx context.Context, c *access.Caller) ([]Summary, error) {
	summaries := s.List(c)
	records, loadables := make([]*store.Record[Health], len(summaries)), make([]store.Loadable, len(summaries))
	for i, summary := range summaries {
		records[i] = HealthAt(c.AccountID, summary.ID)
		loadables[i] = records[i]
	}
	if err := store.Load(ctx, s.Store, loadables...); err != nil {
		return nil, err
	}
	for i := range summaries {
		summary, health := &summaries[i], records[i].Value
		if s.Monitor != nil {
			health = s.Monitor.newest(ctx, c.AccountID, summary.ID, health)
		}
		// A wallet is added only once it has answered.
		summary.LastAnsweredAt = optional(later(health.AnsweredAt, summary.CreatedAt).Truncate(time.Second))
		if health.Problem != "" {
			summary.Status, summary.Problem = health.Status, health.Problem
		}
	}
	return summaries, nil
}

// Check is what a wallet said when its owner asked just now.
type Check struct {
	Funds
	// Status is Active if it answered, even with a refusal.
	Status Status
	// Err says why there is no balance.
	Err error
}

// Check asks a wallet for its balance, and for its budget if that is wanted too.
// Unlike Balance, it stores that the wallet answered.
func (s *Service) Check(ctx context.Context, c *access.Caller, walletID string, withBudget bool) (check Check, err error) {
	w, remote, err := s.reach(c, walletID)
	if err != nil {
		return check, err
	}
	if withBudget {
		check.Funds, check.Err = AskFunds(ctx, remote)
	} else {
		check.Balance, check.Err = remote.Balance(ctx)
	}
	if check.Status = sightingOf(check.Err, s.Now()).status; check.Status == Active && s.Monitor != nil {
		s.Monitor.storeLatest(ctx, c.AccountID, w.ID)
	}
	return check, nil
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
