package simulation_test

import (
	"context"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// owner is a person with an account, wallets and agents.
type owner struct {
	world     *world
	id        string
	walletIDs []string
	// consent is the authorization request of the one client that all the agents use.
	consent connection.Request

	mu          sync.Mutex
	connections [agentsPerAccount]string
	tasks       []task
	// retries has, by the ID of an UNKNOWN payment, what its agent does when told to try again.
	retries map[string]func(dice)
}

func newOwner(w *world, d dice, accountID string) *owner {
	o := &owner{world: w, id: accountID, retries: map[string]func(dice){}}
	// Two wallets are often of one make, so that transfers stay within a provider.
	usual := pick(d, simnet.Personalities...)
	change(w, account.At(o.id), func(a *account.Account) {
		a.ID, a.Role = o.id, account.User
		for range walletsPerAccount {
			added := w.newWallet(d, pick(d, usual, simnet.Standard, pick(d, simnet.Personalities...), pick(d, simnet.Personalities...)))
			a.Wallets = append(a.Wallets, account.Wallet{ID: added.id, Network: "regtest", CanSend: true})
			o.walletIDs = append(o.walletIDs, added.id)
		}
	})
	o.registerClient()
	for agent := range o.connections {
		o.connect(d, agent)
	}
	return o
}

// change commits an owner's change at once, as the other services would.
func change[T any](w *world, record *store.Record[T], edit func(*T)) {
	w.must(store.Load(context.Background(), w.store, record))
	edit(&record.Value)
	w.must(store.Save(context.Background(), w.store, record.Put()))
}

// actUntil changes connections and rules, and answers for payments, while the agents shop.
func (o *owner) actUntil(end time.Time) {
	w := o.world
	var visits sync.WaitGroup
	defer visits.Wait()
	for time.Now().Before(end) {
		d := w.dice("owner", o.id)
		time.Sleep(d.between(time.Millisecond, 6*time.Second))
		agent := d.IntN(agentsPerAccount)
		switch roll := d.IntN(100); {
		case roll < 2:
			o.revoke(agent)
			o.connect(d, agent)
		case roll < 6:
			w.oracle.count("connection replaced")
			o.connect(d, agent, o.connectionOf(agent))
		case roll < 7:
			w.oracle.count("two connections replaced at once")
			other := (agent + 1) % agentsPerAccount
			o.connect(d, agent, o.connectionOf(agent), o.connectionOf(other))
			o.connect(d, other)
		case roll < 17:
			change(w, connection.At(o.id, o.connectionOf(agent)), func(c *connection.Connection) { c.Terms = randomTerms(d) })
		case roll < 35:
			change(w, account.At(o.id), func(a *account.Account) {
				a.Paused, a.DailyLimitSats = d.percent(5), pick[int64](d, 0, 0, 0, 12_000)
				a.WeeklyLimitSats, a.MonthlyLimitSats = pick[int64](d, 0, 0, 0, 0, 0, 0, 0, 15_000), pick[int64](d, 0, 0, 0, 0, 0, 0, 0, 25_000)
			})
		case roll < 38:
			visits.Go(func() { o.askForBudget(d, agent) })
		default:
			visits.Go(func() { o.attend(d) })
		}
	}
}

// attend approves, denies or settles a payment, by a double click on two
// instances. The owner settles without knowing the truth, and is often wrong.
func (o *owner) attend(d dice) {
	w := o.world
	id, status := w.oracle.pickForOwner(d, o.id)
	// Some owners seldom settle anything, and leave it all to the wallets.
	if id == "" || status != ledger.AwaitingApproval && !d.percent(pick(w.fixedDice("settles", o.id), 5., 30, 100)) {
		return
	}
	approves, saysPaid := status == ledger.AwaitingApproval && d.percent(75), d.percent(40)
	if approves {
		w.oracle.approving(id)
	}
	var clicks sync.WaitGroup
	for range pick(d, 1, 2) {
		on := w.anyProcess(d)
		time.Sleep(d.between(time.Millisecond, 30*time.Millisecond))
		clicks.Go(func() {
			ctx, cancel := new(call).begin()
			defer cancel()
			caller := &access.Caller{Actor: o.actor(), Via: access.Cookie, Account: *account.At(o.id)}
			// Refusals are ordinary here, and whatever is committed or sent is checked.
			switch {
			case store.Load(ctx, on, &caller.Account) != nil:
			case status != ledger.AwaitingApproval:
				_, _ = on.engine.Resolve(ctx, caller, id, saysPaid)
			case approves:
				_, _ = on.engine.Approve(ctx, caller, id, payment.ApprovalProof{})
			default:
				_, _ = on.engine.Deny(ctx, caller, id)
			}
		})
	}
	clicks.Wait()

	o.mu.Lock()
	retry := o.retries[id]
	o.mu.Unlock()
	if retry != nil && !saysPaid {
		w.oracle.count("owner has the agent try again")
		retry(d)
	}
}

// payFromOwnApp has the owner pay a task's invoice in a wallet's own app, at once or soon.
func (o *owner) payFromOwnApp(d dice, t task) {
	w := o.world
	payer, delay := w.wallets[pick(d, t.walletID, t.walletID, pick(d, o.walletIDs...))], pick(d, 1, d.between(time.Millisecond, time.Minute))
	w.background.Go(func() {
		time.Sleep(delay)
		if payer.PayFromOwnApp(t.to) == nil {
			w.oracle.count("owner pays outside")
		}
	})
}

func (o *owner) actor() account.Actor {
	return account.Actor{AccountID: o.id, Role: account.User, Fresh: true}
}
