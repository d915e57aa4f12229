package simnet

import (
	"cmp"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

const getBudget = "get_budget"

// Permissions are what the owner allowed a wallet's connection. The zero value allows everything.
type Permissions struct {
	// Methods is empty for all of them.
	Methods []string `json:"methods,omitempty"`
	// Budget is zero for none. Renewal is daily, weekly, monthly, yearly or never.
	Budget  msat.Amount `json:"budget,omitempty"`
	Renewal string      `json:"renewal,omitempty"`
	// Expired is a connection past its end.
	Expired bool `json:"expired,omitempty"`
}

var quotaExceeded = refusal{"QUOTA_EXCEEDED", "The connection's budget is used up."}

// SetPermissions replaces the connection's permissions.
func (w *Wallet) SetPermissions(permissions Permissions) {
	w.network.lock()
	defer w.network.mu.Unlock()
	w.permissions = permissions
}

func (w *Wallet) forbids(method string) *Error {
	if w.Personality.hasBudget && (method == "get_info" || method == getBudget) {
		return nil
	}
	return w.permissions.forbid(method)
}

func (p Permissions) forbid(method string) *Error {
	switch {
	case len(p.Methods) > 0 && !slices.Contains(p.Methods, method):
		return &Error{Code: "RESTRICTED", Message: "The connection may not do this."}
	case p.Expired:
		return &Error{Code: "EXPIRED", Message: "The connection is past its end."}
	default:
		return nil
	}
}

func (w *Wallet) info() Reply {
	methods := slices.DeleteFunc(slices.Clone(Methods), func(method string) bool {
		refused := w.forbids(method)
		return refused != nil && refused.Code == "RESTRICTED"
	})
	if w.Personality.hasBudget {
		methods = append(methods, getBudget)
	}
	info := map[string]any{"methods": methods}
	if w.permissions.forbid("get_info") == nil {
		info["alias"], info["pubkey"] = "Simulated "+w.Personality.Name, w.network.node(w.nodeName()).pubkey
		info["network"] = cmp.Or(w.Personality.claimedChain, w.network.config.Chain)
	}
	return succeed(info)
}

func (w *Wallet) budget(now time.Time) Reply {
	if !w.Personality.hasBudget {
		return w.refuse(notImplemented)
	}
	told := map[string]any{}
	if p := w.permissions; p.Budget > 0 {
		told["total_budget"], told["used_budget"], told["renewal_period"] = p.Budget, w.usedBudget(now), p.Renewal
		if _, end := p.period(now); !end.IsZero() {
			told["renews_at"] = end.Unix()
		}
	}
	return succeed(told)
}

// overBudget keeps back the larger of 10 sats and 1% for fees, as Alby Hub does.
func (w *Wallet) overBudget(amount msat.Amount, now time.Time) bool {
	budget := w.permissions.Budget
	return budget > 0 && (amount+max(10*msat.Sat, (amount+99)/100)).SatsDown() > budget.SatsDown()-w.usedBudget(now).SatsDown()
}

func (w *Wallet) usedBudget(now time.Time) (used msat.Amount) {
	start, _ := w.permissions.period(now)
	for _, tx := range w.history {
		if tx.Outgoing && !tx.FromOwnApp && tx.State != Failed && !tx.CreatedAt.Before(start) {
			used += tx.Amount + tx.Fee
		}
	}
	return used
}

// period is the calendar period that now is in. Both times are zero if the budget never renews.
func (p Permissions) period(now time.Time) (start, end time.Time) {
	today := now.UTC().Truncate(24 * time.Hour)
	switch p.Renewal {
	case "daily":
		return today, today.AddDate(0, 0, 1)
	case "weekly":
		start = today.AddDate(0, 0, -(int(today.Weekday())+6)%7)
		return start, start.AddDate(0, 0, 7)
	case "monthly":
		start = today.AddDate(0, 0, 1-today.Day())
		return start, start.AddDate(0, 1, 0)
	case "yearly":
		start = today.AddDate(0, 0, 1-today.YearDay())
		return start, start.AddDate(1, 0, 0)
	default:
		return start, end
	}
}
