package simulation_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

const (
	instances         = 3
	accounts          = 2
	walletsPerAccount = 3
	agentsPerAccount  = 3
	// shoppingTime is how long the agents and owners act without a break.
	shoppingTime = 90 * time.Second
	// longestDelay bounds a payment's flight, a reply's way and an ordinary request's.
	longestDelay = 5 * time.Minute
	// callTime is the deadline of one request to an instance.
	callTime = 28 * time.Second
)

// world is one seed's instances, owners, wallets, payees and store.
type world struct {
	t       *testing.T
	seed    uint64
	store   store.Store
	keys    *vault.Keyring
	network *simnet.Network
	books   *books
	oracle  *oracle
	wallets map[string]*wallet
	owners  []*owner

	conditions

	// severity scales the chance of every fault, and faultsOn switches them all.
	severity  float64
	faultsOn  atomic.Bool
	processes [instances]atomic.Pointer[process]
	// background is all that outlives a call: listeners, requests and replies.
	background sync.WaitGroup
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, seed: seed, store: storetest.NewMemory(), keys: vault.Generate(), books: newBooks(), wallets: map[string]*wallet{}}
	w.oracle = newOracle(w)
	w.network = simnet.New(simnet.Config{Rand: rand.NewPCG(seed, 0), Save: w.books.save})
	d := w.dice("world")
	w.severity = pick(d, 0.2, 1, 1, 2)
	w.conditions = pick(w.fixedDice("conditions"), ordinary, manyAttempts)
	for i := range accounts {
		w.owners = append(w.owners, newOwner(w, d, fmt.Sprint("account", i)))
	}
	for instance := range w.processes {
		w.startProcess(instance)
	}
	return w
}

// run plays rounds. In each, everyone acts twice under faults, minutes apart.
// Then the faults stop for hours, in which the reconcilers finish and budgets
// roll over, and the oracle compares the ledger with the wallets' books.
func (w *world) run(rounds int) {
	for range rounds {
		d := w.dice("round")
		w.faultsOn.Store(true)
		w.shop()
		time.Sleep(d.between(time.Second, 20*time.Minute))
		w.shop()

		w.faultsOn.Store(false)
		w.background.Wait()
		w.reconcileUntil(time.Now().Add(d.between(4*time.Hour, 13*time.Hour)), 45*time.Minute).Wait()
		w.oracle.audit()
		if w.t.Failed() {
			break
		}
	}
	w.background.Wait()
}

// shop has the agents, owners and reconcilers act at once for shoppingTime.
func (w *world) shop() {
	end := time.Now().Add(shoppingTime)
	actors := w.reconcileUntil(end, time.Minute)
	for _, o := range w.owners {
		actors.Go(func() { o.actUntil(end) })
		for agent := range agentsPerAccount {
			actors.Go(func() { o.shopUntil(end, agent) })
		}
	}
	actors.Wait()
}

// reconcileUntil starts a schedule on each instance. Their runs overlap.
func (w *world) reconcileUntil(end time.Time, longestGap time.Duration) *sync.WaitGroup {
	var schedules sync.WaitGroup
	for instance := range w.processes {
		schedules.Go(func() {
			for time.Now().Before(end) {
				time.Sleep(w.dice("schedule", fmt.Sprint(instance)).between(time.Millisecond, longestGap))
				ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
				if _, err := w.processes[instance].Load().engine.Reconcile(ctx); err != nil {
					w.oracle.count("reconciler failed")
				}
				cancel()
			}
		})
	}
	return &schedules
}

// fault reports whether a fault with that chance, in percent, happens now. Each
// seed makes some faults rarer and others more common, so that unlikely ones meet.
func (w *world) fault(d dice, chance float64, name string) bool {
	happens := d.percent(chance*w.severity*pick(w.fixedDice(name), 0.3, 1, 1, 4)) && w.faultsOn.Load()
	if happens {
		w.oracle.count(name)
	}
	return happens
}

func (w *world) anyProcess(d dice) *process { return w.processes[d.IntN(instances)].Load() }

// must fails the test on an error of the simulation's own.
func (w *world) must(err error) {
	if err != nil {
		w.t.Errorf("seed %d: %v", w.seed, err)
	}
}
