package payment_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/pricetest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// fiatScene starts with a price at which $5 is 100 sats.
type fiatScene struct {
	*paymenttest.Fixture
	t      *testing.T
	market *pricetest.Market
}

func withMarket(t *testing.T, test func(*testing.T, fiatScene)) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		s := fiatScene{f, t, pricetest.New("5000000")}
		f.Engine.Prices = s.market.Service(f.Store)
		test(t, s)
		time.Sleep(time.Minute) // A price may still be on its way.
	})
}

func (s fiatScene) movePrice(to string) {
	s.market.Set(to)
	time.Sleep(price.MaxAge + time.Second)
}

func (s fiatScene) send(key, amount, currency string, change ...func(*payment.SendRequest)) paymenttest.Answer {
	request := payment.SendRequest{To: "shop@example.com", IdempotencyKey: key, Fiat: price.Asked{Amount: amount, Currency: currency}, Yes: true}
	for _, c := range change {
		c(&request)
	}
	return s.Answer(s.Engine.Send(context.Background(), s.Agent(paymenttest.App), request))
}

func (s fiatScene) wantDebited(sats msat.Amount) {
	s.t.Helper()
	if got := s.Wallet.Spent(); got != sats*msat.Sat {
		s.t.Fatalf("the wallet paid %d msat, want %d sats", got, sats)
	}
}

func (s fiatScene) wantFiat(a paymenttest.Answer, want string) {
	s.t.Helper()
	if (a.Fiat == nil) != (want == "") || a.Fiat != nil && a.Fiat.String() != want {
		s.t.Fatalf("fiat is %v, want %q", a.Fiat, want)
	}
}

func TestKeyInFiatIsOnePaymentHoweverItIsSpeltOrPriced(t *testing.T) {
	withMarket(t, func(t *testing.T, s fiatScene) {
		first := s.send("key", "5", "USD").Is(ledger.Succeeded)
		for _, now := range []string{"2500000", pricetest.Down} {
			s.movePrice(now)
			again := s.send("key", "$5.00", "usd").Is(ledger.Succeeded)
			if s.wantFiat(again, "5.00 USD"); again.PaymentID != first.PaymentID || !again.AlreadyPaid {
				t.Errorf("at %s: %+v", now, again)
			}
		}
		s.send("key", "5.01", "USD").Is(fault.IdempotencyConflict)
		s.send("key", "5", "EUR").Is(fault.IdempotencyConflict)
		s.Send().Is(fault.IdempotencyConflict)
		s.send("other", "6", "USD").Is(fault.PriceUnavailable)
		s.wantDebited(100)
	})
}

func TestKeyInFiatKeepsItsSatsAfterAFailure(t *testing.T) {
	for _, now := range []string{"2500000", pricetest.Down} {
		withMarket(t, func(_ *testing.T, s fiatScene) {
			s.Wallet.SetFaults(simnet.Faults{ErrorCode: "INSUFFICIENT_BALANCE", Times: 1})
			s.send("key", "5", "USD").Is(fault.InsufficientFunds)
			s.movePrice(now)
			s.send("key", "5", "USD").Is(ledger.Succeeded)
			s.wantDebited(100)
		})
	}
}

func TestFirstCallToCommitFixesTheSats(t *testing.T) {
	for _, slowPrice := range []string{"2500000", pricetest.Down} {
		withMarket(t, func(t *testing.T, s fiatScene) {
			quick, slow := s.Engine.Prices, pricetest.New(slowPrice)
			slow.SetDelay(time.Second)
			s.Engine.Prices = slow.Service(storetest.NewMemory())
			late := make(chan paymenttest.Answer)
			go func() { late <- s.send("key", "5", "USD") }()
			synctest.Wait()

			s.Engine.Prices = quick
			s.Wallet.SetFaults(simnet.Faults{ErrorCode: "INSUFFICIENT_BALANCE", Times: 1})
			s.send("key", "5", "USD").Is(fault.InsufficientFunds)
			if got := (<-late).Is(ledger.Succeeded); got.AmountSats != 100 {
				t.Errorf("the late call paid %d sats", got.AmountSats)
			}
			s.wantDebited(100)
		})
	}
}

func TestSameFiatUnderANewKeyIsADuplicateAtAnotherPrice(t *testing.T) {
	withMarket(t, func(_ *testing.T, s fiatScene) {
		first := s.send("first", "5", "USD").Is(ledger.Succeeded)
		s.Send().Is(fault.PossibleDuplicate)
		s.movePrice("4950000")
		s.send("second", "5.00", "usd").Is(fault.PossibleDuplicate)
		s.send("second", "5", "USD", func(r *payment.SendRequest) { r.RepeatOf = first.PaymentID }).Is(ledger.Succeeded)
		s.wantDebited(201)
	})
	withMarket(t, func(_ *testing.T, s fiatScene) {
		s.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		s.send("first", "5", "USD").Is(ledger.Unknown)
		time.Sleep(time.Hour)
		s.movePrice("4950000")
		s.send("second", "5", "USD").Is(fault.PossibleDuplicate)
		s.movePrice(pricetest.Down)
		s.send("second", "5", "USD").Is(fault.PossibleDuplicate)
		s.WantRequests(1)
	})
}

func TestFiatRetryReusesTheInvoiceOfAProvisionalFailure(t *testing.T) {
	for _, key := range []string{"first", "second"} {
		withMarket(t, func(t *testing.T, s fiatScene) {
			s.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
			failed := s.send("first", "5", "USD").Is(fault.PaymentFailed)
			s.movePrice("4950000")
			if paid := s.send(key, "5", "USD").Is(ledger.Succeeded); paid.PaymentHash != failed.PaymentHash {
				t.Errorf("under the %s key it paid another invoice", key)
			}
			s.wantDebited(100)
		})
	}
}

func TestFiatToAnInvoice(t *testing.T) {
	withMarket(t, func(_ *testing.T, s fiatScene) {
		to := func(sats int64) func(*payment.SendRequest) {
			return func(r *payment.SendRequest) { r.To = s.Invoice(sats).Text }
		}
		s.send("key", "5", "USD", to(1)).Is(fault.InvalidArgument)
		s.send("key", "5", "USD", to(0)).Is(ledger.Succeeded)
		s.wantDebited(100)
	})
}

func TestApprovalPaysTheSatsThatItShowed(t *testing.T) {
	withMarket(t, func(t *testing.T, s fiatScene) {
		s.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		waiting := s.send("key", "5", "USD").Is(ledger.AwaitingApproval)
		if !strings.Contains(s.Mailed[0].Text, "100 sats ($5.00)") {
			t.Errorf("the mail says %s", s.Mailed[0].Text)
		}
		s.movePrice("2500000")
		s.wantFiat(s.Approve(waiting.PaymentID, s.LastCode()).Is(ledger.Succeeded), "5.00 USD")
		s.wantDebited(100)
	})
}

func TestPaymentInSatsKeepsItsValueWithoutWaiting(t *testing.T) {
	payAtOnce := func(s fiatScene) paymenttest.Answer {
		s.EditAccount(func(a *account.Account) { a.Currency = "EUR" })
		start := time.Now()
		paid := s.Pay(s.Invoice(100)).Is(ledger.Succeeded)
		if time.Since(start) != 0 {
			s.t.Errorf("the payment waited %v", time.Since(start))
		}
		return paid
	}
	t.Run("no currency, no call", func(t *testing.T) {
		withMarket(t, func(t *testing.T, s fiatScene) {
			s.wantFiat(s.Send().Is(ledger.Succeeded), "")
			if s.ReconcileAfter(time.Minute); s.market.Requests() != 0 {
				t.Error("a source was called")
			}
		})
	})
	t.Run("the price comes before the wallet's reply", func(t *testing.T) {
		withMarket(t, func(_ *testing.T, s fiatScene) {
			s.EditAccount(func(a *account.Account) { a.Currency = "EUR" })
			s.market.SetDelay(time.Second)
			s.Wallet.SetFaults(simnet.Faults{Delay: 2 * time.Second})
			paid := s.Send().Is(ledger.Succeeded)
			s.wantFiat(paid, "5.00 EUR")
			s.movePrice("2500000")
			s.wantFiat(s.Send().Is(ledger.Succeeded), "5.00 EUR")
		})
	})
	t.Run("the process is gone before the price comes", func(t *testing.T) {
		withMarket(t, func(_ *testing.T, s fiatScene) {
			s.Engine.Prices = pricetest.New(pricetest.Silent).Service(storetest.NewMemory())
			paid := payAtOnce(s)
			s.wantFiat(paid, "")
			s.Engine.Prices = s.market.Service(s.Store)
			s.ReconcileAfter(time.Minute)
			s.wantFiat(s.Stored(paid.PaymentID), "5.00 EUR")
		})
	})
	t.Run("a later price is not passed off as its value", func(t *testing.T) {
		withMarket(t, func(t *testing.T, s fiatScene) {
			s.market.Set(pricetest.Silent)
			paid := payAtOnce(s)
			s.ReconcileAfter(time.Minute)
			s.movePrice("2500000")
			asked := s.market.Requests()
			s.ReconcileAfter(0)
			s.wantFiat(s.Stored(paid.PaymentID), "")
			due, err := s.Store.Listed(t.Context(), store.ListRange{List: ledger.DueList, Paging: store.Paging{Limit: 1}})
			if err != nil || len(due.Items) != 0 || s.market.Requests() != asked {
				t.Errorf("the reconciler has not let it go: %v, %v", due, err)
			}
		})
	})
}

func TestArgumentsOfASendInSatsAreThoseOfFormat1(t *testing.T) {
	withMarket(t, func(t *testing.T, s fiatScene) {
		s.Send().Is(ledger.Succeeded)
		order := ledger.AppOrderAt(s.Owner().AccountID, "key", paymenttest.App, ledger.Digest("key"))
		s.OK(store.Load(t.Context(), s.Store, order))
		if got := order.Value; got.Arguments != ledger.Digest("shop@example.com", "100000", "", "") || got.Amount != 0 {
			t.Errorf("the order is %+v", got)
		}
	})
}

func TestASendWithNoPriceFirstAsksAboutItsFailure(t *testing.T) {
	withMarket(t, func(_ *testing.T, s fiatScene) {
		invoicesLasting(s.Fixture, time.Minute)
		s.Wallet.SetFaults(falseFailure)
		s.send("a", "5", "USD").Is(fault.PaymentFailed)
		s.movePrice(pricetest.Down)
		s.Wallet.Resolve("")
		s.send("b", "5", "USD").Is(fault.PossibleDuplicate)
	})
}

func TestASendWithNoPriceKnowsThatAnotherAppPaidItsInvoice(t *testing.T) {
	withMarket(t, func(_ *testing.T, s fiatScene) {
		minted := invoicesLasting(s.Fixture, time.Minute)
		s.Wallet.SetFaults(noRouteOnce)
		s.send("a", "5", "USD").Is(fault.PaymentFailed)
		otherAppPays(s.Fixture, (*minted)[0])
		s.movePrice(pricetest.Down)
		s.send("b", "5", "USD").Is(fault.PossibleDuplicate)
	})
}

func TestASendWithNoPriceWaitsWhileTheWalletShowsItsFailureInFlight(t *testing.T) {
	withMarket(t, func(_ *testing.T, s fiatScene) {
		invoicesLasting(s.Fixture, time.Minute)
		s.DeclareFailed(func() paymenttest.Answer { return s.send("a", "5", "USD") })
		s.HidesPending = false
		s.movePrice(pricetest.Down)
		s.send("b", "5", "USD").Is(fault.PossibleDuplicate)
	})
}
