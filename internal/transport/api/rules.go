package api

import (
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/policy"
)

// RuleChanges edits the rules that connections and wallets have in common. What
// is left out stays as it is, so no rule is dropped by being forgotten.
type RuleChanges struct {
	MaxPaymentSats   *int64   `json:"maxPaymentSats,omitempty" minimum:"1" doc:"Largest single payment"`
	AllowedPayees    []string `json:"allowedPayees,omitempty" minItems:"1" doc:"Lightning addresses, domains or node keys that may be paid"`
	ApproveAboveSats *int64   `json:"approveAboveSats,omitempty" minimum:"0" doc:"Larger payments wait for the owner; 0 means all of them"`
}

func (c RuleChanges) apply(rules *policy.Rules, remove []string) {
	setOrClear(&rules.MaxPaymentSats, c.MaxPaymentSats, slices.Contains(remove, "maxPaymentSats"))
	if c.AllowedPayees != nil || slices.Contains(remove, "allowedPayees") {
		rules.AllowedPayees = c.AllowedPayees
	}
	if c.ApproveAboveSats != nil || slices.Contains(remove, "approveAboveSats") {
		rules.ApproveAboveSats = c.ApproveAboveSats
	}
}

// setOrClear sets a field that was given, and otherwise clears one that was removed.
func setOrClear[T any](field, given *T, removed bool) {
	if given != nil {
		*field = *given
	} else if removed {
		*field = *new(T)
	}
}
