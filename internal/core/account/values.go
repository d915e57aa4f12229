package account

import (
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/core/policy"
)

// This file puts settings in words for the audit trail.

// SatsText writes an amount.
func SatsText(sats int64) string {
	if sats == 1 {
		return "1 sat"
	}
	return label.Grouped(sats) + " sats"
}

func limitText(sats int64) string {
	if sats == 0 {
		return ""
	}
	return SatsText(sats)
}

// LimitValues has a value for each period.
func LimitValues(limits policy.Limits) (values []activity.Value) {
	for _, p := range policy.Periods {
		values = append(values, activity.Value{Field: p.String() + " limit", Text: limitText(limits[p])})
	}
	return values
}

// RuleValues has a value for each rule.
func RuleValues(r policy.Rules) []activity.Value {
	var perHour, threshold string
	if r.MaxPaymentsPerHour > 0 {
		perHour = label.Grouped(int64(r.MaxPaymentsPerHour))
	}
	if r.ApproveAboveSats != nil {
		threshold = SatsText(*r.ApproveAboveSats)
	}
	return []activity.Value{
		{Field: "largest payment", Text: limitText(r.MaxPaymentSats)},
		{Field: "approval threshold", Text: threshold},
		{Field: "limit on payments an hour", Text: perHour},
		{Field: "list of allowed payees", Text: strings.Join(r.AllowedPayees, ", ")},
	}
}

// WalletText is a wallet's name in quotes, with the end of its ID if another has that
// name too. It is empty if the account has no such wallet.
func (a *Account) WalletText(id string) string {
	w := a.Wallet(id)
	if w == nil {
		return ""
	}
	if slices.ContainsFunc(a.Wallets, func(other Wallet) bool { return other.Name == w.Name && other.ID != id }) {
		return activity.Quote(w.Name) + " (…" + id[max(0, len(id)-6):] + ")"
	}
	return activity.Quote(w.Name)
}
