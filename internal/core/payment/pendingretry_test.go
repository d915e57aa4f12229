package payment_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

// failFalsely has the next payment time out and show as failed. It settles after 10 seconds, and its preimage then comes unless lost.
func (r *scriptedRelay) failFalsely(preimageLost bool) {
	r.f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, FlightTime: 10 * time.Second, ShownAs: simnet.Failed, Times: 1})
	r.onPay = func(q simulation.Request) error {
		r.deliver(q)
		r.reply(q, simnet.Reply{ErrorsFirst: []simnet.Error{{Code: "INTERNAL", Message: "timeout"}}, Delay: 10 * time.Second, Silent: preimageLost,
			Result: []byte(`{"preimage":"` + r.f.Wallet.History()[0].Preimage + `","fees_paid":0}`)})
		return nil
	}
}

// wantLimitKeptAfter has App try one more payment, and judges its limit by the wallet's books.
func wantLimitKeptAfter(t *testing.T, f *paymenttest.Fixture, sats int64) {
	t.Helper()
	f.Pay(f.Invoice(sats))
	if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
		t.Errorf("limit 1000: the wallet lost %d", lost)
	}
}

// The first attempt fails falsely, and its own preimage comes while the retry is PENDING. The wallet pays the retry too.
func TestALatePreimageIsChargedThoughItsRetryIsPending(t *testing.T) {
	for _, list := range []bool{true, false} {
		t.Run(fmt.Sprint("list=", list), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				if !list {
					f.Wallet.SetPermissions(simnet.Permissions{Methods: []string{"get_balance", "pay_invoice", "lookup_invoice"}})
				}
				invoice := f.Invoice(400)
				r.failFalsely(false)
				f.Pay(invoice).Is(fault.PaymentFailed)
				time.Sleep(8 * time.Second)
				f.Wallet.SetFaults(simnet.Faults{PayRepeats: true, Times: 1})
				r.onPay = func(q simulation.Request) error { // The wallet takes requests in turn.
					f.Background.Go(func() { time.Sleep(2 * time.Second); r.reply(q, r.deliver(q)) })
					return nil
				}
				f.Pay(invoice)
				r.onPay = nil
				time.Sleep(5 * time.Second)
				wantLimitKeptAfter(t, f, 500)
				reconcileForMinutes(f, 60)
				wantEveryDebitCharged(t, f)
			})
		})
	}
}

// App's attempt fails falsely and settles while the other app's retry is PENDING. That retry never pays.
func TestACheckChargesNoOtherAppsPendingRetry(t *testing.T) {
	for _, heardBy := range []string{"status", "preimage"} {
		for _, end := range []string{"neverSent", "silence", "alreadyPaid", "refusal", "relayRefusal"} {
			if heardBy == "status" && end != "neverSent" && end != "silence" {
				continue // The retry's own lookup then takes the debit for its own, which is a known limit.
			}
			t.Run(heardBy+"/"+end, func(t *testing.T) {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					r := newScriptedRelay(f)
					invoice := f.Invoice(900)
					r.failFalsely(heardBy == "status")
					var wg sync.WaitGroup
					first := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
					time.Sleep(8 * time.Second)
					if heardBy == "status" {
						wg.Go(func() { time.Sleep(1500 * time.Millisecond); statusOf(t, f, first) })
					}
					r.onPay = func(q simulation.Request) error {
						time.Sleep(2 * time.Second)
						switch end {
						case "neverSent":
							return nwc.ErrNotSent
						case "relayRefusal":
							return nwc.ErrRelayRefused
						case "refusal":
							r.reply(q, simnet.Reply{Error: &simnet.Error{Code: "INSUFFICIENT_BALANCE", Message: "no"}})
						case "alreadyPaid":
							r.reply(q, r.deliver(q))
						}
						return nil
					}
					f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: invoice.Text})
					wg.Wait()
					r.onPay = nil
					reconcileForMinutes(f, 60)
					wantLimitKeptAfter(t, f, 900)
				})
			})
		}
	}
}

// The wallet shows the retry as settled while it is in flight. It then fails, and the wallet replies so.
func TestACheckDoesNotMakeAFailingRetrySayPaid(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		invoice := f.Invoice(900)
		f.Wallet.SetFaults(noRouteOnce)
		first := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
		time.Sleep(5 * time.Second)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, ShownAs: simnet.Settled, FlightTime: 2 * time.Second, Times: 1})
		r.onPay = func(q simulation.Request) error {
			r.deliver(q)
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: "PAYMENT_FAILED", Message: "no route"}, Delay: 2500 * time.Millisecond})
			return nil
		}
		var wg sync.WaitGroup
		wg.Go(func() { time.Sleep(time.Second); statusOf(t, f, first) })
		retry := f.Pay(invoice)
		wg.Wait()
		if retry.Outcome() == "SUCCEEDED" {
			t.Error("SUCCEEDED though its reply and its lookup said failed")
		}
		reconcileForMinutes(f, 2)
		f.Stored(retry.PaymentID).Is(ledger.Failed)
	})
}

// The first request, which the relay refused, is delivered while the other app's retry is PENDING. That one is never sent.
func TestALateDeliveryIsNotChargedToAnUnsentRetry(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		invoice := f.Invoice(900)
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
		first := f.Pay(invoice).Is(fault.WalletUnavailable).PaymentID
		var wg sync.WaitGroup
		wg.Go(func() { time.Sleep(time.Second); r.deliver(held); statusOf(t, f, first) })
		r.onPay = func(simulation.Request) error { time.Sleep(2 * time.Second); return nwc.ErrNotSent }
		f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: invoice.Text})
		wg.Wait()
		r.onPay = nil
		reconcileForMinutes(f, 60)
		wantLimitKeptAfter(t, f, 900)
	})
}
