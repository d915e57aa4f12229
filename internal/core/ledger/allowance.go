package ledger

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// Budget is what can be spent, and the limits that say so.
type Budget struct {
	LimitSats        int64  `json:"limitSats,omitempty" doc:"Over 24 hours"`
	SpentLast24hSats int64  `json:"spentLast24hSats" doc:"With fees, and with all that unresolved payments hold"`
	RemainingSats    int64  `json:"remainingSats" doc:"What can be spent now, fees included, under every limit and the pause"`
	LimitedBy        string `json:"limitedBy,omitempty" doc:"What leaves that little, unless it is limitSats"`
	WeeklyLimitSats  int64  `json:"weeklyLimitSats,omitempty"`
	SpentLast7dSats  *int64 `json:"spentLast7dSats,omitempty"`
	MonthlyLimitSats int64  `json:"monthlyLimitSats,omitempty"`
	SpentLast30dSats *int64 `json:"spentLast30dSats,omitempty"`
	GrantedSats      int64  `json:"grantedSats,omitempty" doc:"Left of a one-time grant"`
}

// Limits are all that bound one app's spending.
type Limits struct {
	App, Account policy.Limits
	Paused       bool
	// AppIDs are those whose spending counts. The first one's grant applies.
	AppIDs []string
	// ResumedFrom is the connection's. See Grant.For.
	ResumedFrom map[string]string
}

// Bound is the state of one limit.
type Bound struct {
	Period    policy.Period
	OfAccount bool
	LimitSats int64
	// Left includes a grant that lifts this limit.
	Left msat.Amount
}

// Name is the limit's field, as wallet_get_policies shows it.
func (b Bound) Name() string {
	if b.OfAccount {
		return "account." + b.Period.Field()
	}
	return b.Period.Field()
}

// Allowance is an app's limits against its usage at one moment.
type Allowance struct {
	limits       Limits
	tallies      Tallies
	now          time.Time
	app, account Usage
	grant        Grant
}

// Allowance works it out from the tallies as they were read.
func (t Tallies) Allowance(limits Limits, now time.Time) Allowance {
	a := Allowance{limits: limits, tallies: t, now: now, app: t.App(now, limits.AppIDs...), account: t.Account(now)}
	if len(limits.AppIDs) > 0 {
		a.grant = t.Grant(limits.AppIDs[0], now).For(limits.ResumedFrom[limits.AppIDs[0]])
	}
	return a
}

// bounds lists the limits that are set, the app's first, as a grant lifts them.
func (a Allowance) bounds(grant Grant) (bounds []Bound) {
	add := func(limits policy.Limits, used Usage, ofAccount bool) {
		for _, p := range policy.Periods {
			b := Bound{Period: p, OfAccount: ofAccount, LimitSats: limits[p], Left: (msat.Amount(limits[p]) * msat.Sat).Minus(used.Spent[p])}
			if b.Left = b.Left.Plus(grant.lift(ofAccount)); b.LimitSats > 0 {
				bounds = append(bounds, b)
			}
		}
	}
	add(a.limits.App, a.app, false)
	add(a.limits.Account, a.account, true)
	return bounds
}

// Exceeded lists the limits that have less than needed left, the app's first.
func (a Allowance) Exceeded(needed msat.Amount) []Bound {
	return slices.DeleteFunc(a.bounds(a.grant), func(b Bound) bool { return b.Left >= needed })
}

// RefusedExceeds reports whether the requests that a relay refused, and could
// still deliver, come to more than is left of a limit that they count against.
func (a Allowance) RefusedExceeds() bool {
	return slices.ContainsFunc(a.bounds(a.grant), func(b Bound) bool {
		return b.Left < a.app.Refused || b.OfAccount && b.Left < a.account.Refused
	})
}

// FitsAt is when needed will fit every limit if nothing more is spent. It is zero for never.
func (a Allowance) FitsAt(needed msat.Amount) time.Time {
	var times []time.Time
	for _, record := range a.tallies.all() {
		for _, p := range policy.Periods {
			for slot := range *record.Value.cost(p) {
				if at := spans[p].leaves(slot); at.After(a.now) {
					times = append(times, at)
				}
			}
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	// What is left only grows, except when a grant or a part of it lapses.
	ends := []int{len(times)}
	for _, part := range append([]Portion{a.grant.Portion}, a.grant.OverAccount...) {
		end, _ := slices.BinarySearchFunc(times, part.ExpiresAt, time.Time.Compare)
		ends = append(ends, end)
	}
	start := 0
	for _, end := range slices.Sorted(slices.Values(ends)) {
		times := times[start:end]
		start = end
		fits := func(i int) bool { return len(a.tallies.Allowance(a.limits, times[i]).Exceeded(needed)) == 0 }
		if i := sort.Search(len(times), fits); i < len(times) {
			return times[i]
		}
	}
	return time.Time{}
}

// Draw says how a payment that fits would use the grant. It is nil if the limits alone suffice.
func (a Allowance) Draw(needed msat.Amount) *GrantUse {
	within, withinAccount := needed, needed
	for _, b := range a.bounds(Grant{}) {
		if within = min(within, b.Left); b.OfAccount {
			withinAccount = min(withinAccount, b.Left)
		}
	}
	if within == needed {
		return nil
	}
	use := &GrantUse{GrantID: a.grant.ID, Within: within}
	if withinAccount < needed {
		use.WithinAccount, use.OverAccount = &withinAccount, a.grant.unspentParts()
	}
	return use
}

// After is the allowance once cost has been spent.
func (a Allowance) After(cost msat.Amount) Allowance {
	a.grant.count(a.Draw(cost), cost, msat.Amount.Plus)
	for _, p := range policy.Periods {
		a.app.Spent[p], a.account.Spent[p] = a.app.Spent[p].Plus(cost), a.account.Spent[p].Plus(cost)
	}
	return a
}

// Budget rounds what was spent up, and what is left down.
func (a Allowance) Budget() *Budget {
	b := &Budget{
		LimitSats: a.limits.App[policy.Day], WeeklyLimitSats: a.limits.App[policy.Week], MonthlyLimitSats: a.limits.App[policy.Month],
		SpentLast24hSats: a.app.Spent[policy.Day].SatsUp(), GrantedSats: a.grant.Left().SatsDown(),
	}
	if b.WeeklyLimitSats > 0 {
		b.SpentLast7dSats = new(a.app.Spent[policy.Week].SatsUp())
	}
	if b.MonthlyLimitSats > 0 {
		b.SpentLast30dSats = new(a.app.Spent[policy.Month].SatsUp())
	}
	switch bounds := a.bounds(a.grant); {
	case a.limits.Paused:
		b.LimitedBy = "paused"
	case len(bounds) > 0:
		tightest := slices.MinFunc(bounds, func(x, y Bound) int { return cmp.Compare(x.Left, y.Left) })
		if b.RemainingSats = tightest.Left.SatsDown(); tightest.OfAccount || tightest.Period != policy.Day {
			b.LimitedBy = tightest.Name()
		}
	}
	return b
}

// AccountBudget is the budget of all of the account's apps together.
func (t Tallies) AccountBudget(limits policy.Limits, paused bool, now time.Time) *Budget {
	return Allowance{limits: Limits{App: limits, Paused: paused}, app: t.Account(now)}.Budget()
}
