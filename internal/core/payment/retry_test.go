package payment_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestAFailedAttemptsRecordIsNotEvidenceForTheNext(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		// With the wallet's clock ahead, the old record looks newer than the retry.
		f.Engine.Now = func() time.Time { return time.Now().Add(-30 * time.Second) }
		invoice := f.Invoice(100)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		first := f.Pay(invoice).Is(fault.PaymentFailed)
		second := f.Pay(invoice).Is(fault.PaymentFailed)
		if first.PaymentID == second.PaymentID {
			t.Error("the second attempt took the first one's record")
		}

		f.Intercept = func(simulation.Request) error { return nil } // It is still on its way.
		third := f.Pay(invoice).Is(ledger.Unknown)
		f.ReconcileAfter(2 * time.Minute)
		f.Stored(third.PaymentID).Is(ledger.Unknown)
		f.Stored(first.PaymentID).Is(ledger.Failed)
	})
}

func TestARecordThatFailedWhileACallWasSigningIsNotEvidenceForIt(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		f.Store.Decide = func([]store.Write) storetest.Fault {
			f.Store.Decide = nil
			f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
			f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: invoice.Text}).Is(fault.PaymentFailed)
			f.Intercept = func(simulation.Request) error { return nil }
			return storetest.NoFault
		}
		id := f.Pay(invoice).Is(ledger.Unknown).PaymentID
		f.ReconcileAfter(2 * time.Minute)
		f.Stored(id).Is(ledger.Unknown)
	})
}

func TestARetryIsSentAndSafeWhenTheWalletWillNotLookBack(t *testing.T) {
	for _, reply := range []simnet.Reply{{Silent: true}, {Error: &simnet.Error{Code: nwc.CodeRateLimited}}} {
		paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
			f.Engine.Now = func() time.Time { return time.Now().Add(-30 * time.Second) }
			invoice := f.Invoice(100)
			f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
			f.Pay(invoice).Is(fault.PaymentFailed)

			f.AnswerLookupsWith(reply)
			f.Intercept = func(simulation.Request) error { return nil }
			id := f.Pay(invoice).Is(ledger.Unknown).PaymentID
			f.Replies = nil
			f.ReconcileAfter(2 * time.Minute)
			f.Stored(id).Is(ledger.Unknown)
		})
	}
}

func TestAFailedRecordBesideOneInFlightProvesNothing(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		id := f.Pay(invoice).Is(ledger.Unknown).PaymentID
		// The owner tries it in the wallet's own app, or a relay repeats the request.
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, PayRepeats: true, Times: 1})
		params, _ := json.Marshal(map[string]string{"invoice": invoice.Text})
		f.Wallet.Handle(nwc.MethodPayInvoice, params)
		f.ReconcileAfter(time.Minute)
		f.Wallet.Resolve("")
		f.ReconcileAfter(2 * time.Hour)
		f.Answer(f.Engine.Status(context.Background(), f.Agent(paymenttest.App), id)).Is(ledger.Succeeded)
		f.WantSpent(100)
	})
}
