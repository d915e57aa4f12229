package simulation_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// model watches every commit, every request and what the wallets really do. It
// keeps plain lists, and shares no logic with the engine.
type model struct {
	world *world

	mu       sync.Mutex
	seen     tally
	byID     map[string]*attempt
	byEvent  map[string]*attempt
	accounts map[string][]*attempt
	byHash   map[string][]*attempt
	byKey    map[string][]*attempt

	// The network calls back under a lock of its own, so these have another.
	truthMu  sync.Mutex
	outgoing map[int]*simnet.Transaction
	newest   *simnet.Transaction
}

// tally counts what a run met.
type tally map[string]int

const paymentSent = "payment sent"

// stored is what the model reads of a payment's record.
type stored struct {
	ID, Account, Connection, Wallet, Hash, EventID string
	Status                                         ledger.Status
	AmountMsat, ReserveMsat                        msat.Amount
	StartedAt                                      time.Time
	ByOwner                                        bool
	Proof                                          struct{ FeeMsat *msat.Amount }
}

// attempt is a payment as recorded, and what really became of it.
type attempt struct {
	stored
	approved, declaredFailed bool
	published, inTransit     bool
	// made is the wallet's own transaction, if the request led to one.
	made *simnet.Transaction
}

// call is one request of an agent's.
type call struct {
	key  string
	sent *attempt
}

type callKey struct{}

func newModel(w *world) *model {
	return &model{
		world: w, seen: tally{}, outgoing: map[int]*simnet.Transaction{},
		byID: map[string]*attempt{}, byEvent: map[string]*attempt{},
		accounts: map[string][]*attempt{}, byHash: map[string][]*attempt{}, byKey: map[string][]*attempt{},
	}
}

func (m *model) note(event string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen[event]++
}

// broken reports a broken promise, with the way to see it again.
func (m *model) broken(promise, format string, args ...any) {
	if m.seen["broken"]++; m.seen["broken"] <= 3 {
		m.world.t.Errorf("broken promise %q at %s: %s\nrepeat it: go test ./local/test/simulation -run Promises -seed %d -payments 1",
			promise, time.Now().UTC().Format(time.StampMilli), fmt.Sprintf(format, args...), m.world.seed)
	}
}

// commit applies writes to the store, and checks what they did.
func (m *model) commit(writes []store.Write) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.world.store.Commit(context.Background(), writes...); err != nil {
		return err
	}
	for _, write := range writes {
		if write.Action != store.Put || !strings.HasPrefix(write.Item.Key.Partition, "ledger#") || !strings.HasPrefix(write.Item.Key.Sort, "payment#") {
			continue
		}
		var now stored
		if err := json.Unmarshal(write.Item.Data, &now); err != nil {
			return err
		}
		a := m.byID[now.ID]
		if a == nil {
			a = &attempt{}
			m.byID[now.ID] = a
			m.accounts[now.Account] = append(m.accounts[now.Account], a)
			m.byHash[now.Account+now.Hash] = append(m.byHash[now.Account+now.Hash], a)
		}
		was := a.Status
		a.stored, m.byEvent[now.EventID] = now, a
		if was != now.Status {
			m.seen[strings.TrimPrefix(fmt.Sprintf("%s to %s", was, now.Status), " to ")]++
			a.declaredFailed = a.declaredFailed || now.Status == ledger.Failed && now.ByOwner
			m.checkChange(a, writes)
		}
	}
	return nil
}

func (m *model) published(ctx context.Context, eventID string, lost bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen[paymentSent]++
	a := m.byEvent[eventID]
	if a == nil {
		m.broken("recorded before sent", "request %s has no record", eventID)
		return
	}
	c, _ := ctx.Value(callKey{}).(*call)
	m.checkRequest(a, c)
	a.published, a.inTransit = true, !lost
	if c != nil {
		c.sent = a
	}
}

// arrived runs a wallet's handling of a payment, and sees what it starts.
func (m *model) arrived(eventID string, handle func() simnet.Reply) simnet.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.newestTransaction()
	reply := handle()
	if a := m.byEvent[eventID]; a != nil {
		a.inTransit = false
		if made := m.newestTransaction(); made != before {
			a.made = made
		}
	}
	return reply
}

func (m *model) walletChanged(changed ...simnet.Transaction) {
	m.truthMu.Lock()
	defer m.truthMu.Unlock()
	for _, tx := range changed {
		if known := m.outgoing[tx.ID]; known != nil {
			*known = tx
		} else if tx.Outgoing {
			m.outgoing[tx.ID], m.newest = &tx, &tx
		}
	}
}

func (m *model) newestTransaction() *simnet.Transaction {
	m.truthMu.Lock()
	defer m.truthMu.Unlock()
	return m.newest
}

// truth is the state of the wallet's transaction, or empty if it made none.
func (m *model) truth(a *attempt) simnet.State {
	m.truthMu.Lock()
	defer m.truthMu.Unlock()
	switch {
	case a.made == nil:
		return ""
	case a.made.State == simnet.Pending && !time.Now().Before(a.made.EndedAt):
		return a.made.Fate
	default:
		return a.made.State
	}
}

// mayPay reports whether the attempt's money has left, or still could.
func (m *model) mayPay(a *attempt) bool {
	return a.inTransit || m.truth(a) == simnet.Settled || m.truth(a) == simnet.Pending
}

// pickForOwner chooses a payment to attend to. The owner has read the wallet's
// history, so never one whose request has yet to arrive there.
func (m *model) pickForOwner(d dice, accountID string) (string, ledger.Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var open []*attempt
	for _, a := range m.accounts[accountID] {
		if a.Status == ledger.AwaitingApproval || a.Status == ledger.Unknown && !a.inTransit && (a.published || time.Since(a.StartedAt) > 2*time.Minute) {
			open = append(open, a)
		}
	}
	if len(open) == 0 {
		return "", ""
	}
	a := pick(d, open...)
	return a.ID, a.Status
}

func (m *model) approving(paymentID string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byID[paymentID].approved = true
}
