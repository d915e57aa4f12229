package ledger

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const dayPrefix = "day#"

// day totals the charged payments, by app, of those created on one day in UTC.
// Charts read these and never the payments.
type day map[string]dayTotal

type dayTotal struct {
	AppName  string      `json:"app"`
	Payments int         `json:"payments"`
	Amount   msat.Amount `json:"amountMsat"`
	Fees     msat.Amount `json:"feesMsat"`
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func dayAt(accountID string, t time.Time) *store.Record[day] {
	return store.At[day](keyOf(accountID, dayPrefix+dayOf(t)))
}

// totalOf is one payment's share of its day.
func totalOf(p *Payment) (share dayTotal) {
	if p.Charged() {
		share.Payments, share.Amount = 1, p.Amount
		if p.Proof.Fee != nil {
			share.Fees = *p.Proof.Fee
		}
	}
	return share
}

// move follows a payment from one state to the next, and reports whether that changed the day.
func (d *day) move(from, to *Payment) bool {
	before, after := totalOf(from), totalOf(to)
	if before == after {
		return false
	}
	if *d == nil {
		*d = day{}
	}
	total := (*d)[to.AppID()]
	total.AppName, total.Payments = to.AppName, total.Payments-before.Payments+after.Payments
	total.Amount, total.Fees = total.Amount.Minus(before.Amount).Plus(after.Amount), total.Fees.Minus(before.Fees).Plus(after.Fees)
	if (*d)[to.AppID()] = total; total.Payments == 0 {
		delete(*d, to.AppID())
	}
	return true
}

// DaySpending is what one app paid on one day.
type DaySpending struct {
	// Day is midnight in UTC.
	Day      time.Time
	AppID    string
	AppName  string
	Payments int
	// Fees counts only those that wallets named.
	Amount, Fees msat.Amount
}

// SpendingByDay lists what was paid on the days from first to last, both
// included, in order of day and app. Days without a payment are left out.
func SpendingByDay(ctx context.Context, s store.Store, accountID string, first, last time.Time) ([]DaySpending, error) {
	days, err := store.Query[day](ctx, s, store.Range{Partition: Partition(accountID), Prefix: dayPrefix, From: dayOf(first), Until: dayOf(last)})
	if err != nil {
		return nil, err
	}
	var spending []DaySpending
	for _, record := range days.Items {
		midnight, err := time.Parse(time.DateOnly, strings.TrimPrefix(record.Key.Sort, dayPrefix))
		if err != nil {
			return nil, err
		}
		for _, id := range slices.Sorted(maps.Keys(record.Value)) {
			t := record.Value[id]
			spending = append(spending, DaySpending{Day: midnight, AppID: id, AppName: t.AppName, Payments: t.Payments, Amount: t.Amount, Fees: t.Fees})
		}
	}
	return spending, nil
}
