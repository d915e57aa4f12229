package payment_test

import (
	"bytes"
	"encoding/json"
	"slices"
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

func listWithoutPending(r *scriptedRelay, q simulation.Request) simnet.Reply {
	reply := r.deliver(q)
	if q.Method == nwc.MethodListTransactions {
		var result map[string][]map[string]any
		var raw struct{ Transactions []map[string]any }
		r.f.OK(json.Unmarshal(reply.Result, &raw))
		result = map[string][]map[string]any{"transactions": slices.DeleteFunc(raw.Transactions, func(tx map[string]any) bool { return tx["state"] == "pending" })}
		reply.Result, _ = json.Marshal(result)
	}
	return reply
}

func TestALateDeliveryIsChargedThoughLaterPaymentsBuryIt(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.Zeus)
		r := newScriptedRelay(f)
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
		invoice := weekLongInvoice(f, 900)
		id := f.Pay(invoice).Is(fault.WalletUnavailable).PaymentID
		r.onPay = nil
		reconcileForMinutes(f, 15)
		r.deliver(held)
		for range 21 {
			f.Pay(f.Invoice(1)).Is(ledger.Succeeded)
		}
		reconcileForMinutes(f, 8*60)
		statusOf(t, f, id)
		wantEveryDebitCharged(t, f)
	})
}

func TestALateReplysFeeGoesToTheEarlierAttemptThatTookItsRecord(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		var firstDate time.Time
		// The wallet keeps one record for a hash, with its first date, and names fees only in replies.
		f.Engine.Wallets = editedWallets{r, func(report *wallet.PaymentReport) {
			if len(report.Records) == 0 {
				return
			}
			if report.Records = report.Records[:1]; firstDate.IsZero() {
				firstDate = report.Records[0].CreatedAt
			}
			report.Records[0].CreatedAt, report.Records[0].Fee = firstDate, nil
		}}
		invoice := f.Invoice(400)
		f.Wallet.SetFaults(noRouteOnce)
		f.Pay(invoice).Is(fault.PaymentFailed)
		time.Sleep(5 * time.Second)
		f.Wallet.SetFaults(simnet.Faults{Fee: 300 * msat.Sat})
		r.onPay = func(q simulation.Request) error {
			paid := r.deliver(q)
			paid.Delay = 40 * time.Second
			r.reply(q, paid)
			return nil
		}
		statusOf(t, f, f.Pay(invoice).Is(ledger.Unknown).PaymentID)
		reconcileForMinutes(f, 60)
		wantEveryDebitCharged(t, f)
	})
}

func TestAnUnclearLookupKeepsTheHoldThoughTheListShowsOnlyAnOldFailure(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		r := newScriptedRelay(f)
		r.onRead = func(q simulation.Request) simnet.Reply {
			reply := listWithoutPending(r, q)
			reply.Result = bytes.ReplaceAll(reply.Result, []byte(`"state":"pending"`), []byte(`"state":"expired"`))
			return reply
		}
		invoice := f.Invoice(900)
		f.Wallet.SetFaults(noRouteOnce)
		f.Pay(invoice).Is(fault.PaymentFailed)
		time.Sleep(5 * time.Second)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		retry := f.Pay(invoice)
		f.Pay(f.Invoice(900))
		f.Wallet.Resolve("")
		if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
			t.Errorf("limit 1000: lost %d; the retry was %s", lost, retry.Status)
		}
	})
}

func TestTheOwnersOldFailureDoesNotFailARequestThatTheWalletAccepted(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.Zeus)
		r := newScriptedRelay(f)
		invoice := weekLongInvoice(f, 900)
		f.Wallet.SetFaults(noRouteOnce)
		f.Wallet.Handle(nwc.MethodPayInvoice, []byte(`{"invoice":"`+invoice.Text+`"}`))
		time.Sleep(time.Hour)
		r.onRead = func(q simulation.Request) simnet.Reply { return listWithoutPending(r, q) }
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, FlightTime: 5 * time.Second, Times: 1})
		first := f.Pay(invoice)
		f.Pay(f.Invoice(900))
		time.Sleep(time.Minute)
		if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
			t.Errorf("limit 1000: lost %d; the first was %s: %s", lost, first.Status, first.Message)
		}
	})
}

func TestOneLostListDoesNotTakeBackADebitAfterADay(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		r := newScriptedRelay(f)
		minted := invoicesLasting(f, time.Hour)
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		// Its lookup gives a hash's first record, and its records have no preimage.
		failure := f.Wallet.Handle(nwc.MethodLookupInvoice, []byte(`{"payment_hash":"`+(*minted)[0].PaymentHash+`"}`))
		listLost := false
		r.onRead = func(q simulation.Request) simnet.Reply {
			if q.Method == nwc.MethodLookupInvoice {
				return failure
			}
			reply := r.deliver(q)
			reply.Result = bytes.ReplaceAll(reply.Result, []byte((*minted)[0].Preimage), nil)
			reply.Silent = listLost && q.Method == nwc.MethodListTransactions
			return reply
		}
		time.Sleep(5 * time.Second)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, FlightTime: 30 * time.Second, Times: 1})
		id := f.Send().Is(ledger.Unknown).PaymentID
		reconcileForMinutes(f, 5)
		f.Stored(id).Is(ledger.Succeeded)
		time.Sleep(25 * time.Hour)
		listLost = true
		f.Send()
		f.Send()
		if lost := f.Wallet.Spent().SatsUp(); lost > 100 {
			t.Errorf("one key of 100 sats: lost %d; its payment is %s", lost, f.Stored(id).Status)
		}
	})
}

func TestAFailedRecordIsNotBelievedAfterASecondReplySaysInFlight(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		r.onPay = func(q simulation.Request) error {
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeInternal, Message: "timeout"}})
			f.Background.Go(func() {
				time.Sleep(2 * time.Second)
				f.Wallet.SetFaults(falseFailure)
				r.deliver(q)
				r.reply(q, r.deliver(q))
			})
			return nil
		}
		id := f.Pay(f.Invoice(900)).Is(ledger.Unknown).PaymentID
		time.Sleep(10 * time.Second)
		statusOf(t, f, id).Is(ledger.Unknown)
	})
}

func TestALateRetryIsChargedThoughLaterPaymentsBuryIt(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.Zeus)
		r := newScriptedRelay(f)
		invoice := weekLongInvoice(f, 900)
		f.Wallet.SetFaults(noRouteOnce)
		f.Pay(invoice).Is(fault.PaymentFailed)
		time.Sleep(5 * time.Second)
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
		id := f.Pay(invoice).Is(fault.WalletUnavailable).PaymentID
		r.onPay = nil
		reconcileForMinutes(f, 15)
		r.deliver(held)
		for range 21 {
			f.Pay(f.Invoice(1)).Is(ledger.Succeeded)
		}
		reconcileForMinutes(f, 8*60)
		statusOf(t, f, id)
		wantEveryDebitCharged(t, f)
	})
}

func TestAKeyIsNotPaidAgainWhileAPageOfItsSearchIsRefused(t *testing.T) {
	for name, refuse := range map[string]bool{"refused": true, "answered": false} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, simnet.Zeus)
				r := newScriptedRelay(f)
				invoicesLasting(f, 16*time.Minute)
				var held simulation.Request
				r.onPay = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
				f.Send().Is(fault.WalletUnavailable)
				r.onPay = nil
				reconcileForMinutes(f, 15)
				r.deliver(held)
				others := payOthersByHand(f, 21)
				time.Sleep(time.Minute)
				r.onRead = func(q simulation.Request) simnet.Reply {
					if refuse && bytes.Contains(q.Params, []byte(`"offset":20`)) {
						return simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRateLimited, Message: "slow down"}}
					}
					return r.deliver(q)
				}
				f.Send()
				if lost := f.Wallet.Spent().SatsUp() - others; lost > 100 {
					t.Errorf("one key of 100 sats: lost %d", lost)
				}
			})
		})
	}
}

func TestADeliveryTwoMinutesLateIsFoundAmongTheNewestHundred(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.Zeus)
		r := newScriptedRelay(f)
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
		id := f.Pay(weekLongInvoice(f, 900)).Is(fault.WalletUnavailable).PaymentID
		r.onPay = nil
		time.Sleep(2 * time.Minute)
		r.deliver(held)
		others := payOthersByHand(f, 45)
		time.Sleep(9 * time.Minute)
		others += payOthersByHand(f, 21)
		reconcileForMinutes(f, 8*60)
		statusOf(t, f, id)
		if lost, charged := f.Wallet.Spent().SatsUp()-others, spentBy(f, paymenttest.App); lost > charged {
			t.Errorf("lost %d, and %d are charged", lost, charged)
		}
	})
}

func TestASecondReplyThatSaysInFlightKeepsTheHoldWhateverTheFirstSaid(t *testing.T) {
	for name, first := range map[string]simnet.Reply{
		"an error":    {Error: &simnet.Error{Code: nwc.CodeInternal, Message: "timeout"}},
		"no preimage": {Result: []byte(`{"preimage":""}`)},
		"a refusal":   {Error: &simnet.Error{Code: nwc.CodeRateLimited, Message: "slow down"}},
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				r.onRead = func(q simulation.Request) simnet.Reply {
					reply := r.deliver(q)
					reply.Delay = 200 * time.Millisecond
					return reply
				}
				r.onPay = func(q simulation.Request) error {
					r.onPay = nil
					f.Wallet.SetFaults(falseFailure)
					r.deliver(q)
					second := r.deliver(q)
					second.Delay = 100 * time.Millisecond
					r.reply(q, first)
					r.reply(q, second)
					return nil
				}
				got := f.Pay(f.Invoice(900))
				f.Pay(f.Invoice(900))
				f.Wallet.Resolve("")
				if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
					t.Errorf("limit 1000: lost %d; the first was %s: %s", lost, got.Status, got.Message)
				}
			})
		})
	}
}

func TestABusyWalletsRefusalCanBeRetried(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		r.onPay = func(q simulation.Request) error {
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRateLimited, Message: "Another payment is already in progress"}})
			return nil
		}
		invoice := weekLongInvoice(f, 900)
		f.Pay(invoice)
		r.onPay = nil
		reconcileForMinutes(f, 8*60)
		f.Pay(invoice).Is(ledger.Succeeded)
	})
}
