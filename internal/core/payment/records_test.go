package payment_test

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/core/wallet/nwcwallet"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

func TestALowFeeIsWatchedUntilARecordNamesOne(t *testing.T) {
	for _, name := range []string{"fee known late", "lookup lost and list lags"} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				if name == "fee known late" {
					f.Wallet.SetFaults(simnet.Faults{FeeKnownAfter: 5 * time.Second})
				} else {
					f.Wallet.SetFaults(simnet.Faults{NoFeeInReply: true})
					f.Replies = map[string]simnet.Reply{nwc.MethodLookupInvoice: {Silent: true}, nwc.MethodListTransactions: {Result: []byte(`{"transactions":[]}`)}}
				}
				r.onPay = func(q simulation.Request) error {
					reply := r.deliver(q)
					reply.Result = bytes.Replace(reply.Result, []byte(`{`), []byte(`{"fees_paid":0,`), 1)
					r.reply(q, reply)
					return nil
				}
				for range 20 {
					f.Pay(f.Mint(simnet.Order{Amount: msat.Sat, HintFees: []msat.Amount{900 * msat.Sat}}))
					f.ReconcileAfter(time.Minute)
				}
				f.Replies = nil
				reconcileForMinutes(f, 60)
				wantEveryDebitCharged(t, f)
			})
		})
	}
}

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

func TestAnUnclearRecordInTheSecondOfAnOldFailureKeepsTheHold(t *testing.T) {
	for name, gap := range map[string]time.Duration{"a second later": time.Second, "same second": 300 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, simnet.AlbyHub)
				f.HidesPending = true
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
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
		f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
			return f.Mint(simnet.Order{Amount: amount, Expiry: time.Minute})
		}}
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

func TestAFeeNamedWhileAPaymentWasInFlightDoesNotEndTheWatchForTheRealOne(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Engine.Wallets = editedWallets{f.Engine.Wallets, func(report *wallet.PaymentReport) {
			if record := &report.Records[0]; record.Preimage == "" {
				record.Fee = new(msat.Amount(0))
			}
		}}
		f.Wallet.SetFaults(simnet.Faults{
			Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Settled, FlightTime: 30 * time.Second, Fee: 8 * msat.Sat, FeeKnownAfter: 5 * time.Minute,
		})
		f.Pay(f.Invoice(100)).Is(ledger.Succeeded)
		reconcileForMinutes(f, 30)
		wantEveryDebitCharged(t, f)
	})
}

func TestTheOwnersCorrectionIsCheckedSoonThoughTheWalletMissesACheck(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed})
		id := f.Pay(f.Invoice(100)).Is(ledger.Unknown).PaymentID
		f.ReconcileAfter(10 * time.Hour)
		f.AnswerLookupsWith(simnet.Reply{Silent: true})
		_, err := f.Engine.Resolve(t.Context(), f.Owner(), id, true)
		f.OK(err)
		f.Wallet.Resolve("")
		f.ReconcileAfter(time.Minute)
		f.Replies = nil
		reconcileForMinutes(f, 5)
		f.Stored(id).Is(ledger.Failed)
	})
}

func TestAnUnprovenRecordsFeeDoesNotReleaseTheReserve(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Engine.Wallets = editedWallets{f.Engine.Wallets, func(report *wallet.PaymentReport) {
			if record := &report.Records[0]; record.Preimage == "" {
				record.Fee = new(msat.Amount(0))
			}
		}}
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Settled, FlightTime: 5 * time.Minute})
		for range 20 {
			f.Pay(f.Mint(simnet.Order{Amount: msat.Sat, HintFees: []msat.Amount{900 * msat.Sat}}))
		}
		reconcileForMinutes(f, 30)
		if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
			t.Errorf("limit 1000: lost %d, charged %d", lost, spentBy(f, paymenttest.App))
		}
	})
}

func TestAFailureDatedAsItsRequestNeedsNoList(t *testing.T) {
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

// pagelessWallet's list heeds neither offset nor until.
type pagelessWallet struct{ *scriptedRelay }

func (r pagelessWallet) Open(string, account.Wallet) (wallet.Remote, error) {
	return nwcwallet.New(&nwc.Wallet{Link: r.relay.Link(func(_ context.Context, q simulation.Request) error {
		if q.Method == nwc.MethodListTransactions {
			q.Params = []byte(`{"type":"outgoing","unpaid":true,"limit":20}`)
		}
		r.reply(q, r.deliver(q))
		return nil
	})}), nil
}

func TestALaterFailureIsNotBelievedFromASearchThatFellShort(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Engine.Wallets = pagelessWallet{newScriptedRelay(f)}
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
