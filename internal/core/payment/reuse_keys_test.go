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
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func TestAKeyKnowsThatAnEarlierUnsentInvoiceWasPaidBare(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		letSendLapse(f)
		letSendLapse(f)
		f.Pay((*minted)[0]).Is(ledger.Succeeded)
		f.Send()
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAKeyReusesItsUnsentInvoiceThatFailedBare(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		letSendLapse(f)
		f.Wallet.SetFaults(falseFailure)
		f.Pay((*minted)[0]).Is(fault.PaymentFailed)
		f.Send()
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAKeyWhoseApprovalLapsedRetriesTheInvoiceThatAnotherKeySent(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		letSendLapse(f)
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

func TestAKeyInFiatHeedsAnotherKeysFailureThoughThePriceMoved(t *testing.T) {
	for _, first := range []string{"failed", "lapsed", "expired"} {
		for _, rate := range []string{"5000000", "4950000"} {
			t.Run(first+" "+rate, func(t *testing.T) {
				withMarket(t, func(t *testing.T, s fiatScene) {
					invoicesLasting(s.Fixture, map[bool]time.Duration{true: 10 * time.Minute, false: time.Hour}[first == "expired"])
					if first == "lapsed" {
						s.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
						s.send("a", "5", "USD").Is(ledger.AwaitingApproval)
						s.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = nil })
					} else {
						s.Wallet.SetFaults(noRouteOnce)
						s.send("a", "5", "USD").Is(fault.PaymentFailed)
					}
					s.ReconcileAfter(16 * time.Minute)
					s.movePrice(rate)
					s.Wallet.SetFaults(falseFailure)
					s.send("b", "5", "USD").Is(fault.PaymentFailed)
					s.send("a", "5", "USD")
					s.Wallet.Resolve("")
					wantBillPaidAtMostOnce(t, s.Fixture, 102)
				})
			})
		}
	}
}

func TestAKeyHeedsAnotherKeysFailureAtASlightlyHigherFixedPrice(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		const link = "lnurlp://shop.example/lnurlp/coffee"
		price := 200 * msat.Sat
		f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(lnurl.Target, msat.Amount) simnet.Invoice {
			return f.Mint(simnet.Order{Amount: price, Expiry: time.Hour})
		}}
		f.Wallet.SetFaults(noRouteOnce)
		sendAs(f, paymenttest.App, link, 200, "a").Is(fault.PaymentFailed)
		f.ReconcileAfter(11 * time.Minute)
		price = 201 * msat.Sat
		f.Wallet.SetFaults(falseFailure)
		sendAs(f, paymenttest.App, link, 201, "b").Is(fault.PaymentFailed)
		sendAs(f, paymenttest.App, link, 200, "a")
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 201)
	})
}

func TestAKeyThatIsToldToWaitFirstAsksAboutTheOtherKeysFailure(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		f.ReconcileAfter(11 * time.Minute)
		f.Wallet.SetFaults(falseFailure)
		other := sendAs(f, paymenttest.App, "shop@example.com", 100, "b").Is(fault.PaymentFailed).PaymentID
		f.Wallet.Resolve("")
		f.Send().Is(fault.PossibleDuplicate)
		f.Stored(other).Is(ledger.Succeeded)
	})
}

func TestAKeyDoesNotWaitForAFailureThatItsOwnCheckCorrected(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoicesLasting(f, time.Hour)
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		f.ReconcileAfter(11 * time.Minute)
		f.Wallet.SetFaults(falseFailure)
		other := sendAs(f, paymenttest.App, "shop@example.com", 100, "b").Is(fault.PaymentFailed).PaymentID
		f.Wallet.Resolve("")
		f.Answer(f.Engine.Send(context.Background(), f.Agent(paymenttest.App), payment.SendRequest{
			To: "shop@example.com", AmountSats: 100, IdempotencyKey: "key", Yes: true, Options: payment.Options{RepeatOf: other},
		})).Is(ledger.Succeeded)
	})
}

func TestAKeyThatHasWaitedAsksAboutTheFailureThatItWaitedFor(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoicesLasting(f, time.Hour)
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		f.ReconcileAfter(11 * time.Minute)
		f.Wallet.SetFaults(falseFailure)
		other := sendAs(f, paymenttest.App, "shop@example.com", 100, "b").Is(fault.PaymentFailed).PaymentID
		f.Send().Is(fault.PossibleDuplicate)
		statusOf(t, f, other).Is(ledger.Failed)
		reconcileForMinutes(f, 8)
		f.Wallet.Resolve("")
		reconcileForMinutes(f, 2)
		f.Send()
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAKeyWithTwoInvoicesRetriesTheOneThatFailedLast(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		letSendLapse(f)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 2})
		sendAs(f, paymenttest.App, "shop@example.com", 100, "b").Is(fault.PaymentFailed)
		f.Send().Is(fault.PaymentFailed)
		f.ReconcileAfter(11 * time.Minute)
		f.Wallet.SetFaults(falseFailure)
		f.Pay((*minted)[0]).Is(fault.PaymentFailed)
		f.Send()
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestTheInvoiceOfALapsedSendCountsAsItsAddress(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		letSendLapse(f)
		f.Pay((*minted)[0]).Is(ledger.Succeeded)
		sendToShop(t, f, "b", "", "")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAKeyRemembersItsRefusedInvoiceAfterTakingAnother(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, 24*time.Hour)
		f.Wallet.SetFaults(simnet.Faults{ErrorCode: "QUOTA_EXCEEDED", Times: 1})
		f.Stored(f.Send().PaymentID).Is(ledger.Failed)
		f.ReconcileAfter(8 * time.Hour)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 2})
		sendToShop(t, f, "b", "", "").Is(fault.PaymentFailed)
		f.Send().Is(fault.PaymentFailed)
		otherAppPays(f, (*minted)[0])
		f.Send()
		wantBillPaidAtMostOnce(t, f, 100)
	})
}
