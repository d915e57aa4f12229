package payment_test

import (
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

// holdRefusedRequests refuses each request, and later delivers those that have not expired, without their replies.
func holdRefusedRequests(f *paymenttest.Fixture) (deliver func()) {
	r := newScriptedRelay(f)
	var held []simulation.Request
	var at []time.Time
	r.onPay = func(q simulation.Request) error {
		held, at = append(held, q), append(at, time.Now())
		return nwc.ErrRelayRefused
	}
	return func() {
		for i, q := range held {
			if time.Since(at[i]) < ledger.RequestLifetime {
				r.deliver(q)
			}
		}
		held, at = nil, nil
	}
}

func TestARefusedRequestCountsUntilItIsCheckedAfterItsExpiry(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		deliver, start := holdRefusedRequests(f), time.Now()
		until := func(age time.Duration) { time.Sleep(time.Until(start.Add(age))) }
		f.Pay(f.Invoice(990))
		f.Pay(f.Invoice(990))
		until(50 * time.Second)
		f.ReconcileAfter(0)
		until(110 * time.Second)
		f.ReconcileAfter(0)
		deliver()
		until(140 * time.Second)
		f.Pay(f.Invoice(990))
		f.Pay(f.Invoice(990))
		deliver()
		until(170 * time.Second)
		f.ReconcileAfter(0)
		if lost := f.Wallet.Spent().SatsUp(); lost > 2000 {
			t.Errorf("limit 1000, every lookup answered truly: lost %d sats", lost)
		}
	})
}

func TestARelayThatAlsoDropsLaterLookupsGetsNoMoreThanTwiceTheLimit(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		deliver, start := holdRefusedRequests(f), time.Now()
		for range 10 {
			f.Replies = nil
			f.Pay(f.Invoice(990))
			f.Pay(f.Invoice(990))
			deliver()
			f.AnswerLookupsWith(simnet.Reply{Silent: true})
			reconcileForMinutes(f, 2)
		}
		if lost := f.Wallet.Spent().SatsUp(); lost > 2000 {
			t.Errorf("limit 1000: lost %d sats in %s, %d charged", lost, time.Since(start), spentBy(f, paymenttest.App))
		}
	})
}

func TestTheOwnersOldFailuresDoNotLiftTheCapOnRefusedRequests(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		var invoices []simnet.Invoice
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		for i := range 8 {
			invoices = append(invoices, f.Invoice(900))
			payFromOwnApp(f, invoices[i])
		}
		f.Wallet.SetFaults(simnet.Faults{})
		time.Sleep(30 * time.Minute)
		r := newScriptedRelay(f)
		var held []simulation.Request
		r.onPay = func(q simulation.Request) error { held = append(held, q); return nwc.ErrRelayRefused }
		start := time.Now()
		for _, invoice := range invoices {
			f.Pay(invoice)
		}
		for _, q := range held {
			r.deliver(q)
		}
		if lost := f.Wallet.Spent().SatsUp(); lost > 2000 {
			t.Errorf("limit 1000: lost %d within %s", lost, time.Since(start))
		}
	})
}

func TestTheOwnersOldFailureDoesNotFailARequestThatIsOnItsWay(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(900)
		f.Wallet.SetFaults(noRouteOnce)
		payFromOwnApp(f, invoice)
		time.Sleep(30 * time.Minute)
		r := newScriptedRelay(f)
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held, r.onPay = q, nil; return nil }
		id := f.Pay(invoice).Is(ledger.Unknown).PaymentID
		statusOf(t, f, id).Is(ledger.Unknown)
		f.Pay(f.Invoice(900)).Is(fault.BudgetExceeded)
		r.reply(held, r.deliver(held)) // 25 seconds late, and never refused.
		if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
			t.Errorf("limit 1000: lost %d", lost)
		}
	})
}

func TestAKeyIsNotRetriedByANewInvoiceWhileItsWalletDoesNotAnswer(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
			return f.Mint(simnet.Order{Amount: amount, Expiry: 10 * time.Minute})
		}}
		r := newScriptedRelay(f)
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held, r.onPay = q, nil; return nwc.ErrRelayRefused }
		f.Send().Is(fault.WalletUnavailable)
		r.deliver(held)
		f.AnswerLookupsWith(simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRateLimited}})
		reconcileForMinutes(f, 11)
		f.Send().Is(fault.WalletUnavailable)
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestTrueRefusalsStopCountingOnceTheWalletHasNoRecordOfTheExpiredRequests(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Intercept = func(simulation.Request) error { return nwc.ErrRelayRefused }
		f.Pay(f.Invoice(900)).Is(fault.WalletUnavailable)
		f.Pay(f.Invoice(900)).Is(fault.WalletUnavailable)
		f.Intercept = nil
		f.Pay(f.Invoice(900)).Is(fault.WalletUnavailable)
		reconcileForMinutes(f, 3)
		f.Pay(f.Invoice(900)).Is(ledger.Succeeded)
	})
}

func TestATrueRelayRefusalAndAGoodRetryDoNotLockTheAppOut(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		r.onPay = func(simulation.Request) error { r.onPay = nil; return nwc.ErrRelayRefused }
		invoice := f.Invoice(600)
		f.Pay(invoice).Is(fault.WalletUnavailable)
		f.Pay(invoice).Is(ledger.Succeeded)
		for _, minutes := range []int{5, 60} {
			reconcileForMinutes(f, minutes)
			if a := f.Pay(f.Invoice(1)); a.Err != nil {
				t.Errorf("after %d more minutes, 1 sat with 400 left: %v", minutes, a.Err)
			}
		}
	})
}

func TestABillThatWaitedOutARelaysRefusalAsksAboutIt(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		var held simulation.Request
		f.Intercept = func(q simulation.Request) error { held, f.Intercept = q, nil; return nwc.ErrRelayRefused }
		bill := simnet.Order{Amount: 400 * msat.Sat, Payee: "shop", Description: "Order 17"}
		f.Pay(f.Mint(bill)).Is(fault.WalletUnavailable)
		second := f.Mint(bill)
		f.Pay(second).Is(fault.WalletUnavailable)
		reconcileForMinutes(f, 8)
		f.Wallet.Handle(held.Method, held.Params)
		reconcileForMinutes(f, 2)
		f.Pay(second)
		wantBillPaidAtMostOnce(t, f, 400)
	})
}
