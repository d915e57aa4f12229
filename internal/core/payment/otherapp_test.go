package payment_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func otherAppPays(f *paymenttest.Fixture, invoice simnet.Invoice) {
	f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: invoice.Text}).Is(ledger.Succeeded)
}

func TestARetryKnowsThatAnotherAppPaidItsExpiredInvoice(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, 2*time.Minute)
		f.Wallet.SetFaults(noRouteOnce)
		failed := f.Send().Is(fault.PaymentFailed).PaymentID
		otherAppPays(f, (*minted)[0])
		reconcileForMinutes(f, 2)
		request := payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: "b", Yes: true}
		f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App), request)).Is(fault.PossibleDuplicate)
		request.RepeatOf = failed
		f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App), request)).Is(ledger.Succeeded)
	})
}

func TestAKeyOverTheLimitOnKeysIsStillToldThatItsInvoiceIsPaid(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		otherAppPays(f, (*minted)[0])
		f.OK(f.Engine.Limiter.Take(t.Context(), "order-without-payment#"+paymenttest.App, 1000, ratelimit.Limit{Count: 1000, Per: 24 * time.Hour}))
		if got := sendAs(f, paymenttest.App, "shop@example.com", 100, "b").Is(fault.PossibleDuplicate); !strings.Contains(got.Err.Error(), "SUCCEEDED") {
			t.Errorf("got %v", got.Err)
		}
		sendAs(f, paymenttest.App, (*minted)[0].Text, 100, "c").Is(ledger.Succeeded)
	})
}

func TestAKeyThatWasAnsweredByAnotherAppsPaymentKeepsThatAnswer(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: (*minted)[0].Text}).Is(ledger.Succeeded)
		sendAs(f, paymenttest.App, "shop@example.com", 100, "b").Is(ledger.Succeeded)
		time.Sleep(11 * time.Minute)
		sendAs(f, paymenttest.App, "shop@example.com", 100, "b")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

// givesOnce makes an address give that invoice, and new ones afterwards.
func givesOnce(f *paymenttest.Fixture, invoice simnet.Invoice) {
	usual := f.Engine.LNURL
	f.Engine.LNURL = scriptedPayee{usual, func(lnurl.Target, msat.Amount) simnet.Invoice {
		f.Engine.LNURL = usual
		return invoice
	}}
}

func TestAKeyThatAPayeeGaveAPaidInvoiceNeverPaysAnother(t *testing.T) {
	for _, payer := range []string{paymenttest.App, paymenttest.OtherApp} {
		for _, yes := range []bool{true, false} {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				invoice := f.Invoice(100)
				paid := f.PayAs(payer, payment.InvoiceRequest{Bolt11: invoice.Text}).Is(ledger.Succeeded)
				givesOnce(f, invoice)
				request := payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: "key", Yes: yes}
				f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App), request)).Is(ledger.Succeeded)
				time.Sleep(48 * time.Hour)
				again := f.Send().Is(ledger.Succeeded)
				f.WantRequests(1)
				conflict := sendAs(f, paymenttest.App, "shop@example.com", 101, "key").Is(fault.IdempotencyConflict)
				if (again.PaymentID != "") != (payer == paymenttest.App) || strings.Contains(conflict.Err.Error(), paid.PaymentID) {
					t.Errorf("%s paid, and the key gives %+v and %v", payer, again.Receipt, conflict.Err)
				}
			})
		}
	}
}

func TestAKeyRetriesAnotherAppsFailedInvoiceAsItsOwnSend(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := weekLongInvoice(f, 100)
		givesOnce(f, invoice)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
		sendAs(f, paymenttest.OtherApp, "private@example.com", 100, "key").Is(ledger.Unknown)
		givesOnce(f, invoice)
		f.Send().Is(ledger.Unknown)
		f.Wallet.Resolve("")
		f.ReconcileAfter(time.Hour)
		paid := f.Send().Is(ledger.Succeeded)
		stored, err := ledger.Load(context.Background(), f.Store, "account", paid.PaymentID)
		if err != nil || stored.Hash != invoice.PaymentHash || stored.Payee.Name != "shop@example.com" {
			t.Errorf("got %+v (%v)", stored, err)
		}
	})
}

func TestARetryWaitsWhileAnotherAppPaysItsExpiredInvoice(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Mint(simnet.Order{Amount: 100 * msat.Sat, Description: "First", Expiry: time.Minute})
		givesOnce(f, invoice)
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: invoice.Text}).Is(ledger.Unknown)
		time.Sleep(time.Minute)
		sendAs(f, paymenttest.App, "shop@example.com", 100, "b").Is(fault.PossibleDuplicate)
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAKeyInFiatKeepsItsOwnAmountWhenAnotherPaymentAnswersIt(t *testing.T) {
	withMarket(t, func(t *testing.T, s fiatScene) {
		invoice := weekLongInvoice(s.Fixture, 0)
		s.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
		s.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: invoice.Text, AmountSats: 900}).Is(ledger.Unknown)
		request := payment.SendRequest{To: invoice.Text, Fiat: price.Asked{Amount: "5", Currency: "USD"}, IdempotencyKey: "key", Yes: true}
		s.Answer(s.Engine.Send(t.Context(), s.Agent(paymenttest.App), request)).Is(ledger.Unknown)
		s.Wallet.Resolve("")
		s.ReconcileAfter(time.Hour)
		s.Answer(s.Engine.Send(t.Context(), s.Agent(paymenttest.App), request)).Is(ledger.Succeeded)
		s.WantSpent(100)
	})
}

func sendToShop(t *testing.T, f *paymenttest.Fixture, key, comment, repeatOf string) paymenttest.Answer {
	return f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App), payment.SendRequest{
		To: "shop@example.com", AmountSats: 100, IdempotencyKey: key, Comment: comment, Yes: true, Options: payment.Options{RepeatOf: repeatOf},
	}))
}

func TestABillWhoseFailedInvoiceAnotherAppPaidIsNotPaidByANewInvoice(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		bill := simnet.Order{Amount: 100 * msat.Sat, Payee: "shop", Description: "Order 17"}
		first := f.Mint(bill)
		f.Wallet.SetFaults(noRouteOnce)
		f.Pay(first).Is(fault.PaymentFailed)
		otherAppPays(f, first)
		f.Pay(f.Mint(bill))
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestASendWhoseFailedInvoiceAnotherAppPaidIsNotPaidWithAnotherComment(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		f.Wallet.SetFaults(noRouteOnce)
		sendToShop(t, f, "a", "Order 17", "").Is(fault.PaymentFailed)
		otherAppPays(f, (*minted)[0])
		sendToShop(t, f, "b", "Order 17, second try", "")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestASendWhoseFailedInvoiceAJoinedAppPaidIsADuplicate(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, 2*time.Minute)
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		otherAppPays(f, (*minted)[0])
		f.MergeApps()
		reconcileForMinutes(f, 2)
		sendToShop(t, f, "b", "", "")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestRepeatOfPaysAgainThoughTheInvoiceThatAnotherAppPaidHasNotExpired(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		f.Wallet.SetFaults(noRouteOnce)
		failed := f.Send().Is(fault.PaymentFailed).PaymentID
		otherAppPays(f, (*minted)[0])
		if got := sendToShop(t, f, "b", "", failed).Is(ledger.Succeeded); got.AlreadyPaid {
			t.Errorf("nothing was sent: %s", got.Message)
		}
	})
}

func TestARepeatOfASendThatAnotherAppPaidCanBeRepeated(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, 2*time.Minute)
		f.Wallet.SetFaults(noRouteOnce)
		failed := f.Send().Is(fault.PaymentFailed).PaymentID
		otherAppPays(f, (*minted)[0])
		reconcileForMinutes(f, 2)
		second := sendToShop(t, f, "b", "", failed).Is(ledger.Succeeded).PaymentID
		sendToShop(t, f, "c", "", failed).Is(fault.PossibleDuplicate)
		sendToShop(t, f, "c", "", second).Is(ledger.Succeeded)
	})
}

func TestAJoinedKeyRetriesAnInvoiceFromElsewhereAsItsOwnSend(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoicesLasting(f, time.Minute)
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		f.ReconcileAfter(time.Hour)
		invoice := weekLongInvoice(f, 100)
		givesOnce(f, invoice)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
		sendAs(f, paymenttest.App, "private@example.com", 100, "b").Is(ledger.Unknown)
		givesOnce(f, invoice)
		sendAs(f, paymenttest.OtherApp, "shop@example.com", 100, "key").Is(ledger.Unknown)
		f.Wallet.Resolve("")
		f.ReconcileAfter(time.Hour)
		f.MergeApps()
		stored, err := ledger.Load(t.Context(), f.Store, "account", f.Send().Is(ledger.Succeeded).PaymentID)
		if err != nil || stored.Payee.Name != "shop@example.com" {
			t.Errorf("got %+v (%v)", stored.Payee, err)
		}
	})
}

func TestARepeatThatAnotherAppPaidCanBeRepeated(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		first := f.Send().Is(ledger.Succeeded).PaymentID
		f.Wallet.SetFaults(noRouteOnce)
		failed := sendToShop(t, f, "b", "", first).Is(fault.PaymentFailed).PaymentID
		otherAppPays(f, (*minted)[1])
		sendToShop(t, f, "c", "", first).Is(fault.PossibleDuplicate)
		sendToShop(t, f, "c", "", failed).Is(ledger.Succeeded)
		sendToShop(t, f, "d", "", failed).Is(fault.PossibleDuplicate)
		sendToShop(t, f, "d", "", first).Is(fault.PossibleDuplicate)
	})
}

func TestASecondRepeatThatAnotherAppPaidCanBeRepeated(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		first := f.Send().Is(ledger.Succeeded).PaymentID
		second := sendToShop(t, f, "a", "", first).Is(ledger.Succeeded).PaymentID
		f.Wallet.SetFaults(noRouteOnce)
		failed := sendToShop(t, f, "b", "", second).Is(fault.PaymentFailed).PaymentID
		otherAppPays(f, (*minted)[2])
		for _, id := range []string{first, second} {
			sendToShop(t, f, "c", "", id).Is(fault.PossibleDuplicate)
		}
		sendToShop(t, f, "c", "", failed).Is(ledger.Succeeded)
	})
}

func TestASuccessStillStopsATwinOnceItsFailedRepeatIsPaidByAnotherApp(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		f.Wallet.SetFaults(noRouteOnce)
		failed := f.Send().Is(fault.PaymentFailed).PaymentID
		paid := sendToShop(t, f, "b", "thanks", failed).Is(ledger.Succeeded).PaymentID
		f.Wallet.SetFaults(noRouteOnce)
		sendToShop(t, f, "c", "", paid).Is(fault.PaymentFailed)
		if len(*minted) != 2 {
			t.Fatal(len(*minted))
		}
		otherAppPays(f, (*minted)[0])
		sendToShop(t, f, "d", "thanks", "").Is(fault.PossibleDuplicate)
	})
}
