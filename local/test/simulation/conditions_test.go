package simulation_test

import "github.com/satchel-mcp/satchel/local/sandbox/simnet"

// conditions say how often one seed's payments fail and are tried again.
type conditions struct {
	// outcomes are what may become of a request, with the likelier ones repeated.
	outcomes []simnet.Outcome
	// misreports multiplies the chance that a request or its outcome is misreported.
	misreports float64
	// The chances, in percent, that an agent's next task is an old one, and
	// that it retries a payment that is FAILED.
	oldTask, retryOfFailed float64
	// callsPerTask bounds an agent's retries.
	callsPerTask int
}

var (
	ordinary = conditions{
		outcomes:   []simnet.Outcome{simnet.Paid, simnet.Paid, simnet.Paid, simnet.NoRoute, simnet.InFlightThenPaid, simnet.InFlightThenFailed},
		misreports: 1, oldTask: 30, retryOfFailed: 50, callsPerTask: 4,
	}
	// manyAttempts gives most invoices several attempts, whose records are hard to tell apart.
	manyAttempts = conditions{
		outcomes:   []simnet.Outcome{simnet.Paid, simnet.NoRoute, simnet.NoRoute, simnet.InFlightThenPaid, simnet.InFlightThenPaid, simnet.InFlightThenFailed},
		misreports: 3, oldTask: 70, retryOfFailed: 95, callsPerTask: 8,
	}
)
