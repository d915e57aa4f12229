package payment

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	dayPrefix       = "day#"
	maxSpendingDays = 366
)

// day totals the payments that succeeded, by connection, of those created on
// one day in UTC. Charts read these and never the payments.
type day map[string]dayTotal

type dayTotal struct {
	AppName  string      `json:"app"`
	Payments int         `json:"payments"`
	Amount   msat.Amount `json:"amountMsat"`
	Fees     msat.Amount `json:"feesMsat"`
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func dayAt(accountID string, t time.Time) *store.Record[day] {
	return store.At[day](ledgerKey(accountID, dayPrefix+dayOf(t)))
}

// add counts a payment that has succeeded, or the fee that was learnt later.
func (d *day) add(from, to *payment) {
	if *d == nil {
		*d = day{}
	}
	total := (*d)[to.ConnectionID]
	if from.Status != Succeeded {
		total.Payments++
		total.Amount = total.Amount.Plus(to.Amount)
	}
	total.AppName, total.Fees = to.AppName, total.Fees.Plus(to.Proof.fee()-from.Proof.fee())
	(*d)[to.ConnectionID] = total
}

// Spent is what one connection paid on one day.
type Spent struct {
	// Day is midnight in UTC.
	Day          time.Time
	ConnectionID string
	AppName      string
	Payments     int
	// Fees counts only those that wallets named.
	Amount, Fees msat.Amount
}

// Spending lists what was paid on the days from first to last, both included,
// in order of day and connection. Days without a payment are left out.
func (e *Engine) Spending(ctx context.Context, caller *access.Caller, first, last time.Time) ([]Spent, error) {
	if err := requireOwner(caller); err != nil {
		return nil, err
	}
	if last.Before(first) || last.After(first.AddDate(0, 0, maxSpendingDays)) {
		return nil, fault.New(fault.InvalidArgument, "The dates must be in order, and at most %d days apart.", maxSpendingDays)
	}
	days, err := store.Query[day](ctx, e.Store, store.Range{
		Partition: partition(caller.AccountID), Prefix: dayPrefix, From: dayOf(first), Until: dayOf(last),
	})
	if err != nil {
		return nil, err
	}
	var spending []Spent
	for _, record := range days.Items {
		midnight, err := time.Parse(time.DateOnly, strings.TrimPrefix(record.Key.Sort, dayPrefix))
		if err != nil {
			return nil, err
		}
		for _, id := range slices.Sorted(maps.Keys(record.Value)) {
			t := record.Value[id]
			spending = append(spending, Spent{
				Day: midnight, ConnectionID: id, AppName: t.AppName, Payments: t.Payments, Amount: t.Amount, Fees: t.Fees,
			})
		}
	}
	return spending, nil
}
