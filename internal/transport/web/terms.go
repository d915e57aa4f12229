package web

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

// allWallets is the value of the field "wallet" that stands for every wallet, present and future.
const allWallets = "all"

// termsView is the part of a form that the consent and Manage pages share.
type termsView struct {
	Form            *form
	Wallets         []account.Wallet
	DefaultWalletID string
	// AsksToSpend marks the spend scope as requested by the app.
	AsksToSpend bool
	// ExpiresAt is the end that holds unless another is chosen.
	ExpiresAt     time.Time
	ExpiryChoices []expiryChoice
}

func (req *request) termsView(f *form, expiresAt time.Time) termsView {
	return termsView{Form: f, Wallets: req.caller.Wallets(), DefaultWalletID: req.account().DefaultWalletID, ExpiresAt: expiresAt, ExpiryChoices: expiryChoices}
}

// hasEveryPolicy reports whether f was sent whole from a page that showed the present terms.
// A script may send only some fields.
func (f *form) hasEveryPolicy() bool {
	policies := []string{limitField(policy.Week), limitField(policy.Month), "max_payment_sats", "approve_above_sats", "max_payments_per_hour", "allowed_payees", "ends"}
	return f.Get("revision") != "" && !slices.ContainsFunc(policies, func(name string) bool { return !f.Has(name) })
}

// readTerms reads what the consent and Manage forms have in common into t.
func (f *form) readTerms(t *connection.Terms, now time.Time) {
	t.Scopes, t.ExpiresAt = nil, f.readExpiry(t.ExpiresAt, now)
	for _, scope := range f.Values["scope"] {
		t.Scopes = append(t.Scopes, connection.Scope(scope))
	}
	t.AllWallets, t.WalletIDs = f.Ticked("wallet", allWallets), nil
	if !t.AllWallets {
		t.WalletIDs = f.Values["wallet"]
	}
	// The form hides the limits unless spend is ticked, so without it they are kept.
	if t.Has(connection.Spend) {
		t.SetLimits(f.readLimits())
		t.Rules = f.readRules()
	}
}

func limitField(p policy.Period) string { return p.String() + "_limit_sats" }

func (f *form) readLimits() (limits policy.Limits) {
	for _, p := range policy.Periods {
		limits[p] = f.limit(limitField(p), "The "+p.String()+" limit")
	}
	return limits
}

func (f *form) setLimits(limits policy.Limits) {
	for _, p := range policy.Periods {
		f.setLimit(limitField(p), limits[p])
	}
}

func (f *form) readRules() policy.Rules {
	return policy.Rules{
		MaxPaymentSats:     f.limit("max_payment_sats", "The largest payment"),
		ApproveAboveSats:   f.number("approve_above_sats", "The approval threshold"),
		MaxPaymentsPerHour: int(f.limit("max_payments_per_hour", "The number of payments an hour")),
		AllowedPayees: strings.FieldsFunc(f.Get("allowed_payees"), func(r rune) bool {
			return unicode.IsSpace(r) || r == ',' || r == ';'
		}),
	}
}

func termsForm(t connection.Terms) *form {
	f := rulesForm(t.Rules)
	for _, scope := range t.Scopes {
		f.Add("scope", string(scope))
	}
	f.Values["wallet"] = slices.Clone(t.WalletIDs)
	if t.AllWallets {
		f.Add("wallet", allWallets)
	}
	f.setLimit("daily_limit_sats", connection.SuggestedDailyLimitSats)
	f.setLimits(t.Limits())
	return f
}

func rulesForm(r policy.Rules) *form {
	f := newForm()
	f.setLimit("max_payment_sats", r.MaxPaymentSats)
	f.setLimit("max_payments_per_hour", int64(r.MaxPaymentsPerHour))
	if r.ApproveAboveSats != nil {
		f.Set("approve_above_sats", page.Sats(*r.ApproveAboveSats))
	}
	f.Set("allowed_payees", strings.Join(r.AllowedPayees, "\n"))
	return f
}
