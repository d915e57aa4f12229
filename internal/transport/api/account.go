package api

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/policy"
)

type ownAccount struct {
	account.Profile
	Currency string `json:"currency,omitempty" doc:"The owner's own, which results give as fiat"`
	Paused   bool   `json:"paused" doc:"No agent may spend"`
	AccountLimits
}

// AccountLimits cap all connections together.
type AccountLimits struct {
	DailyLimitSats   int64 `json:"dailyLimitSats,omitempty" doc:"The cap over all connections together"`
	WeeklyLimitSats  int64 `json:"weeklyLimitSats,omitempty"`
	MonthlyLimitSats int64 `json:"monthlyLimitSats,omitempty"`
}

func accountLimitsOf(l policy.Limits) AccountLimits {
	return AccountLimits{l[policy.Day], l[policy.Week], l[policy.Month]}
}

type limitChanges struct {
	DailyLimitSats   *int64 `json:"dailyLimitSats,omitempty" minimum:"0" doc:"Over a rolling 24 hours"`
	WeeklyLimitSats  *int64 `json:"weeklyLimitSats,omitempty" minimum:"0" doc:"Over a rolling 7 days"`
	MonthlyLimitSats *int64 `json:"monthlyLimitSats,omitempty" minimum:"0" doc:"Over a rolling 30 days"`
}

func (r *Registry) setAccountLimits(ctx context.Context, caller *access.Caller, in limitChanges) (AccountLimits, error) {
	limits, err := r.Accounts.ChangeLimits(ctx, caller.Actor, func(l *policy.Limits) {
		setOrClear(&l[policy.Day], in.DailyLimitSats, false)
		setOrClear(&l[policy.Week], in.WeeklyLimitSats, false)
		setOrClear(&l[policy.Month], in.MonthlyLimitSats, false)
	})
	return accountLimitsOf(limits), err
}

type pause struct {
	Paused bool `json:"paused"`
}

type dailyLimit struct {
	DailyLimitSats int64 `json:"dailyLimitSats" minimum:"0" doc:"0 removes the cap"`
}

func (r *Registry) accountOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "get_my_account", Title: "Get the account", Tag: "account",
			Description: "Get the user's account: its Nostr key, its role, and whether spending is paused.",
			Class:       access.Read, Route: "GET /api/account",
		}, func(_ context.Context, caller *access.Caller, _ none) (ownAccount, error) {
			own := &caller.Account.Value
			return ownAccount{own.Profile(), own.Currency, own.Paused, accountLimitsOf(own.Limits())}, nil
		}),
		operation(Operation{
			ID: "set_paused", Title: "Pause or resume spending", Tag: "account",
			Description: "Stop all spending by agents, or let it resume. Resuming needs a fresh sign-in.",
			Class:       access.Owner, Route: "PUT /api/account/paused",
		}, func(ctx context.Context, caller *access.Caller, in pause) (pause, error) {
			return in, r.Accounts.SetPaused(ctx, caller.Actor, in.Paused)
		}),
		operation(Operation{
			ID: "set_daily_limit", Title: "Set the account's daily limit", Tag: "account",
			Description: "Cap what all connections together spend in 24 hours. Raising or removing it needs a fresh sign-in.",
			Class:       access.Owner, Route: "PUT /api/account/daily-limit",
		}, func(ctx context.Context, caller *access.Caller, in dailyLimit) (dailyLimit, error) {
			return in, r.Accounts.SetDailyLimit(ctx, caller.Actor, in.DailyLimitSats)
		}),
		operation(Operation{
			ID: "set_account_limits", Title: "Set the account's limits", Tag: "account",
			Description: "Cap what all connections together spend in a day, a week or a month. What is left out stays, and 0 removes a cap. Raising or removing one needs a fresh sign-in.",
			Class:       access.Owner, Route: "PATCH /api/account/limits",
		}, r.setAccountLimits),
		operation(Operation{
			ID: "list_my_activity", Title: "List the account's activity", Tag: "account",
			Description: "List what happened to the account, newest first.",
			Class:       access.Owner, Route: "GET /api/account/activity",
		}, func(ctx context.Context, caller *access.Caller, in ActivityFilter) (activityList, error) {
			return r.activity(ctx, caller, caller.AccountID, in)
		}),
		r.tokenOperation(),
		operation(Operation{
			ID: "sign_out_everywhere", Title: "Sign out everywhere", Tag: "account",
			Description: "End every cookie and API token of the account. Connected apps stay connected.",
			Class:       access.Owner, Route: "DELETE /api/account/sign-ins",
		}, func(ctx context.Context, caller *access.Caller, _ none) (done, error) {
			return ok(r.SignIns.SignOutEverywhere(ctx, caller.Actor))
		}),
	}
}

// Period bounds a list in time.
type Period struct {
	From  time.Time `json:"from,omitzero" doc:"RFC 3339"`
	Until time.Time `json:"until,omitzero" doc:"Not included"`
}

// ActivityFilter selects activity entries.
type ActivityFilter struct {
	Topic activity.Topic `json:"topic,omitempty" enum:"account,address,connection,instance,payment,wallet"`
	Period
	Paging
}

type activityList struct {
	Activity   []activity.Entry `json:"activity"`
	NextCursor string           `json:"nextCursor,omitempty"`
}

func (r *Registry) activity(ctx context.Context, caller *access.Caller, accountID string, in ActivityFilter) (activityList, error) {
	page, err := r.Accounts.Activity(ctx, caller.Actor, activity.Filter{
		AccountID: accountID, Topic: in.Topic, From: in.From, Until: in.Until, Paging: in.bounded(),
	})
	return activityList{items(page), page.Next}, err
}
