package simulation_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/simulation"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

const (
	instances          = 3
	accounts           = 2
	walletsPerAccount  = 3
	agentsPerAccount   = 3
	burstTime          = 4 * time.Minute
	calmTime           = 3 * time.Hour
	longestWalletDelay = 5 * time.Minute
)

// world is one seed's instances, people, wallets and store.
type world struct {
	t       *testing.T
	seed    uint64
	store   store.Store
	keys    *vault.Keyring
	network *simnet.Network
	model   *model
	wallets map[string]*wallet
	people  []*person

	// severity scales the chance of every fault, and faulty switches them off.
	severity float64
	faulty   atomic.Bool
	slots    [instances]atomic.Pointer[process]
	// background is all that outlives a call: listeners, requests and replies.
	background sync.WaitGroup
}

type wallet struct {
	*simnet.Wallet
	relay simulation.Relay
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, seed: seed, store: storetest.NewMemory(), keys: vault.Generate(), wallets: map[string]*wallet{}}
	w.model = newModel(w)
	w.network = simnet.New(simnet.Config{Rand: rand.NewPCG(seed, 0), Save: w.model.walletChanged})
	d := w.dice("world")
	w.severity = pick(d, 0.2, 1, 1, 3)
	for i := range accounts {
		owner := account.Account{ID: fmt.Sprint("account", i), Role: account.User}
		for j := range walletsPerAccount {
			id := fmt.Sprint("wallet", i, j)
			w.wallets[id] = &wallet{Wallet: w.network.NewWallet(pick(d, simnet.Personalities...), pick[msat.Amount](d, 3000, 1e6, 1e6, 1e6)*msat.Sat)}
			owner.Wallets = append(owner.Wallets, account.Wallet{ID: id, Network: "regtest", CanSend: true})
		}
		w.people = append(w.people, newPerson(w, d, owner))
	}
	for slot := range w.slots {
		w.start(slot)
	}
	return w
}

// run has everyone act in bursts, hours apart so that budgets roll over. Then
// the faults stop, and the reconcilers have time to finish.
func (w *world) run(bursts int) {
	w.faulty.Store(true)
	for range bursts {
		end := time.Now().Add(burstTime)
		actors := w.reconcileUntil(end, time.Minute)
		for _, p := range w.people {
			actors.Go(func() { p.own(end) })
			for seat := range agentsPerAccount {
				actors.Go(func() { p.shop(seat, end) })
			}
		}
		actors.Wait()
		time.Sleep(w.dice("lull").between(time.Minute, 9*time.Hour))
	}

	w.faulty.Store(false)
	w.background.Wait()
	w.reconcileUntil(time.Now().Add(calmTime), 30*time.Minute).Wait()
	w.model.checkResolved()
}

// reconcileUntil starts a schedule on each instance. Their runs overlap.
func (w *world) reconcileUntil(end time.Time, longestGap time.Duration) *sync.WaitGroup {
	var schedules sync.WaitGroup
	for slot := range w.slots {
		schedules.Go(func() {
			for time.Now().Before(end) {
				time.Sleep(w.dice("schedule", fmt.Sprint(slot)).between(time.Millisecond, longestGap))
				ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
				if _, err := w.slots[slot].Load().engine.Reconcile(ctx); err != nil {
					w.model.note("reconciler failed")
				}
				cancel()
			}
		})
	}
	return &schedules
}

// fault reports whether a fault with that chance, in percent, happens now.
func (w *world) fault(d dice, chance float64, name string) bool {
	happens := d.percent(chance*w.severity) && w.faulty.Load()
	if happens {
		w.model.note(name)
	}
	return happens
}

func (w *world) anyProcess(d dice) *process { return w.slots[d.IntN(instances)].Load() }
