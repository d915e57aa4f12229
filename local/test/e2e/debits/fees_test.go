package debits_test

import (
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestDearestRouteHintIsReserved(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{patient: true})
		withHint := func(feeSats msat.Amount) string {
			return s.World.Order(simnet.Order{Amount: msat.Sat, HintFees: []msat.Amount{0, feeSats * msat.Sat}}).Text
		}
		results := e2e.Together(16, func(int) e2e.Result { return s.agent.pay(withHint(5000)) })
		s.wantDebited(0)
		for _, result := range results {
			s.agent.Want("BUDGET_EXCEEDED", result)
		}

		// Three of these fit in the limit.
		e2e.Together(16, func(int) e2e.Result { return s.agent.pay(withHint(300)) })
		s.wantDebited(903)
		s.wantCharged(903)
	})
}

func TestFeeMissingFromTheReplyIsLookedUpAtOnce(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{patient: true, noReconciler: true})
		s.wallet.SetFaults(simnet.Faults{Fee: 5000 * msat.Sat, NoFeeInReply: true})
		first := s.agent.Want("SUCCEEDED", s.agent.pay(s.World.Invoice(1).Text))
		for range 5 {
			s.agent.pay(s.World.Invoice(1).Text)
		}
		s.wantDebited(5001)
		if first.FeesPaidSats != 5000 || s.agent.chargedSats() != 5001 {
			t.Errorf("%d sats are charged for %s", s.agent.chargedSats(), first)
		}
	})
}

func TestFeeKnownLateIsCharged(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{})
		s.wallet.SetFaults(simnet.Faults{Fee: 400 * msat.Sat, FeeKnownAfter: 10 * time.Minute})
		s.agent.Want("SUCCEEDED", s.agent.outcome(s.agent.pay(s.World.Invoice(1).Text)))
		s.wantCharged(11)
		s.Advance(30 * time.Minute)
		s.wantCharged(401)
		s.wantDebited(401)
		s.wantTotal(401)
	})
}

func TestFeeIsChargedWhenThePayeeConfirmsFirst(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{})
		s.wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Fee: 400 * msat.Sat})
		payment := s.agent.Want("UNKNOWN", s.agent.send(1, "tip"))
		s.waitForRequests(s.wallet, 1)

		// While the wallet says nothing of use, only the shop's LUD-21 URL can settle it.
		s.wallet.SetFaults(simnet.Faults{Method: "*", ErrorCode: "INTERNAL"})
		s.wallet.Resolve("")
		s.agent.waitForStatus("SUCCEEDED", payment)
		s.wallet.SetFaults(simnet.Faults{})
		s.Advance(10 * time.Minute)
		s.wantCharged(401)
		s.wantDebited(401)
	})
}

func TestPayeeWhoseFeeExceededItsReserveNeedsApproval(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{patient: true})
		other := s.connect(e2e.Consent{})
		from := func(payee string) string { return s.World.Order(simnet.Order{Amount: msat.Sat, Payee: payee}).Text }
		s.wallet.SetFaults(simnet.Faults{Fee: 100 * msat.Sat})
		s.agent.Want("SUCCEEDED", s.agent.pay(from("costly")))

		again, byOtherApp := s.agent.pay(from("costly")), other.pay(from("costly"))
		s.wantDebited(101)
		s.agent.Want("AWAITING_APPROVAL", again)
		other.Want("AWAITING_APPROVAL", byOtherApp)

		s.wallet.SetFaults(simnet.Faults{})
		s.agent.Want("SUCCEEDED", s.agent.pay(from("another payee")))
	})
}
