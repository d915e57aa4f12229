package payment_test

import (
	"context"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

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
			f.answerLookupsWith(simnet.Reply{Error: &simnet.Error{Code: nwc.CodeNotImplemented}})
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
		f.replies = map[string]simnet.Reply{nwc.MethodListTransactions: {Error: &simnet.Error{Code: nwc.CodeNotImplemented}}}
		f.pay(invoice).is(fault.PaymentFailed)
		f.reconcileAfter(time.Minute)
		f.wallet.Resolve("")
		f.reconcileAfter(time.Hour)
		f.stored(first).is(payment.Succeeded)
	})
}

func TestAWrittenOffInvoiceIsLookedUpBeforeItIsCalledExpired(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		invoice := f.mint(simnet.Order{Amount: 100_000, Expiry: 10 * time.Minute})
		f.declaredFailed(invoice)
		f.reconcileAfter(time.Hour)
		f.wallet.Resolve("")
		f.reconcileAfter(5 * time.Minute) // Not due yet.
		f.pay(invoice).is(payment.Succeeded)
	})
}

func TestAKeyWhoseInvoiceALaterAttemptRecordsIsNotPaidAgain(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		first := f.writeOff(f.send)
		entry, err := f.Details(context.Background(), f.owner(), first)
		f.ok(err)
		f.payAs(app, payment.PayRequest{Bolt11: entry.Bolt11}).is(payment.Unknown)
		f.wallet.Resolve("")
		f.reconcileAfter(time.Hour)
		f.send().is(payment.Succeeded)
		f.wantSpent(100)
	})
}

func TestProofOfFailureEndsTheDoubt(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		open := f.invoice(0).Text
		f.wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
		id := f.payAs(app, payment.PayRequest{Bolt11: open, AmountSats: 900}).is(payment.Unknown).PaymentID
		_, err := f.Resolve(context.Background(), f.owner(), id, false)
		f.ok(err)
		f.wallet.Resolve("")
		f.payAs(app, payment.PayRequest{Bolt11: open, AmountSats: 90}).is(payment.Succeeded)
	})
}

func TestARetryLooksAWrittenOffPaymentUpOnce(t *testing.T) {
	for _, way := range []string{"pay", "send to address", "send to invoice"} {
		t.Run(way, func(t *testing.T) {
			run(t, func(t *testing.T, f *fixture) {
				invoice := f.invoice(100)
				pay := map[string]func() answer{"pay": func() answer { return f.pay(invoice) }, "send to address": f.send,
					"send to invoice": func() answer {
						return f.answer(f.Send(context.Background(), f.agent(app), payment.SendRequest{To: invoice.Text, IdempotencyKey: "k", Yes: true}))
					}}[way]
				f.writeOff(pay)
				before := f.wallet.Requests(nwc.MethodLookupInvoice)
				f.wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeQuotaExceeded})
				pay().is(fault.PaymentFailed)
				if n := f.wallet.Requests(nwc.MethodLookupInvoice) - before; n != 1 {
					t.Errorf("%d lookups", n)
				}
			})
		})
	}
}

type addressDown struct{ *fixture }

func (addressDown) Invoice(context.Context, lnurl.Target, msat.Amount, string) (*bolt11.Invoice, string, error) {
	return nil, "", fault.New(fault.UpstreamFailed, "The address does not answer.")
}

func TestAWrittenOffKeyIsLookedUpBeforeItsAddressIsAsked(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		f.writeOff(f.send)
		f.wallet.Resolve("")
		f.LNURL = addressDown{f}
		f.send().is(payment.Succeeded)
	})
}
