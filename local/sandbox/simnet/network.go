// Package simnet is a small simulated Lightning network with wallets that
// answer NIP-47 requests. It has no sockets, goroutines or timers, and it keeps
// the truth of what was paid, for tests to hold Satchel's records against.
package simnet

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/btcsuite/btcd/btcec/v2"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// Config sets up a Network. Every field is optional.
type Config struct {
	// Chain is what invoices are for: regtest unless set.
	Chain bolt11.Network
	Now   func() time.Time
	// Rand gives preimages, so that a seed repeats a run.
	Rand rand.Source
	// Save is given the transactions that changed together, before anyone
	// learns of the change. It must not call the network.
	Save func(...Transaction)
}

// Network connects wallets to each other and to payees outside.
type Network struct {
	config Config

	mu sync.Mutex
	// wallets[0] stands for everyone outside: it issues what Mint gives.
	wallets  []*Wallet
	invoices map[string]*Transaction // By their text.
	inFlight []*Transaction
	nodes    map[string]*node
	lastID   int
}

type node struct {
	key    *btcec.PrivateKey
	pubkey string
}

// State is how far a transaction has come.
type State string

// The states, as NIP-47 names them.
const (
	Pending State = "pending"
	Settled State = "settled"
	Failed  State = "failed"
)

// Transaction is an invoice that a wallet issued, or an attempt to pay one.
type Transaction struct {
	// ID orders all transactions of the network.
	ID       int   `json:"id"`
	Wallet   int   `json:"wallet"`
	Outgoing bool  `json:"outgoing,omitempty"`
	State    State `json:"state"`
	// Internal marks a payment between two wallets of one provider, and the invoice that it paid.
	Internal bool `json:"internal,omitempty"`
	// FromOwnApp marks a payment that the owner made in the wallet's own app.
	FromOwnApp bool `json:"fromOwnApp,omitempty"`

	Invoice         string `json:"invoice"`
	PaymentHash     string `json:"paymentHash"`
	Preimage        string `json:"preimage"`
	Description     string `json:"description,omitempty"`
	DescriptionHash string `json:"descriptionHash,omitempty"`

	Amount msat.Amount `json:"amountMsat"`
	Fee    msat.Amount `json:"feeMsat,omitempty"`
	// HintFee is what the invoice's dearest route hint charges.
	HintFee msat.Amount `json:"hintFeeMsat,omitempty"`
	// Received is all that was paid to an invoice, repeats included.
	Received msat.Amount `json:"receivedMsat,omitempty"`

	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt"`
	// EndedAt is when it settled or failed. For a payment in flight it is when
	// it will, in the state Fate, or zero if it waits for Resolve.
	EndedAt time.Time `json:"endedAt,omitzero"`
	Fate    State     `json:"fate,omitempty"`

	// ShownAs and FeeKnownAfter are the Faults that the payment was made under.
	ShownAs       State         `json:"shownAs,omitempty"`
	FeeKnownAfter time.Duration `json:"feeKnownAfter,omitempty"`
}

// New returns a network with no wallets.
func New(config Config) *Network {
	config.Chain = cmp.Or(config.Chain, bolt11.Regtest)
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Rand == nil {
		config.Rand = rand.NewPCG(rand.Uint64(), rand.Uint64()) //nolint:gosec // Guards play money.
	}
	if config.Save == nil {
		config.Save = func(...Transaction) {}
	}
	n := &Network{config: config, invoices: map[string]*Transaction{}, nodes: map[string]*node{}}
	n.NewWallet(Standard, 0)
	return n
}

// Now is the network's time.
func (n *Network) Now() time.Time { return n.config.Now() }

// Restore brings back the last saved form of each transaction, oldest first.
// The network must have the same wallets, made in the same order, and no history.
func (n *Network) Restore(saved []Transaction) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, tx := range saved {
		n.enter(&tx)
		n.lastID = tx.ID
	}
}

// lock takes the mutex and ends the flights whose time has come.
func (n *Network) lock() (now time.Time) {
	n.mu.Lock()
	now = n.Now()
	for i := 0; i < len(n.inFlight); {
		if tx := n.inFlight[i]; !tx.EndedAt.IsZero() && !now.Before(tx.EndedAt) {
			n.land(tx, tx.Fate, tx.EndedAt)
		} else {
			i++
		}
	}
	return now
}

// enter puts a transaction in the books.
func (n *Network) enter(tx *Transaction) {
	w := n.wallets[tx.Wallet]
	w.history = append(w.history, tx)
	w.byHash[tx.PaymentHash] = append(w.byHash[tx.PaymentHash], tx)
	if !tx.Outgoing {
		n.invoices[tx.Invoice] = tx
		w.balance += tx.Received
		return
	}
	if tx.State != Failed {
		w.balance -= tx.Amount + tx.Fee
	}
	if tx.State == Pending {
		n.inFlight = append(n.inFlight, tx)
	}
}

func (n *Network) nextID() int {
	n.lastID++
	return n.lastID
}

// land ends a payment in flight: the payee gets the money, or the payer has it back.
func (n *Network) land(payment *Transaction, state State, at time.Time) {
	n.inFlight = slices.DeleteFunc(n.inFlight, func(tx *Transaction) bool { return tx == payment })
	payment.State, payment.EndedAt, payment.Fate = state, at, ""
	if state == Failed {
		n.wallets[payment.Wallet].balance += payment.Amount + payment.Fee
		payment.Fee = 0
		n.config.Save(*payment)
		return
	}
	invoice := n.invoices[payment.Invoice]
	invoice.Internal = payment.Internal
	n.credit(invoice, payment.Amount, at)
	n.config.Save(*payment, *invoice)
}

func (n *Network) credit(invoice *Transaction, amount msat.Amount, at time.Time) {
	invoice.State, invoice.EndedAt = Settled, at
	invoice.Received += amount
	n.wallets[invoice.Wallet].balance += amount
	n.wallets[invoice.Wallet].announce(invoice)
}
