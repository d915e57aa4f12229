package payment_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

// staleIndexes gives its first batch the indexes of payees as they were before
// any payment, as a batch that is not a snapshot can.
type staleIndexes struct {
	store.Store
	used bool
}

func (s *staleIndexes) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	items, err := s.Store.Get(ctx, keys...)
	for i, item := range items {
		if !s.used && strings.HasPrefix(item.Key.Sort, "related#") {
			items[i] = store.Item{Key: item.Key}
		}
	}
	s.used = true
	return items, err
}

func TestADebitThatAnyCheckSeesIsChargedAtOnceAndNotAgainByALateReply(t *testing.T) {
	for name, debits := range map[string]int64{"one debit": 1, "the hash paid twice": 2} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
				invoice := f.Invoice(100)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
				first := f.Pay(invoice).Is(fault.PaymentFailed)
				time.Sleep(2 * time.Second)
				var held simulation.Request
				f.Intercept = func(request simulation.Request) error {
					held = request
					return nwc.ErrRelayRefused
				}
				f.Pay(invoice).Is(fault.WalletUnavailable)

				f.Wallet.SetFaults(simnet.Faults{PayRepeats: true})
				var reply simnet.Reply
				for range debits {
					reply = f.Wallet.Handle(held.Method, held.Params)
				}
				f.Answer(f.Engine.Status(context.Background(), f.Agent(paymenttest.App), first.PaymentID))
				f.WantSpent(100 * debits)
				f.Reply(held, reply)
				f.ReconcileAfter(10 * time.Minute)
				f.WantSpent(100 * debits)
			})
		})
	}
}

func TestRepeatOfPaysOnceMoreThoughTheRepeatIsDatedEarlier(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		send := func(key, repeatOf string) paymenttest.Answer {
			request := payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: key, Yes: true}
			request.RepeatOf = repeatOf
			return f.Answer(f.Engine.Send(context.Background(), f.Agent(paymenttest.App), request))
		}
		first := send("first", "").Is(ledger.Succeeded)
		f.Engine.Now = func() time.Time { return time.Now().Add(-30 * time.Second) }
		second := send("second", first.PaymentID).Is(ledger.Succeeded)

		send("second, under a new key", first.PaymentID).Is(fault.PossibleDuplicate)
		send("third", second.PaymentID).Is(ledger.Succeeded)
		f.WantRequests(3)
	})
}

func TestASendThatARelayMayStillDeliverIsNotRetriedByAnotherWay(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Intercept = func(simulation.Request) error { return nwc.ErrRelayRefused }
		f.Send().Is(fault.WalletUnavailable)
		f.Intercept = nil
		fetched := f.Invoice(100)
		source := payment.FetchedInvoice{Address: "shop@example.com", Bolt11: fetched.Text}
		f.OK(f.Engine.RememberSource(context.Background(), f.Agent(paymenttest.App), source))

		time.Sleep(9 * time.Minute)
		f.Pay(fetched).Is(fault.WalletUnavailable)
		f.WantRequests(0)
		time.Sleep(2 * time.Minute)
		f.Pay(fetched).Is(ledger.Succeeded)
	})
}

func TestACostlyFeeRecordedDuringTheReadStillAsksForApproval(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Fee: 100 * msat.Sat})
		f.Pay(f.Invoice(1)).Is(ledger.Succeeded)
		f.Engine.Store = &staleIndexes{Store: f.Store}
		f.Pay(f.Invoice(2)).Is(ledger.AwaitingApproval)
		f.WantRequests(1)
	})
}

func TestARetryOfAFailedRepeatReusesItsInvoiceThoughItIsDatedEarlier(t *testing.T) {
	for _, behind := range []time.Duration{0, 2 * time.Second} {
		t.Run(fmt.Sprint(behind), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				first := f.Send().Is(ledger.Succeeded)
				repeat := func(key string) paymenttest.Answer {
					return f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App), payment.SendRequest{
						To: "shop@example.com", AmountSats: 100, IdempotencyKey: key, Yes: true, Options: payment.Options{RepeatOf: first.PaymentID},
					}))
				}
				time.Sleep(time.Second)
				f.Engine.Now = func() time.Time { return time.Now().Add(-behind) }
				f.Wallet.SetFaults(falseFailure)
				repeat("second").Is("PAYMENT_FAILED")
				repeat("third")
				f.Wallet.Resolve("")
				if got := f.Wallet.Spent().SatsUp(); got > 200 {
					t.Errorf("the wallet paid %d sats, want 200", got)
				}
			})
		})
	}
}

func TestARetryOfAFailedSecondRepeatReusesItsInvoice(t *testing.T) {
	for _, behind := range []time.Duration{0, 3 * time.Second} {
		t.Run(fmt.Sprint(behind), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				first := f.Send().Is(ledger.Succeeded).PaymentID
				time.Sleep(time.Second)
				f.Engine.Now = func() time.Time { return time.Now().Add(-behind) }
				second := sendToShop(t, f, "a", "", first).Is(ledger.Succeeded).PaymentID
				time.Sleep(time.Second)
				f.Wallet.SetFaults(falseFailure)
				sendToShop(t, f, "b", "", second).Is(fault.PaymentFailed)
				sendToShop(t, f, "c", "", second)
				f.Wallet.Resolve("")
				if got := f.Wallet.Spent().SatsUp(); got > 300 {
					t.Errorf("the wallet paid %d sats, want 300", got)
				}
			})
		})
	}
}

func TestAUsedRepeatOfStaysUsedAfterAnotherAppPaid(t *testing.T) {
	for _, behind := range []time.Duration{0, 3 * time.Second} {
		t.Run(fmt.Sprint(behind), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				minted := invoicesLasting(f, time.Hour)
				first := f.Send().Is(ledger.Succeeded).PaymentID
				time.Sleep(time.Second)
				f.Wallet.SetFaults(noRouteOnce)
				failed := sendToShop(t, f, "a", "", first).Is(fault.PaymentFailed).PaymentID
				otherAppPays(f, (*minted)[1])
				time.Sleep(time.Second)
				f.Engine.Now = func() time.Time { return time.Now().Add(-behind) }
				sendToShop(t, f, "b", "", failed).Is(ledger.Succeeded)
				sendToShop(t, f, "c", "", first).Is(fault.PossibleDuplicate)
			})
		})
	}
}

func TestARetryOfAFailedRepeatOfWhatAnotherAppPaidReusesItsInvoice(t *testing.T) {
	for _, behind := range []time.Duration{0, 3 * time.Second} {
		t.Run(fmt.Sprint(behind), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				minted := invoicesLasting(f, time.Hour)
				first := f.Send().Is(ledger.Succeeded).PaymentID
				time.Sleep(time.Second)
				f.Wallet.SetFaults(noRouteOnce)
				failed := sendToShop(t, f, "a", "", first).Is(fault.PaymentFailed).PaymentID
				otherAppPays(f, (*minted)[1])
				time.Sleep(time.Second)
				f.Engine.Now = func() time.Time { return time.Now().Add(-behind) }
				f.Wallet.SetFaults(falseFailure)
				sendToShop(t, f, "b", "", failed).Is(fault.PaymentFailed)
				sendToShop(t, f, "c", "", failed)
				f.Wallet.Resolve("")
				if got := f.Wallet.Spent().SatsUp(); got > 300 {
					t.Errorf("the wallet paid %d sats, want 300", got)
				}
			})
		})
	}
}

// The failure named an old payment as repeatOf, and the retry that paid its invoice did not.
func TestANewKeyIsADuplicateAfterAFailedRepeatWasPaidWithoutRepeatOf(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoicesLasting(f, time.Hour)
		first := f.Send().Is(ledger.Succeeded).PaymentID
		time.Sleep(11 * time.Minute)
		f.Wallet.SetFaults(noRouteOnce)
		sendToShop(t, f, "a", "", first).Is(fault.PaymentFailed)
		time.Sleep(time.Second)
		sendToShop(t, f, "b", "", "").Is(ledger.Succeeded)
		time.Sleep(time.Second)
		sendToShop(t, f, "c", "", "").Is(fault.PossibleDuplicate)
	})
}
