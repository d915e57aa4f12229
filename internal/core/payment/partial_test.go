package payment_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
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

func TestAListThatIsForbiddenLaterDoesNotTakeBackADebit(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		r := newScriptedRelay(f)
		minted := invoicesLasting(f, time.Hour)
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		// Its lookup gives a hash's first record, and its records have no preimage.
		failure := f.Wallet.Handle(nwc.MethodLookupInvoice, []byte(`{"payment_hash":"`+(*minted)[0].PaymentHash+`"}`))
		forbidden := false
		r.onRead = func(q simulation.Request) simnet.Reply {
			switch {
			case q.Method == nwc.MethodLookupInvoice:
				return failure
			case q.Method == nwc.MethodListTransactions && forbidden:
				return simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRestricted, Message: "no permission"}}
			}
			reply := r.deliver(q)
			reply.Result = bytes.ReplaceAll(reply.Result, []byte((*minted)[0].Preimage), nil)
			return reply
		}
		time.Sleep(5 * time.Second)
		r.onPay = func(q simulation.Request) error {
			r.deliver(q)
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeInternal, Message: "timeout"}})
			return nil
		}
		id := f.Send().Is(ledger.Succeeded).PaymentID
		r.onPay = nil
		time.Sleep(2 * time.Hour)
		forbidden = true
		f.Send()
		f.Send()
		if lost := f.Wallet.Spent().SatsUp(); lost > 100 {
			t.Errorf("one key of 100 sats: lost %d; its payment is %s", lost, f.Stored(id).Status)
		}
	})
}

func TestARetryInFlightKeepsItsHoldThoughItsRecordHasTheOldFailuresDate(t *testing.T) {
	for name, gap := range map[string]time.Duration{"the same second": 0, "later": 5 * time.Second} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, simnet.AlbyHub)
				r := newScriptedRelay(f)
				lookupLost := false
				r.onRead = func(q simulation.Request) simnet.Reply {
					reply := listWithoutPending(r, q)
					reply.Silent = lookupLost && q.Method == nwc.MethodLookupInvoice
					return reply
				}
				invoice := f.Invoice(900)
				f.Wallet.SetFaults(noRouteOnce)
				f.Pay(invoice).Is(fault.PaymentFailed)
				time.Sleep(gap)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				id := f.Pay(invoice).Is(ledger.Unknown).PaymentID
				lookupLost = true
				got := statusOf(t, f, id)
				f.Pay(f.Invoice(900))
				f.Wallet.Resolve("")
				if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
					t.Errorf("limit 1000: lost %d; the retry was %s", lost, got.Status)
				}
			})
		})
	}
}
