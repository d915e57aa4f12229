package payment_test

import (
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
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
		if got := sendAs(f, paymenttest.App, "shop@example.com", 100, "b"); !got.AlreadyPaid {
			t.Errorf("got %s: %v", got.Outcome(), got.Err)
		}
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
