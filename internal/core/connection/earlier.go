package connection

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/policy"
)

const (
	// recentlyEnded is the longest span in which spending counts against a limit.
	recentlyEnded   = 30 * 24 * time.Hour
	maxEndedOffered = 10
)

// Earlier are the connections that a new one of the same app may replace: those that are live,
// then those that ended recently and that no other has replaced. Each part is newest first.
type Earlier []Summary

// Earlier finds them for the app that asks.
func (s *Service) Earlier(ctx context.Context, accountID string, request Request) (Earlier, error) {
	apps, err := LoadApps(ctx, s.Store, accountID)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, app := range apps.All {
		if request.sameApp(&app.Connection) && app.ReplacedBy == "" && app.EndReason != Replaced && (app.EndedAt.IsZero() || s.Now().Sub(app.EndedAt) < recentlyEnded) {
			ids = append(ids, app.ID)
		}
	}
	summaries, err := s.summaries(ctx, accountID, ids)
	var live, ended Earlier
	for _, c := range summaries {
		if c.EndReason == "" {
			live = append(live, c)
		} else if len(ended) < maxEndedOffered {
			ended = append(ended, c)
		}
	}
	return append(live, ended...), err
}

// Present returns the consent that would leave the app as it is: the permissions, wallets and
// role of the first connection, and the strictest limits of the live ones, or else of all.
// An app that the owner revoked does not get spend or a role back.
func (e Earlier) Present(now time.Time) (present Consent) {
	if len(e) == 0 {
		return present
	}
	first := e[0]
	var terms []Terms
	for _, c := range e {
		present.Replace = append(present.Replace, c.ID)
		if c.EndReason == "" || first.EndReason != "" {
			terms = append(terms, c.Terms)
		}
	}
	present.Terms = Terms{Scopes: first.Scopes, AllWallets: first.AllWallets, WalletIDs: first.WalletIDs}.inherit(terms, now).clone()
	present.UseRole = first.Role.AtLeast(account.Viewer)
	if first.EndReason == Revoked {
		present.Scopes, present.UseRole = slices.DeleteFunc(present.Scopes, func(s Scope) bool { return s == Spend }), false
	}
	return present
}

// inherit fills each policy that t leaves unset from the terms that it replaces, newest first:
// the strictest number, the earliest end after a time, and the newest list of payees.
func (t Terms) inherit(replaced []Terms, after time.Time) Terms {
	var old Terms
	for _, c := range replaced {
		old.DailyLimitSats = strictest(old.DailyLimitSats, c.DailyLimitSats)
		old.WeeklyLimitSats = strictest(old.WeeklyLimitSats, c.WeeklyLimitSats)
		old.MonthlyLimitSats = strictest(old.MonthlyLimitSats, c.MonthlyLimitSats)
		old.Rules.MaxPaymentSats = strictest(old.Rules.MaxPaymentSats, c.Rules.MaxPaymentSats)
		old.Rules.MaxPaymentsPerHour = strictest(old.Rules.MaxPaymentsPerHour, c.Rules.MaxPaymentsPerHour)
		if above := c.Rules.ApproveAboveSats; above != nil && (old.Rules.ApproveAboveSats == nil || *above < *old.Rules.ApproveAboveSats) {
			old.Rules.ApproveAboveSats = above
		}
		if c.ExpiresAt.After(after) && (old.ExpiresAt.IsZero() || c.ExpiresAt.Before(old.ExpiresAt)) {
			old.ExpiresAt = c.ExpiresAt
		}
		if len(t.Rules.AllowedPayees) == 0 {
			t.Rules.AllowedPayees = c.Rules.AllowedPayees
		}
	}
	t.DailyLimitSats = cmp.Or(t.DailyLimitSats, old.DailyLimitSats)
	t.WeeklyLimitSats = cmp.Or(t.WeeklyLimitSats, old.WeeklyLimitSats)
	t.MonthlyLimitSats = cmp.Or(t.MonthlyLimitSats, old.MonthlyLimitSats)
	t.Rules.MaxPaymentSats = cmp.Or(t.Rules.MaxPaymentSats, old.Rules.MaxPaymentSats)
	t.Rules.MaxPaymentsPerHour = cmp.Or(t.Rules.MaxPaymentsPerHour, old.Rules.MaxPaymentsPerHour)
	t.Rules.ApproveAboveSats = cmp.Or(t.Rules.ApproveAboveSats, old.Rules.ApproveAboveSats)
	if t.ExpiresAt.IsZero() {
		t.ExpiresAt = old.ExpiresAt
	}
	return t
}

// strictest returns the lower of two limits, for which zero means none.
func strictest[N int | int64](a, b N) N {
	if policy.LimitLoosened(a, b) {
		return b
	}
	return a
}
