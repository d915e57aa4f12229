package e2e_test

import (
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

// scene is an instance with an owner who has one wallet.
type scene struct {
	*e2e.Instance
	owner  *e2e.Owner
	wallet anyWallet
}

// anyWallet is what the simulated wallet and the independent one both offer.
type anyWallet interface {
	connectionString() string
	mint(sats int64) testInvoice
	setFaults(simnet.Faults)
	// settle ends a payment that is in flight as InFlightThenPaid.
	settle(paymentHash string)
	payRequests(paymentHash string) int
	balance() msat.Amount
}

type testInvoice struct{ text, paymentHash, preimage string }

// startIndependentWallet is set under the integration tag. Real processes then
// meet a wallet and a relay that share no code with Satchel.
var startIndependentWallet func(*testing.T) (wallet anyWallet, relayHost string)

func newScene(t *testing.T, target e2e.Target, configure ...func(*app.Config)) *scene {
	t.Helper()
	s := new(scene)
	if startIndependentWallet != nil && !target.InProcess {
		var relayHost string
		s.wallet, relayHost = startIndependentWallet(t)
		configure = append(configure, e2e.AllowHost(relayHost))
	}
	s.Instance = e2e.Start(t, target, configure...)
	if s.wallet == nil {
		s.wallet = simulatedWallet{s.World, s.World.Wallet(simnet.Standard)}
	}
	s.owner = s.Owner()
	s.owner.AddWallet("Everyday", s.wallet.connectionString())
	return s
}

type simulatedWallet struct {
	world  *sandboxtest.World
	wallet *sandboxtest.Wallet
}

func (w simulatedWallet) connectionString() string    { return w.wallet.URI }
func (w simulatedWallet) setFaults(f simnet.Faults)   { w.wallet.SetFaults(f) }
func (w simulatedWallet) settle(hash string)          { w.wallet.Resolve(hash) }
func (w simulatedWallet) payRequests(hash string) int { return w.wallet.Truth(hash).Requests }
func (w simulatedWallet) balance() msat.Amount        { return w.wallet.Balance() }

func (w simulatedWallet) mint(sats int64) testInvoice {
	invoice := w.world.Invoice(sats)
	return testInvoice{invoice.Text, invoice.PaymentHash, invoice.Preimage}
}

// remainingSats reads the budget in a way that rechecks no payment.
func remainingSats(t *testing.T, agent *e2e.Agent) int64 {
	t.Helper()
	var info struct {
		Connection struct{ SpendBudget struct{ RemainingSats int64 } }
	}
	if err := agent.Must("get_instance_info", nil).Decode(&info); err != nil {
		t.Fatal(err)
	}
	return info.Connection.SpendBudget.RemainingSats
}

// countOutcomes tallies results by status or error code.
func countOutcomes(results []e2e.Result) map[string]int {
	counts := map[string]int{}
	for _, result := range results {
		counts[result.Outcome()]++
	}
	return counts
}
