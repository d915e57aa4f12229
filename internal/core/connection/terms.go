package connection

import (
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// The daily limit of a connection that may spend.
const (
	SuggestedDailyLimitSats = 10_000
	MaxDailyLimitSats       = 10_000_000
)

// Terms are the part of a connection that the owner chooses.
type Terms struct {
	Scopes         []Scope  `json:"scopes"`
	AllWallets     bool     `json:"allWallets,omitempty"`
	WalletIDs      []string `json:"walletIds,omitempty"`
	DailyLimitSats int64    `json:"dailyLimitSats,omitempty"`
	// WeeklyLimitSats and MonthlyLimitSats are zero for no limit.
	WeeklyLimitSats  int64        `json:"weeklyLimitSats,omitempty"`
	MonthlyLimitSats int64        `json:"monthlyLimitSats,omitempty"`
	Rules            policy.Rules `json:"rules,omitzero"`
	// ExpiresAt, if set, is when the connection ends.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// Has reports whether scope was given.
func (t Terms) Has(scope Scope) bool { return slices.Contains(t.Scopes, scope) }

// Limits are the connection's own.
func (t Terms) Limits() policy.Limits {
	return policy.Limits{t.DailyLimitSats, t.WeeklyLimitSats, t.MonthlyLimitSats}
}

// SetLimits replaces them.
func (t *Terms) SetLimits(l policy.Limits) {
	t.DailyLimitSats, t.WeeklyLimitSats, t.MonthlyLimitSats = l[policy.Day], l[policy.Week], l[policy.Month]
}

// MayUse reports whether the wallet was given.
func (t Terms) MayUse(walletID string) bool {
	return t.AllWallets || slices.Contains(t.WalletIDs, walletID)
}

// reachesWallet reports whether t gives a wallet that is in use, or any that is added later.
func (t Terms) reachesWallet(acct *account.Account) bool {
	return t.AllWallets || slices.ContainsFunc(acct.Wallets, func(w account.Wallet) bool { return !w.Removed() && t.MayUse(w.ID) })
}

// clone returns a copy that can be edited without touching t.
func (t Terms) clone() Terms {
	t.Scopes, t.WalletIDs, t.Rules = slices.Clone(t.Scopes), slices.Clone(t.WalletIDs), t.Rules.Clone()
	return t
}

// clean checks terms against the account, and returns them in their stored form.
func (t Terms) clean(acct *account.Account, now time.Time) (Terms, error) {
	if len(t.Scopes) == 0 || !isSubset(t.Scopes, AllScopes) {
		return t, fault.New(fault.InvalidArgument, "Choose at least one permission, from read, write and spend.").
			Plainly("Tick at least one thing that it may do.")
	}
	t.Scopes = slices.DeleteFunc(slices.Clone(AllScopes), func(s Scope) bool { return s != Read && !t.Has(s) })

	if t.AllWallets {
		t.WalletIDs = nil
	}
	t.WalletIDs = slices.Compact(slices.Sorted(slices.Values(t.WalletIDs)))
	if slices.ContainsFunc(t.WalletIDs, func(id string) bool { return acct.Wallet(id) == nil }) {
		return t, fault.New(fault.WalletNotFound, "One of the chosen wallets is not this account's.")
	}

	switch {
	case !t.Has(Spend):
		// Its limits are kept, for when it may spend again.
	case t.DailyLimitSats < 1 || t.DailyLimitSats > MaxDailyLimitSats:
		return t, fault.New(fault.InvalidArgument, "An app that may spend needs a daily limit from 1 to 10,000,000 sats.")
	case !t.AllWallets && len(t.WalletIDs) == 0:
		return t, fault.New(fault.InvalidArgument, "Choose at least one wallet for the app to spend from.")
	}

	if err := t.Limits().Check(); err != nil {
		return t, err
	}

	t.ExpiresAt = t.ExpiresAt.UTC()
	if !t.ExpiresAt.IsZero() && (!t.ExpiresAt.After(now) || t.ExpiresAt.After(now.AddDate(100, 0, 0))) {
		return t, fault.New(fault.InvalidArgument, "The connection's end must be in the future, and within 100 years. To end it now, revoke it.")
	}
	var err error
	t.Rules, err = t.Rules.Clean()
	return t, err
}

// widens reports whether t lets the app do anything that old did not.
func (t Terms) widens(old Terms) bool {
	return !isSubset(t.Scopes, old.Scopes) ||
		!old.AllWallets && (t.AllWallets || !isSubset(t.WalletIDs, old.WalletIDs)) ||
		t.DailyLimitSats > old.DailyLimitSats ||
		policy.LimitLoosened(t.WeeklyLimitSats, old.WeeklyLimitSats) || policy.LimitLoosened(t.MonthlyLimitSats, old.MonthlyLimitSats) ||
		t.Rules.Loosens(old.Rules) ||
		!old.ExpiresAt.IsZero() && (t.ExpiresAt.IsZero() || t.ExpiresAt.After(old.ExpiresAt))
}

func isSubset[T comparable](some, all []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}
