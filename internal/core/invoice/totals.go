package invoice

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	dayPrefix = "day#"
	// quarter is fine enough for a day in any time zone.
	quarter = 15 * time.Minute
)

// Totals add up paid invoices. Transfers between the account's own wallets are kept apart from income.
type Totals struct {
	Invoices    int         `json:"invoices,omitempty"`
	Income      msat.Amount `json:"incomeMsat,omitempty"`
	Transfers   int         `json:"transfers,omitempty"`
	Transferred msat.Amount `json:"transferredMsat,omitempty"`
}

func (t Totals) plus(u Totals) Totals {
	return Totals{t.Invoices + u.Invoices, t.Income.Plus(u.Income), t.Transfers + u.Transfers, t.Transferred.Plus(u.Transferred)}
}

// day totals what one wallet was paid through one address, or through none, on a day in UTC.
type day struct {
	WalletID string `json:"walletId"`
	Username string `json:"username,omitempty"`
	// Quarters are by the Unix time of their start.
	Quarters map[int64]Totals `json:"quarters"`
}

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func dayAt(i *stored) *store.Record[day] {
	return store.At[day](keyOf(i.AccountID, dayPrefix+dayOf(i.PaidAt)+"#"+i.WalletID+"#"+i.Username))
}

func (d *day) add(i *stored) {
	if d.Quarters == nil {
		*d = day{WalletID: i.WalletID, Username: i.Username, Quarters: map[int64]Totals{}}
	}
	share := Totals{Invoices: 1, Income: i.Amount}
	if i.Transfer {
		share = Totals{Transfers: 1, Transferred: i.Amount}
	}
	start := i.PaidAt.Truncate(quarter).Unix()
	d.Quarters[start] = d.Quarters[start].plus(share)
}

// Summary is the totals of a filter, and the addresses that were paid in its period.
type Summary struct {
	Totals
	Usernames []string
}

// Summarize totals the paid invoices that Stored lists for f, without reading them.
// f has no Reference, and its bounds are on quarters of an hour, as every midnight is.
func (s *Service) Summarize(ctx context.Context, c *access.Caller, f Filter) (Summary, error) {
	var summary Summary
	if err := s.load(ctx, c.AccountID); err != nil {
		return summary, err
	}
	days, err := queryAll[day](ctx, s.Store, f.keyRange(c.AccountID, dayPrefix, dayOf))
	usernames := map[string]bool{}
	for _, record := range days {
		d := record.Value
		if d.Username != "" && Given(c, d.WalletID) {
			usernames[d.Username] = true
		}
		for start, totals := range d.Quarters {
			if (f.Status == "" || f.Status == Paid) && f.selectsSource(c, d.WalletID, d.Username) && f.selectsDate(time.Unix(start, 0)) {
				summary.Totals = summary.plus(totals)
			}
		}
	}
	summary.Usernames = slices.Sorted(maps.Keys(usernames))
	return summary, err
}
