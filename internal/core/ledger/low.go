package ledger

import (
	"fmt"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// lowShare is the part of a limit, one fifth, below which what is left is low.
const lowShare = 5

func (b Bound) low() bool { return b.Left < msat.Amount(b.LimitSats)*msat.Sat/lowShare }

// RunsLow returns the event for a payment whose hold leaves a limit low that was not.
func (a Allowance) RunsLow(p *Payment) (e notify.Event, runsLow bool) {
	after := a.After(p.Cost())
	was, is := a.bounds(a.grant), after.bounds(after.grant)
	i := slices.IndexFunc(is, func(b Bound) bool {
		return b.low() && !slices.ContainsFunc(was, func(old Bound) bool { return old.low() && old.Name() == b.Name() })
	})
	if i < 0 {
		return e, false
	}
	b := is[i]
	left, limit := notify.Sats(b.Left.SatsDown()), notify.Sats(b.LimitSats)
	e = notify.Event{
		Type: notify.BudgetLow, Title: "An app's budget is low", Path: "/wallet/apps/" + p.ConnectionID,
		Text: fmt.Sprintf("%s has %s left of a limit of %s.", notify.Quote(p.AppName), left, limit),
		Data: struct {
			ConnectionID  string `json:"connectionId"`
			App           string `json:"app"`
			Limit         string `json:"limit"`
			LimitSats     int64  `json:"limitSats"`
			RemainingSats int64  `json:"remainingSats"`
		}{p.ConnectionID, p.AppName, b.Name(), b.LimitSats, b.Left.SatsDown()},
	}
	if b.OfAccount {
		e.Title, e.Path = "The budget over all apps is low", "/wallet/account"
		e.Text = fmt.Sprintf("All apps together have %s left of a limit of %s.", left, limit)
	}
	return e, true
}
