package payment_test

import (
	"encoding/json"
	"fmt"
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

func editRecords(reply simnet.Reply, edit func(map[string]any)) simnet.Reply {
	var tx map[string]any
	if json.Unmarshal(reply.Result, &tx) == nil {
		all, _ := tx["transactions"].([]any)
		for _, one := range append(all, tx) {
			if m, _ := one.(map[string]any); m["state"] != nil {
				edit(m)
			}
		}
		reply.Result, _ = json.Marshal(tx)
	}
	return reply
}

func sayOnce(z *scriptedRelay, code, words string) {
	plain := z.onPay
	z.onPay = func(q simulation.Request) error {
		z.onPay = plain
		z.reply(q, simnet.Reply{Error: &simnet.Error{Code: code, Message: words}})
		return nil
	}
}

// An honest Zeus retry is seen pending and then fails. No reply is lost.
func TestAZeusRetryFailsWhateverItsRecordsDate(t *testing.T) {
	for _, list := range []bool{true, false} {
		for _, c := range []struct{ lag, nodeBehind time.Duration }{{2 * time.Second, 0}, {300 * time.Millisecond, 0}, {300 * time.Millisecond, time.Second}} {
			t.Run(fmt.Sprint("list ", list, c), func(t *testing.T) {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					z := newOneRecordZeus(f, true)
					read := z.onRead
					z.onRead = func(q simulation.Request) simnet.Reply {
						if !list && q.Method == nwc.MethodListTransactions {
							return simnet.Reply{Error: &simnet.Error{Code: "NOT_IMPLEMENTED"}}
						}
						return editRecords(read(q), func(m map[string]any) {
							if _, ok := z.hasPay.Load(m["payment_hash"]); ok {
								at, _ := m["created_at"].(float64)
								m["created_at"] = int64(at - c.nodeBehind.Seconds())
							}
						})
					}
					minted := invoicesLasting(f, time.Hour)
					f.Wallet.SetFaults(noRouteOnce)
					f.Send().Is(fault.PaymentFailed)
					time.Sleep(time.Minute)
					z.lag = c.lag
					f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
					id := f.Send().PaymentID
					reconcileForMinutes(f, 4)
					statusOf(t, f, id).Is(ledger.Unknown)
					f.Wallet.Resolve((*minted)[0].PaymentHash)
					f.ReconcileAfter(48 * time.Hour)
					statusOf(t, f, id).Is(ledger.Failed)
				})
			})
		}
	}
}

// Zeus pays the retry, loses its node, answers INTERNAL_ERROR and writes no record. The phone then sleeps.
func TestAnErrorAndAnOldFailureDoNotUndoWordOfPayment(t *testing.T) {
	for _, retry := range []bool{false, true} {
		for _, who := range []string{"payee", "owner"} {
			t.Run(fmt.Sprint(who, " retry ", retry), func(t *testing.T) {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					z := newOneRecordZeus(f, true)
					invoicesLasting(f, 10*time.Minute)
					if who == "payee" {
						f.Engine.LNURL = verifyingPayee{f.Engine.LNURL, f}
					}
					if retry {
						f.Wallet.SetFaults(noRouteOnce)
						f.Send().Is(fault.PaymentFailed)
						time.Sleep(time.Minute)
					}
					plain, read, asleep := z.onPay, z.onRead, false
					z.onRead = func(q simulation.Request) simnet.Reply {
						if asleep {
							return simnet.Reply{Silent: true}
						}
						return read(q)
					}
					z.onPay = func(q simulation.Request) error {
						z.onPay, asleep = plain, true
						z.deliver(q)
						z.reply(q, simnet.Reply{Error: &simnet.Error{Code: "INTERNAL_ERROR", Message: "Network request failed"}})
						return nil
					}
					id := f.Send().PaymentID
					reconcileForMinutes(f, 2)
					if who == "owner" {
						_, err := f.Engine.Resolve(t.Context(), f.Owner(), id, true)
						f.OK(err)
					}
					statusOf(t, f, id).Is(ledger.Succeeded)
					asleep = false
					reconcileForMinutes(f, 20)
					statusOf(t, f, id).Is(ledger.Succeeded)
					f.Send()
					wantKeyPaidOnce(t, f, 0)
				})
			})
		}
	}
}

// Satchel had not seen the first try's record when it retried.
func TestAFailureFromBeforeARetryIsOldThoughUnseen(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		z := newOneRecordZeus(f, true)
		minted := invoicesLasting(f, 10*time.Minute)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		first := f.Send().PaymentID
		z.silent.Store(true)
		z.freeze()
		time.Sleep(3 * time.Minute)
		_, err := f.Engine.Resolve(t.Context(), f.Owner(), first, false)
		f.OK(err)
		f.Wallet.Resolve((*minted)[0].PaymentHash)
		sayOnce(z.scriptedRelay, "FAILED_TO_PAY_INVOICE", "invoice is already paid")
		retry := f.Send()
		z.silent.Store(false)
		_, err = f.Engine.Resolve(t.Context(), f.Owner(), retry.PaymentID, true)
		f.OK(err)
		reconcileForMinutes(f, 30)
		statusOf(t, f, retry.PaymentID).Is(ledger.Succeeded)
		f.Send()
		wantKeyPaidOnce(t, f, 0)
	})
}

func TestNotInitiatedIsNotInFlight(t *testing.T) {
	for _, words := range []string{"no route", "payment isn't initiated"} {
		t.Run(words, func(t *testing.T) {
			paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
				z := newOneRecordZeus(f, true)
				invoicesLasting(f, time.Hour)
				f.Wallet.SetFaults(noRouteOnce)
				f.Send().Is(fault.PaymentFailed)
				time.Sleep(time.Minute)
				sayOnce(z.scriptedRelay, "FAILED_TO_PAY_INVOICE", words)
				f.Send()
				f.ReconcileAfter(48 * time.Hour)
				f.Send().Is(ledger.Succeeded)
			})
		})
	}
}

func TestAnOrderTakesNoOtherInvoiceOnceItsPayeeSaysPaid(t *testing.T) {
	for _, settles := range []bool{false, true} {
		t.Run(fmt.Sprint(settles), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				z := newOneRecordZeus(f, true)
				minted := invoicesLasting(f, 10*time.Minute)
				f.Engine.LNURL = verifyingPayee{f.Engine.LNURL, f}
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				first := f.Send().PaymentID
				time.Sleep(2 * time.Minute)
				z.freeze()
				statusOf(t, f, first).Is(ledger.Failed)
				if settles {
					f.Wallet.Resolve((*minted)[0].PaymentHash)
				}
				reconcileForMinutes(f, 20)
				if !settles {
					f.Send().Is(ledger.Succeeded)
					return
				}
				f.Send().Is(fault.PossibleDuplicate)
				wantKeyPaidOnce(t, f, 0)
				again := payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: "key", Yes: true, Options: payment.Options{RepeatOf: first}}
				if got, err := f.Engine.Send(t.Context(), f.Agent(paymenttest.App), again); got.Status != ledger.Succeeded {
					t.Errorf("with repeatOf: %+v, %v", got, err)
				}
			})
		})
	}
}

func TestThePayeesWordOnAnInvoiceThatARetryPaidStopsNoRepeat(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Engine.LNURL = verifyingPayee{f.Engine.LNURL, f}
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		paid := f.Send().Is(ledger.Succeeded).PaymentID
		again := payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: "again", Yes: true, Options: payment.Options{RepeatOf: paid}}
		f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App), again)).Is(ledger.Succeeded)
		f.WantSpent(200)
	})
}

func TestAFailureThatIsWrittenLateDoesNotUndoWordThatItsRetryIsPaid(t *testing.T) {
	for _, who := range []string{"payee", "owner"} {
		t.Run(who, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				z := newOneRecordZeus(f, true)
				minted := invoicesLasting(f, 10*time.Minute)
				if who == "payee" {
					f.Engine.LNURL = verifyingPayee{f.Engine.LNURL, f}
				}
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				first := f.Send().Is(ledger.Unknown).PaymentID
				time.Sleep(30 * time.Second)
				_, err := f.Engine.Resolve(t.Context(), f.Owner(), first, false)
				f.OK(err)
				sayOnce(z.scriptedRelay, "FAILED_TO_PAY_INVOICE", "payment is in transition")
				retry := f.Send().Is(ledger.Unknown).PaymentID
				z.freeze()
				time.Sleep(2 * time.Minute)
				f.Wallet.Resolve((*minted)[0].PaymentHash)
				if who == "owner" {
					_, err := f.Engine.Resolve(t.Context(), f.Owner(), retry, true)
					f.OK(err)
				}
				reconcileForMinutes(f, 25)
				f.Send().Is(ledger.Succeeded)
				wantKeyPaidOnce(t, f, 0)
			})
		})
	}
}
