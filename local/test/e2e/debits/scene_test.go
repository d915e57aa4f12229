// Package debits_test pays over HTTP through wallets, relays and payees that
// misreport, and judges each case by what the wallets really debited.
package debits_test

import (
	"flag"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// These tests mostly wait, so more of them run at once than there are cores.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}

// scene is an instance with an owner, their first wallet and their agent.
type scene struct {
	*e2e.Instance
	t      *testing.T
	target e2e.Target
	owner  *e2e.Owner
	wallet *e2e.Wallet
	agent  *agent
}

// setup describes a scene. The zero value has a standard wallet and a limit of 1,000 sats.
type setup struct {
	personality *simnet.Personality
	consent     e2e.Consent
	// patient keeps the default waits. Otherwise a call gives up on the wallet after a second.
	patient bool
	// noReconciler leaves every check to the calls that the test makes.
	noReconciler bool
}

func newScene(t *testing.T, target e2e.Target, with setup) *scene {
	t.Helper()
	s := &scene{t: t, target: target, Instance: e2e.Start(t, target, func(c *app.Config) {
		if !with.patient {
			e2e.Impatient(c)
		}
		if with.noReconciler {
			c.ReconcileEvery = 1000 * time.Hour
		}
	})}
	if with.personality == nil {
		with.personality = simnet.Standard
	}
	if with.consent.DailyLimitSats == 0 {
		with.consent.DailyLimitSats = 1000
	}
	with.consent.Wallets = []string{"all"}
	s.owner = s.Owner()
	s.wallet = s.owner.NewWallet(with.personality)
	s.agent = s.connect(with.consent)
	return s
}

// eventually polls until done reports true. Where it can, it moves the clock two
// seconds between polls, so that no check waits for its turn.
func (s *scene) eventually(what string, done func() bool) {
	s.t.Helper()
	e2e.Eventually(s.t, what, func() bool {
		if done() {
			return true
		}
		if s.target.InProcess {
			s.Advance(2 * time.Second)
		}
		return false
	})
}

// waitForRequests waits until a wallet has had that many requests to pay.
func (s *scene) waitForRequests(wallet *e2e.Wallet, count int) {
	s.t.Helper()
	e2e.Eventually(s.t, "the wallet has the request", func() bool { return wallet.Requests("pay_invoice") >= count })
}

// wantDebited checks all that the wallets have paid, fees included.
func (s *scene) wantDebited(sats int64, others ...*e2e.Wallet) {
	s.t.Helper()
	spent := s.wallet.Spent()
	for _, wallet := range others {
		spent += wallet.Spent()
	}
	if spent != msat.Amount(sats)*msat.Sat {
		s.t.Fatalf("the wallets were debited %d sats, want %d", spent.SatsUp(), sats)
	}
}

// wantCharged waits until the agent's budget counts that much. It prompts no check.
func (s *scene) wantCharged(sats int64) {
	s.t.Helper()
	s.eventually("the budget counts "+strconv.FormatInt(sats, 10)+" sats", func() bool { return s.agent.chargedSats() == sats })
}

// declare gives the owner's word on a payment.
func (s *scene) declare(payment e2e.Result, paid bool) {
	s.t.Helper()
	s.owner.SignIn()
	s.owner.Call(http.MethodPost, "/api/account/payments/"+payment.PaymentID+"/resolve", e2e.Args{"paid": paid}, nil)
}

// wantTotal checks the total that the owner's payments page shows.
func (s *scene) wantTotal(sats int64) {
	s.t.Helper()
	shown := s.owner.Do(http.MethodGet, "/wallet/payments", nil).Find(".spending-chart .large .amount").Text()
	if strings.ReplaceAll(shown, ",", "") != strconv.FormatInt(sats, 10) {
		s.t.Errorf("the payments page totals %q sats, want %d", shown, sats)
	}
}

// pendingUntilResolved pays only once the test calls Resolve, and pays each request.
var pendingUntilResolved = simnet.Faults{Outcome: simnet.InFlightThenPaid, PayRepeats: true}
