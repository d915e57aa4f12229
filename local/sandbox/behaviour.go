package sandbox

import (
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// behaviour is a way for the wallets to treat payments, as the page offers it.
type behaviour struct {
	Name, Label, Effect string
	faults              simnet.Faults
}

var behaviours = []behaviour{
	{"normal", "Normal", "Pays at once, with no fee.", simnet.Faults{}},
	{"fee", "Charging a fee", "Pays at once, with a routing fee of 2.05 sats.", simnet.Faults{Fee: 2*msat.Sat + 50}},
	{"slow", "Slow", "Answers after 40 seconds. The agent hears UNKNOWN, and the late reply settles it.",
		simnet.Faults{Outcome: simnet.InFlightThenPaid, FlightTime: 40 * time.Second}},
	{"silent", "Silent", "Pays, and never says so. The agent hears UNKNOWN until a lookup settles it.", simnet.Faults{Silent: true}},
	{"failing", "Failing", "Finds no route. The payment fails and frees its budget.", simnet.Faults{Outcome: simnet.NoRoute}},
	{"offline", "Offline", "Answers nothing at all, not even a balance.", simnet.Faults{Offline: true}},
}
