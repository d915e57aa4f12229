package account

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/policy"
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
			return actor.Audit(s.Now(), acct.ID, "account.paused", "paused all spending by apps", activity.Implied("spending", "allowed", "paused")), nil
		}
		return actor.Audit(s.Now(), acct.ID, "account.resumed", "resumed spending by apps", activity.Implied("spending", "paused", "allowed")), actor.RequireFresh()
	})
}

// Limits cap what all connections spend together.
func (a *Account) Limits() policy.Limits {
	return policy.Limits{a.DailyLimitSats, a.WeeklyLimitSats, a.MonthlyLimitSats}
}

// SetLimits replaces them.
func (a *Account) SetLimits(l policy.Limits) {
	a.DailyLimitSats, a.WeeklyLimitSats, a.MonthlyLimitSats = l[policy.Day], l[policy.Week], l[policy.Month]
}

// ChangeLimits edits the account's limits, and returns them. edit may run more than once.
func (s *Service) ChangeLimits(ctx context.Context, actor Actor, edit func(*policy.Limits)) (limits policy.Limits, err error) {
	err = Update(ctx, s.Store, actor.AccountID, func(acct *Account) ([]store.Change, error) {
		limits = acct.Limits()
		edit(&limits)
		if err := limits.Check(); err != nil || limits == acct.Limits() {
			return nil, err
		}
		if err := actor.CheckRevision(acct.Limits(), limits); err != nil {
			return nil, err
		}
		if limits.Loosens(acct.Limits()) && !actor.Fresh {
			return nil, ErrStaleSignIn
		}
		changes := activity.Diff(LimitValues(acct.Limits()), LimitValues(limits))
		acct.SetLimits(limits)
		return actor.Audit(s.Now(), acct.ID, "account.limit_changed", "changed the limits over all apps", changes...), nil
	})
	return limits, err
}

// SetDailyLimit changes only the limit over 24 hours.
func (s *Service) SetDailyLimit(ctx context.Context, actor Actor, sats int64) error {
	_, err := s.ChangeLimits(ctx, actor, func(l *policy.Limits) { l[policy.Day] = sats })
	return err
}
