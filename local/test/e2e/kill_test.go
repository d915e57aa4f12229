//go:build integration

package e2e_test

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

const (
	kills         = 200
	killsPerAgent = 4
	callers       = 4
	// Each agent has more to buy than its limit allows, which is about 12 purchases.
	purchasesPerAgent = 24
	agentLimitSats    = 1400
)

// purchase is a call that may be repeated at will, and must pay at most once.
type purchase struct {
	tool string
	args e2e.Args
}

// loadRun keeps an instance under load, and notes what its agents were told.
type loadRun struct {
	*e2e.Instance
	wallet *e2e.Wallet

	mu       sync.Mutex
	told     map[string]string // The last status of each payment, by ID.
	outcomes map[string]int
}

// It takes all the CPU there is, so it does not run beside other tests.
func TestKillsUnderLoadBreakNoPromise(t *testing.T) {
	for _, target := range []e2e.Target{e2e.Binary, e2e.BinaryOnDynamo} {
		t.Run(target.Name, func(t *testing.T) {
			t.Parallel()
			// The audit must outwait the last call that was cut off.
			in := e2e.Start(t, target, func(c *app.Config) { c.PaymentWait, c.ReconcileEvery = 2*time.Second, 2*time.Second })
			owner := in.Owner()
			s := &loadRun{Instance: in, wallet: owner.NewWallet(simnet.Standard), told: map[string]string{}, outcomes: map[string]int{}}
			s.wallet.SetFaults(simnet.Faults{Fee: 10 * msat.Sat, PayRepeats: true, Delay: 2 * time.Millisecond})

			var agents []*e2e.Agent
			var earlier []purchase
			for range kills / killsPerAgent {
				agent := owner.Connect(e2e.Consent{DailyLimitSats: agentLimitSats})
				agents = append(agents, agent)
				invoices, sends := s.shoppingList(agent)
				for range killsPerAgent {
					// Some of the previous agent's invoices test the promise across connections.
					s.killDuring(agent, append(append(earlier, invoices...), sends...))
				}
				earlier = invoices[:4:4]
			}
			s.audit(t, agents)
		})
	}
}

func (s *loadRun) shoppingList(agent *e2e.Agent) (invoices, sends []purchase) {
	for i := range int64(purchasesPerAgent) {
		if i%3 > 0 {
			invoices = append(invoices, purchase{"wallet_pay_invoice", e2e.Args{"bolt11": s.World.Invoice(90 + i).Text}})
			continue
		}
		// The comment ends up in the wallet's history, where it identifies the send.
		key := agent.ConnectionID + "-" + strconv.FormatInt(i, 10)
		sends = append(sends, purchase{"wallet_send", e2e.Args{"to": s.Shop.Address(), "amountSats": 90 + i, "idempotencyKey": key, "comment": key, "yes": true}})
	}
	return invoices, sends
}

// killDuring kills the server after a few answers and part of one more call, so
// that the moment is random whatever the machine's speed.
func (s *loadRun) killDuring(agent *e2e.Agent, purchases []purchase) {
	answered, killed := make(chan time.Duration), make(chan struct{})
	var calling sync.WaitGroup
	for range callers {
		calling.Go(func() {
			for {
				started, next := time.Now(), purchases[rand.N(len(purchases))]
				s.note(agent.Post(next.tool, next.args))
				select {
				case <-killed:
					return
				case answered <- time.Since(started):
				default:
				}
			}
		})
	}
	var took time.Duration
	for range 1 + rand.N(3) {
		took = <-answered
	}
	time.Sleep(rand.N(took))
	close(killed)
	s.Crash()
	calling.Wait()
}

func (s *loadRun) note(response *e2e.Response, result e2e.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if response.Status != http.StatusOK {
		s.outcomes["cut off"]++
		return
	}
	s.outcomes[result.Outcome()]++
	if result.PaymentID != "" && s.told[result.PaymentID] != "SUCCEEDED" {
		s.told[result.PaymentID] = result.Status
	}
}

// audit holds every connection's records against the wallet's own books.
func (s *loadRun) audit(t *testing.T, agents []*e2e.Agent) {
	t.Helper()
	recorded, unsent, untold := map[string]bool{}, 0, 0
	for _, agent := range agents {
		var listed e2e.Result
		e2e.Eventually(t, "all that "+agent.Name+" paid is SUCCEEDED", func() bool {
			listed = agent.Must("wallet_list_payments", e2e.Args{"limit": 100})
			for _, payment := range listed.Payments {
				if (payment.Status == "SUCCEEDED") != (s.wallet.Truth(payment.PaymentHash).Paid > 0) {
					return false
				}
			}
			return true
		})
		var spent msat.Amount
		for _, payment := range listed.Payments {
			truth := s.wallet.Truth(payment.PaymentHash)
			spent += truth.Spent
			recorded[payment.PaymentHash] = true
			switch told := s.told[payment.PaymentID]; {
			case told == "SUCCEEDED" && payment.Status != told:
				t.Errorf("%s was SUCCEEDED and is now %s", payment.PaymentID, payment.Status)
			case truth.Requests == 0:
				unsent++
			case told != "SUCCEEDED":
				untold++
			}
			delete(s.told, payment.PaymentID)
		}
		if spent.SatsUp() > listed.Budget.SpentLast24hSats || listed.Budget.SpentLast24hSats > agentLimitSats {
			t.Errorf("%s took %d sats from the wallet, and its budget is %+v", agent.Name, spent.SatsUp(), listed.Budget)
		}
	}

	bought := map[string]bool{}
	for _, tx := range s.wallet.History() {
		if truth := s.wallet.Truth(tx.PaymentHash); truth.Requests != 1 || bought[tx.Description] || !recorded[tx.PaymentHash] {
			t.Errorf("%q: %+v, bought before: %t, recorded: %t", tx.Description, truth, bought[tx.Description], recorded[tx.PaymentHash])
		}
		bought[tx.Description] = true
	}
	if len(s.told) > 0 {
		t.Errorf("agents were told of payments that have no record: %v", s.told)
	}

	t.Logf("%d kills: %d purchases paid, %d of them with the answer cut off; %d recorded but never sent; calls got %v", kills, len(bought), untold, unsent, s.outcomes)
	if untold == 0 || s.outcomes["BUDGET_EXCEEDED"] == 0 {
		t.Error("no kill fell within a payment, or no limit was reached, so little was shown")
	}
}
