package payment_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func payFromOwnApp(f *paymenttest.Fixture, invoice simnet.Invoice) {
	params, err := json.Marshal(map[string]string{"invoice": invoice.Text})
	f.OK(err)
	f.Wallet.Handle(nwc.MethodPayInvoice, params)
}

func TestAnAlreadyPaidErrorForASecondCopyOfTheRequestIsCharged(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		f.Store.Decide = func([]store.Write) storetest.Fault {
			f.Store.Decide = nil
			payFromOwnApp(f, invoice) // As the first copy would, whose reply the relay drops.
			return storetest.NoFault
		}
		f.Pay(invoice).Is(ledger.Succeeded)
		f.WantSpent(100)
	})
}

func TestARetryOfAKeyOrOfTheSameSendUsesTheInvoiceThatMayYetBePaid(t *testing.T) {
	for _, key := range []string{"key", "another key"} {
		t.Run(key, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
				first := f.Send()
				f.ReconcileAfter(time.Minute)
				f.Stored(first.PaymentID).Is(ledger.Failed)

				request := payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: key, Yes: true}
				if retry := f.Answer(f.Engine.Send(context.Background(), f.Agent(paymenttest.App), request)); retry.PaymentHash != first.PaymentHash {
					t.Errorf("the retry took a new invoice: %+v, %v", retry.Receipt, retry.Err)
				}
				f.Wallet.Resolve("")
				f.ReconcileAfter(time.Hour)
				f.Send().Is(ledger.Succeeded)
				f.WantSpent(100)
				if spent := f.Wallet.Spent(); spent != 100*msat.Sat {
					t.Errorf("the wallet paid %d msat", spent)
				}
			})
		})
	}
}

func TestEachRetryInALoopOfFailuresAsksTheWalletOnlyAFewTimes(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		for range 40 {
			f.Send().Is(fault.PaymentFailed)
		}
		if lookups := f.Wallet.Requests(nwc.MethodLookupInvoice); lookups > 3*40 {
			t.Errorf("%d lookups for 40 calls", lookups)
		}
	})
}

func TestAFreshFailureThatCannotBeCheckedIsNotRetriedFromAnotherWallet(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.AddWallet("other", simnet.Standard)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		invoice := f.Invoice(100)
		f.Pay(invoice).Is(fault.PaymentFailed)
		f.Wallet.SetFaults(simnet.Faults{Offline: true})

		retry := payment.InvoiceRequest{Bolt11: invoice.Text, Options: payment.Options{WalletID: "other"}}
		f.PayAs(paymenttest.App, retry).Is(fault.WalletUnavailable)
		time.Sleep(ledger.RepeatWindow)
		f.PayAs(paymenttest.App, retry).Is(ledger.Succeeded)
	})
}

func TestANewInvoiceForAFailureThatHasSinceSucceededNeedsRepeatOf(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		coffee := simnet.Order{Amount: 20 * msat.Sat, Description: "Coffee"}
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
		first := f.Pay(f.Mint(coffee)).PaymentID
		f.ReconcileAfter(time.Minute)
		f.Stored(first).Is(ledger.Failed)
		f.Wallet.Resolve("")

		second := payment.InvoiceRequest{Bolt11: f.Mint(coffee).Text}
		f.PayAs(paymenttest.App, second).Is(fault.PossibleDuplicate)
		second.RepeatOf = first
		f.PayAs(paymenttest.App, second).Is(ledger.Succeeded)
		f.WantSpent(40)
	})
}

func TestOnePreimageProvesOnlyOneOfTwoAttemptsThatAreShownAsSettled(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, FlightTime: 10 * time.Second})
		f.Pay(invoice).Is(fault.PaymentFailed)
		time.Sleep(2 * time.Second)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, ShownAs: simnet.Settled, FlightTime: 5 * time.Minute, PayRepeats: true})
		f.Pay(invoice).Is(ledger.Succeeded)

		reconcileForMinutes(f, 20)
		wantEveryDebitCharged(t, f)
		f.WantSpent(100)
	})
}

func TestASecondDebitStaysChargedWhenLaterPaymentsBuryTheFirst(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, FlightTime: 6 * time.Minute, Times: 1})
		f.Pay(invoice).Is(fault.PaymentFailed)
		time.Sleep(time.Minute)
		payOthersByHand(f, nwc.MaxPage/2)
		time.Sleep(4 * time.Minute)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Settled, FlightTime: 30 * time.Minute, PayRepeats: true, Times: 1})
		f.Pay(invoice).Is(ledger.Succeeded)
		reconcileForMinutes(f, 15)
		f.WantSpent(200)

		payOthersByHand(f, nwc.MaxPage/2)
		reconcileForMinutes(f, 120)
		if paid := f.Wallet.Truth(invoice.PaymentHash).Paid; paid != 2 {
			t.Fatalf("the wallet paid %d times", paid)
		}
		f.WantSpent(200)
	})
}
