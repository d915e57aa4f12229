package e2e_test

import (
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

func TestPaymentThroughAFaultyRelay(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		faults relay.Faults
		want   string
		paid   int
	}{
		"slow":                   {relay.Faults{Delay: 100 * time.Millisecond}, "SUCCEEDED", 1},
		"refuses, yet forwards":  {relay.Faults{Refuse: "blocked: not a member", ForwardRefused: true}, "SUCCEEDED", 1},
		"errs, yet forwards":     {relay.Faults{Refuse: "error: try later", ForwardRefused: true}, "SUCCEEDED", 1},
		"acknowledges nothing":   {relay.Faults{NoOK: true}, "SUCCEEDED", 1},
		"asks for NIP-42":        {relay.Faults{AuthToPublish: true, AuthToSubscribe: true}, "SUCCEEDED", 1},
		"repeats events":         {relay.Faults{Repeat: 2}, "SUCCEEDED", 1},
		"forges earlier replies": {relay.Faults{Forge: true}, "SUCCEEDED", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in := e2e.Start(t, e2e.Bolt)
			owner := in.Owner()
			wallet := owner.NewWallet(simnet.Standard)
			agent := owner.Connect(e2e.Consent{})
			// This refusal is the reply that a forger has to hand.
			wallet.SetFaults(simnet.Faults{ErrorCode: "INSUFFICIENT_BALANCE", Times: 1})
			agent.Want("FAILED", agent.Pay(in.World.Invoice(5).Text))

			in.World.Relay.SetFaults(c.faults)
			invoice := in.World.Invoice(21)
			agent.Want(c.want, agent.Pay(invoice.Text))
			if truth := wallet.Truth(invoice.PaymentHash); truth.Paid != c.paid {
				t.Errorf("the wallet did %+v", truth)
			}
		})
	}
}

func TestPaymentUsesWhicheverRelayIsUp(t *testing.T) {
	t.Parallel()
	first, second := sandboxtest.NewRelay(t), sandboxtest.NewRelay(t)
	in := e2e.Start(t, e2e.Bolt, e2e.AllowHost(first.Host, second.Host))
	owner := in.Owner()
	wallet := in.World.Wallet(simnet.AlbyHub, first, second)
	wallet.SetFaults(simnet.Faults{PayRepeats: true})
	owner.AddWallet("Two relays", wallet.URI)
	agent := owner.Connect(e2e.Consent{})

	for _, c := range []struct {
		firstDown, secondDown bool
		want                  string
		requests              int
	}{{false, false, "SUCCEEDED", 1}, {true, false, "SUCCEEDED", 1}, {false, true, "SUCCEEDED", 1}, {true, true, "WALLET_UNAVAILABLE", 0}} {
		first.SetFaults(relay.Faults{Down: c.firstDown})
		second.SetFaults(relay.Faults{Down: c.secondDown})
		in.Advance(2 * time.Minute) // So that Satchel proves the way open, and does not race the cut.
		invoice := in.World.Invoice(21)
		if got := agent.Pay(invoice.Text); got.Outcome() != c.want || wallet.Truth(invoice.PaymentHash).Requests != c.requests {
			t.Errorf("%+v: the wallet did %+v, and Satchel said %s", c, wallet.Truth(invoice.PaymentHash), got)
		}
	}
}
