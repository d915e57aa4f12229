package payment_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func TestARetryThatWaitedForItsTwinReusesItsInvoice(t *testing.T) {
	for _, overlap := range []bool{false, true} {
		t.Run(fmt.Sprint("overlap ", overlap), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1, Delay: 10 * time.Second})
				var first sync.WaitGroup
				first.Go(func() { sendAs(f, paymenttest.App, "shop@example.com", 400, "a") })
				if time.Sleep(5 * time.Second); !overlap {
					first.Wait()
				}
				sendAs(f, paymenttest.App, "shop@example.com", 400, "b")
				first.Wait()
				f.Wallet.Resolve("")
				wantBillPaidAtMostOnce(t, f, 400)
			})
		})
	}
}

func TestOneKeyTwiceAtOnceReusesItsInvoice(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
		raced := false
		f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
			if !raced {
				raced = true
				f.Send().Is(fault.PaymentFailed)
			}
			return f.Mint(simnet.Order{Amount: amount})
		}}
		f.Send()
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestARetryToAFixedPriceReusesItsInvoice(t *testing.T) {
	for name, c := range map[string]struct {
		prices [2]msat.Amount
		asked  [2]int64
	}{
		"whole":          {[2]msat.Amount{201_000, 201_000}, [2]int64{201, 201}},
		"fraction":       {[2]msat.Amount{200_500, 200_500}, [2]int64{201, 201}},
		"moved, 0 0":     {[2]msat.Amount{200_000, 201_000}, [2]int64{0, 0}},
		"moved, 0 201":   {[2]msat.Amount{200_000, 201_000}, [2]int64{0, 201}},
		"moved, 200 201": {[2]msat.Amount{200_000, 201_000}, [2]int64{200, 201}},
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				i := 0
				f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(lnurl.Target, msat.Amount) simnet.Invoice {
					return f.Mint(simnet.Order{Amount: c.prices[i], Payee: "shop", Description: "One coffee"})
				}}
				f.Wallet.SetFaults(falseFailure)
				for i = range 2 {
					sendAs(f, paymenttest.App, "lnurlp://shop.example/lnurlp/coffee", c.asked[i], fmt.Sprint(i))
				}
				f.Wallet.Resolve("")
				wantBillPaidAtMostOnce(t, f, 201)
			})
		})
	}
}

func TestASendWithNoAmountPaysTheLinksPresentPrice(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		price := 900 * msat.Sat
		f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(lnurl.Target, msat.Amount) simnet.Invoice { return f.Mint(simnet.Order{Amount: price}) }}
		f.Wallet.SetFaults(noRouteOnce)
		sendAs(f, paymenttest.App, "lnurlp://shop.example/lnurlp/till", 900, "a").Is(fault.PaymentFailed)
		time.Sleep(5 * time.Minute)
		price = 100 * msat.Sat
		if got := sendAs(f, paymenttest.App, "lnurlp://shop.example/lnurlp/till", 0, "b"); got.AmountSats != 100 {
			t.Errorf("the link asks 100: %s, %d sats", got.Outcome(), got.AmountSats)
		}
	})
}

func TestAKeyInFiatDoesNotLoopWhenAFixedPriceMovesByMillisats(t *testing.T) {
	withMarket(t, func(t *testing.T, s fiatScene) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		fixed, fetched := msat.Amount(99_500), 0
		s.Engine.LNURL = scriptedPayee{s.Engine.LNURL, func(lnurl.Target, msat.Amount) simnet.Invoice {
			if fetched++; fetched == 200 {
				cancel()
			}
			return s.Mint(simnet.Order{Amount: fixed, Expiry: time.Minute})
		}}
		request := payment.SendRequest{To: "lnurlp://shop.example/lnurlp/coffee", IdempotencyKey: "key", Fiat: price.Asked{Amount: "5", Currency: "USD"}, Yes: true}
		s.Wallet.SetFaults(noRouteOnce)
		s.Answer(s.Engine.Send(ctx, s.Agent(paymenttest.App), request)).Is(fault.PaymentFailed)
		time.Sleep(time.Minute)
		fixed = 99_700
		got := s.Answer(s.Engine.Send(ctx, s.Agent(paymenttest.App), request))
		if fetched > 2 || got.Err != nil {
			t.Errorf("fetched %d invoices: %s", fetched, got.Outcome())
		}
	})
}

func TestAKeyInFiatOfTwoMergedAppsDoesNotLoop(t *testing.T) {
	withMarket(t, func(t *testing.T, s fiatScene) {
		request := payment.SendRequest{To: "shop@example.com", IdempotencyKey: "key", Fiat: price.Asked{Amount: "5", Currency: "USD"}, Yes: true}
		s.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 2})
		s.Answer(s.Engine.Send(t.Context(), s.Agent(paymenttest.App), request)).Is(fault.PaymentFailed)
		s.movePrice("4900000")
		s.Answer(s.Engine.Send(t.Context(), s.Agent(paymenttest.OtherApp), request)).Is(fault.PaymentFailed)
		s.MergeApps()
		s.Wallet.SetFaults(simnet.Faults{Method: "*", Delay: 100 * time.Millisecond})
		ctx, cancel := context.WithTimeout(t.Context(), 28*time.Second)
		defer cancel()
		got := s.Answer(s.Engine.Send(ctx, s.Agent(paymenttest.App), request))
		if n := s.Wallet.Requests(nwc.MethodLookupInvoice); n > 20 || got.Err != nil {
			t.Errorf("%d lookups: %s", n, got.Outcome())
		}
	})
}

func TestARetryInFiatReusesTheInvoiceOfASendInSats(t *testing.T) {
	withMarket(t, func(t *testing.T, s fiatScene) {
		s.Wallet.SetFaults(falseFailure)
		sendAs(s.Fixture, paymenttest.App, "shop@example.com", 100, "a").Is(fault.PaymentFailed)
		s.send("b", "5", "USD")
		s.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, s.Fixture, 100)
	})
}

func TestAKeyInFiatThatFailedBeforeReusesTheInvoiceOfASendInSats(t *testing.T) {
	withMarket(t, func(t *testing.T, s fiatScene) {
		s.Wallet.SetFaults(noRouteOnce)
		s.send("a", "5", "USD").Is(fault.PaymentFailed)
		time.Sleep(25 * time.Hour)
		s.Wallet.SetFaults(falseFailure)
		sendAs(s.Fixture, paymenttest.App, "shop@example.com", 100, "b").Is(fault.PaymentFailed)
		s.send("a", "5", "USD")
		s.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, s.Fixture, 100)
	})
}
