package e2e_test

import (
	"net/http"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// crowd is three agents of one owner, on two servers.
type crowd struct {
	*e2e.Instance
	owner  *e2e.Owner
	wallet *e2e.Wallet
	agents []*e2e.Agent
}

func newCrowd(t *testing.T, target e2e.Target) *crowd {
	t.Helper()
	c := &crowd{Instance: e2e.Start(t, target)}
	c.AddServer()
	c.owner = c.Owner()
	c.wallet = c.owner.NewWallet(simnet.Standard)
	c.wallet.SetFaults(simnet.Faults{Fee: 10 * msat.Sat, Delay: 20 * time.Millisecond})
	for range 3 {
		c.agents = append(c.agents, c.owner.Connect(e2e.Consent{}))
	}
	return c
}

func (c *crowd) change(agent int, terms e2e.Args) {
	c.owner.Call(http.MethodPatch, "/api/oauth/grants/"+c.agents[agent].ConnectionID, terms, nil)
}

// rush has each agent pay eight invoices of 100 sats at once. It returns how many
// each paid, and counts the rules that denied the rest.
func (c *crowd) rush(t *testing.T) (paid [3]int, denied map[string]int) {
	t.Helper()
	invoices := e2e.Together(24, func(int) string { return c.World.Invoice(100).Text })
	denied = map[string]int{}
	for i, result := range e2e.Together(len(invoices), func(i int) e2e.Result { return c.agents[i%3].Pay(invoices[i]) }) {
		switch result.Outcome() {
		case "SUCCEEDED":
			paid[i%3]++
		case "POLICY_DENIED":
			denied[result.Error.Rule]++
		default:
			t.Errorf("a call got %s", result)
		}
	}
	if total := paid[0] + paid[1] + paid[2]; c.wallet.Requests("pay_invoice") != total {
		t.Errorf("%d were paid, on %d requests", total, c.wallet.Requests("pay_invoice"))
	}
	return paid, denied
}

func TestAccountCapHoldsAcrossConnections(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		c := newCrowd(t, target)
		c.owner.SignIn()
		c.owner.Call(http.MethodPut, "/api/account/daily-limit", e2e.Args{"dailyLimitSats": 1000}, nil)
		if paid, denied := c.rush(t); c.wallet.Spent() != 990*msat.Sat || denied["dailyLimitSats"] != 15 {
			t.Errorf("paid %v for %d msat, denied %v", paid, c.wallet.Spent(), denied)
		}
	})
}

func TestEachConnectionKeepsToItsPolicies(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		c := newCrowd(t, target)
		c.change(0, e2e.Args{"maxPaymentsPerHour": 3})
		c.change(1, e2e.Args{"maxPaymentSats": 99})
		c.change(2, e2e.Args{"allowedPayees": []string{c.Shop.Address()}})

		paid, denied := c.rush(t)
		if paid != [3]int{3, 0, 0} || denied["maxPaymentsPerHour"] != 5 || denied["maxPaymentSats"] != 8 || denied["allowedPayees"] != 8 {
			t.Errorf("paid %v, denied %v", paid, denied)
		}
		c.agents[1].Want("SUCCEEDED", c.agents[1].Pay(c.World.Invoice(99).Text))
		c.agents[2].Want("SUCCEEDED", send(c.agents[2], c.Shop.Address(), 100, "allowed"))
	})
}

// The calls have all been authenticated, and are waiting for the shop,
// when the owner acts. Only the check in the commit can stop them.
func TestNothingStartsOnceTheOwnerHasStoppedIt(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*testing.T, *crowd){
		"pause": func(t *testing.T, c *crowd) {
			t.Helper()
			submit(t, c.owner, "/wallet/pause", url.Values{})
		},
		"revoke, and tighter rules": func(_ *testing.T, c *crowd) {
			c.owner.Revoke(c.agents[0])
			c.change(1, e2e.Args{"maxPaymentSats": 99})
			c.change(2, e2e.Args{"dailyLimitSats": 100})
		},
	} {
		t.Run(name, func(t *testing.T) {
			e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
				c := newCrowd(t, target)
				const calls = 9
				var arrived atomic.Int32
				stopped := make(chan struct{})
				c.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
					arrived.Add(1)
					select {
					case <-stopped:
						next.ServeHTTP(w, r)
					case <-r.Context().Done():
					}
				})
				results := make(chan []e2e.Result, 1)
				go func() {
					results <- e2e.Together(calls, func(i int) e2e.Result {
						return send(c.agents[i%3], c.Shop.Address(), int64(100+i), string(rune('a'+i)))
					})
				}()
				e2e.Eventually(t, "every call is under way", func() bool { return arrived.Load() == calls })
				stop(t, c)
				close(stopped)

				for _, result := range <-results {
					if code := result.Error.Code; code != "POLICY_DENIED" && code != "BUDGET_EXCEEDED" && code != "FORBIDDEN" {
						t.Errorf("a call got %s", result)
					}
				}
				if requests := c.wallet.Requests("pay_invoice"); requests != 0 {
					t.Errorf("%d requests reached the wallet", requests)
				}
			})
		})
	}
}
