package debits_test

import (
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

const rateLimited = "rate-limited: slow down"

func TestRelayThatRefusesAndForwardsCausesOnePayment(t *testing.T) {
	for name, delay := range map[string]time.Duration{"at once": 0, "late": 2 * time.Second} {
		t.Run(name, func(t *testing.T) {
			e2e.Each(t, func(t *testing.T, target e2e.Target) {
				s := newScene(t, target, setup{})
				s.wallet.SetFaults(simnet.Faults{PayRepeats: true, Delay: 200 * time.Millisecond})
				s.World.Relay.SetFaults(relay.Faults{Refuse: rateLimited, ForwardRefused: true, ForwardDelay: delay, Only: s.wallet.IsPayment})
				var last e2e.Result
				for range 20 {
					last = s.agent.send(900, "rent")
				}
				s.waitForRequests(s.wallet, 1)
				s.wantDebited(900)
				s.agent.waitForStatus("SUCCEEDED", last)
				s.wantCharged(900)
				s.wantDebited(900)
			})
		})
	}
}

func TestRelayThatTrulyRefusesFreesTheBudget(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{})
		s.World.Relay.SetFaults(relay.Faults{Refuse: rateLimited, Only: s.wallet.IsPayment})
		refused := s.agent.Want("UNKNOWN", s.agent.send(900, "rent"))
		s.Advance(time.Minute)
		s.agent.waitForStatus("FAILED", refused)
		s.wantCharged(0)
		s.wantDebited(0)

		s.World.Relay.SetFaults(relay.Faults{})
		s.agent.Want("SUCCEEDED", s.agent.outcome(s.agent.send(900, "rent")))
		s.wantCharged(900)
		s.wantDebited(900)
	})
}

func TestRequestForwardedAfterItWasGivenUpIsPaidOnceAndCharged(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		// Alby Hub acts on a request for hours after its expiration.
		s := newScene(t, target, setup{personality: simnet.AlbyHub})
		held := holdPayments(s)
		refused := s.agent.send(400, "rent")
		s.Advance(time.Minute)
		s.agent.waitForStatus("FAILED", refused)

		s.World.Relay.SetFaults(relay.Faults{})
		s.World.Relay.Publish(<-held)
		s.wantDebited(400)
		s.Advance(10 * time.Minute)
		s.wantCharged(400)
		if repeated := s.agent.Want("SUCCEEDED", s.agent.send(400, "rent")); !repeated.AlreadyPaid {
			t.Errorf("the repeat got %s", repeated)
		}
		s.wantDebited(400)
	})
}

// holdPayments makes the relay refuse requests to pay, and hands them to the test.
func holdPayments(s *scene) <-chan *nostr.Event {
	held := make(chan *nostr.Event, 16)
	s.World.Relay.SetFaults(relay.Faults{Refuse: rateLimited, Only: func(event *nostr.Event) bool {
		pays := s.wallet.IsPayment(event)
		if pays {
			held <- event
		}
		return pays
	}})
	return held
}

func TestRelayThatRepeatsARequestAndDropsItsRepliesCausesOneCharge(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{personality: simnet.AlbyHub})
		s.World.Relay.SetFaults(relay.Faults{Repeat: 2, DropReplies: true, Only: s.wallet.IsPayment})
		if paid := s.agent.Want("SUCCEEDED", s.agent.outcome(s.agent.send(400, "rent"))); paid.AlreadyPaid {
			t.Errorf("it was this call that paid: %s", paid)
		}
		s.wantCharged(400)
		s.wantDebited(400)
	})
}
