package payment_test

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

var preimageField = regexp.MustCompile(`"preimage":"[0-9a-f]*"`)

func recordsWithoutPreimage(r *scriptedRelay) {
	r.onRead = func(q simulation.Request) simnet.Reply {
		reply := r.deliver(q)
		reply.Result = preimageField.ReplaceAll(reply.Result, []byte(`"preimage":null`))
		return reply
	}
}

// The retry's "settled" was false, and a lookup gives only the newest record.
func TestALatePreimageKeepsADebitChargedThoughTheRetryFails(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		f.Wallet.SetPermissions(simnet.Permissions{Methods: []string{"get_balance", "pay_invoice", "lookup_invoice"}})
		minted := invoicesLasting(f, 10*time.Minute)
		var first simulation.Request
		f.Wallet.SetFaults(falseFailure)
		r.onPay = func(q simulation.Request) error {
			reply := r.deliver(q)
			first, reply.Delay = q, 4*time.Second
			r.reply(q, reply)
			return nil
		}
		f.Send().Is(fault.PaymentFailed)
		r.onPay = nil
		f.Wallet.SetFaults(simnet.Faults{PayRepeats: true, Outcome: simnet.InFlightThenFailed, ShownAs: simnet.Settled, Times: 1})
		f.Send().Is(ledger.Succeeded)
		r.reply(first, simnet.Reply{Result: []byte(`{"preimage":"` + f.Wallet.History()[0].Preimage + `","fees_paid":0}`)})
		time.Sleep(time.Second)
		newest := f.Wallet.History()[1]
		f.Wallet.Resolve((*minted)[0].PaymentHash)
		r.onRead = func(q simulation.Request) simnet.Reply {
			reply := r.deliver(q)
			if q.Method == nwc.MethodLookupInvoice && bytes.Contains(q.Params, []byte(newest.PaymentHash)) {
				reply.Result = []byte(`{"type":"outgoing","state":"failed","payment_hash":"` + newest.PaymentHash + `","created_at":` + strconv.FormatInt(newest.CreatedAt.Unix(), 10) + `}`)
			}
			return reply
		}
		reconcileForMinutes(f, 30)
		f.Send()
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

// An early error and a record end the call within three seconds, and the preimage follows.
func TestAPreimageIsHeardAfterAnyRecord(t *testing.T) {
	for _, shown := range []simnet.State{simnet.Pending, simnet.Failed, simnet.Settled} {
		t.Run(string(shown), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				recordsWithoutPreimage(r)
				invoice := f.Invoice(100)
				faults := simnet.Faults{Outcome: simnet.InFlightThenPaid, FlightTime: 5 * time.Second, Times: 1}
				if shown != simnet.Pending {
					faults.ShownAs = shown
				}
				f.Wallet.SetFaults(faults)
				r.onPay = func(q simulation.Request) error {
					r.deliver(q)
					r.reply(q, simnet.Reply{ErrorsFirst: []simnet.Error{{Code: "INTERNAL", Message: "timeout"}}, Delay: 5 * time.Second,
						Result: []byte(`{"preimage":"` + f.Wallet.History()[0].Preimage + `","fees_paid":0}`)})
					return nil
				}
				id := f.Pay(invoice).PaymentID
				time.Sleep(20 * time.Second)
				reconcileForMinutes(f, 60)
				if f.Stored(id).Preimage == nil {
					t.Errorf("lost %d, and the preimage that came after 5 seconds was never heard", f.Wallet.Spent().SatsUp())
				}
			})
		})
	}
}

func TestAPreimageAfterAFailedRecordIsChargedAtOnce(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, FlightTime: 5 * time.Second, ShownAs: simnet.Failed, Times: 1})
		r.onPay = func(q simulation.Request) error {
			r.deliver(q)
			r.reply(q, simnet.Reply{ErrorsFirst: []simnet.Error{{Code: "INTERNAL", Message: "timeout"}}, Delay: 5 * time.Second,
				Result: []byte(`{"preimage":"` + f.Wallet.History()[0].Preimage + `","fees_paid":0}`)})
			return nil
		}
		f.Pay(f.Invoice(900)).Is(fault.PaymentFailed)
		r.onPay = nil
		time.Sleep(30 * time.Second)
		f.Pay(f.Invoice(950))
		if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
			t.Errorf("limit 1000, lost %d", lost)
		}
	})
}

func TestAPreimageIsKeptThoughASiblingIsChargedMeanwhile(t *testing.T) {
	for _, delay := range []time.Duration{100 * time.Millisecond, 300 * time.Millisecond, 2 * time.Second} {
		t.Run(delay.String(), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				r.onRead = func(q simulation.Request) simnet.Reply {
					reply := r.deliver(q)
					reply.Result = preimageField.ReplaceAll(reply.Result, []byte(`"preimage":null`))
					reply.Delay = 200 * time.Millisecond
					return reply
				}
				invoice := f.Invoice(100)
				var first simulation.Request
				r.onPay = func(q simulation.Request) error { first = q; return nwc.ErrRelayRefused }
				a := f.Pay(invoice).Is(fault.WalletUnavailable).PaymentID
				r.onPay = func(q simulation.Request) error {
					paid := r.deliver(first)
					paid.Delay = delay
					r.reply(first, paid)
					r.reply(q, r.deliver(q))
					return nil
				}
				b := f.Pay(invoice).Is(ledger.Succeeded).PaymentID
				reconcileForMinutes(f, 60)
				if again := f.Pay(invoice); again.Preimage == nil {
					t.Errorf("lost %d; preimage heard, yet first=%v retry=%v", f.Wallet.Spent().SatsUp(), f.Stored(a).Preimage, f.Stored(b).Preimage)
				}
			})
		})
	}
}

func TestAPreimageIsHeardWhileTheListenerStarts(t *testing.T) {
	for _, shown := range []simnet.State{simnet.Pending, simnet.Failed, simnet.Settled} {
		t.Run(string(shown), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				recordsWithoutPreimage(r)
				handOff := f.Engine.HandOff
				f.Engine.HandOff = func(_ context.Context, ref payment.Ref) {
					go func() { time.Sleep(600 * time.Millisecond); handOff(context.Background(), ref) }()
				}
				const after = 300 * time.Millisecond
				faults := simnet.Faults{Outcome: simnet.InFlightThenPaid, FlightTime: after, Times: 1}
				if shown != simnet.Pending {
					faults.ShownAs = shown
				}
				f.Wallet.SetFaults(faults)
				r.onPay = func(q simulation.Request) error {
					r.deliver(q)
					r.reply(q, simnet.Reply{ErrorsFirst: []simnet.Error{{Code: "INTERNAL", Message: "timeout"}}, Delay: after,
						Result: []byte(`{"preimage":"` + f.Wallet.History()[0].Preimage + `","fees_paid":0}`)})
					return nil
				}
				id := f.Pay(f.Invoice(900)).PaymentID
				r.onPay = nil
				time.Sleep(20 * time.Second)
				f.Pay(f.Invoice(950))
				reconcileForMinutes(f, 60)
				if lost := f.Wallet.Spent().SatsUp(); lost > 1000 || f.Stored(id).Preimage == nil {
					t.Errorf("limit 1000, lost %d, preimage %v", lost, f.Stored(id).Preimage)
				}
			})
		})
	}
}

// As TestAPreimageIsHeardWhileTheListenerStarts, but the first error comes just after the hand-off.
func TestAPreimageIsHeardJustAfterTheHandOff(t *testing.T) {
	for _, errorAt := range []time.Duration{2900 * time.Millisecond, 3100 * time.Millisecond} {
		for _, shown := range []simnet.State{simnet.Pending, simnet.Failed} {
			t.Run(fmt.Sprint(errorAt, shown), func(t *testing.T) {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					r := newScriptedRelay(f)
					recordsWithoutPreimage(r)
					handOff := f.Engine.HandOff
					f.Engine.HandOff = func(_ context.Context, ref payment.Ref) {
						go func() { time.Sleep(600 * time.Millisecond); handOff(context.Background(), ref) }()
					}
					after := errorAt + 300*time.Millisecond
					faults := simnet.Faults{Outcome: simnet.InFlightThenPaid, FlightTime: after, Times: 1}
					if shown != simnet.Pending {
						faults.ShownAs = shown
					}
					f.Wallet.SetFaults(faults)
					r.onPay = func(q simulation.Request) error {
						r.deliver(q)
						r.reply(q, simnet.Reply{Error: &simnet.Error{Code: "INTERNAL", Message: "timeout"}, Delay: errorAt})
						r.reply(q, simnet.Reply{Delay: after, Result: []byte(`{"preimage":"` + f.Wallet.History()[0].Preimage + `","fees_paid":0}`)})
						return nil
					}
					id := f.Pay(f.Invoice(900)).PaymentID
					r.onPay = nil
					time.Sleep(20 * time.Second)
					f.Pay(f.Invoice(950))
					reconcileForMinutes(f, 60)
					if lost := f.Wallet.Spent().SatsUp(); lost > 1000 || f.Stored(id).Preimage == nil {
						t.Errorf("limit 1000, lost %d, preimage %v", lost, f.Stored(id).Preimage)
					}
				})
			})
		}
	}
}

// A false failure is retried, and the wallet says in its node's words that the first is still in flight.
func TestAWalletCanSayInFlightInItsNodesWords(t *testing.T) {
	for _, words := range []string{"payment is already in flight", "A payment with the given hash has already been initiated.", "payment already in progress",
		"Payment is still pending.", "payment is in flight", "DuplicatePayment", "PAYMENT_PENDING", "PaymentPending"} {
		t.Run(words, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				invoice := f.Invoice(900)
				f.Wallet.SetFaults(falseFailure)
				f.Pay(invoice).Is(fault.PaymentFailed)
				time.Sleep(10 * time.Second)
				r.onPay = func(q simulation.Request) error {
					r.reply(q, simnet.Reply{Error: &simnet.Error{Code: "INTERNAL", Message: words}})
					return nil
				}
				f.Pay(invoice)
				r.onPay = nil
				f.Pay(f.Invoice(950))
				f.Wallet.Resolve(invoice.PaymentHash)
				if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
					t.Errorf("limit 1000, lost %d", lost)
				}
			})
		})
	}
}
