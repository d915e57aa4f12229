package payment_test

import (
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

func TestAFailedLookupIsNotBelievedWhileTheListGivesNoAnswer(t *testing.T) {
	for name, list := range map[string]simnet.Reply{
		"throttled": {Error: &simnet.Error{Code: nwc.CodeRateLimited}},
		"silent":    {Silent: true},
		"internal":  {Error: &simnet.Error{Code: nwc.CodeInternal}},
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				first := f.Send().Is(ledger.Unknown)
				reconcileForMinutes(f, 5)
				minted, _ := f.Network.Minted(first.PaymentHash)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, PayRepeats: true, Times: 1})
				var byHand simnet.Invoice
				byHand.Text = minted.Invoice
				payFromOwnApp(f, byHand)
				reconcileForMinutes(f, 70)
				f.Stored(first.PaymentID).Is(ledger.Unknown)
				f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: list}
				f.Send().Is(ledger.Unknown)
				f.Send().Is(ledger.Unknown)
				f.Replies = nil
				f.Wallet.Resolve("")
				if spent := f.Wallet.Spent().SatsUp(); spent > 100 {
					t.Errorf("one key of 100 sats cost %d", spent)
				}
			})
		})
	}
}

func TestASearchDoesNotStopAtALaterFailure(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(900)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		id := f.Pay(invoice).Is(ledger.Unknown).PaymentID
		reconcileForMinutes(f, 5)
		byHand := payOthersByHand(f, nwc.MaxPage)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, PayRepeats: true, Times: 1})
		payFromOwnApp(f, invoice)
		statusOf(t, f, id).Is(ledger.Unknown)
		f.Pay(f.Invoice(900)).Is(fault.BudgetExceeded)
		f.Wallet.Resolve("")
		if lost := f.Wallet.Spent().SatsUp() - byHand; lost > 1000 {
			t.Errorf("limit 1000: lost %d", lost)
		}
	})
}

func TestATrueFailureEndsFailedThoughTheListNeverWorks(t *testing.T) {
	for name, list := range map[string]simnet.Reply{
		"silent": {Silent: true}, "internal": {Error: &simnet.Error{Code: nwc.CodeInternal}},
		"other": {Error: &simnet.Error{Code: "OTHER", Message: "Unknown method"}}, "not implemented": {Error: &simnet.Error{Code: nwc.CodeNotImplemented}},
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
				f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: list}
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
				id := f.Pay(f.Invoice(900)).PaymentID
				for range 48 {
					f.ReconcileAfter(time.Hour)
				}
				f.Stored(id).Is(ledger.Failed)
			})
		})
	}
}

func TestALaterFailureIsNotBelievedFromASearchThatFellShort(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		newScriptedRelay(f).ignorePaging()
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		first := f.Send().Is(ledger.Unknown)
		reconcileForMinutes(f, 5)
		for range 20 {
			f.OK(f.Wallet.PayFromOwnApp(f.Invoice(1).Text))
		}
		minted, _ := f.Network.Minted(first.PaymentHash)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, PayRepeats: true, Times: 1})
		var byHand simnet.Invoice
		byHand.Text = minted.Invoice
		payFromOwnApp(f, byHand)
		reconcileForMinutes(f, 70)
		f.Send().Is(ledger.Unknown)
		f.Wallet.Resolve("")
		if spent := f.Wallet.Spent().SatsUp() - 20; spent > 100 {
			t.Errorf("one key of 100 sats cost %d", spent)
		}
	})
}

func throttleList(f *paymenttest.Fixture) {
	f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: {Error: &simnet.Error{Code: nwc.CodeRateLimited}}}
}

func TestASecondCopysFailureIsNotBelievedWithoutTheList(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		r.onPay = func(q simulation.Request) error {
			r.onPay = nil
			f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
			r.deliver(q)
			f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, PayRepeats: true, Times: 1})
			r.reply(q, r.deliver(q))
			return nil
		}
		throttleList(f)
		f.Send()
		reconcileForMinutes(f, 70)
		f.Send()
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestASecondCopysFailureDoesNotFreeTheBudgetWithoutTheList(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		r.onPay = func(q simulation.Request) error {
			f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
			r.deliver(q)
			f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, PayRepeats: true, Times: 1})
			r.reply(q, r.deliver(q))
			return nil
		}
		throttleList(f)
		for range 5 {
			f.Pay(f.Invoice(900))
		}
		f.Wallet.Resolve("")
		if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
			t.Errorf("limit 1000: lost %d", lost)
		}
	})
}

func TestATrueFailureInABusyWalletEndsFailedThoughItsRequestTookSevenSeconds(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		r.onPay = func(q simulation.Request) error {
			f.Background.Go(func() { time.Sleep(7 * time.Second); r.reply(q, r.deliver(q)) })
			return nil
		}
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
		id := f.Pay(f.Invoice(900)).Is(ledger.Unknown).PaymentID
		for range 100 {
			time.Sleep(5 * time.Second)
			payOthersByHand(f, 1)
		}
		f.Wallet.Resolve("")
		for range 48 {
			f.ReconcileAfter(time.Hour)
		}
		statusOf(t, f, id).Is(ledger.Failed)
	})
}

func TestAKeyThatFailedTwiceTakesANewInvoiceWithoutTheList(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: {Error: &simnet.Error{Code: "OTHER", Message: "Unknown method"}}}
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 2})
		f.Send().Is(fault.PaymentFailed)
		time.Sleep(30 * time.Second)
		f.Send().Is(fault.PaymentFailed)
		f.ReconcileAfter(48 * time.Hour)
		f.Send().Is(ledger.Succeeded)
	})
}

func TestARetryThatSettlesBetweenLookupAndListDoesNotReviveATrueFailure(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		invoice := f.Invoice(400)
		f.Wallet.SetFaults(noRouteOnce)
		first := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
		time.Sleep(10 * time.Second)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		f.Pay(invoice).Is(ledger.Unknown)
		r.onRead = func(q simulation.Request) simnet.Reply {
			defer f.Wallet.Resolve("")
			return r.deliver(q)
		}
		statusOf(t, f, first)
		if s, spent := f.Stored(first).Status, spentBy(f, paymenttest.App); s != ledger.Failed || spent > 410 {
			t.Errorf("the failed attempt is %s, and %d count for one debit of 400", s, spent)
		}
		reconcileForMinutes(f, 30)
		if s := f.Stored(first).Status; s != ledger.Failed {
			t.Errorf("the failed attempt ends as %s, with %d spent", s, spentBy(f, paymenttest.App))
		}
	})
}

func loseList(f *paymenttest.Fixture) {
	f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: {Silent: true}}
}

func TestOneLostListDoesNotAllowARetryOfWhatTheWalletShowsPending(t *testing.T) {
	for _, age := range []time.Duration{23 * time.Hour, 25 * time.Hour} {
		t.Run(age.String(), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, simnet.Zeus)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				id := f.Send().Is(ledger.Unknown).PaymentID
				f.ReconcileAfter(age)
				_, err := f.Engine.Resolve(t.Context(), f.Owner(), id, false)
				f.OK(err)
				f.Send().Is(fault.PossibleDuplicate)
				loseList(f)
				f.Send()
				f.Wallet.Resolve("")
				if spent := f.Wallet.Spent().SatsUp(); spent > 100 {
					t.Errorf("one key of 100 sats cost %d", spent)
				}
			})
		})
	}
}

func TestALookupThatFindsNothingDoesNotEndAWatchWithoutTheList(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.Zeus)
		var held simulation.Request
		f.Intercept = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
		f.Pay(f.Invoice(900)).Is(fault.WalletUnavailable)
		f.Wallet.Handle(held.Method, held.Params)
		f.AnswerLookupsWith(simnet.Reply{Silent: true})
		for range 25 {
			f.ReconcileAfter(time.Hour)
		}
		loseList(f)
		f.ReconcileAfter(13 * time.Hour)
		f.Replies = nil
		for range 13 * 24 {
			if f.ReconcileAfter(time.Hour); spentBy(f, paymenttest.App) >= 900 {
				return
			}
		}
		t.Errorf("lost %d, and nothing was ever charged", f.Wallet.Spent().SatsUp())
	})
}

func TestASearchThatFellShortDoesNotAllowARetryOfWhatWasPending(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.Zeus)
		newScriptedRelay(f).ignorePaging()
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		id := f.Send().Is(ledger.Unknown).PaymentID
		f.ReconcileAfter(2 * time.Hour)
		_, err := f.Engine.Resolve(t.Context(), f.Owner(), id, false)
		f.OK(err)
		f.Send().Is(fault.PossibleDuplicate)
		byHand := payOthersByHand(f, nwc.MaxPage)
		f.Send()
		f.Wallet.Resolve("")
		if spent := f.Wallet.Spent().SatsUp() - byHand; spent > 100 {
			t.Errorf("one key of 100 sats cost %d", spent)
		}
	})
}

func TestTheOwnersWordDoesNotClearAPendingRecordAfterOneLostList(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.Zeus)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		id := f.Send().Is(ledger.Unknown).PaymentID
		f.ReconcileAfter(2 * time.Hour)
		loseList(f)
		_, err := f.Engine.Resolve(t.Context(), f.Owner(), id, false)
		f.OK(err)
		f.Send()
		f.Wallet.Resolve("")
		if spent := f.Wallet.Spent().SatsUp(); spent > 100 {
			t.Errorf("one key of 100 sats cost %d", spent)
		}
	})
}
