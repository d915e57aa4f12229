package payment_test

import (
	"bytes"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

// The list has only settled payments, so only a lookup shows one in flight. One lookup is lost.
func TestOneLostLookupDoesNotAllowARetryOfWhatIsInFlight(t *testing.T) {
	for _, how := range []string{"owner", "relay"} {
		for name, lost := range map[string]*simnet.Reply{
			"control": nil, "silent": {Silent: true}, "garbled": {Result: []byte(`[1]`)},
			"throttled": {Error: &simnet.Error{Code: "RATE_LIMITED", Message: "slow down"}}, "locked": {Error: &simnet.Error{Code: "INTERNAL", Message: "database is locked"}},
		} {
			t.Run(how+"/"+name, func(t *testing.T) {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					r := newScriptedRelay(f)
					minted := invoicesLasting(f, 10*time.Minute)
					var lose *simnet.Reply
					r.onRead = func(q simulation.Request) simnet.Reply {
						if q.Method == nwc.MethodLookupInvoice && lose != nil {
							defer func() { lose = nil }()
							return *lose
						}
						q.Params = bytes.ReplaceAll(q.Params, []byte(`"unpaid":true`), []byte(`"unpaid":false`))
						return r.deliver(q)
					}
					f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
					if how == "owner" {
						id := f.Send().Is(ledger.Unknown).PaymentID
						_, err := f.Engine.Resolve(t.Context(), f.Owner(), id, false)
						f.OK(err)
						reconcileForMinutes(f, 11)
					} else {
						var held simulation.Request
						r.onPay = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
						f.Send().Is(fault.WalletUnavailable)
						r.onPay = nil
						reconcileForMinutes(f, 9)
						time.Sleep(40 * time.Second)
						r.deliver(held)
						time.Sleep(30 * time.Second)
					}
					lose = lost
					f.Send()
					f.Wallet.Resolve((*minted)[0].PaymentHash)
					reconcileForMinutes(f, 30)
					wantBillPaidAtMostOnce(t, f, 100)
				})
			})
		}
	}
}

func TestAWalletThatCannotFindItsNodeHasNotAnswered(t *testing.T) {
	for _, message := range []string{"connection refused", "dial tcp: lookup lnd: no such host", "GET /v1/payment: 404 not found", "macaroon file not found"} {
		t.Run(message, func(t *testing.T) {
			paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
				minted := invoicesLasting(f, 10*time.Minute)
				f.AddWallet("other", simnet.Standard)
				f.Wallet.SetPermissions(simnet.Permissions{Methods: []string{"get_balance", "pay_invoice", "lookup_invoice"}})
				f.Wallet.SetFaults(falseFailure)
				f.Send().Is(fault.PaymentFailed)
				f.Wallet.Resolve((*minted)[0].PaymentHash)
				f.Wallet.SetFaults(simnet.Faults{Method: nwc.MethodLookupInvoice, ErrorCode: "INTERNAL", ErrorMessage: message})
				reconcileForMinutes(f, 11)
				f.EditAccount(func(a *account.Account) { a.DefaultWalletID = "other" })
				f.Send().Is(fault.WalletUnavailable)
			})
		})
	}
}

func TestASearchReadsOnInAWalletThatCapsItsPages(t *testing.T) {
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
				f.Wallet.SetFaults(falseFailure)
				f.Send().Is(fault.PaymentFailed)
				byHand := payOthersByHand(f, 10)
				f.Wallet.Resolve((*minted)[0].PaymentHash)
				reconcileForMinutes(f, 11)
				f.Send()
				reconcileForMinutes(f, 60)
				if lost := f.Wallet.Spent().SatsUp() - byHand; lost > 100 {
					t.Errorf("lost %d, charged %d", lost, spentBy(f, paymenttest.App))
				}
			})
		})
	}
}

// Coinos: a record was seen, then a second copy is rate limited, and so are the lookups.
func TestALateRefusalDoesNotOutrankARecordThatWasSeen(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.Coinos)
		r := newScriptedRelay(f)
		var first simulation.Request
		r.onPay = func(q simulation.Request) error { first = q; r.deliver(q); return nil }
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		invoice := f.Invoice(900)
		id := f.Pay(invoice).Is(ledger.Unknown).PaymentID
		r.onPay = nil
		statusOf(t, f, id).Is(ledger.Unknown)
		f.Wallet.SetFaults(simnet.Faults{Method: "*", ErrorCode: "RATE_LIMITED", Times: 3})
		r.reply(first, r.deliver(first))
		time.Sleep(5 * time.Second)
		f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: f.Invoice(950).Text})
		f.Wallet.Resolve(invoice.PaymentHash)
		if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
			t.Errorf("limit 1000, lost %d", lost)
		}
	})
}

// A second copy's debit was seen and charged, and is then buried.
func TestADebitThatWasSeenIsNotTakenBackOnceItIsBuried(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.Zeus)
		r := newScriptedRelay(f)
		recordsWithoutPreimage(r)
		invoicesLasting(f, 20*time.Minute)
		var first simulation.Request
		r.onPay = func(q simulation.Request) error { first = q; r.reply(q, r.deliver(q)); return nil }
		f.Wallet.SetFaults(noRouteOnce)
		id := f.Send().Is(fault.PaymentFailed).PaymentID
		r.onPay = nil
		time.Sleep(12 * time.Minute)
		r.deliver(first)
		statusOf(t, f, id).Is(ledger.Succeeded)
		time.Sleep(time.Minute)
		byHand := payOthersByHand(f, 20)
		reconcileForMinutes(f, 30)
		f.Send()
		reconcileForMinutes(f, 60)
		if lost := f.Wallet.Spent().SatsUp() - byHand; lost > 100 {
			t.Errorf("lost %d, charged %d", lost, spentBy(f, paymenttest.App))
		}
	})
}

func TestARecordThatWasSeenPendingIsNotReleasedOnceItIsBuried(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.Zeus)
		r := newScriptedRelay(f)
		minted := invoicesLasting(f, 20*time.Minute)
		var first simulation.Request
		r.onPay = func(q simulation.Request) error { first = q; r.reply(q, r.deliver(q)); return nil }
		f.Wallet.SetFaults(noRouteOnce)
		id := f.Send().Is(fault.PaymentFailed).PaymentID
		r.onPay = nil
		time.Sleep(12 * time.Minute)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		r.deliver(first)
		statusOf(t, f, id).Is(ledger.Unknown)
		time.Sleep(time.Minute)
		byHand := payOthersByHand(f, 20)
		f.Wallet.Resolve((*minted)[0].PaymentHash)
		reconcileForMinutes(f, 30)
		f.Send()
		reconcileForMinutes(f, 60)
		if lost := f.Wallet.Spent().SatsUp() - byHand; lost > 100 {
			t.Errorf("lost %d, charged %d", lost, spentBy(f, paymenttest.App))
		}
	})
}

func TestASearchEndsInAWalletThatIgnoresTheOffset(t *testing.T) {
	offset := regexp.MustCompile(`"offset":\d+`)
	for _, ignores := range []bool{false, true} {
		t.Run(fmt.Sprint(ignores), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				r.onRead = func(q simulation.Request) simnet.Reply {
					if ignores {
						q.Params = offset.ReplaceAll(q.Params, []byte(`"offset":0`))
					}
					return r.deliver(q)
				}
				invoicesLasting(f, 10*time.Minute)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
				f.Send().Is(fault.PaymentFailed)
				time.Sleep(5 * time.Second)
				f.Wallet.SetFaults(simnet.Faults{ErrorCode: "INSUFFICIENT_BALANCE", Times: 1})
				f.Send()
				for _, wait := range []time.Duration{15 * time.Minute, 8 * time.Hour, 17 * time.Hour} {
					f.ReconcileAfter(wait)
					if got := f.Send(); got.Outcome() != "SUCCEEDED" {
						t.Errorf("after %v more: %s %v", wait, got.Outcome(), got.Err)
					}
				}
			})
		})
	}
}

func TestAWalletCanSayNotFoundInWords(t *testing.T) {
	for _, message := range []string{"Payment not found", "record not found", "lookup invoice: not found", "Error: not found", "no such record", "unable to locate invoice"} {
		t.Run(message, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				r.onRead = func(q simulation.Request) simnet.Reply {
					reply := r.deliver(q)
					if reply.Error != nil && reply.Error.Code == "NOT_FOUND" {
						reply.Error = &simnet.Error{Code: "INTERNAL", Message: message}
					}
					return reply
				}
				r.onPay = func(simulation.Request) error { return nwc.ErrRelayRefused }
				id := f.Send().PaymentID
				reconcileForMinutes(f, 60)
				if got := f.Stored(id); got.Status != ledger.Failed {
					t.Errorf("still %s", got.Status)
				}
			})
		})
	}
}

// A second copy's refusal, with the lookup throttled, and a list that leaves out what is in flight.
func TestALateErrorAndAnOldFailureDoNotReleaseWhatWasSeenPending(t *testing.T) {
	for _, refusal := range []bool{false, true} {
		t.Run(fmt.Sprint(refusal), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				invoice := f.Invoice(900)
				f.Wallet.SetFaults(noRouteOnce)
				f.Pay(invoice).Is(fault.PaymentFailed)
				time.Sleep(time.Minute)
				var stale []byte
				throttled := false
				r.onRead = func(q simulation.Request) simnet.Reply {
					if q.Method == nwc.MethodLookupInvoice && throttled {
						return simnet.Reply{Error: &simnet.Error{Code: "RATE_LIMITED"}}
					}
					reply := r.deliver(q)
					if q.Method == "list_transactions" && !bytes.Contains(q.Params, []byte("offset")) {
						if stale == nil {
							stale = reply.Result
						}
						reply.Result = stale
					} else if q.Method == "list_transactions" {
						reply.Result = []byte(`{"transactions":[]}`)
					}
					return reply
				}
				var second simulation.Request
				r.onPay = func(q simulation.Request) error { second = q; r.deliver(q); return nil }
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				id := f.Pay(invoice).Is(ledger.Unknown).PaymentID
				r.onPay = nil
				statusOf(t, f, id).Is(ledger.Unknown)
				throttled = true
				if refusal {
					r.reply(second, simnet.Reply{Error: &simnet.Error{Code: "RATE_LIMITED"}})
				} else {
					r.reply(second, simnet.Reply{Error: &simnet.Error{Code: "INTERNAL"}})
				}
				time.Sleep(5 * time.Second)
				f.Pay(f.Invoice(950))
				f.Wallet.Resolve(invoice.PaymentHash)
				if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
					t.Errorf("limit 1000, lost %d", lost)
				}
			})
		})
	}
}
