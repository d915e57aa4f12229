package payment_test

import (
	"context"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/storetest"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/simulation"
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

func TestARetryOnAnotherWalletAsksTheFirstOne(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		invoice, other := f.invoice(100), f.addWallet("other", simnet.Standard)
		f.declaredFailed(invoice)
		f.wallet.Resolve("")
		f.payAs(app, payment.PayRequest{Bolt11: invoice.Text, WalletID: "other"}).is(payment.Succeeded)
		if other.Requests(nwc.MethodPayInvoice) != 0 {
			t.Error("the second wallet was asked to pay")
		}
	})
}

func TestALatePreimageResolvesTheAttemptThatHasTheHash(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		f.answerLookupsWith(simnet.Reply{Error: &simnet.Error{Code: nwc.CodeNotImplemented}})
		invoice := f.invoice(100)
		f.wallet.SetFaults(simnet.Faults{Delay: 2 * time.Minute, Times: 1})
		_, err := f.Resolve(context.Background(), f.owner(), f.pay(invoice).is(payment.Unknown).PaymentID, false)
		f.ok(err)
		second := f.pay(invoice).is(payment.Unknown).PaymentID

		f.background.Wait()
		f.stored(second).is(payment.Succeeded)
		f.wantSpent(100)
	})
}

func TestAKeyIsAnsweredByAPaymentThatTheOwnerWronglyWroteOff(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		ctx := context.Background()
		send := func() answer {
			return f.answer(f.Send(ctx, f.agent(app), payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: "k", Yes: true}))
		}
		f.wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid})
		first := send().is(payment.Unknown).PaymentID
		_, err := f.Resolve(ctx, f.owner(), first, false)
		f.ok(err)
		f.wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		send().is(fault.PaymentFailed)
		send().is(fault.PaymentFailed)
		f.wallet.Resolve("")
		f.reconcileAfter(time.Hour)

		if again := send().is(payment.Succeeded); again.PaymentID != first || !again.AlreadyPaid {
			t.Errorf("got %+v", again.Receipt)
		}
		f.wantRequests(3)
	})
}
