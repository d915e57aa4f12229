package payment_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/simulation"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestAFailedAttemptsRecordIsNotEvidenceForTheNext(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		// With the wallet's clock ahead, the old record looks newer than the retry.
		f.Now = func() time.Time { return time.Now().Add(-30 * time.Second) }
		invoice := f.invoice(100)
		f.wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		first := f.pay(invoice).is(fault.PaymentFailed)
		second := f.pay(invoice).is(fault.PaymentFailed)
		if first.PaymentID == second.PaymentID {
			t.Error("the second attempt took the first one's record")
		}

		f.intercept = func(simulation.Request) error { return nil } // It is still on its way.
		third := f.pay(invoice).is(payment.Unknown)
		f.reconcileAfter(2 * time.Minute)
		f.stored(third.PaymentID).is(payment.Unknown)
		f.stored(first.PaymentID).is(payment.Failed)
	})
}

func TestNorIsOneThatFailedWhileThisCallWasSigning(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		invoice := f.invoice(100)
		f.store.Decide = func([]store.Write) storetest.Fault {
			f.store.Decide = nil
			f.wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
			f.payAs(otherApp, payment.PayRequest{Bolt11: invoice.Text}).is(fault.PaymentFailed)
			f.intercept = func(simulation.Request) error { return nil }
			return storetest.NoFault
		}
		id := f.pay(invoice).is(payment.Unknown).PaymentID
		f.reconcileAfter(2 * time.Minute)
		f.stored(id).is(payment.Unknown)
	})
}

func TestARetryIsSentAndSafeWhenTheWalletWillNotLookBack(t *testing.T) {
	for _, reply := range []simnet.Reply{{Silent: true}, {Error: &simnet.Error{Code: nwc.CodeRateLimited}}} {
		run(t, func(_ *testing.T, f *fixture) {
			f.Now = func() time.Time { return time.Now().Add(-30 * time.Second) }
			invoice := f.invoice(100)
			f.wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
			f.pay(invoice).is(fault.PaymentFailed)

			f.answerLookupsWith(reply)
			f.intercept = func(simulation.Request) error { return nil }
			id := f.pay(invoice).is(payment.Unknown).PaymentID
			f.replies = nil
			f.reconcileAfter(2 * time.Minute)
			f.stored(id).is(payment.Unknown)
		})
	}
}

func TestAFailedRecordBesideOneInFlightProvesNothing(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		invoice := f.invoice(100)
		f.wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		id := f.pay(invoice).is(payment.Unknown).PaymentID
		// The owner tries it in the wallet's own app, or a relay repeats the request.
		f.wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, PayRepeats: true, Times: 1})
		params, _ := json.Marshal(map[string]string{"invoice": invoice.Text})
		f.wallet.Handle(nwc.MethodPayInvoice, params)
		f.reconcileAfter(time.Minute)
		f.wallet.Resolve("")
		f.reconcileAfter(2 * time.Hour)
		f.answer(f.Status(context.Background(), f.agent(app), id)).is(payment.Succeeded)
		f.wantSpent(100)
	})
}
