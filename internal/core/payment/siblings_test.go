package payment_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// unreadableOnce fails the next read of key, once key is set.
type unreadableOnce struct {
	store.Store
	key atomic.Pointer[store.Key]
}

func (s *unreadableOnce) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	if key := s.key.Load(); key != nil && slices.Contains(keys, *key) && s.key.CompareAndSwap(key, nil) {
		return nil, storetest.ErrInjected
	}
	return s.Store.Get(ctx, keys...)
}

func TestACheckChargesAnAttemptThatItCouldNotReadAtFirst(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		flaky := &unreadableOnce{Store: f.Engine.Store}
		f.Engine.Store = flaky
		invoice := f.Invoice(100)
		f.Wallet.SetFaults(noRouteOnce)
		first := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
		time.Sleep(5 * time.Second)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, FlightTime: 5 * time.Minute, Times: 1})
		second := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
		time.Sleep(6 * time.Minute)
		f.Stored(second).Is(ledger.Failed)

		flaky.key.Store(&ledger.HashOrderAt(f.Owner().AccountID, invoice.PaymentHash).Key)
		statusOf(t, f, first)
		if flaky.key.Load() != nil {
			t.Fatal("no read failed")
		}
		f.Stored(second).Is(ledger.Succeeded)
		f.WantSpent(100)
	})
}

// lookupLag is how long the lookups of a call take to reach the wallet, and their answers to come back.
type lookupLag struct{ there, back time.Duration }

type lookupLagKey struct{}

func findWithLag(ctx context.Context, remote wallet.Remote, query wallet.PaymentQuery) wallet.PaymentReport {
	var lag lookupLag
	if lagNow, ok := ctx.Value(lookupLagKey{}).(func() lookupLag); ok {
		lag = lagNow()
	}
	time.Sleep(lag.there)
	defer time.Sleep(lag.back)
	return remote.FindPayment(ctx, query)
}

// The retry is sent at 0.2 s, is shown as failed at 1.2 s, and settles at 3.2 s. A check of the first attempt hears of that.
func TestACheckChargesARetryThatFailsFalselyMeanwhile(t *testing.T) {
	for name, c := range map[string]struct{ checkAt, checkTakes, ownAnswerTakes time.Duration }{
		"not yet made":          {0, 4 * time.Second, 0},
		"PENDING when read":     {700 * time.Millisecond, 4 * time.Second, 0},
		"FAILED when read":      {2200 * time.Millisecond, 4 * time.Second, 0},
		"PENDING when it heard": {3500 * time.Millisecond, 0, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				f.Engine.Wallets = hookedWallets{f.Engine.Wallets, findWithLag}
				invoice := f.Invoice(900)
				f.Wallet.SetFaults(noRouteOnce)
				first := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
				time.Sleep(5 * time.Second)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, FlightTime: 3 * time.Second, Delay: time.Second, Times: 1})
				var check sync.WaitGroup
				check.Go(func() {
					time.Sleep(c.checkAt)
					ctx := context.WithValue(t.Context(), lookupLagKey{}, func() lookupLag { return lookupLag{there: c.checkTakes} })
					_, _ = f.Engine.Status(ctx, f.Agent(paymenttest.App), first)
				})
				time.Sleep(200 * time.Millisecond)
				sentAt := time.Now()
				ctx := context.WithValue(t.Context(), lookupLagKey{}, func() (lag lookupLag) {
					if time.Now().After(sentAt) {
						lag.back = c.ownAnswerTakes
					}
					return lag
				})
				_, _ = f.Engine.PayInvoice(ctx, f.Agent(paymenttest.App), payment.InvoiceRequest{Bolt11: invoice.Text})
				check.Wait()
				if c.ownAnswerTakes > 0 { // It was still PENDING, so its debit is left to the next check.
					reconcileForMinutes(f, 1)
				}
				f.Pay(f.Invoice(900)).Is(fault.BudgetExceeded)
				f.WantSpent(900)
			})
		})
	}
}
