package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const totalPrefix = "total#"

// quarter is the length of a slot in the totals. A day in any time zone is made of whole ones.
const quarter = 15 * time.Minute

// appDay totals the payments that one app created on one day in UTC. PENDING
// ones are listed in the account's tally, so an ordinary payment writes this once.
type appDay struct {
	AppID    string               `json:"appId"`
	AppName  string               `json:"app"`
	ByStatus map[Status]quarterly `json:"byStatus"`
}

// quarterly has a slot for each quarter of an hour since midnight.
type quarterly struct {
	Count       window[int64]       `json:"count,omitempty"`
	Amount      window[msat.Amount] `json:"amountMsat,omitempty"`
	Fees        window[msat.Amount] `json:"feesMsat,omitempty"`
	Transferred window[msat.Amount] `json:"transferredMsat,omitempty"`
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func appDayOf(p *Payment) *store.Record[appDay] {
	return store.At[appDay](keyOf(p.AccountID, totalPrefix+dayOf(p.CreatedAt)+"#"+p.AppID()))
}

// Total sums payments.
type Total struct {
	Payments int
	// Fees counts only those that wallets named.
	Amount, Fees msat.Amount
	// Transferred is the part of Amount that went to the account's own wallets.
	Transferred msat.Amount
}

// Cost is the amount with its fees.
func (t Total) Cost() msat.Amount { return t.Amount.Plus(t.Fees) }

// Plus adds two totals.
func (t Total) Plus(other Total) Total {
	return Total{t.Payments + other.Payments, t.Amount.Plus(other.Amount), t.Fees.Plus(other.Fees), t.Transferred.Plus(other.Transferred)}
}

// totalOf is one payment's share of the totals of its status. One that
// succeeded without taking money has none.
func totalOf(p *Payment) Total {
	if p.Status == "" || p.Status == Succeeded && !p.Charged() {
		return Total{}
	}
	share := Total{Payments: 1, Amount: p.Amount}
	if p.Charged() && p.Proof.Fee != nil {
		share.Fees = *p.Proof.Fee
	}
	if p.Payee.OwnWallet() {
		share.Transferred = p.Amount
	}
	return share
}

// move follows a payment from one state to the next, and reports whether that changed the day.
func (d *appDay) move(from, to *Payment) bool {
	if from.Status == to.Status && totalOf(from) == totalOf(to) {
		return false
	}
	d.AppID, d.AppName = to.AppID(), to.AppName
	removed, added := d.add(from, -1), d.add(to, 1)
	return removed || added
}

func (d *appDay) add(p *Payment, sign int64) (changed bool) {
	share := totalOf(p)
	if share.Payments == 0 || p.Status == Pending {
		return false
	}
	if d.ByStatus == nil {
		d.ByStatus = map[Status]quarterly{}
	}
	sums, slot := d.ByStatus[p.Status], int64(p.CreatedAt.Sub(p.CreatedAt.Truncate(24*time.Hour))/quarter)
	sums.Count.add(slot, sign)
	sums.Amount.add(slot, msat.Amount(sign)*share.Amount)
	sums.Fees.add(slot, msat.Amount(sign)*share.Fees)
	sums.Transferred.add(slot, msat.Amount(sign)*share.Transferred)
	if d.ByStatus[p.Status] = sums; len(sums.Count) == 0 {
		delete(d.ByStatus, p.Status)
	}
	return true
}

// DaySpending totals one app's payments of one status on one day.
type DaySpending struct {
	// Day is when the day begins.
	Day     time.Time
	AppID   string
	AppName string
	Status  Status
	Total
}

// Totals sums the payments that Find lists for q, over all its pages, in order
// of day in zone, app and status. It reads a record for each app and day, and
// payments only where the range cuts a quarter of an hour, or they are PENDING.
func Totals(ctx context.Context, s store.Store, accountID string, q Query, zone *time.Location, now time.Time) ([]DaySpending, error) {
	q.From, q.Until = q.From.Truncate(time.Millisecond), q.Until.Truncate(time.Millisecond) // As in IDs.
	account, err := recount(ctx, s, accountID, q.From, now)
	if err != nil {
		return nil, err
	}
	sums := summer{query: q, zone: zone, groups: map[group]DaySpending{}}
	first, end := q.From.Add(quarter-1).Truncate(quarter), q.Until.Truncate(quarter)
	cuts := [][2]time.Time{{q.From, first}, {end, q.Until}}
	if !q.Until.IsZero() && !first.Before(end) {
		cuts = [][2]time.Time{{q.From, q.Until}}
	} else if err := sums.addQuarters(ctx, s, accountID, first, end, account.sendingIDs()); err != nil {
		return nil, err
	}
	for _, cut := range cuts {
		if !cut[0].Before(cut[1]) {
			continue
		}
		r := store.Range{Partition: Partition(accountID), Prefix: paymentPrefix, From: ids.Floor(IDKind, cut[0]), Until: ids.Floor(IDKind, cut[1])}
		if err := each(ctx, s, r, func(p *store.Record[Payment]) error { sums.addPayment(&p.Value); return nil }); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(sums.groups), func(a, b DaySpending) int {
		return cmp.Or(a.Day.Compare(b.Day), cmp.Compare(a.AppID, b.AppID), cmp.Compare(a.Status, b.Status))
	}), nil
}

type group struct {
	year, day int
	appID     string
	status    Status
}

// summer gathers what a query selects into groups.
type summer struct {
	query  Query
	zone   *time.Location
	groups map[group]DaySpending
}

func (m summer) add(at time.Time, appID, appName string, status Status, total Total) {
	if total.Payments == 0 || !m.query.selects(appID, status) {
		return
	}
	at = at.In(m.zone)
	key := group{at.Year(), at.YearDay(), appID, status}
	sum := m.groups[key].Plus(total)
	m.groups[key] = DaySpending{Day: Midnight(at.Year(), at.Month(), at.Day(), m.zone), AppID: appID, AppName: appName, Status: status, Total: sum}
}

// Midnight is when a day begins in zone. Its numbers may be out of range, as for time.Date.
func Midnight(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Hour() > 12 { // The clocks skipped midnight, and this is the evening before.
		_, start = start.ZoneBounds()
	}
	return start
}

func (m summer) addPayment(p *Payment) {
	m.add(p.CreatedAt, p.AppID(), p.AppName, p.Status, totalOf(p))
}

// addQuarters adds the whole quarters from first to end. A zero time is no bound.
func (m summer) addQuarters(ctx context.Context, s store.Store, accountID string, first, end time.Time, sending []string) error {
	within := func(at time.Time) bool { return !at.Before(first) && (end.IsZero() || at.Before(end)) }
	r := store.Range{Partition: Partition(accountID), Prefix: totalPrefix, From: dayOf(first)}
	if !end.IsZero() {
		r.Until = dayOf(end) + "$" // It sorts just after the "#" that follows a date.
	}
	err := each(ctx, s, r, func(record *store.Record[appDay]) error {
		date, _, _ := strings.Cut(strings.TrimPrefix(record.Key.Sort, totalPrefix), "#")
		midnight, err := time.Parse(time.DateOnly, date)
		d := &record.Value
		for status, sums := range d.ByStatus {
			for slot, n := range sums.Count {
				if at := midnight.Add(time.Duration(slot) * quarter); within(at) {
					m.add(at, d.AppID, d.AppName, status, Total{int(n), sums.Amount[slot], sums.Fees[slot], sums.Transferred[slot]})
				}
			}
		}
		return err
	})
	if err != nil || m.query.Status != "" && m.query.Status != Pending {
		return err
	}
	payments, err := LoadAll(ctx, s, accountID, sending)
	for _, p := range payments {
		if p.Status == Pending && within(p.CreatedAt) {
			m.addPayment(p)
		}
	}
	return err
}

// each visits every record of a range, a page at a time.
func each[T any](ctx context.Context, s store.Store, r store.Range, visit func(*store.Record[T]) error) error {
	for r.Limit = 1000; ; {
		page, err := store.Query[T](ctx, s, r)
		for _, record := range page.Items {
			err = cmp.Or(err, visit(record))
		}
		if r.Cursor = page.Next; err != nil || r.Cursor == "" {
			return err
		}
	}
}
