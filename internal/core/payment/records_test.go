package payment_test

import (
	"fmt"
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

func TestAnUnclearRecordInTheSecondOfAnOldFailureKeepsTheHold(t *testing.T) {
	for name, gap := range map[string]time.Duration{"a second later": time.Second, "same second": 300 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, simnet.AlbyHub)
				f.HidesPending = true
				f.Wallet.SetFaults(noRouteOnce)
				f.Send().Is(fault.PaymentFailed)
				time.Sleep(gap)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				f.Send().Is(ledger.Unknown)
				reconcileForMinutes(f, 70)
				f.Send().Is(ledger.Unknown)
				f.Wallet.Resolve("")
				if spent := f.Wallet.Spent().SatsUp(); spent > 100 {
					t.Errorf("one key of 100 sats cost %d", spent)
				}
			})
		})
	}
}

func TestAWatchDoesNotEndWhileTheWalletShowsAPendingRecord(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		invoice := weekLongInvoice(f, 900)
		payFromOwnApp(f, invoice)
		time.Sleep(time.Hour)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, PayRepeats: true, FlightTime: 14 * time.Hour, Times: 1})
		f.Pay(invoice).Is(ledger.Unknown)
		for range 23 * 6 {
			f.ReconcileAfter(10 * time.Minute)
		}
		if lost, charged := f.Wallet.Spent().SatsUp()-900, spentBy(f, paymenttest.App); lost > charged {
			t.Errorf("lost %d, charged %d", lost, charged)
		}
	})
}

func TestAFailedRecordIsNotBelievedWhileTheWalletSaysAlreadyInFlight(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoicesLasting(f, time.Minute)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, FlightTime: 5 * time.Minute, Times: 1})
		f.Send().Is(fault.PaymentFailed)
		f.Send().Is(ledger.Unknown)
		for range 6 {
			f.ReconcileAfter(time.Minute)
			f.Send()
		}
		wantBillPaidAtMostOnce(t, f, 100)
		f.WantSpent(100)
	})
}

func TestAWatchGoesOnBesideAnUnclearRecordThoughASiblingHasPaid(t *testing.T) {
	for _, kind := range []*simnet.Personality{simnet.Standard, simnet.AlbyHub, simnet.Coinos, simnet.LNbits} {
		t.Run(kind.Name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, kind)
				r := newScriptedRelay(f)
				var held simulation.Request
				r.onPay = func(q simulation.Request) error { held, r.onPay = q, nil; return nwc.ErrRelayRefused }
				invoice := f.Invoice(400)
				f.Pay(invoice).Is(fault.WalletUnavailable)
				f.Pay(invoice).Is(ledger.Succeeded)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, PayRepeats: true, FlightTime: 14 * time.Hour, Times: 1})
				r.deliver(held)
				for range 23 * 6 {
					f.ReconcileAfter(10 * time.Minute)
				}
				wantEveryDebitCharged(t, f)
			})
		})
	}
}

func TestAnUnclearRecordBesideAPaymentByHandKeepsTheHold(t *testing.T) {
	for _, kind := range []*simnet.Personality{simnet.AlbyHub, simnet.Coinos} {
		t.Run(kind.Name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, kind)
				invoice := f.Invoice(900)
				payFromOwnApp(f, invoice)
				time.Sleep(20 * time.Minute)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, PayRepeats: true, FlightTime: 14 * time.Hour, Times: 1})
				f.Pay(invoice)
				for range 23 * 6 {
					f.ReconcileAfter(10 * time.Minute)
				}
				if lost, charged := f.Wallet.Spent().SatsUp()-900, spentBy(f, paymenttest.App); lost > charged {
					t.Errorf("lost %d, charged %d", lost, charged)
				}
			})
		})
	}
}

func TestAFailureThatIsLaterShownAsExpiredDoesNotReviveARefusal(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		invoice := f.Mint(simnet.Order{Amount: 100 * msat.Sat, Expiry: 5 * time.Minute})
		f.Wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeQuotaExceeded, Times: 1})
		refused := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		f.Pay(invoice).Is(fault.PaymentFailed)
		reconcileForMinutes(f, 30)
		f.Stored(refused).Is(ledger.Failed)
		f.WantSpent(0)
	})
}

func TestALateCorrectionCountsFromWhenItIsMade(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(falseFailure)
		id := f.Pay(f.Invoice(900)).Is(fault.PaymentFailed).PaymentID
		f.ReconcileAfter(26 * time.Hour)
		f.Wallet.Resolve("")
		statusOf(t, f, id).Is(ledger.Succeeded)
		f.WantSpent(900)
		time.Sleep(25 * time.Hour)
		f.WantSpent(0)
	})
}

func TestAnEarlierFailureDoesNotHideARetrysUnclearRecord(t *testing.T) {
	for _, failures := range []int{0, 1} {
		t.Run(fmt.Sprint(failures), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, simnet.AlbyHub)
				f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
					return f.Mint(simnet.Order{Amount: amount, Expiry: time.Minute})
				}}
				for range failures {
					f.Wallet.SetFaults(noRouteOnce)
					f.Send().Is(fault.PaymentFailed)
				}
				time.Sleep(2 * time.Second)
				var held simulation.Request
				f.Intercept = func(q simulation.Request) error { held, f.Intercept = q, nil; return nwc.ErrRelayRefused }
				f.Send().Is(fault.WalletUnavailable)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				f.Wallet.Handle(held.Method, held.Params)
				reconcileForMinutes(f, 30)
				f.Send()
				f.Wallet.Resolve("")
				if spent := f.Wallet.Spent().SatsUp(); spent > 100 {
					t.Errorf("one key of 100 sats cost %d", spent)
				}
			})
		})
	}
}

func TestARefusalStaysFailedAfterTwoFailuresAndASuccess(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		invoice := f.Mint(simnet.Order{Amount: 400 * msat.Sat, Expiry: 10 * time.Minute})
		f.Intercept = func(simulation.Request) error { f.Intercept = nil; return nwc.ErrRelayRefused }
		refused := f.Pay(invoice).Is(fault.WalletUnavailable).PaymentID
		for range 2 {
			time.Sleep(5 * time.Second)
			f.Wallet.SetFaults(noRouteOnce)
			f.Pay(invoice).Is(fault.PaymentFailed)
		}
		time.Sleep(5 * time.Second)
		f.Pay(invoice).Is(ledger.Succeeded)
		reconcileForMinutes(f, 120)
		if s, spent := f.Stored(refused).Status, spentBy(f, paymenttest.App); s != ledger.Failed || spent != 400 {
			t.Errorf("the refused attempt is %s, and %d count for one debit of 400", s, spent)
		}
	})
}

func TestTheOwnersOwnFailedTryDoesNotReviveATrueFailure(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		minted := invoicesLasting(f, 10*time.Minute)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		id := f.Send().Is(fault.PaymentFailed).PaymentID
		reconcileForMinutes(f, 9)
		// Another client of the same wallet tries the invoice, and finds no route either.
		f.Wallet.Handle(nwc.MethodPayInvoice, []byte(`{"invoice":"`+(*minted)[0].Text+`"}`))
		f.Wallet.SetFaults(simnet.Faults{})
		reconcileForMinutes(f, 30)
		held := spentBy(f, paymenttest.App)
		f.ReconcileAfter(30 * 24 * time.Hour)
		status, next := f.Stored(id).Status, sendAs(f, paymenttest.App, "shop@example.com", 100, "next month").Outcome()
		if status != ledger.Failed || next != string(ledger.Succeeded) {
			t.Errorf("the true failure is %s and held %d, and next month's send is %s", status, held, next)
		}
	})
}
