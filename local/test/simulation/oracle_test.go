package simulation_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// The promises, by the names under which the oracle reports them broken.
const (
	paidOnce           = "no order is paid twice"
	debitsCharged      = "every debit is charged"
	onlyDebitsCharged  = "only debits are charged"
	withinLimits       = "nothing starts past a limit"
	recordedBeforeSent = "recorded before sent"
	noGuessing         = "no guessing"
	audited            = "audited"
	resolvedInTheEnd   = "resolved in the end"
)

// oracle watches every commit and every request, and judges them by the
// wallets' books. It keeps plain lists, and shares no logic with the engine.
type oracle struct {
	world *world

	mu        sync.Mutex
	counts    counts
	byID      map[string]*attempt
	byRequest map[string]*attempt
	byAccount map[string][]*attempt
	// replacedBy leads from a connection to the one that took its place.
	replacedBy map[string]string
	// retries are the pairs of attempts of one order that the next audit checks.
	retries []retry
	grants  []grant
}

// counts says how often a run met each case.
type counts map[string]int

const paymentSent = "payment sent"

// record is what the oracle reads of a stored payment.
type record struct {
	ID, Account, Connection, Wallet, Invoice, Hash, EventID string

	Status ledger.Status
	Basis  ledger.Basis
	Proof  struct{ FeeMsat *msat.Amount }
}

// attempt is a payment as it is stored, and what really became of it.
type attempt struct {
	record
	bill   *bill
	wallet *wallet
	// key, repeatOf and dollars are the arguments of the call that made it.
	key, repeatOf, dollars string
	// The times are true ones, whatever an instance's clock says.
	createdAt, startedAt, changedAt time.Time
	// revivedAt is when it last came to count again, after it had been released.
	revivedAt time.Time
	// beyondLimits is the part of its cost that only a grant let start, until it fails.
	beyondLimits            msat.Amount
	approved, ownerDeclared bool

	published, relayRefused bool
	// copies is how often the relay passes its request on, and inTransit how many have yet to arrive.
	copies, inTransit int
	// transactionIDs name the payments that the wallet began for its request.
	transactionIDs []int
	history        []event
}

// charged reports whether the ledger counts the attempt as money spent.
func (a *attempt) charged() bool {
	return a.Status == ledger.Succeeded && a.Basis != ledger.PaidOutside && a.Basis != ledger.PaidByOtherAttempt
}

func (a *attempt) inFlight() bool { return a.Status == ledger.Pending || a.Status == ledger.Unknown }

func (a *attempt) byOwnersWord() bool {
	return a.Basis == ledger.OwnerSaysPaid || a.Basis == ledger.OwnerSaysFailed
}

func newOracle(w *world) *oracle {
	return &oracle{
		world: w, counts: counts{}, byID: map[string]*attempt{}, byRequest: map[string]*attempt{},
		byAccount: map[string][]*attempt{}, replacedBy: map[string]string{},
	}
}

func (o *oracle) count(event string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.counts[event]++
}

func (o *oracle) connected(connectionID string, replaced []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, old := range replaced {
		o.replacedBy[old] = connectionID
	}
}

// appOf names a connection's app by the last connection that replaced it.
func (o *oracle) appOf(connectionID string) string {
	for o.replacedBy[connectionID] != "" {
		connectionID = o.replacedBy[connectionID]
	}
	return connectionID
}

func (o *oracle) sameApp(a, b *attempt) bool { return o.appOf(a.Connection) == o.appOf(b.Connection) }

// commit applies a call's writes to the store, and checks what they did. c is
// nil for the reconciler and listeners.
func (o *oracle) commit(c *call, writes []store.Write) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.world.store.Commit(context.Background(), writes...); err != nil {
		return err
	}
	for _, write := range writes {
		if write.Action == store.Put && strings.HasPrefix(write.Item.Key.Sort, "budget-request#") {
			o.noteRequest(write.Item.Data)
		}
		if write.Action != store.Put || !strings.HasPrefix(write.Item.Key.Partition, "ledger#") || !strings.HasPrefix(write.Item.Key.Sort, "payment#") {
			continue
		}
		var stored record
		o.world.must(json.Unmarshal(write.Item.Data, &stored))
		a := o.attemptFor(stored, c)
		was, wasReleased := a.record, !a.startedAt.IsZero() && !a.inFlight() && !a.charged()
		a.record, o.byRequest[stored.EventID] = stored, a
		a.ownerDeclared = a.ownerDeclared || a.byOwnersWord()
		if was.Status != a.Status || was.Basis != a.Basis {
			o.counts["evidence: "+cmp.Or(string(a.Basis), "none yet")]++
			a.note("stored as", string(a.Status), string(a.Basis))
		}
		if !a.inFlight() && !a.charged() {
			a.beyondLimits = 0
		} else if wasReleased {
			a.revivedAt = time.Now()
		}
		if was.Status == a.Status {
			continue
		}
		o.counts[strings.TrimPrefix(fmt.Sprintf("%s to %s", was.Status, a.Status), " to ")]++
		if a.changedAt = time.Now(); a.Status == ledger.Pending {
			a.startedAt = a.changedAt
			o.checkLimits(a, c)
			o.checkEarlierAttempts(a, c)
		} else {
			o.checkOutcome(a, writes)
		}
	}
	return nil
}

func (o *oracle) attemptFor(stored record, madeBy *call) *attempt {
	if o.byID[stored.ID] == nil {
		a := &attempt{
			bill: o.world.books.bill(stored.Invoice), wallet: o.world.wallets[stored.Wallet],
			key: madeBy.key, repeatOf: madeBy.repeatOf, dollars: madeBy.dollars, createdAt: time.Now(),
		}
		o.byID[stored.ID], o.byAccount[stored.Account] = a, append(o.byAccount[stored.Account], a)
	}
	return o.byID[stored.ID]
}

// published runs as a request to pay is written to a relay.
func (o *oracle) published(ctx context.Context, requestID string, copies int, relayRefused bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.counts[paymentSent]++
	a := o.byRequest[requestID]
	switch {
	case a == nil:
		o.broken(recordedBeforeSent, "request %s has no record", requestID)
		return
	case a.published:
		o.broken(paidOnce, "the request of %s is published twice", a)
	case !a.inFlight() && !a.ownerDeclared && a.Status != ledger.Succeeded:
		o.broken(recordedBeforeSent, "%s is sent although it holds nothing", a)
	}
	a.published, a.relayRefused, a.copies, a.inTransit = true, relayRefused, copies, copies
	a.note("published, to arrive", strconv.Itoa(copies), "times; refused by the relay:", strconv.FormatBool(relayRefused))
	if c := callIn(ctx); c != nil {
		c.sent = a
	}
}

// arrived runs a wallet's handling of a request to pay, and notes the payment that it begins.
func (o *oracle) arrived(requestID string, handle func() simnet.Reply) simnet.Reply {
	o.mu.Lock()
	defer o.mu.Unlock()
	before := o.world.books.newest()
	reply := handle()
	if a := o.byRequest[requestID]; a != nil {
		a.inTransit--
		if a.note("reached the wallet"); reply.Error != nil {
			a.note("will be answered", reply.Error.Code, reply.Error.Message)
		}
		if id := o.world.books.newest(); id != before {
			a.transactionIDs = append(a.transactionIDs, id)
		}
	}
	return reply
}

// madeFor returns the payments that the wallet began for an attempt's own request.
func (o *oracle) madeFor(a *attempt) transactions {
	return o.world.books.ofHash(a.Hash).where(func(tx simnet.Transaction) bool { return slices.Contains(a.transactionIDs, tx.ID) })
}

func (o *oracle) debited(a *attempt) bool { return o.madeFor(a).count(simnet.Settled) > 0 }

// pickForOwner chooses a payment to approve or settle, or one whose settling to
// correct. The owner has read the wallet's history, so never one whose request
// has yet to arrive there.
func (o *oracle) pickForOwner(d dice, accountID string) (string, ledger.Status) {
	o.mu.Lock()
	defer o.mu.Unlock()
	corrects := d.percent(10)
	var open []*attempt
	for _, a := range o.byAccount[accountID] {
		arrived := a.inTransit == 0 && (a.published || time.Since(a.startedAt) > 2*time.Minute)
		if corrects && a.byOwnersWord() || !corrects && (a.Status == ledger.AwaitingApproval || a.Status == ledger.Unknown && arrived) {
			open = append(open, a)
		}
	}
	if len(open) == 0 {
		return "", ""
	}
	a := pick(d, open...)
	return a.ID, a.Status
}

func (o *oracle) approving(paymentID string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.byID[paymentID].approved = true
}
