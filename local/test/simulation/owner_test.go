package simulation_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const lowestThresholdSats = 100

// person is an account's owner, with a seat for each of their agents.
type person struct {
	world     *world
	id        string
	walletIDs []string

	mu          sync.Mutex
	seats       [agentsPerAccount]string
	connections int
	purchases   []purchase
}

func newPerson(w *world, d dice, owner account.Account) *person {
	p := &person{world: w, id: owner.ID}
	for _, wallet := range owner.Wallets {
		p.walletIDs = append(p.walletIDs, wallet.ID)
	}
	change(w, account.At(p.id), func(a *account.Account) { *a = owner })
	for seat := range p.seats {
		p.connect(d, seat)
	}
	return p
}

// change commits an owner's change at once, as the other services would.
func change[T any](w *world, record *store.Record[T], edit func(*T)) {
	err := store.Load(context.Background(), w.store, record)
	edit(&record.Value)
	if err == nil {
		err = store.Save(context.Background(), w.store, record.Put())
	}
	if err != nil {
		w.t.Error(err)
	}
}

func (p *person) connectionAt(seat int) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seats[seat]
}

func (p *person) connect(d dice, seat int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.connections++
	id := fmt.Sprint(p.id, "connection", p.connections)
	p.seats[seat] = id
	change(p.world, connection.At(p.id, id), func(c *connection.Connection) {
		c.ID, c.AccountID, c.Scopes, c.AllWallets = id, p.id, []connection.Scope{connection.Spend}, true
		setRules(d, c)
	})
}

func setRules(d dice, c *connection.Connection) {
	c.DailyLimitSats = pick[int64](d, 1500, 5000, 20_000)
	c.Rules = policy.Rules{
		MaxPaymentSats:     pick[int64](d, 0, 0, 60, 300),
		MaxPaymentsPerHour: pick(d, 0, 0, 0, 15),
		ApproveAboveSats:   pick(d, nil, new(int64(lowestThresholdSats)), new(int64(250))),
	}
}

// own changes rules, and answers for payments, while the agents shop.
func (p *person) own(end time.Time) {
	w := p.world
	var visits sync.WaitGroup
	defer visits.Wait()
	for time.Now().Before(end) {
		d := w.dice("owner", p.id)
		time.Sleep(d.between(time.Millisecond, 6*time.Second))
		seat := d.IntN(agentsPerAccount)
		switch roll := d.IntN(100); {
		case roll < 4:
			change(w, connection.At(p.id, p.connectionAt(seat)), func(c *connection.Connection) { c.EndedAt = time.Now() })
			p.connect(d, seat)
		case roll < 16:
			change(w, connection.At(p.id, p.connectionAt(seat)), func(c *connection.Connection) { setRules(d, c) })
		case roll < 36:
			change(w, account.At(p.id), func(a *account.Account) {
				a.Paused, a.DailyLimitSats = d.percent(15), pick[int64](d, 0, 0, 0, 12_000)
			})
		default:
			visits.Go(func() { p.attend(d) })
		}
	}
}

// attend approves, denies or settles a payment, by a double click on two
// instances. The owner settles without knowing the truth, and is often wrong.
func (p *person) attend(d dice) {
	w := p.world
	id, status := w.model.pickForOwner(d, p.id)
	if id == "" {
		return
	}
	yes := d.percent(60)
	if status == ledger.AwaitingApproval && yes {
		w.model.approving(id)
	}
	var clicks sync.WaitGroup
	defer clicks.Wait()
	for range pick(d, 1, 2) {
		on := w.anyProcess(d)
		time.Sleep(d.between(time.Millisecond, 30*time.Millisecond))
		clicks.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), 28*time.Second)
			defer cancel()
			caller := &access.Caller{Actor: account.Actor{AccountID: p.id, Fresh: true}, Via: access.Cookie, Account: *account.At(p.id)}
			// Refusals are ordinary here, and whatever is committed or sent is checked.
			switch {
			case store.Load(ctx, on, &caller.Account) != nil:
			case status == ledger.Unknown:
				_, _ = on.engine.Resolve(ctx, caller, id, !yes)
			case yes:
				_, _ = on.engine.Approve(ctx, caller, id, payment.ApprovalProof{})
			default:
				_, _ = on.engine.Deny(ctx, caller, id)
			}
		})
	}
}
