package account

import (
	"context"
	"fmt"

	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// SetPaused stops all spending by agents, or lets it resume.
func (s *Service) SetPaused(ctx context.Context, actor Actor, paused bool) error {
	return Update(ctx, s.Store, actor.AccountID, func(acct *Account) ([]store.Change, error) {
		if acct.Paused == paused {
			return nil, nil
		}
		acct.Paused = paused
		if paused {
			return actor.Audit(s.Now(), acct.ID, "account.paused", "All spending by agents was paused."), nil
		}
		return actor.Audit(s.Now(), acct.ID, "account.resumed", "Spending by agents was resumed."), actor.RequireFresh()
	})
}

// SetDailyLimit caps what all connections together spend in 24 hours. Zero removes the cap.
func (s *Service) SetDailyLimit(ctx context.Context, actor Actor, sats int64) error {
	if _, err := msat.FromSats(sats); err != nil {
		return fault.New(fault.InvalidArgument, "The account's daily limit %v.", err)
	}
	summary := fmt.Sprintf("The account's daily limit was set to %d sats.", sats)
	if sats == 0 {
		summary = "The account's daily limit was removed."
	}
	return Update(ctx, s.Store, actor.AccountID, func(acct *Account) ([]store.Change, error) {
		if acct.DailyLimitSats == sats {
			return nil, nil
		}
		if policy.LimitLoosened(sats, acct.DailyLimitSats) && !actor.Fresh {
			return nil, ErrStaleSignIn
		}
		acct.DailyLimitSats = sats
		return actor.Audit(s.Now(), acct.ID, "account.limit_changed", summary), nil
	})
}
