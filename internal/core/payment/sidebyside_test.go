package payment_test

import (
	"context"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func TestAFailedTwinIsCheckedAgainWhenTheListForAnotherShowsItPaid(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		bill := func() simnet.Invoice { return f.Mint(simnet.Order{Amount: 100 * msat.Sat, Description: "Rent"}) }
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
		trulyFailed := f.Pay(bill()).Is(fault.PaymentFailed)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
		f.Pay(bill()).Is(fault.PaymentFailed)

		f.Engine.Wallets = hookedWallets{f.Engine.Wallets, func(ctx context.Context, remote wallet.Remote, query wallet.PaymentQuery) wallet.PaymentReport {
			if query.PaymentHash == trulyFailed.PaymentHash {
				time.Sleep(100 * time.Millisecond)
				f.Wallet.Resolve("")
			}
			return remote.FindPayment(ctx, query)
		}}
		f.Pay(bill()).Is(fault.PossibleDuplicate)
		f.WantRequests(2)
		f.WantSpent(100)
	})
}

func TestAnOvertakenAnswerDoesNotReleaseASecondDebit(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed})
		first := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
		time.Sleep(2 * time.Second)
		f.Wallet.SetFaults(simnet.Faults{PayRepeats: true})
		f.Pay(invoice).Is(ledger.Succeeded)

		check := func() {
			_, err := f.Engine.Status(t.Context(), f.Agent(paymenttest.App), first)
			f.OK(err)
		}
		overtaken := false
		f.Engine.Wallets = editedWallets{f.Engine.Wallets, func(report *wallet.PaymentReport) {
			for i := range report.Records {
				report.Records[i].Preimage = ""
			}
			if !overtaken {
				overtaken = true
				f.Wallet.Resolve("")
				check()
				f.WantSpent(200)
			}
		}}
		check()
		wantEveryDebitCharged(t, f)
		f.WantSpent(200)
	})
}

func TestAnApprovalSeesThatAHeededInvoiceWasPaidByAnEarlierAttempt(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
			expiry := time.Hour
			if f.Wallet.Requests("pay_invoice") == 0 {
				expiry = 10 * time.Minute
			}
			return f.Mint(simnet.Order{Amount: amount, Expiry: expiry})
		}}
		f.AddWallet("second", simnet.Standard).SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
		f.Wallet.SetFaults(falseFailure)
		first := sendAs(f, paymenttest.App, "shop@example.com", 400, "a").Is(fault.PaymentFailed)
		time.Sleep(5 * time.Minute)
		f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App), payment.SendRequest{
			Options: payment.Options{WalletID: "second"}, To: "shop@example.com", AmountSats: 400, IdempotencyKey: "b", Yes: true,
		})).Is(fault.PaymentFailed)
		time.Sleep(6 * time.Minute)
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		waiting := sendAs(f, paymenttest.App, "shop@example.com", 400, "c").Is(ledger.AwaitingApproval)
		f.Wallet.Resolve("")
		statusOf(t, f, first.PaymentID).Is(ledger.Succeeded)
		time.Sleep(11 * time.Minute)
		f.Approve(waiting.PaymentID, f.LastCode())
		wantBillPaidAtMostOnce(t, f, 400)
	})
}

func TestANewKeyAsksEveryWalletThatTriedATwinsInvoice(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
			return f.Mint(simnet.Order{Amount: amount, Expiry: 10 * time.Minute})
		}}
		f.AddWallet("second", simnet.Standard).SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
		f.Wallet.SetFaults(falseFailure)
		sendAs(f, paymenttest.App, "shop@example.com", 400, "a").Is(fault.PaymentFailed)
		time.Sleep(5 * time.Minute)
		f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App), payment.SendRequest{
			Options: payment.Options{WalletID: "second"}, To: "shop@example.com", AmountSats: 400, IdempotencyKey: "b", Yes: true,
		})).Is(fault.PaymentFailed)
		time.Sleep(6 * time.Minute)
		f.Wallet.Resolve("")
		sendAs(f, paymenttest.App, "shop@example.com", 400, "c")
		wantBillPaidAtMostOnce(t, f, 400)
	})
}

func TestAFailedTwinIsCheckedAgainWhenOnlyAnothersSecondCheckShowsItPaid(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		bill := func() simnet.Invoice { return f.Mint(simnet.Order{Amount: 100 * msat.Sat, Description: "Rent"}) }
		paidByRetry := bill()
		f.Wallet.SetFaults(noRouteOnce)
		f.Pay(paidByRetry).Is(fault.PaymentFailed)
		f.Pay(paidByRetry).Is(ledger.Succeeded)
		f.Wallet.SetFaults(falseFailure)
		f.Pay(bill()).Is(fault.PaymentFailed)

		searches := 0
		f.Engine.Wallets = hookedWallets{f.Engine.Wallets, func(ctx context.Context, remote wallet.Remote, query wallet.PaymentQuery) wallet.PaymentReport {
			if query.PaymentHash == paidByRetry.PaymentHash {
				if searches++; searches == 2 {
					f.Wallet.Resolve("")
				}
			}
			return remote.FindPayment(ctx, query)
		}}
		f.Pay(bill()).Is(fault.PossibleDuplicate)
		f.WantRequests(3)
	})
}
