package debits_test

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestPaymentRecordedAsFailedAndThenSettledIsCharged(t *testing.T) {
	for name, noReconciler := range map[string]bool{"by the reconciler": false, "by a retry": true} {
		t.Run(name, func(t *testing.T) {
			e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
				s := newScene(t, target, setup{personality: simnet.Zeus, noReconciler: noReconciler})
				s.wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
				failed := s.agent.Want("FAILED", s.agent.outcome(s.agent.send(300, "rent")))

				s.wallet.Resolve("")
				s.Advance(10 * time.Minute)
				if !noReconciler {
					s.wantCharged(300)
				}
				repeated := s.agent.send(300, "rent")
				s.wantDebited(300)
				if repeated.Status != "SUCCEEDED" || !repeated.AlreadyPaid || repeated.PaymentID != failed.PaymentID {
					t.Errorf("the repeat got %s", repeated)
				}
				s.wantCharged(300)
				s.wantTotal(300)
			})
		})
	}
}

func TestPreimageAfterErrorRepliesSettlesThePayment(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{patient: true, noReconciler: true})
		// The wallet answers no lookup, so only its last reply can tell.
		s.wallet.SetFaults(simnet.Faults{ErrorsFirst: 2, Delay: 300 * time.Millisecond})
		s.World.Relay.SetFaults(relay.Faults{Refuse: "blocked: not now", Only: func(*nostr.Event) bool {
			return s.wallet.Requests("pay_invoice") > 0
		}})
		invoice := s.World.Invoice(100)
		paid := s.agent.Want("SUCCEEDED", s.agent.outcome(s.agent.pay(invoice.Text)))
		if paid.Preimage != invoice.Preimage {
			t.Errorf("paid: %s", paid)
		}
		s.wantDebited(100)
		s.wantCharged(100)
	})
}

func TestPaymentRecordedAsSettledAndThenFailedIsCorrected(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{})
		s.wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, ShownAs: simnet.Settled, Times: 1})
		invoice := s.World.Invoice(100)
		believed := s.agent.Want("SUCCEEDED", s.agent.outcome(s.agent.pay(invoice.Text)))

		s.wallet.Resolve("")
		s.Advance(10 * time.Minute)
		s.wantDebited(0)
		s.wantCharged(0)
		s.wantTotal(0)
		s.agent.Want("FAILED", s.agent.status(believed))
		s.agent.Want("SUCCEEDED", s.agent.outcome(s.agent.pay(invoice.Text)))
		s.wantDebited(100)
		s.wantCharged(100)
	})
}

func TestFailuresAreProvenWhateverTheWalletsClockSays(t *testing.T) {
	for _, skew := range []time.Duration{-2 * time.Second, -3 * time.Hour, 20 * time.Second} {
		t.Run(skew.String(), func(t *testing.T) {
			e2e.Each(t, func(t *testing.T, target e2e.Target) {
				s := newScene(t, target, setup{patient: true, noReconciler: true})
				s.wallet.SetClockSkew(skew)
				s.wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
				for _, result := range e2e.Together(16, func(int) e2e.Result { return s.agent.pay(s.World.Invoice(10).Text) }) {
					s.agent.Want("FAILED", result)
				}
				invoice := s.World.Invoice(100)
				s.agent.Want("FAILED", s.agent.pay(invoice.Text))
				s.agent.Want("FAILED", s.agent.pay(invoice.Text))
				s.wantCharged(0)

				s.wallet.SetFaults(simnet.Faults{})
				s.agent.Want("SUCCEEDED", s.agent.pay(invoice.Text))
				s.wantDebited(100)
				s.wantCharged(100)
			})
		})
	}
}

func TestFailedLookupBeforeARetryLeavesItProvable(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{patient: true, noReconciler: true})
		s.wallet.SetClockSkew(-2 * time.Second)
		s.wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		invoice := s.World.Invoice(100)
		s.agent.Want("FAILED", s.agent.pay(invoice.Text))
		s.Advance(time.Minute)

		// The relay refuses all that asks about the payment before the second request to pay.
		var refusals atomic.Int32
		s.World.Relay.SetFaults(relay.Faults{Refuse: "error: try later", Only: func(event *nostr.Event) bool {
			method := s.wallet.Method(event)
			return (method == "lookup_invoice" || method == "list_transactions") && s.wallet.Requests("pay_invoice") == 1 && refusals.Add(1) <= 2
		}})
		s.eventually("the retry is sent", func() bool {
			retry := s.agent.pay(invoice.Text)
			sent := s.wallet.Requests("pay_invoice") == 2
			if sent {
				s.agent.Want("FAILED", s.agent.outcome(retry))
			}
			return sent
		})
		if refusals.Load() == 0 {
			t.Error("nothing was asked before the retry")
		}
		s.wantCharged(0)
		s.wantDebited(0)
	})
}

func TestRefusalsMadeBeforeTryingFreeTheBudget(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{patient: true})
		for _, code := range []string{"EXPIRED", "UNSUPPORTED_ENCRYPTION"} {
			s.wallet.SetFaults(simnet.Faults{Method: "*", ErrorCode: code})
			if got := s.agent.pay(s.World.Invoice(100).Text); !got.IsError || unresolved(got) || s.agent.chargedSats() != 0 {
				t.Errorf("%s leaves %d sats held: %s", code, s.agent.chargedSats(), got)
			}
			s.wallet.SetFaults(simnet.Faults{ErrorCode: code})
			s.agent.Want("FAILED", s.agent.pay(s.World.Invoice(100).Text))
		}
		s.wantCharged(0)
		s.wantDebited(0)
	})
}

func TestUnknownPaymentsLeaveTheBudgetAfterADay(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{personality: simnet.CashuMe, noReconciler: true})
		s.wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		var lost []e2e.Result
		for batch := range 4 {
			lost = append(lost, e2e.Together(4, func(i int) e2e.Result {
				return s.agent.send(int64(40+4*batch+i), "send "+strconv.Itoa(4*batch+i))
			})...)
		}
		for _, payment := range lost {
			s.agent.Want("UNKNOWN", payment)
		}
		s.Advance(23 * time.Hour)
		s.agent.refresh()
		s.agent.Want("RATE_LIMITED", s.agent.send(1, "seventeenth"))

		s.Advance(time.Hour + 16*time.Minute)
		s.agent.refresh()
		if charged := s.agent.chargedSats(); charged != 0 {
			t.Fatalf("%d sats are still held", charged)
		}
		s.wallet.SetFaults(simnet.Faults{})
		s.agent.wantDuplicate(lost[0], s.agent.send(40, "the first again"))
		s.agent.send(900, "next day")
		s.waitForRequests(s.wallet, 17)
		s.wantDebited(900)
		s.agent.Want("UNKNOWN", s.agent.status(lost[0]))
		if page := s.owner.Do(http.MethodGet, "/wallet/payments/"+lost[0].PaymentID, nil); page.Find(`form[action$="/settle"]`).Length() == 0 {
			t.Errorf("the owner is no longer asked: %s", page)
		}
	})
}

func TestTransferBetweenOwnWalletsIsSettledByTheReceiver(t *testing.T) {
	for _, personality := range []*simnet.Personality{simnet.Coinos, simnet.LNbits} {
		t.Run(personality.Name, func(t *testing.T) {
			e2e.Each(t, func(t *testing.T, target e2e.Target) {
				s := newScene(t, target, setup{personality: personality, patient: true, noReconciler: true})
				savings := s.owner.NewWallet(personality)
				opening := savings.Balance()
				s.agent.Want("SUCCEEDED", s.agent.send(100, "save", e2e.Args{"to": savings.ID}))
				s.wantDebited(100)
				if received := savings.Balance() - opening; received.SatsUp() != 100 || s.agent.chargedSats() < 100 {
					t.Errorf("%d msat arrived, and %d sats are charged", received, s.agent.chargedSats())
				}
			})
		})
	}
}
