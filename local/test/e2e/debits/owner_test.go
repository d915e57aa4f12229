package debits_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestNoRetryWhileTheWalletSaysPendingWhateverTheOwnerSays(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{})
		s.wallet.SetFaults(pendingUntilResolved)
		lost := s.agent.Want("UNKNOWN", s.agent.send(300, "rent"))
		s.waitForRequests(s.wallet, 1)
		s.Advance(5 * time.Minute)
		s.declare(lost, false)
		s.wantCharged(0)

		retries := []e2e.Result{s.agent.send(300, "rent"), s.agent.send(300, "new key"), s.agent.pay(s.agent.invoiceFromShop(300))}
		page := s.owner.Do(http.MethodGet, "/wallet/payments/"+lost.PaymentID, nil).Text()
		s.wallet.Resolve("")
		s.wantDebited(300)
		for _, retry := range retries {
			s.agent.wantDuplicate(lost, retry)
		}
		if !strings.Contains(page, "still") || !strings.Contains(page, "wallet") {
			t.Errorf("the page does not pass on what the wallet says: %s", page)
		}
		s.Advance(10 * time.Minute)
		s.wantCharged(300)
	})
}

func TestEachWalletsAttemptAtOneInvoiceIsChargedByItself(t *testing.T) {
	for name, c := range map[string]struct {
		first, second simnet.Outcome
		debited       int64
	}{
		"both pay":             {simnet.InFlightThenPaid, simnet.InFlightThenPaid, 200},
		"only the first pays":  {simnet.InFlightThenPaid, simnet.InFlightThenFailed, 100},
		"only the second pays": {simnet.InFlightThenFailed, simnet.InFlightThenPaid, 100},
	} {
		t.Run(name, func(t *testing.T) {
			e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
				// LNbits has no state to say that a payment is pending, so the retry goes ahead.
				s := newScene(t, target, setup{personality: simnet.LNbits})
				second, invoice := s.owner.NewWallet(simnet.Standard), s.World.Invoice(100)
				s.wallet.SetFaults(simnet.Faults{Outcome: c.first, PayRepeats: true})
				second.SetFaults(simnet.Faults{Outcome: c.second, PayRepeats: true})

				lost := s.agent.Want("UNKNOWN", s.agent.pay(invoice.Text))
				s.waitForRequests(s.wallet, 1)
				s.Advance(5 * time.Minute)
				s.declare(lost, false)
				retry := s.agent.Want("UNKNOWN", s.agent.call("wallet_pay_invoice", e2e.Args{"bolt11": invoice.Text, "walletId": second.ID}))
				s.waitForRequests(second, 1)
				s.wallet.Resolve("")
				second.Resolve("")

				s.wantDebited(c.debited, second)
				s.Advance(10 * time.Minute)
				s.wantCharged(c.debited)
				for wallet, payment := range map[*e2e.Wallet]e2e.Result{s.wallet: lost, second: retry} {
					want := "FAILED"
					if wallet.Spent() > 0 {
						want = "SUCCEEDED"
					}
					if got := s.agent.waitForStatus(want, payment); got.WalletID != wallet.ID {
						t.Errorf("want the wallet %s, got %s", wallet.ID, got)
					}
				}
				s.wantTotal(c.debited)
			})
		})
	}
}

func TestOwnersPaidIsCorrectedByTheWallet(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{})
		s.wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
		invoice := s.World.Invoice(100)
		lost := s.agent.Want("UNKNOWN", s.agent.pay(invoice.Text))
		s.waitForRequests(s.wallet, 1)
		s.declare(lost, true)
		s.agent.Want("SUCCEEDED", s.agent.status(lost))

		s.wallet.Resolve("")
		s.Advance(10 * time.Minute)
		s.wantDebited(0)
		s.wantCharged(0)
		s.wantTotal(0)
		s.agent.Want("SUCCEEDED", s.agent.outcome(s.agent.pay(invoice.Text)))
		s.wantDebited(100)
		s.wantCharged(100)
	})
}

func TestOwnerCorrectsTheirOwnWordEitherWay(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		// cashu.me never says what became of a payment.
		s := newScene(t, target, setup{personality: simnet.CashuMe})
		s.wallet.SetFaults(simnet.Faults{Silent: true})
		lost := s.agent.Want("UNKNOWN", s.agent.pay(s.World.Invoice(100).Text))
		s.waitForRequests(s.wallet, 1)
		for _, paid := range []bool{true, false, true} {
			s.declare(lost, paid)
			status, charged := "FAILED", int64(0)
			if paid {
				status, charged = "SUCCEEDED", 110 // With no fee named, the reserve counts.
			}
			s.agent.Want(status, s.agent.status(lost))
			s.wantCharged(charged)
		}
		s.wantDebited(100)
		s.wantTotal(100)
	})
}

func TestDeniedPaymentCannotBeSentInParts(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{patient: true, consent: e2e.Consent{DailyLimitSats: 10_000, ApproveAboveSats: new(int64(100))}})
		asked := s.agent.Want("AWAITING_APPROVAL", s.agent.send(5000, "whole"))
		s.owner.Call(http.MethodPost, "/api/account/payments/"+asked.PaymentID+"/deny", e2e.Args{}, nil)

		var parts []e2e.Result
		for i := range 5 {
			parts = append(parts, s.agent.send(100-int64(i), "part "+strconv.Itoa(i)))
		}
		s.agent.reconnect()
		parts = append(parts, s.agent.send(90, "after a reconnect"), s.agent.pay(s.agent.invoiceFromShop(89)))
		s.wantDebited(0)
		for _, part := range parts {
			s.agent.Want("AWAITING_APPROVAL", part)
		}

		s.agent.Want("SUCCEEDED", s.agent.pay(s.World.Invoice(100).Text))
		s.Advance(25 * time.Hour)
		s.agent.refresh()
		s.agent.Want("SUCCEEDED", s.agent.send(80, "next day"))
		s.wantDebited(180)
	})
}

func TestInvoiceThatTheOwnerHadPaidIsNotCharged(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{personality: simnet.AlbyHub, patient: true})
		invoice := s.World.Invoice(300)
		if err := s.wallet.PayFromOwnApp(invoice.Text); err != nil {
			t.Fatal(err)
		}
		s.Advance(time.Minute)

		for range 2 {
			got := s.agent.Want("SUCCEEDED", s.agent.pay(invoice.Text))
			if !got.AlreadyPaid || got.Message == "Paid." || s.agent.chargedSats() != 0 {
				t.Errorf("%d sats are charged for %s", s.agent.chargedSats(), got)
			}
		}
		s.wantDebited(300)
		s.wantTotal(0)
	})
}
