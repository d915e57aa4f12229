package payment_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func TestHistoryAndTotalsAgreeWithWhatWasPaid(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		ctx, start := context.Background(), time.Now().UTC()
		type made struct {
			payment.Receipt
			app string
		}
		var all []made
		want := map[string]int64{}
		for i := range 40 {
			by := []string{paymenttest.App, paymenttest.OtherApp, paymenttest.App}[i%3]
			f.Wallet.SetFaults(simnet.Faults{Fee: 1000, Outcome: []simnet.Outcome{simnet.Paid, simnet.NoRoute, simnet.Paid, simnet.InFlightThenPaid}[i%4]})
			r := f.PayAs(by, payment.InvoiceRequest{Bolt11: f.Invoice(int64(i + 1)).Text})
			all = append(all, made{r.Receipt, by})
			if r.Status == ledger.Succeeded {
				want[r.CreatedAt.Format(time.DateOnly)+by] += r.AmountSats + 1
			}
			time.Sleep(2 * time.Hour)
		}

		for _, by := range []string{"", paymenttest.App, paymenttest.OtherApp} {
			for _, status := range append([]ledger.Status{""}, ledger.Statuses...) {
				filter := payment.Filter{ConnectionID: by, Status: status, From: all[4].CreatedAt, Until: all[35].CreatedAt, Paging: store.Paging{Limit: 3}}
				var want, got []string
				for _, p := range slices.Backward(all[4:35]) {
					if (by == "" || p.app == by) && (status == "" || p.Status == status) {
						want = append(want, p.PaymentID)
					}
				}
				for more := true; more; more = filter.Cursor != "" {
					page, err := f.Engine.History(ctx, f.Owner(), filter)
					f.OK(err)
					for _, entry := range page.Items {
						got = append(got, entry.PaymentID)
					}
					filter.Cursor = page.Next
				}
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("app %q, status %q: %s", by, status, diff)
				}
			}
		}

		spending, err := f.Engine.Spending(ctx, f.Owner(), payment.Filter{Status: ledger.Succeeded, From: start}, time.UTC)
		f.OK(err)
		got := map[string]int64{}
		for _, s := range spending {
			got[s.Day.Format(time.DateOnly)+s.AppName] = (s.Amount + s.Fees).SatsUp()
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}
