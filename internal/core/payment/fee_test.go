package payment_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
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

func TestALateReplysFeeGoesToTheAttemptThatTookItsRecord(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		f.Engine.Wallets = editedWallets{r, func(report *wallet.PaymentReport) {
			for i := range report.Records {
				report.Records[i].Fee = nil
			}
		}}
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
		invoice := f.Invoice(400)
		f.Pay(invoice).Is(fault.WalletUnavailable)
		f.Wallet.SetFaults(simnet.Faults{Fee: 300 * msat.Sat})
		r.onPay = func(q simulation.Request) error {
			paid := r.deliver(held)
			paid.Delay = 5 * time.Second
			r.reply(held, paid)
			r.reply(q, r.deliver(q))
			return nil
		}
		f.Pay(invoice).Is(ledger.Succeeded)
		reconcileForMinutes(f, 30)
		f.WantSpent(700)
	})
}

func TestAZeroFeeInAReplyIsCheckedThoughTheHintIsWithinTheUsualReserve(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		f.Wallet.SetFaults(simnet.Faults{NoFeeInReply: true})
		r.onPay = func(q simulation.Request) error {
			reply := r.deliver(q)
			reply.Result = bytes.Replace(reply.Result, []byte(`{`), []byte(`{"fees_paid":0,`), 1)
			r.reply(q, reply)
			return nil
		}
		for range 200 {
			f.Pay(f.Mint(simnet.Order{Amount: msat.Sat, HintFees: []msat.Amount{10 * msat.Sat}}))
			time.Sleep(5 * time.Second)
		}
		reconcileForMinutes(f, 60)
		wantEveryDebitCharged(t, f)
	})
}

func TestAnUnprovenRecordsFeeDoesNotReleaseTheUsualReserve(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Engine.Wallets = editedWallets{f.Engine.Wallets, func(report *wallet.PaymentReport) {
			if len(report.Records) > 0 && report.Records[0].Preimage == "" {
				report.Records[0].Fee = new(msat.Amount(0))
			}
		}}
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Settled})
		for range 200 {
			f.Pay(f.Mint(simnet.Order{Amount: msat.Sat, HintFees: []msat.Amount{10 * msat.Sat}}))
			time.Sleep(5 * time.Second)
		}
		f.Wallet.Resolve("")
		if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
			t.Errorf("limit 1000: lost %d, charged %d", lost, spentBy(f, paymenttest.App))
		}
	})
}

func TestAReplysFeeDoesNotEndTheWatchForASiblingsOwnFee(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
		invoice := f.Invoice(200)
		f.Pay(invoice).Is(fault.WalletUnavailable)
		r.onPay = func(q simulation.Request) error {
			f.Wallet.SetFaults(simnet.Faults{Fee: 10 * msat.Sat, FeeKnownAfter: 5 * time.Minute, Times: 1})
			r.deliver(q)
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeInternal}})
			f.Background.Go(func() {
				time.Sleep(5 * time.Second)
				f.Wallet.SetFaults(simnet.Faults{PayRepeats: true, Times: 1})
				r.reply(held, r.deliver(held))
			})
			return nil
		}
		f.Pay(invoice).Is(ledger.Succeeded)
		reconcileForMinutes(f, 30)
		wantEveryDebitCharged(t, f)
	})
}

// lagList shows the newest listed payment as it was in flight, while lags is set. Lookups name no fee.
func lagList(r *scriptedRelay, lags *bool) {
	r.onRead = func(q simulation.Request) simnet.Reply {
		reply := r.deliver(q)
		var result map[string]any
		r.f.OK(json.Unmarshal(reply.Result, &result))
		delete(result, "fees_paid")
		if list, _ := result["transactions"].([]any); *lags && len(list) > 0 {
			tx := list[0].(map[string]any)
			tx["state"], tx["fees_paid"], tx["preimage"], tx["settled_at"] = "pending", 0, nil, nil
		}
		reply.Result, _ = json.Marshal(result)
		return reply
	}
}

func TestAPendingRecordsFeeIsNotTakenForTheSettledOnes(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		lags := false
		lagList(newScriptedRelay(f), &lags)
		f.Wallet.SetFaults(simnet.Faults{NoFeeInReply: true})
		for range 20 {
			lags = true
			f.Pay(f.Mint(simnet.Order{Amount: msat.Sat, HintFees: []msat.Amount{900 * msat.Sat}}))
			lags = false
			f.ReconcileAfter(time.Minute)
		}
		reconcileForMinutes(f, 60)
		wantEveryDebitCharged(t, f)
	})
}

func TestAFeeFarBelowAHintIsChecked(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		f.Wallet.SetFaults(simnet.Faults{NoFeeInReply: true})
		r.onPay = func(q simulation.Request) error {
			reply := r.deliver(q)
			// The fee is in sats, where NIP-47 wants millisats.
			reply.Result = bytes.Replace(reply.Result, []byte(`{`), []byte(`{"fees_paid":10,`), 1)
			r.reply(q, reply)
			return nil
		}
		for range 200 {
			f.Pay(f.Mint(simnet.Order{Amount: msat.Sat, HintFees: []msat.Amount{10 * msat.Sat}}))
			time.Sleep(5 * time.Second)
		}
		reconcileForMinutes(f, 60)
		wantEveryDebitCharged(t, f)
	})
}
