package payment_test

import (
	"bytes"
	"regexp"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

// wantKeyPaidOnce is for a key of 100 sats, beside what the owner paid by hand.
func wantKeyPaidOnce(t *testing.T, f *paymenttest.Fixture, byHand int64) {
	t.Helper()
	if lost := f.Wallet.Spent().SatsUp() - byHand; lost > 100 {
		t.Errorf("one key of 100 sats: lost %d, charged %d", lost, spentBy(f, paymenttest.App))
	}
}

// A false failure has settled. The one list that the retry reads is no list.
func TestAListThatFailsInAnyWayIsNoAnswer(t *testing.T) {
	for name, bad := range map[string]simnet.Reply{
		"control": {Error: &simnet.Error{Code: "INTERNAL", Message: "node unreachable"}},
		"null":    {Result: []byte(`null`)},
		"object":  {Result: []byte(`{"error":"node unreachable"}`)},
		"clngrpc": {Error: &simnet.Error{Code: "INTERNAL", Message: `rpc error: code = Unknown desc = Error calling method ListPays: RpcError { code: None, message: "connection reset" }`}},
		"words":   {Error: &simnet.Error{Code: "INTERNAL", Message: "Unknown error in method list_transactions"}},
		"tonic":   {Error: &simnet.Error{Code: "INTERNAL", Message: `status: Unknown, message: "transport error", method: ListPayments`}},
		"quota":   {Error: &simnet.Error{Code: "QUOTA_EXCEEDED", Message: "too many requests today"}},
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, simnet.Zeus)
				minted := invoicesLasting(f, 10*time.Minute)
				f.Wallet.SetFaults(falseFailure)
				f.Send().Is(fault.PaymentFailed)
				reconcileForMinutes(f, 11)
				f.Wallet.Resolve((*minted)[0].PaymentHash)
				f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: bad}
				f.Send()
				wantKeyPaidOnce(t, f, 0)
			})
		})
	}
}

// The retry stays in flight, which the list leaves out, and one lookup is lost.
func TestALostLookupAndOldFailuresDoNotFailARetry(t *testing.T) {
	limited := &simnet.Reply{Error: &simnet.Error{Code: "RATE_LIMITED"}}
	for name, c := range map[string]struct {
		own, byOwner int
		lookup       *simnet.Reply
	}{
		"1 failure":  {1, 0, limited},
		"2 failures": {2, 0, limited}, "3 failures": {3, 0, limited}, "4 failures": {4, 0, limited}, "owner's failure": {0, 1, limited},
		"null lookup": {1, 0, &simnet.Reply{Result: []byte(`null`)}}, "object lookup": {1, 0, &simnet.Reply{Result: []byte(`{"error":"node unreachable"}`)}},
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, simnet.AlbyHub)
				r := newScriptedRelay(f)
				losing := false
				r.onRead = func(q simulation.Request) simnet.Reply {
					if q.Method == nwc.MethodLookupInvoice && losing {
						losing = false
						return *c.lookup
					}
					return listWithoutPending(r, q)
				}
				invoice := f.Invoice(900)
				for range c.own {
					f.Wallet.SetFaults(noRouteOnce)
					f.Pay(invoice).Is(fault.PaymentFailed)
					time.Sleep(time.Minute)
				}
				for range c.byOwner {
					f.Wallet.SetFaults(noRouteOnce)
					f.Wallet.Handle(nwc.MethodPayInvoice, []byte(`{"invoice":"`+invoice.Text+`"}`))
					time.Sleep(time.Minute)
				}
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				r.onPay = func(q simulation.Request) error { losing = true; r.reply(q, r.deliver(q)); return nil }
				got := f.Pay(invoice).Outcome()
				r.onPay = nil
				f.Pay(f.Invoice(950))
				f.Wallet.Resolve(invoice.PaymentHash)
				if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
					t.Errorf("limit 1000, lost %d; retry was %s", lost, got)
				}
			})
		})
	}
}

// The payment is seen pending. Later a second try at the invoice leaves a failed record, on a short first page.
func TestACappedPageWithAnotherTrysFailureIsNotTheEnd(t *testing.T) {
	for _, limit := range []string{`"limit":20`, `"limit":10`} {
		t.Run(limit, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, simnet.Zeus)
				r := newScriptedRelay(f)
				r.onRead = func(q simulation.Request) simnet.Reply {
					q.Params = bytes.ReplaceAll(q.Params, []byte(`"limit":20`), []byte(limit))
					return r.deliver(q)
				}
				minted := invoicesLasting(f, 10*time.Minute)
				var first simulation.Request
				r.onPay = func(q simulation.Request) error { first = q; r.reply(q, r.deliver(q)); return nil }
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				id := f.Send().Is(ledger.Unknown).PaymentID
				r.onPay = nil
				time.Sleep(20 * time.Second)
				byHand := payOthersByHand(f, 25)
				time.Sleep(20 * time.Second)
				f.Wallet.SetFaults(simnet.Faults{PayRepeats: true, Outcome: simnet.NoRoute, Times: 1})
				r.deliver(first)
				reconcileForMinutes(f, 11)
				f.Stored(id).Is(ledger.Unknown)
				f.Wallet.Resolve((*minted)[0].PaymentHash)
				f.Send()
				reconcileForMinutes(f, 120)
				wantKeyPaidOnce(t, f, byHand)
			})
		})
	}
}

// The wallet gives its newest 10, and heeds until but not offset.
func TestARepeatedCappedPageIsNotTheEnd(t *testing.T) {
	offset := regexp.MustCompile(`"offset":\d+`)
	for _, limit := range []string{`"limit":20`, `"limit":10`} {
		t.Run(limit, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, simnet.Zeus)
				r := newScriptedRelay(f)
				r.onRead = func(q simulation.Request) simnet.Reply {
					q.Params = offset.ReplaceAll(bytes.ReplaceAll(q.Params, []byte(`"limit":20`), []byte(limit)), []byte(`"offset":0`))
					return r.deliver(q)
				}
				minted := invoicesLasting(f, 10*time.Minute)
				f.Wallet.SetFaults(falseFailure)
				f.Send().Is(fault.PaymentFailed)
				time.Sleep(2 * time.Minute)
				byHand := payOthersByHand(f, 25)
				f.Wallet.Resolve((*minted)[0].PaymentHash)
				reconcileForMinutes(f, 11)
				f.Send()
				reconcileForMinutes(f, 60)
				wantKeyPaidOnce(t, f, byHand)
			})
		})
	}
}

// A false failure has settled. The wallet has no list, and the retry's one lookup is no record.
func TestALookupThatIsNoRecordIsNoAnswer(t *testing.T) {
	for name, bad := range map[string]simnet.Reply{
		"control": {Error: &simnet.Error{Code: "INTERNAL", Message: "node unreachable"}},
		"null":    {Result: []byte(`null`)},
		"object":  {Result: []byte(`{"error":"node unreachable"}`)},
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				minted := invoicesLasting(f, 10*time.Minute)
				f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: {Error: &simnet.Error{Code: "RESTRICTED"}}}
				f.Wallet.SetFaults(falseFailure)
				f.Send().Is(fault.PaymentFailed)
				reconcileForMinutes(f, 11)
				f.Wallet.Resolve((*minted)[0].PaymentHash)
				f.Replies[nwc.MethodLookupInvoice] = bad
				f.Send()
				wantKeyPaidOnce(t, f, 0)
			})
		})
	}
}

func TestALateOrUndatedFailureIsNotTheRetrysOwn(t *testing.T) {
	for _, mode := range []string{"slow first try", "undated"} {
		t.Run(mode, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				useWallet(f, simnet.AlbyHub)
				r := newScriptedRelay(f)
				losing := false
				r.onRead = func(q simulation.Request) simnet.Reply {
					if q.Method == nwc.MethodLookupInvoice && losing {
						losing = false
						return simnet.Reply{Error: &simnet.Error{Code: "RATE_LIMITED"}}
					}
					reply := listWithoutPending(r, q)
					if mode == "undated" {
						reply.Result = bytes.ReplaceAll(reply.Result, []byte(`"created_at"`), []byte(`"x"`))
					}
					return reply
				}
				invoice := f.Invoice(900)
				f.Wallet.SetFaults(noRouteOnce)
				if mode == "slow first try" {
					r.onPay = func(q simulation.Request) error {
						f.Background.Go(func() { time.Sleep(7 * time.Second); r.relay.Reply(q.EventID, r.deliver(q)) })
						return nil
					}
				}
				f.Pay(invoice).Is(fault.PaymentFailed)
				if mode == "undated" {
					time.Sleep(time.Minute)
				}
				time.Sleep(time.Second)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				r.onPay = func(q simulation.Request) error { losing = true; r.reply(q, r.deliver(q)); return nil }
				got := f.Pay(invoice).Outcome()
				r.onPay = nil
				f.Pay(f.Invoice(950))
				f.Wallet.Resolve(invoice.PaymentHash)
				if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
					t.Errorf("limit 1000, lost %d; retry was %s", lost, got)
				}
			})
		})
	}
}

// The first try is refused, and may leave a failed record that Satchel cannot read yet.
func TestAFailureThatWasNeverSeenIsNotTheRetrysOwn(t *testing.T) {
	for _, mode := range []string{"just before", "owner's old failures", "seen one before", "slow refusal"} {
		t.Run(mode, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				listDown := false
				r.onRead = func(q simulation.Request) simnet.Reply {
					if q.Method == nwc.MethodLookupInvoice || q.Method == nwc.MethodListTransactions && listDown {
						return simnet.Reply{Error: &simnet.Error{Code: "RATE_LIMITED"}}
					}
					return listWithoutPending(r, q)
				}
				invoice := f.Invoice(900)
				switch mode {
				case "owner's old failures":
					for range 2 {
						f.Wallet.SetFaults(noRouteOnce)
						f.Wallet.Handle(nwc.MethodPayInvoice, []byte(`{"invoice":"`+invoice.Text+`"}`))
						time.Sleep(time.Minute)
					}
				case "seen one before":
					f.Wallet.SetFaults(noRouteOnce)
					f.Pay(invoice).Is(fault.PaymentFailed)
					time.Sleep(time.Minute)
				}
				f.Wallet.SetFaults(noRouteOnce)
				r.onPay = func(q simulation.Request) error {
					listDown = true
					f.Background.Go(func() {
						if mode == "slow refusal" {
							time.Sleep(7 * time.Second)
						}
						if mode != "owner's old failures" {
							r.deliver(q)
						}
						r.relay.Reply(q.EventID, simnet.Reply{Error: &simnet.Error{Code: "INSUFFICIENT_BALANCE"}})
					})
					return nil
				}
				f.Pay(invoice).Is(fault.InsufficientFunds)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				r.onPay = func(q simulation.Request) error {
					listDown = false
					r.deliver(q)
					r.reply(q, simnet.Reply{Error: &simnet.Error{Code: "INTERNAL", Message: "timed out"}})
					return nil
				}
				got := f.Pay(invoice).Outcome()
				r.onPay = nil
				f.Pay(f.Invoice(950))
				f.Wallet.Resolve(invoice.PaymentHash)
				if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
					t.Errorf("limit 1000, lost %d; retry was %s", lost, got)
				}
			})
		})
	}
}
