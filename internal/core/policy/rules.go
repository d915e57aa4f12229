// Package policy holds the rules that an owner sets on a connection or a wallet.
package policy

import "slices"

// Rules limit single payments. The zero value allows everything.
type Rules struct {
	MaxPaymentSats int64 `json:"maxPaymentSats,omitempty" doc:"Largest single payment"`
	// MaxPaymentsPerHour applies to connections only.
	MaxPaymentsPerHour int      `json:"maxPaymentsPerHour,omitempty" doc:"Most payments started in an hour"`
	AllowedPayees      []string `json:"allowedPayees,omitempty" doc:"Lightning addresses, domains or node keys that may be paid"`
	// ApproveAboveSats is nil for no approvals; zero asks for one every time.
	ApproveAboveSats *int64 `json:"approveAboveSats,omitempty" doc:"Larger payments wait for the owner; 0 means all of them"`
}

// Clone returns a copy that can be edited without touching r.
func (r Rules) Clone() Rules {
	r.AllowedPayees = slices.Clone(r.AllowedPayees)
	if r.ApproveAboveSats != nil {
		r.ApproveAboveSats = new(*r.ApproveAboveSats)
	}
	return r
}

// Loosens reports whether r allows any payment that old did not.
func (r Rules) Loosens(old Rules) bool {
	return LimitLoosened(r.MaxPaymentSats, old.MaxPaymentSats) ||
		LimitLoosened(r.MaxPaymentsPerHour, old.MaxPaymentsPerHour) ||
		old.ApproveAboveSats != nil && (r.ApproveAboveSats == nil || *r.ApproveAboveSats > *old.ApproveAboveSats) ||
		len(old.AllowedPayees) > 0 && (len(r.AllowedPayees) == 0 || slices.ContainsFunc(r.AllowedPayees, func(payee string) bool {
			return !slices.Contains(old.AllowedPayees, payee)
		}))
}

// LimitLoosened reports whether limit allows more than old. Zero means no limit.
func LimitLoosened[N int | int64](limit, old N) bool {
	return old > 0 && (limit == 0 || limit > old)
}
