package payment_test

import (
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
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

func refuseMethod(f *paymenttest.Fixture, method, code string) {
	f.Replies = map[string]simnet.Reply{method: {Error: &simnet.Error{Code: code}}}
}

func TestAListedDebitIsChargedThoughTheLookupSaysEnded(t *testing.T) {
	for _, code := range []string{nwc.CodeRestricted, nwc.CodeUnauthorized, nwc.CodeExpired} {
		t.Run(code, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				refuseMethod(f, nwc.MethodLookupInvoice, code)
				f.Wallet.SetFaults(simnet.Faults{NoFeeInReply: true, Fee: 500 * msat.Sat})
				for range 20 {
					f.Pay(f.Invoice(1))
					time.Sleep(5 * time.Second)
				}
				reconcileForMinutes(f, 60)
				wantEveryDebitCharged(t, f)
			})
		})
	}
}

func TestAListedPendingRecordOutranksTheOwnerThoughTheLookupSaysEnded(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoicesLasting(f, time.Minute)
		refuseMethod(f, nwc.MethodLookupInvoice, nwc.CodeUnauthorized)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		id := f.Send().Is(ledger.Unknown).PaymentID
		reconcileForMinutes(f, 5)
		_, _ = f.Engine.Resolve(t.Context(), f.Owner(), id, false)
		f.Send()
		f.Wallet.Resolve("")
		reconcileForMinutes(f, 60)
		if spent := f.Wallet.Spent().SatsUp(); spent > 100 {
			t.Errorf("one key of 100 cost %d, and %d are charged", spent, spentBy(f, paymenttest.App))
		}
	})
}

func TestATrueFailureIsFailedThoughOneMethodIsUnauthorized(t *testing.T) {
	for _, method := range []string{nwc.MethodLookupInvoice, nwc.MethodListTransactions} {
		t.Run(method, func(t *testing.T) {
			paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
				refuseMethod(f, method, nwc.CodeUnauthorized)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
				id := f.Send().PaymentID
				f.ReconcileAfter(48 * time.Hour)
				f.Stored(id).Is(ledger.Failed)
			})
		})
	}
}

func TestAnEndedConnectionDoesNotAnswerForAnEarlierRefusalOfAnotherKind(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		second := f.AddWallet("second", simnet.Standard)
		var held simulation.Request
		f.Intercept = func(q simulation.Request) error {
			held, f.Intercept = q, nil
			f.Background.Go(func() { f.Reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRateLimited}}) })
			return nil
		}
		bill := func() simnet.Invoice { return f.Mint(simnet.Order{Amount: 100 * msat.Sat, Description: "Rent"}) }
		f.Pay(bill()).Is(fault.PaymentFailed)
		f.Wallet.Handle(held.Method, held.Params)
		f.Wallet.SetFaults(simnet.Faults{Method: "*", ErrorCode: nwc.CodeExpired})
		f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: bill().Text, Options: payment.Options{WalletID: "second"}})
		if spent := (f.Wallet.Spent() + second.Spent()).SatsUp(); spent > 100 {
			t.Errorf("one bill of 100 sats cost %d", spent)
		}
	})
}

func TestARefusalCanBeRetriedThoughOnlyTheListIsUnauthorized(t *testing.T) {
	for _, code := range []string{nwc.CodeRestricted, nwc.CodeUnauthorized} {
		for _, wait := range []time.Duration{2 * time.Minute, 6 * time.Hour} {
			t.Run(code+wait.String(), func(t *testing.T) {
				paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
					invoicesLasting(f, time.Minute)
					refuseMethod(f, nwc.MethodListTransactions, code)
					f.Wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeInsufficientBalance, Times: 1})
					f.Send().Is(fault.InsufficientFunds)
					f.ReconcileAfter(wait)
					f.Send().Is(ledger.Succeeded)
				})
			})
		}
	}
}
