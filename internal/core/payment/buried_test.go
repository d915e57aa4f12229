package payment_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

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

func TestAKeyCanBeRetriedOnASlowWalletWithALongHistory(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		r := newScriptedRelay(f)
		invoicesLasting(f, 10*time.Minute)
		r.onPay = func(simulation.Request) error { return nwc.ErrRelayRefused }
		f.Send().Is(fault.WalletUnavailable)
		r.onPay = nil
		reconcileForMinutes(f, 20)
		payOthersByHand(f, 100)
		r.onRead = func(q simulation.Request) simnet.Reply {
			reply := r.deliver(q)
			reply.Delay = 700 * time.Millisecond
			return reply
		}
		time.Sleep(time.Minute)
		f.Send().Is(ledger.Succeeded)
	})
}

func TestAKeyCanBeRetriedOnAWalletThatAnswersInTurn(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		r := newScriptedRelay(f)
		invoicesLasting(f, 10*time.Minute)
		r.onPay = func(simulation.Request) error { return nwc.ErrRelayRefused }
		f.Send().Is(fault.WalletUnavailable)
		r.onPay = nil
		reconcileForMinutes(f, 20)
		payOthersByHand(f, 21)
		var mu sync.Mutex
		var freeAt time.Time
		r.onRead = func(q simulation.Request) simnet.Reply {
			mu.Lock()
			defer mu.Unlock()
			reply := r.deliver(q)
			reply.Delay = max(0, time.Until(freeAt)) + 700*time.Millisecond
			freeAt = time.Now().Add(reply.Delay)
			return reply
		}
		time.Sleep(time.Hour)
		f.Send().Is(ledger.Succeeded)
	})
}

func TestAnUndatedRecordDoesNotEndTheSearch(t *testing.T) {
	for _, undated := range []bool{false, true} {
		t.Run(fmt.Sprint(undated), func(t *testing.T) {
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
				others := payOthersByHand(f, 45)
				time.Sleep(time.Minute)
				r.onRead = func(q simulation.Request) simnet.Reply {
					reply := r.deliver(q)
					var params struct{ Offset int }
					if f.OK(json.Unmarshal(q.Params, &params)); undated && params.Offset == 20 {
						var list map[string]any
						f.OK(json.Unmarshal(reply.Result, &list))
						delete(list["transactions"].([]any)[19].(map[string]any), "created_at")
						reply.Result, _ = json.Marshal(list)
					}
					return reply
				}
				f.Send()
				if lost := f.Wallet.Spent().SatsUp() - others; lost > 100 {
					t.Errorf("one key of 100 sats: lost %d", lost)
				}
			})
		})
	}
}
