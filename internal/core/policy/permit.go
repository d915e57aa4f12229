package policy

import (
	"errors"
	"slices"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// Payment is what Permit checks.
type Payment struct {
	Amount msat.Amount
	// Payee holds each name under which the payee is known: always its node
	// key, and its domain and address if the invoice was fetched from them.
	Payee []string
	// StartedLastHour counts the connection's earlier payments.
	StartedLastHour int
}

// Permit returns a POLICY_DENIED error if p breaks a rule. setOn says where
// the owner set the rules: "connection" or "wallet".
func (r Rules) Permit(p Payment, setOn string) error {
	err := r.permit(p, setOn)
	if denied, ok := errors.AsType[*fault.Error](err); ok {
		denied.SetOn = setOn
	}
	return err
}

func (r Rules) permit(p Payment, setOn string) error {
	if r.MaxPaymentSats > 0 && p.Amount.SatsUp() > r.MaxPaymentSats {
		return Denied("maxPaymentSats", "The owner allows at most %d sats in one payment on this %s, and this one is %d. Do not split it.",
			r.MaxPaymentSats, setOn, p.Amount.SatsUp())
	}
	allowed := func(name string) bool { return slices.Contains(r.AllowedPayees, name) }
	if len(r.AllowedPayees) > 0 && !slices.ContainsFunc(p.Payee, allowed) {
		return Denied("allowedPayees", "This payee is not among those that the owner allows on this %s. A bare invoice matches only by its node key.", setOn)
	}
	if r.MaxPaymentsPerHour > 0 && p.StartedLastHour >= r.MaxPaymentsPerHour {
		return Denied("maxPaymentsPerHour", "The owner allows %d payments an hour on this %s, and that many have been started.",
			r.MaxPaymentsPerHour, setOn)
	}
	return nil
}

// NeedsApproval reports whether a payment of amount must wait for the owner.
func (r Rules) NeedsApproval(amount msat.Amount) bool {
	return r.ApproveAboveSats != nil && amount.SatsUp() > *r.ApproveAboveSats
}

// Denied returns the error for a payment that breaks the named rule.
func Denied(rule, format string, args ...any) error {
	err := fault.New(fault.PolicyDenied, format, args...)
	err.Rule = rule
	return err
}
