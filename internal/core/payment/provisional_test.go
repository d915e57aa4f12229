package payment_test

import (
	"context"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestARetryOnAnotherWalletAsksTheFirstOne(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice, other := f.Invoice(100), f.AddWallet("other", simnet.Standard)
		other.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		f.PayAndDeclareFailed(invoice)
		retry := payment.InvoiceRequest{Bolt11: invoice.Text, Options: payment.Options{WalletID: "other"}}
		f.PayAs(paymenttest.App, retry).Is(fault.PaymentFailed)
		f.Wallet.Resolve("")
		f.PayAs(paymenttest.App, retry).Is(ledger.Succeeded)
		if other.Requests(nwc.MethodPayInvoice) != 1 {
			t.Error("the second wallet was asked to pay a paid invoice")
		}
	})
}

func TestALatePreimageAnswersTheOrderThoughALaterAttemptIsUnknown(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.AnswerLookupsWith(simnet.Reply{Error: &simnet.Error{Code: nwc.CodeNotImplemented}})
		invoice := f.Invoice(100)
		f.Wallet.SetFaults(simnet.Faults{Delay: 2 * time.Minute, Times: 1})
		first := f.Pay(invoice).Is(ledger.Unknown).PaymentID
		_, err := f.Engine.Resolve(context.Background(), f.Owner(), first, false)
		f.OK(err)
		f.Pay(invoice).Is(ledger.Unknown)

		f.Background.Wait()
		f.Stored(first).Is(ledger.Succeeded)
		f.Pay(invoice).Is(ledger.Succeeded)
		f.WantRequests(2)
	})
}

func TestAKeyIsAnsweredByAPaymentThatTheOwnerWronglyDeclaredFailed(t *testing.T) {
	for failuresSince := range 3 {
		paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
			first := f.DeclareFailed(f.Send)
			f.Wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeQuotaExceeded})
			for range failuresSince {
				f.Send().Is(fault.PaymentFailed)
			}
			f.Wallet.Resolve("")

			if again := f.Send().Is(ledger.Succeeded); again.PaymentID != first || !again.AlreadyPaid {
				t.Errorf("got %+v", again.Receipt)
			}
			f.WantRequests(1 + failuresSince)
		})
	}
}

func TestApprovingARetryOfAKeyThatWasPaidAfterAllPaysNothing(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.DeclareFailed(f.Send)
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		retry := f.Send().Is(ledger.AwaitingApproval).PaymentID
		f.Wallet.Resolve("")
		f.Approve(retry, f.LastCode()).Is(fault.Conflict)
		f.Send().Is(ledger.Succeeded)
		f.WantRequests(1)
	})
}

func TestProofThatRacesWithAnApprovalStillKeepsItFromPaying(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		first := f.PayAndDeclareFailed(invoice)
		f.EditApp(paymenttest.OtherApp, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		f.Wallet.Resolve("")
		var waiting string
		f.Store.Decide = func([]store.Write) storetest.Fault {
			f.Store.Decide = nil
			f.AnswerLookupsWith(simnet.Reply{Error: &simnet.Error{Code: nwc.CodeNotImplemented}})
			waiting = f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: invoice.Text}).Is(ledger.AwaitingApproval).PaymentID
			return storetest.NoFault
		}
		f.Answer(f.Engine.Status(context.Background(), f.Agent(paymenttest.App), first)).Is(ledger.Succeeded)
		f.Approve(waiting, f.LastCode()).Is(fault.Conflict)
		f.WantRequests(1)
	})
}

func TestADeclaredFailedHashIsRetriedOnlyForTheSameAmount(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		open := f.Invoice(0).Text
		f.DeclareFailed(func() paymenttest.Answer {
			return f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: open, AmountSats: 900})
		})
		f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: open, AmountSats: 1}).Is(fault.Conflict)
		f.WantRequests(1)
	})
}

func TestALaterAttemptsFailureDoesNotEndTheSearchForADeclaredFailedOne(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		first := f.PayAndDeclareFailed(invoice)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, PayRepeats: true})
		f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: {Error: &simnet.Error{Code: nwc.CodeNotImplemented}}}
		f.Pay(invoice).Is(fault.PaymentFailed)
		f.ReconcileAfter(time.Minute)
		f.Wallet.Resolve("")
		f.ReconcileAfter(time.Hour)
		f.Stored(first).Is(ledger.Succeeded)
	})
}

func TestADeclaredFailedInvoiceIsLookedUpBeforeItIsCalledExpired(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoice := f.Mint(simnet.Order{Amount: 100_000, Expiry: 10 * time.Minute})
		f.PayAndDeclareFailed(invoice)
		f.ReconcileAfter(time.Hour)
		f.Wallet.Resolve("")
		f.ReconcileAfter(5 * time.Minute) // Not due yet.
		f.Pay(invoice).Is(ledger.Succeeded)
	})
}

func TestAKeyWhoseInvoiceALaterAttemptRecordsIsNotPaidAgain(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		first := f.DeclareFailed(f.Send)
		entry, err := f.Engine.Details(context.Background(), f.Owner(), first)
		f.OK(err)
		f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: entry.Bolt11}).Is(ledger.Unknown)
		f.Wallet.Resolve("")
		f.ReconcileAfter(time.Hour)
		f.Send().Is(ledger.Succeeded)
		f.WantSpent(100)
	})
}

func TestAHashMayBeRetriedForAnotherAmountOnceItsWalletConfirmsTheFailure(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		open := f.Invoice(0).Text
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
		id := f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: open, AmountSats: 900}).Is(ledger.Unknown).PaymentID
		_, err := f.Engine.Resolve(context.Background(), f.Owner(), id, false)
		f.OK(err)
		f.Wallet.Resolve("")
		f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: open, AmountSats: 90}).Is(ledger.Succeeded)
	})
}

func TestARetryLooksADeclaredFailedPaymentUpOnce(t *testing.T) {
	for _, way := range []string{"pay", "send to address", "send to invoice"} {
		t.Run(way, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				invoice := f.Invoice(100)
				pay := map[string]func() paymenttest.Answer{"pay": func() paymenttest.Answer { return f.Pay(invoice) }, "send to address": f.Send,
					"send to invoice": func() paymenttest.Answer {
						return f.Answer(f.Engine.Send(context.Background(), f.Agent(paymenttest.App), payment.SendRequest{To: invoice.Text, IdempotencyKey: "k", Yes: true}))
					}}[way]
				f.DeclareFailed(pay)
				before := f.Wallet.Requests(nwc.MethodLookupInvoice)
				f.Wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeQuotaExceeded})
				pay().Is(fault.PaymentFailed)
				if n := f.Wallet.Requests(nwc.MethodLookupInvoice) - before; n != 2 {
					t.Errorf("%d lookups, want one before the retry and one after its refusal", n)
				}
			})
		})
	}
}

type addressDown struct{ payment.LNURL }

func (addressDown) Invoice(context.Context, lnurl.Target, msat.Amount, string) (lnurl.Minted, error) {
	return lnurl.Minted{}, fault.New(fault.UpstreamFailed, "The address does not answer.")
}

func TestADeclaredFailedKeyIsLookedUpBeforeItsAddressIsAsked(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.DeclareFailed(f.Send)
		f.Wallet.Resolve("")
		f.Engine.LNURL = addressDown{f.Engine.LNURL}
		f.Send().Is(ledger.Succeeded)
	})
}
