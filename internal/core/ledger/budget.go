package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Budget is the state of a limit over the last 24 hours.
type Budget struct {
	LimitSats        int64 `json:"limitSats"`
	SpentLast24hSats int64 `json:"spentLast24hSats" doc:"With fees, and with all that unresolved payments hold"`
	RemainingSats    int64 `json:"remainingSats"`
}

// Usage is what an app, or a whole account, has used of its limits at one moment.
type Usage struct {
	// Spent is the Cost of the payments that started in the last 24 hours.
	Spent msat.Amount
	// The counts are kept for apps only. Unresolved and Failed are of the last 24 hours.
	StartedLastHour, Unresolved, Failed int
}

// Remaining is what is left of a limit.
func (u Usage) Remaining(limitSats int64) msat.Amount {
	return (msat.Amount(limitSats) * msat.Sat).Minus(u.Spent)
}

// Budget rounds what was spent up, and what is left down.
func (u Usage) Budget(limitSats int64) *Budget {
	return &Budget{LimitSats: limitSats, SpentLast24hSats: u.Spent.SatsUp(), RemainingSats: u.Remaining(limitSats).SatsDown()}
}

// tally sums the payments of one app, or of a whole account.
type tally struct {
	Cost window[msat.Amount] `json:"chargedMsat,omitempty"`
	// The counts are kept for apps only.
	Started    window[int64] `json:"started,omitempty"`
	Unresolved window[int64] `json:"open,omitempty"`
	Failed     window[int64] `json:"failed,omitempty"`

	format1Tally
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
		u.Spent = u.Spent.Plus(t.Cost.sum(last24Hours, now)).Plus(t.Held)
		u.StartedLastHour += int(t.Started.sum(lastHour, now))
		u.Unresolved += int(t.Unresolved.sum(last24Hours, now))
		u.Failed += int(t.Failed.sum(last24Hours, now))
	}
	return u
}

// countedAt dates a payment in the windows: by its start, if it has one.
func (p *Payment) countedAt() time.Time {
	if p.StartedAt.IsZero() {
		return p.CreatedAt
	}
	return p.StartedAt
}

func (t *tally) moveCost(from, to *Payment, now time.Time) {
	t.Cost = t.Cost.moved(last24Hours, from.Cost(), from.countedAt(), to.Cost(), to.countedAt(), now)
}

func (t *tally) moveCounts(from, to *Payment, now time.Time) {
	if to.Status == Pending && from.RequestID == "" {
		t.Started = t.Started.plus(lastHour, 1, to.StartedAt, now)
	}
	t.Unresolved = t.Unresolved.moved(last24Hours, count(from.Status.Unresolved()), from.countedAt(), count(to.Status.Unresolved()), to.countedAt(), now)
	t.Failed = t.Failed.moved(last24Hours, count(from.Status == Failed), from.countedAt(), count(to.Status == Failed), to.countedAt(), now)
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

func (t Tallies) records() []store.Loadable {
	records := []store.Loadable{t.account}
	for _, id := range t.appIDs() {
		records = append(records, t.apps[id])
	}
	return records
}

// Load reads the tallies in one round trip.
func (t Tallies) Load(ctx context.Context, s store.Store) error {
	return store.Load(ctx, s, t.records()...)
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
