package payment_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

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

func TestAnUnclearReplyAfterARefusalKeepsTheHold(t *testing.T) {
	for name, after := range map[string]time.Duration{"during the lookup": 100 * time.Millisecond, "after it": 900 * time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				busy := simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRateLimited, Message: "slow down"}}
				r.onRead = func(q simulation.Request) simnet.Reply {
					reply := r.deliver(q)
					if q.Method == nwc.MethodLookupInvoice || q.Method == nwc.MethodListTransactions {
						reply = busy
					}
					reply.Delay = 200 * time.Millisecond
					return reply
				}
				r.onPay = func(q simulation.Request) error {
					r.onPay = nil
					f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
					r.deliver(q)
					r.reply(q, busy)
					r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeInternal, Message: "timeout"}, Delay: after})
					return nil
				}
				got := f.Pay(f.Invoice(900))
				time.Sleep(5 * time.Second)
				f.Pay(f.Invoice(900))
				f.Wallet.Resolve("")
				if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
					t.Errorf("limit 1000: lost %d; the first was %s: %s", lost, got.Status, got.Message)
				}
			})
		})
	}
}

func TestAReplyThatSaysInFlightIsHeededWhileTheListenerStarts(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		handOff := f.Engine.HandOff
		f.Engine.HandOff = func(ctx context.Context, ref payment.Ref) {
			f.Background.Go(func() {
				time.Sleep(800 * time.Millisecond)
				handOff(context.WithoutCancel(ctx), ref)
			})
		}
		r.onPay = func(q simulation.Request) error {
			r.onPay = nil
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeInternal, Message: "timeout"}})
			f.Background.Go(func() {
				time.Sleep(500 * time.Millisecond)
				f.Wallet.SetFaults(falseFailure)
				r.deliver(q)
				r.reply(q, r.deliver(q))
			})
			return nil
		}
		id := f.Pay(f.Invoice(900)).Is(ledger.Unknown).PaymentID
		time.Sleep(10 * time.Second)
		got := statusOf(t, f, id)
		f.Pay(f.Invoice(900))
		f.Wallet.Resolve("")
		if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
			t.Errorf("limit 1000: lost %d; the first was %s", lost, got.Status)
		}
	})
}

func TestAnErrorAfterThePreimageChangesNothing(t *testing.T) {
	for _, records := range []string{"none", "failed"} {
		t.Run(records, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				r.onRead = func(q simulation.Request) simnet.Reply {
					reply := r.deliver(q)
					if records == "none" && (q.Method == nwc.MethodLookupInvoice || q.Method == nwc.MethodListTransactions) {
						reply = simnet.Reply{Error: &simnet.Error{Code: "NOT_IMPLEMENTED"}}
					}
					reply.Delay = 200 * time.Millisecond
					return reply
				}
				if records == "failed" {
					// The wallet keeps one record for a hash, and the second copy's failure overwrites it.
					f.Engine.Wallets = editedWallets{r, showAllAsFailed}
				}
				r.onPay = func(q simulation.Request) error {
					r.onPay = nil
					r.reply(q, withoutFee(f, r.deliver(q)))
					r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeInternal, Message: "payment failed"}, Delay: 100 * time.Millisecond})
					return nil
				}
				got := f.Pay(f.Invoice(900))
				reconcileForMinutes(f, 60)
				later := statusOf(t, f, got.PaymentID)
				f.Pay(f.Invoice(900))
				if lost := f.Wallet.Spent().SatsUp(); got.Status != ledger.Succeeded || lost > 1000 {
					t.Errorf("the wallet gave the preimage: %s, an hour later %s; limit 1000, lost %d", got.Status, later.Status, lost)
				}
			})
		})
	}
}

func TestALaterReplyIsNotJudgedByAnEarlierLookup(t *testing.T) {
	for _, first := range []string{"wallet refusal", "no preimage"} {
		t.Run(first, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				invoice := f.Invoice(900)
				f.Wallet.SetFaults(noRouteOnce)
				f.Pay(invoice).Is(fault.PaymentFailed)
				time.Sleep(5 * time.Second)
				r.onPay = func(pay simulation.Request) error {
					r.onPay = nil
					r.onRead = func(q simulation.Request) simnet.Reply {
						reply := r.deliver(q)
						if q.Method == nwc.MethodListTransactions {
							r.onRead, reply.Delay = nil, 200*time.Millisecond
							f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
							r.deliver(pay)
							r.reply(pay, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeInternal, Message: "timeout"}})
						}
						return reply
					}
					switch first {
					case "wallet refusal":
						r.reply(pay, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRateLimited, Message: "slow down"}})
					default:
						r.reply(pay, simnet.Reply{Result: []byte(`{"preimage":""}`)})
					}
					return nil
				}
				got := f.Pay(invoice)
				f.Pay(f.Invoice(901))
				f.Wallet.Resolve("")
				if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
					t.Errorf("limit 1000: lost %d; the retry was %s: %s", lost, got.Status, got.Message)
				}
			})
		})
	}
}

func showAllAsFailed(report *wallet.PaymentReport) {
	for i := range report.Records {
		report.Records[i].State, report.Records[i].Preimage, report.Records[i].Fee = wallet.Failed, "", nil
	}
}

func withoutFee(f *paymenttest.Fixture, paid simnet.Reply) simnet.Reply {
	var result struct{ Preimage string }
	f.OK(json.Unmarshal(paid.Result, &result))
	return simnet.Reply{Result: []byte(`{"preimage":"` + result.Preimage + `"}`)}
}

func TestAnErrorAfterASettledRecordChangesNothing(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		r.onRead = func(q simulation.Request) simnet.Reply {
			reply := r.deliver(q)
			reply.Delay = 200 * time.Millisecond
			return reply
		}
		// The wallet keeps one record for a hash, and the second copy's failure overwrites it.
		reports := 0
		f.Engine.Wallets = editedWallets{r, func(report *wallet.PaymentReport) {
			if reports++; reports > 1 {
				showAllAsFailed(report)
			}
		}}
		r.onPay = func(q simulation.Request) error {
			r.onPay = nil
			r.deliver(q)
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeInternal, Message: "timeout"}})
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeInternal, Message: "payment failed"}, Delay: 100 * time.Millisecond})
			return nil
		}
		got := f.Pay(f.Invoice(900))
		reconcileForMinutes(f, 60)
		f.Pay(f.Invoice(900))
		if lost := f.Wallet.Spent().SatsUp(); got.Status != ledger.Succeeded || lost > 1000 {
			t.Errorf("a record gave the preimage: %s; limit 1000, lost %d", got.Status, lost)
		}
	})
}

func TestAPreimageDuringTheLastLookupIsKept(t *testing.T) {
	for _, errors := range []int{3, 4} {
		t.Run(fmt.Sprint(errors), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				r := newScriptedRelay(f)
				f.Engine.Wallets = editedWallets{r, showAllAsFailed}
				noRoute := simnet.Reply{Error: &simnet.Error{Code: nwc.CodeInternal, Message: "payment failed"}}
				r.onPay = func(pay simulation.Request) error {
					r.onPay = nil
					paid, sent := r.deliver(pay), 1
					r.reply(pay, noRoute)
					r.onRead = func(q simulation.Request) simnet.Reply {
						reply := r.deliver(q)
						if reply.Delay = 200 * time.Millisecond; q.Method == nwc.MethodLookupInvoice {
							if sent++; sent <= errors {
								r.reply(pay, noRoute)
							} else if sent == errors+1 {
								r.reply(pay, paid)
							}
						}
						return reply
					}
					return nil
				}
				got := f.Pay(f.Invoice(900))
				reconcileForMinutes(f, 60)
				f.Pay(f.Invoice(900))
				if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
					t.Errorf("the wallet gave the preimage: %s; limit 1000, lost %d", got.Status, lost)
				}
			})
		})
	}
}
