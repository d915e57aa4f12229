package payment_test

import (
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

func TestTheOwnersWordStandsAgainstAnExpiredConnection(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.AddWallet("second", simnet.Standard)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
		id := f.Send().Is(ledger.Unknown).PaymentID
		reconcileForMinutes(f, 5)
		f.Wallet.SetFaults(simnet.Faults{Method: "*", ErrorCode: nwc.CodeExpired})
		f.Wallet.Resolve("")
		_, err := f.Engine.Resolve(t.Context(), f.Owner(), id, false)
		f.OK(err)
		f.ReconcileAfter(30 * 24 * time.Hour)
		request := payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: "next month", Yes: true}
		request.WalletID = "second"
		f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App), request)).Is(ledger.Succeeded)
	})
}

func TestAnEndedConnectionIsNoAnswerAboutAPayment(t *testing.T) {
	for _, code := range []string{nwc.CodeUnauthorized, nwc.CodeExpired, nwc.CodeInternal} {
		t.Run(code, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				var held simulation.Request
				f.Intercept = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
				f.Pay(f.Invoice(900)).Is(fault.WalletUnavailable)
				f.Wallet.Handle(held.Method, held.Params)
				f.AnswerLookupsWith(simnet.Reply{Error: &simnet.Error{Code: code}})
				for range 14 {
					f.ReconcileAfter(time.Hour)
				}
				f.Replies = nil
				for range 13 * 24 {
					if f.ReconcileAfter(time.Hour); spentBy(f, paymenttest.App) >= 900 {
						return
					}
				}
				t.Errorf("lost %d, and nothing was ever charged", f.Wallet.Spent().SatsUp())
			})
		})
	}
}

func TestAPaymentThatAnEndedConnectionRefusedCanBeMadeFromAnotherWalletAtOnce(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.AddWallet("second", simnet.Standard)
		f.Wallet.SetFaults(simnet.Faults{Method: "*", ErrorCode: nwc.CodeUnauthorized})
		invoice := f.Invoice(100)
		f.Pay(invoice).Is(fault.WalletCannotSend)
		f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: invoice.Text, Options: payment.Options{WalletID: "second"}}).Is(ledger.Succeeded)
	})
}
