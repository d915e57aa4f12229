package e2e_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestAgentConnectsPaysOnceAndIsRevoked(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target)
		agent := s.owner.Connect(e2e.Consent{DailyLimitSats: 500})
		opening := s.wallet.balance()
		if got := agent.Must("wallet_get_balance", nil); got.BalanceSats != opening.SatsDown() {
			t.Errorf("the wallet has %d sats, got %s", opening.SatsDown(), got)
		}

		s.wallet.setFaults(simnet.Faults{Fee: 2 * msat.Sat, PayRepeats: true})
		invoice := s.wallet.mint(21)
		paid := agent.Want("SUCCEEDED", agent.Pay(invoice.text))
		if paid.Preimage != invoice.preimage || paid.PaymentHash != invoice.paymentHash || paid.AmountSats != 21 ||
			paid.FeesPaidSats != 2 || paid.AlreadyPaid || paid.Budget.RemainingSats != 477 {
			t.Errorf("paid: %s", paid)
		}
		again := agent.Want("SUCCEEDED", agent.Pay(invoice.text))
		if !again.AlreadyPaid || again.PaymentID != paid.PaymentID || again.Preimage != invoice.preimage {
			t.Errorf("repeated: %s", again)
		}
		if listed := agent.Must("wallet_list_payments", nil); len(listed.Payments) != 1 || listed.Payments[0].PaymentID != paid.PaymentID {
			t.Errorf("listed: %s", listed)
		}

		s.owner.Revoke(agent)
		refused, _ := agent.Post("wallet_pay_invoice", e2e.Args{"bolt11": s.wallet.mint(5).text})
		if refused.Status != http.StatusUnauthorized || !strings.Contains(refused.Body, "revoked") ||
			!strings.Contains(refused.Header.Get("WWW-Authenticate"), "resource_metadata=") {
			t.Errorf("after Revoke: %s %v", refused, refused.Header)
		}
		if spent := opening - s.wallet.balance(); spent != 23*msat.Sat || s.wallet.payRequests(invoice.paymentHash) != 1 {
			t.Errorf("the wallet spent %d msat on %d requests", spent, s.wallet.payRequests(invoice.paymentHash))
		}
	})
}

func TestFiftyCallsForOneInvoiceMakeOneRequest(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target)
		if target.Shared {
			s.AddServer()
		}
		agents := []*e2e.Agent{s.owner.Connect(e2e.Consent{}), s.owner.Connect(e2e.Consent{})}
		s.wallet.setFaults(simnet.Faults{PayRepeats: true, Delay: 50 * time.Millisecond})
		opening, invoice := s.wallet.balance(), s.wallet.mint(100)

		results := e2e.Together(50, func(i int) e2e.Result { return agents[i%2].Pay(invoice.text) })

		firsts := 0
		for _, result := range results {
			if result.Status == "SUCCEEDED" && !result.AlreadyPaid {
				firsts++
			} else if result.Status != "SUCCEEDED" && result.Status != "PENDING" {
				t.Errorf("a call got %s", result)
			}
		}
		if requests, spent := s.wallet.payRequests(invoice.paymentHash), opening-s.wallet.balance(); requests != 1 || firsts != 1 || spent != 100*msat.Sat {
			t.Errorf("%d requests, %d calls told that they paid, %d msat spent", requests, firsts, spent)
		}
		if left := remainingSats(t, agents[0]) + remainingSats(t, agents[1]); left != 2*10_000-100 {
			t.Errorf("the two budgets have %d sats left", left)
		}
	})
}

func TestConcurrentPaymentsWithFullFeesStayWithinTheLimit(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target)
		if target.Shared {
			s.AddServer()
		}
		// Ten amounts would fit, but with their fees only nine do.
		agent := s.owner.Connect(e2e.Consent{DailyLimitSats: 1000})
		s.wallet.setFaults(simnet.Faults{Fee: 10 * msat.Sat, Delay: 50 * time.Millisecond})
		opening, invoices := s.wallet.balance(), make([]testInvoice, 30)
		for i := range invoices {
			invoices[i] = s.wallet.mint(100)
		}

		counts := countOutcomes(e2e.Together(len(invoices), func(i int) e2e.Result { return agent.Pay(invoices[i].text) }))

		if spent := opening - s.wallet.balance(); spent != 990*msat.Sat || counts["SUCCEEDED"] != 9 || counts["BUDGET_EXCEEDED"] != 21 {
			t.Errorf("the wallet spent %d msat, and the calls got %v", spent, counts)
		}
		if left := remainingSats(t, agent); left != 10 {
			t.Errorf("%d sats are left", left)
		}
	})
}

func TestLostReplyKeepsItsHoldUntilReconciled(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, e2e.Impatient)
		agent := s.owner.Connect(e2e.Consent{DailyLimitSats: 1000})
		s.wallet.setFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Silent: true, PayRepeats: true})
		invoice := s.wallet.mint(100)

		lost := agent.Want("UNKNOWN", agent.Pay(invoice.text))
		repeated := agent.Want("UNKNOWN", agent.Pay(invoice.text))
		if lost.IsError || lost.Budget.RemainingSats != 890 || repeated.PaymentID != lost.PaymentID || repeated.Budget.RemainingSats != 890 {
			t.Errorf("first %s, then %s", lost, repeated)
		}

		e2e.Eventually(t, "the wallet has the request", func() bool { return s.wallet.payRequests(invoice.paymentHash) > 0 })
		s.wallet.settle(invoice.paymentHash)
		wantReconciled(t, s, agent, invoice)
	})
}

func TestPaymentIsReconciledAfterACrash(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, func(c *app.Config) { c.PaymentWait, c.ReconcileEvery = 3*time.Second, 250*time.Millisecond })
		agent := s.owner.Connect(e2e.Consent{DailyLimitSats: 1000})
		s.wallet.setFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Silent: true, PayRepeats: true})
		invoice := s.wallet.mint(100)

		var cutOff sync.WaitGroup
		cutOff.Go(func() { agent.Post("wallet_pay_invoice", e2e.Args{"bolt11": invoice.text}) })
		t.Cleanup(cutOff.Wait)
		e2e.Eventually(t, "the wallet has the request", func() bool { return s.wallet.payRequests(invoice.paymentHash) > 0 })
		s.Crash()

		repeated := agent.Pay(invoice.text)
		if repeated.Status != "PENDING" && repeated.Status != "UNKNOWN" || repeated.Budget.RemainingSats != 890 {
			t.Errorf("after the crash: %s", repeated)
		}
		s.wallet.settle(invoice.paymentHash)
		if target.InProcess {
			s.Advance(time.Minute)
		}
		wantReconciled(t, s, agent, invoice)
	})
}

// wantReconciled waits, prompting nothing, until a hold of 110 sats out of 1,000
// has become a charge of 100.
func wantReconciled(t *testing.T, s *scene, agent *e2e.Agent, invoice testInvoice) {
	t.Helper()
	e2e.Eventually(t, "the reconciler settles the payment", func() bool { return remainingSats(t, agent) == 900 })
	settled := agent.Want("SUCCEEDED", agent.Pay(invoice.text))
	if requests := s.wallet.payRequests(invoice.paymentHash); requests != 1 || !settled.AlreadyPaid || settled.Preimage != invoice.preimage {
		t.Errorf("%d requests, and in the end %s", requests, settled)
	}
}

func TestFailedPaymentFreesItsHoldAndCanBeTriedAgain(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target)
		agent := s.owner.Connect(e2e.Consent{DailyLimitSats: 110})
		s.wallet.setFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
		invoice := s.wallet.mint(100)

		if failed := agent.Want("FAILED", agent.Pay(invoice.text)); !failed.IsError || failed.Error.Code != "PAYMENT_FAILED" || failed.Budget.RemainingSats != 110 {
			t.Errorf("no route: %s", failed)
		}
		if paid := agent.Want("SUCCEEDED", agent.Pay(invoice.text)); paid.Preimage != invoice.preimage {
			t.Errorf("second attempt: %s", paid)
		}
	})
}
