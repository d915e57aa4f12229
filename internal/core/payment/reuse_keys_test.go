package payment_test

import (
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func TestAKeyKnowsThatAnEarlierUnsentInvoiceWasPaidBare(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		for range 2 {
			f.Send().Is(ledger.AwaitingApproval)
			f.ReconcileAfter(16 * time.Minute)
		}
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = nil })
		f.Pay((*minted)[0]).Is(ledger.Succeeded)
		f.Send()
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAKeyReusesItsUnsentInvoiceThatFailedBare(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		f.Send().Is(ledger.AwaitingApproval)
		f.ReconcileAfter(16 * time.Minute)
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = nil })
		f.Wallet.SetFaults(falseFailure)
		f.Pay((*minted)[0]).Is(fault.PaymentFailed)
		f.Send()
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAKeyWhoseApprovalLapsedRetriesTheInvoiceThatAnotherKeySent(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		f.Send().Is(ledger.AwaitingApproval)
		f.ReconcileAfter(16 * time.Minute)
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = nil })
		f.Wallet.SetFaults(falseFailure)
		sendAs(f, paymenttest.App, "shop@example.com", 100, "another key").Is(fault.PaymentFailed)
		f.Send()
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func letSendLapse(f *paymenttest.Fixture) {
	f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
	f.Send().Is(ledger.AwaitingApproval)
	f.ReconcileAfter(16 * time.Minute)
	f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = nil })
}

func TestAKeyIsNotPaidTwiceBecauseAnotherKeyFailedLater(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoicesLasting(f, time.Hour)
		f.Wallet.SetFaults(falseFailure)
		f.Send().Is(fault.PaymentFailed)
		f.ReconcileAfter(11 * time.Minute)
		f.Wallet.SetFaults(noRouteOnce)
		sendAs(f, paymenttest.App, "shop@example.com", 100, "another key").Is(fault.PaymentFailed)
		f.Send()
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAKeyRemembersItsUnsentInvoiceAfterTakingAnother(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		letSendLapse(f)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 2})
		sendAs(f, paymenttest.App, "shop@example.com", 100, "another key").Is(fault.PaymentFailed)
		f.Send().Is(fault.PaymentFailed)
		f.Pay((*minted)[0]).Is(ledger.Succeeded)
		f.Send()
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAKeyRemembersItsUnsentInvoiceWhoseBareFailureIsCorrected(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, 20*time.Minute)
		letSendLapse(f)
		f.Wallet.SetFaults(falseFailure)
		bare := f.Pay((*minted)[0]).Is(fault.PaymentFailed).PaymentID
		f.ReconcileAfter(5 * time.Minute)
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		f.Wallet.Resolve("")
		statusOf(t, f, bare).Is(ledger.Succeeded)
		f.ReconcileAfter(11 * time.Minute)
		f.Send()
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAKeyPrefersItsSentInvoiceAfterApprovalsLapse(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoicesLasting(f, time.Hour)
		f.Wallet.SetFaults(falseFailure)
		f.Send().Is(fault.PaymentFailed)
		letSendLapse(f)
		letSendLapse(f)
		f.Wallet.SetFaults(noRouteOnce)
		sendAs(f, paymenttest.App, "shop@example.com", 100, "another key").Is(fault.PaymentFailed)
		f.Send()
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAKeyPrefersItsInvoiceThatWasSentBare(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		letSendLapse(f)
		f.Wallet.SetFaults(falseFailure)
		f.Pay((*minted)[0]).Is(fault.PaymentFailed)
		f.ReconcileAfter(11 * time.Minute)
		f.Wallet.SetFaults(noRouteOnce)
		sendAs(f, paymenttest.App, "shop@example.com", 100, "another key").Is(fault.PaymentFailed)
		f.Send()
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAnOldKeyDoesNotPayBesideAnotherKeysFreshFailure(t *testing.T) {
	for name, wait := range map[string]time.Duration{"watched": 11 * time.Minute, "no longer watched": 15 * 24 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				invoicesLasting(f, 30*24*time.Hour)
				f.Wallet.SetFaults(noRouteOnce)
				f.Send().Is(fault.PaymentFailed)
				f.ReconcileAfter(wait)
				f.Wallet.SetFaults(falseFailure)
				sendAs(f, paymenttest.App, "shop@example.com", 100, "another key").Is(fault.PaymentFailed)
				f.Send()
				f.Wallet.Resolve("")
				wantBillPaidAtMostOnce(t, f, 100)
			})
		})
	}
}

func TestAKeyInFiatWhoseApprovalLapsedRetriesTheInvoiceOfASendInSats(t *testing.T) {
	withMarket(t, func(t *testing.T, s fiatScene) {
		invoicesLasting(s.Fixture, time.Hour)
		s.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		s.send("a", "5", "USD").Is(ledger.AwaitingApproval)
		s.ReconcileAfter(16 * time.Minute)
		s.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = nil })
		s.Wallet.SetFaults(falseFailure)
		sendAs(s.Fixture, paymenttest.App, "shop@example.com", 100, "b").Is(fault.PaymentFailed)
		s.send("a", "5", "USD")
		s.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, s.Fixture, 100)
	})
}
