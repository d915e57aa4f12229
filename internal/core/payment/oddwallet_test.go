package payment_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

func TestAnEmptyListMayBeLeftOut(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		r.onRead = func(q simulation.Request) simnet.Reply {
			reply := r.deliver(q)
			reply.Result = bytes.ReplaceAll(reply.Result, []byte(`{"transactions":[]}`), []byte(`{}`))
			return reply
		}
		invoicesLasting(f, 10*time.Minute)
		r.onPay = func(simulation.Request) error { return nwc.ErrRelayRefused }
		f.Send()
		r.onPay = nil
		reconcileForMinutes(f, 11)
		f.Send().Is(ledger.Succeeded)
	})
}

func TestAWalletCanSayInWordsThatItHasNoList(t *testing.T) {
	for _, words := range []string{"Unknown method: list_transactions", "Unsupported NIP-47 method: list_transactions", "UnsupportedMethod", "unsupported_method",
		"Not supported method: list_transactions", "Method list_transactions not yet supported", "The method list_transactions is currently not supported"} {
		t.Run(words, func(t *testing.T) {
			paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
				f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: {Error: &simnet.Error{Code: "OTHER", Message: words}}}
				invoicesLasting(f, 10*time.Minute)
				f.Wallet.SetFaults(noRouteOnce)
				f.Send()
				reconcileForMinutes(f, 11)
				f.Send().Is(ledger.Succeeded)
			})
		})
	}
}

// "spending" holds "pending".
func TestSpendingIsNotPending(t *testing.T) {
	for _, words := range []string{"no route", "not enough spending capacity"} {
		t.Run(words, func(t *testing.T) {
			paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				f.Wallet.SetFaults(noRouteOnce)
				r.onPay = func(q simulation.Request) error {
					r.deliver(q)
					r.reply(q, simnet.Reply{Error: &simnet.Error{Code: "PAYMENT_FAILED", Message: words}})
					return nil
				}
				f.Pay(f.Invoice(100)).Is(fault.PaymentFailed)
			})
		})
	}
}

// No list, and a lookup that may give either of two records of one second.
func TestALookupThatGivesEitherOfTwoRecordsFreesNothing(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		var old simnet.Reply
		flip := false
		r.onRead = func(q simulation.Request) simnet.Reply {
			switch {
			case q.Method == nwc.MethodListTransactions:
				return simnet.Reply{Error: &simnet.Error{Code: "RESTRICTED"}}
			case q.Method == nwc.MethodLookupInvoice && flip:
				return old
			}
			return r.deliver(q)
		}
		invoice := f.Invoice(900)
		f.Wallet.SetFaults(noRouteOnce)
		r.onPay = func(q simulation.Request) error {
			r.deliver(q)
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: "INSUFFICIENT_BALANCE"}})
			return nil
		}
		f.Pay(invoice).Is(fault.InsufficientFunds)
		r.onPay = nil
		old = f.Wallet.Handle(nwc.MethodLookupInvoice, []byte(`{"payment_hash":"`+invoice.PaymentHash+`"}`))
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		id := f.Pay(invoice).PaymentID
		reconcileForMinutes(f, 11)
		flip = true
		statusOf(t, f, id).Is(ledger.Unknown)
		f.Pay(f.Invoice(950))
		f.Wallet.Resolve(invoice.PaymentHash)
		if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
			t.Errorf("limit 1000, lost %d", lost)
		}
	})
}
