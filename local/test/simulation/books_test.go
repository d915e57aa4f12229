package simulation_test

import (
	"slices"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// books are the truth: every invoice, and every payment that a wallet has tried.
// The network calls save under a lock of its own, so no method here calls the network.
type books struct {
	mu     sync.Mutex
	bills  map[string]*bill
	byID   map[int]simnet.Transaction
	byHash map[string][]int
	// newestID is that of the payment last begun.
	newestID int
}

func newBooks() *books {
	return &books{bills: map[string]*bill{}, byID: map[int]simnet.Transaction{}, byHash: map[string][]int{}}
}

func (b *books) addBill(issued *bill) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bills[issued.text] = issued
}

func (b *books) bill(invoice string) *bill {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bills[invoice]
}

func (b *books) save(changed ...simnet.Transaction) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, tx := range changed {
		if !tx.Outgoing {
			continue
		}
		if _, known := b.byID[tx.ID]; !known {
			b.byHash[tx.PaymentHash], b.newestID = append(b.byHash[tx.PaymentHash], tx.ID), tx.ID
		}
		b.byID[tx.ID] = tx
	}
}

func (b *books) newest() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.newestID
}

// transactions are wallets' payments, as they stand now.
type transactions []simnet.Transaction

// ofHash returns all wallets' payments of a hash.
func (b *books) ofHash(paymentHash string) transactions {
	b.mu.Lock()
	defer b.mu.Unlock()
	var found transactions
	for _, id := range b.byHash[paymentHash] {
		tx := b.byID[id]
		// The network ends a flight only when it is next used.
		if tx.State == simnet.Pending && !time.Now().Before(tx.EndedAt) {
			tx.State = tx.Fate
		}
		found = append(found, tx)
	}
	return found
}

func (all transactions) where(keep func(simnet.Transaction) bool) transactions {
	return slices.DeleteFunc(slices.Clone(all), func(tx simnet.Transaction) bool { return !keep(tx) })
}

func (all transactions) by(payer *wallet) transactions {
	return all.where(func(tx simnet.Transaction) bool { return tx.Wallet == payer.number })
}

// count is how many are in that state. A settled payment is a debit.
func (all transactions) count(state simnet.State) int {
	return len(all.where(func(tx simnet.Transaction) bool { return tx.State == state }))
}

// wereShownAs reports whether a wallet recorded one of them wrongly as that, for a time.
func (all transactions) wereShownAs(state simnet.State) bool {
	return slices.ContainsFunc(all, func(tx simnet.Transaction) bool { return tx.ShownAs == state })
}

// showsFailures reports whether a wallet's records say "failed" of a failed payment, for good.
func showsFailures(w *wallet) bool {
	return w.Personality == simnet.Standard || w.Personality == simnet.Zeus
}

// showsDebit reports whether a wallet's own records show that it paid a bill,
// and the fee. Between two of its users, a provider that hides the preimage
// shows nothing certain to the payer.
func showsDebit(payer *wallet, b *bill) bool {
	kind := payer.Personality
	withinProvider := b.receiver != nil && b.receiver.Personality == kind
	return kind != simnet.CashuMe && (!withinProvider || kind != simnet.Coinos && kind != simnet.LNbits)
}

// showsReceipt reports whether a bill is from an own wallet whose records show that it was paid.
func showsReceipt(b *bill) bool { return b.receiver != nil && b.receiver.Personality != simnet.CashuMe }
