package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Usage is what an app, or a whole account, has used of its limits at one moment.
type Usage struct {
	// Spent is the Cost of the payments that started in each policy.Period.
	Spent [len(policy.Periods)]msat.Amount
	// The counts are kept for apps only. Unresolved and Failed are of the last 24 hours.
	StartedLastHour, Unresolved, Failed int
	// Refused is what the requests would cost that a relay refused, and that may yet be, or have been, delivered.
	Refused msat.Amount
}

// tally sums the payments of one app, or of a whole account.
type tally struct {
	Cost      window[msat.Amount] `json:"chargedMsat,omitempty"`
	WeekCost  window[msat.Amount] `json:"weekMsat,omitempty"`
	MonthCost window[msat.Amount] `json:"monthMsat,omitempty"`
	// Sending and Listed, which is by likeness, are kept for the account only.
	Sending []sending          `json:"pending,omitempty"`
	Listed  [likenesses]listed `json:"listed,omitzero"`
	// Refused is as in Usage.
	Refused window[msat.Amount] `json:"refusedMsat,omitempty"`
	// The grant and the counts are kept for apps only.
	Grant      Grant         `json:"grant,omitzero"`
	Started    window[int64] `json:"started,omitempty"`
	Unresolved window[int64] `json:"open,omitempty"`
	Failed     window[int64] `json:"failed,omitempty"`

	format1Tally
}

func (t *tally) cost(p policy.Period) *window[msat.Amount] {
	return [...]*window[msat.Amount]{policy.Day: &t.Cost, policy.Week: &t.WeekCost, policy.Month: &t.MonthCost}[p]
}

const appTallyPrefix = "budget#"

func accountTallyAt(accountID string) *store.Record[tally] {
	return store.At[tally](keyOf(accountID, "budget"))
}

func appTallyAt(accountID, appID string) *store.Record[tally] {
	return store.At[tally](keyOf(accountID, appTallyPrefix+appID))
}

func usageOf(now time.Time, tallies ...*store.Record[tally]) (u Usage) {
	for _, record := range tallies {
		t := &record.Value
		for _, p := range policy.Periods {
			u.Spent[p] = u.Spent[p].Plus(t.cost(p).sum(spans[p], now))
		}
		u.Spent[policy.Day] = u.Spent[policy.Day].Plus(t.Held)
		u.StartedLastHour += int(t.Started.sum(lastHour, now))
		u.Unresolved += int(t.Unresolved.sum(last24Hours, now))
		u.Failed += int(t.Failed.sum(last24Hours, now))
		u.Refused = u.Refused.Plus(t.Refused.sum(last24Hours, now))
	}
	return u
}

// countedAt dates a payment in the windows: by its start, if it has one. A correction
// counts from when it was made, or a late one would leave the budget free for good.
func (p *Payment) countedAt() time.Time { return cmp.Or(p.RevivedAt, p.StartedAt, p.CreatedAt) }

func (t *tally) moveCost(p policy.Period, from, to *Payment, now time.Time) {
	*t.cost(p) = t.cost(p).moved(spans[p], from.Cost(), from.countedAt(), to.Cost(), to.countedAt(), now)
}

// countMove follows a payment in the long windows and the totals, and reports whether the day changed.
func countMove(account, app *tally, day *appDay, from, to *Payment, now time.Time) bool {
	for _, t := range []*tally{account, app} {
		t.moveCost(policy.Week, from, to, now)
		t.moveCost(policy.Month, from, to, now)
	}
	return day.move(from, to)
}

func (t *tally) moveCounts(from, to *Payment, now time.Time) {
	if to.Status == Pending && from.RequestID == "" {
		t.Started = t.Started.plus(lastHour, 1, to.StartedAt, now)
	}
	t.Unresolved = t.Unresolved.moved(last24Hours, count(from.Status.Unresolved()), from.countedAt(), count(to.Status.Unresolved()), to.countedAt(), now)
	t.Failed = t.Failed.moved(last24Hours, count(from.Status == Failed), from.countedAt(), count(to.Status == Failed), to.countedAt(), now)
}

func (t *tally) moveRefused(from, to *Payment, now time.Time) {
	t.Refused = t.Refused.moved(last24Hours, refusedCost(from), from.countedAt(), refusedCost(to), to.countedAt(), now)
}

func refusedCost(p *Payment) msat.Amount {
	if p.Basis != NoRecord || p.RequestExpired {
		return 0
	}
	return p.Amount.Plus(p.Reserve)
}

func count(counts bool) int64 {
	if counts {
		return 1
	}
	return 0
}

// Tallies are the sums of an account and of some of its apps.
type Tallies struct {
	accountID string
	account   *store.Record[tally]
	apps      map[string]*store.Record[tally]
}

// TalliesOf returns them, not yet read.
func TalliesOf(accountID string, appIDs ...string) Tallies {
	t := Tallies{accountID: accountID, account: accountTallyAt(accountID), apps: make(map[string]*store.Record[tally], len(appIDs))}
	for _, id := range appIDs {
		t.apps[id] = appTallyAt(accountID, id)
	}
	return t
}

// AccountID names the account.
func (t Tallies) AccountID() string { return t.accountID }

func (t Tallies) all() []*store.Record[tally] {
	records := []*store.Record[tally]{t.account}
	for _, id := range t.appIDs() {
		records = append(records, t.apps[id])
	}
	return records
}

func (t Tallies) records() (records []store.Loadable) {
	for _, record := range t.all() {
		records = append(records, record)
	}
	return records
}

// Load reads the tallies, and others, in one round trip.
func (t Tallies) Load(ctx context.Context, s store.Store, others ...store.Loadable) error {
	return store.Load(ctx, s, append(t.records(), others...)...)
}

// Account is the usage of all of the account's apps.
func (t Tallies) Account(now time.Time) Usage { return usageOf(now, t.account) }

// App is the usage of a connection with those app IDs, all of which TalliesOf was given.
func (t Tallies) App(now time.Time, appIDs ...string) Usage {
	tallies := make([]*store.Record[tally], len(appIDs))
	for i, id := range appIDs {
		tallies[i] = t.apps[id]
	}
	return usageOf(now, tallies...)
}

func (t Tallies) appIDs() []string { return slices.Sorted(maps.Keys(t.apps)) }
