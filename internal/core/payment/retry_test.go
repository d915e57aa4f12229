package payment_test

import (
	"context"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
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
		other.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		f.declaredFailed(invoice)
		retry := payment.PayRequest{Bolt11: invoice.Text, WalletID: "other"}
		f.payAs(app, retry).is(fault.PaymentFailed)
		f.wallet.Resolve("")
		f.payAs(app, retry).is(payment.Succeeded)
		if other.Requests(nwc.MethodPayInvoice) != 1 {
			t.Error("the second wallet was asked to pay a paid invoice")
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

func (f *fixture) send() answer {
	request := payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: "key", Yes: true}
	return f.answer(f.Send(context.Background(), f.agent(app), request))
}

// writeOff has the owner declare failed a payment that will go through on Resolve.
func (f *fixture) writeOff(pay func() answer) string {
	f.wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
	id := pay().is(payment.Unknown).PaymentID
	entry, err := f.Resolve(context.Background(), f.owner(), id, false)
	f.answer(entry.Receipt, err).is(payment.Failed)
	return id
}

func TestAKeyIsAnsweredByAPaymentThatTheOwnerWronglyWroteOff(t *testing.T) {
	for failuresSince := range 3 {
		run(t, func(t *testing.T, f *fixture) {
			first := f.writeOff(f.send)
			f.wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
			for range failuresSince {
				f.send().is(fault.PaymentFailed)
			}
			f.wallet.Resolve("")

			if again := f.send().is(payment.Succeeded); again.PaymentID != first || !again.AlreadyPaid {
				t.Errorf("got %+v", again.Receipt)
			}
			f.wantRequests(1 + failuresSince)
		})
	}
}

func TestApprovingARetryOfAKeyThatWasPaidAfterAllPaysNothing(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		f.writeOff(f.send)
		f.editApp(app, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		retry := f.send().is(payment.AwaitingApproval).PaymentID
		f.wallet.Resolve("")
		f.approve(retry, f.lastCode()).is(fault.Conflict)
		f.send().is(payment.Succeeded)
		f.wantRequests(1)
	})
}

func TestProofThatRacesWithAnApprovalsClaimStillCancelsIt(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		invoice := f.invoice(100)
		first := f.declaredFailed(invoice)
		f.editApp(otherApp, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		f.wallet.Resolve("")
		var frozen string
		f.store.Decide = func([]store.Write) storetest.Fault {
			f.store.Decide = nil
			frozen = f.payAs(otherApp, payment.PayRequest{Bolt11: invoice.Text}).is(payment.AwaitingApproval).PaymentID
			return storetest.NoFault
		}
		f.answer(f.Status(context.Background(), f.agent(app), first)).is(payment.Succeeded)
		f.stored(frozen).is(payment.Failed)
	})
}

func TestAWrittenOffHashIsRetriedOnlyForTheSameAmount(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		open := f.invoice(0).Text
		f.writeOff(func() answer { return f.payAs(app, payment.PayRequest{Bolt11: open, AmountSats: 900}) })
		f.payAs(app, payment.PayRequest{Bolt11: open, AmountSats: 1}).is(fault.Conflict)
		f.wantRequests(1)
	})
}

func TestALaterAttemptsFailureDoesNotEndTheSearchForAWrittenOffOne(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		invoice := f.invoice(100)
		first := f.declaredFailed(invoice)
		f.wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, PayRepeats: true})
		f.pay(invoice).is(fault.PaymentFailed)
		f.reconcileAfter(time.Minute)
		f.wallet.Resolve("")
		f.reconcileAfter(time.Hour)
		f.stored(first).is(payment.Succeeded)
	})
}
