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

// The wallet keeps one record of a hash, as LND does.
func TestAWalletWithOneRecordOfAHashAndNoLookupIsHeard(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.Zeus)
		r := newScriptedRelay(f)
		r.onRead = func(q simulation.Request) simnet.Reply {
			if q.Method == nwc.MethodLookupInvoice {
				return simnet.Reply{Error: &simnet.Error{Code: "INTERNAL_ERROR", Message: "Failed to lookup invoice"}}
			}
			if bytes.Contains(q.Params, []byte(`"offset"`)) {
				return simnet.Reply{Result: []byte(`{"transactions":[]}`)}
			}
			reply := r.deliver(q)
			if q.Method == nwc.MethodListTransactions {
				var list map[string][]map[string]any
				f.OK(json.Unmarshal(reply.Result, &list))
				list["transactions"] = slices.CompactFunc(list["transactions"], func(a, b map[string]any) bool { return a["payment_hash"] == b["payment_hash"] })
				reply.Result, _ = json.Marshal(list)
			}
			return reply
		}
		invoicesLasting(f, 10*time.Minute)
		for range 2 {
			f.Wallet.SetFaults(noRouteOnce)
			f.Send()
			time.Sleep(time.Minute)
		}
		reconcileForMinutes(f, 11)
		f.Send().Is(ledger.Succeeded)
	})
}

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
