package simnet

import (
	"slices"
	"strconv"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// Wallet is one person's wallet on a Network.
type Wallet struct {
	Personality *Personality

	network *Network
	number  int
	// The rest is guarded by the network's mutex.
	balance     msat.Amount
	history     []*Transaction
	byHash      map[string][]*Transaction
	faults      Faults
	permissions Permissions
	clockSkew   time.Duration
	requests    map[string]int // By method.
	payRequests map[string]int // By payment hash.
	lastMinute  []time.Time
	onReceived  func(record any)
}

// Faults change how a wallet behaves. The zero value has none.
type Faults struct {
	// Offline does nothing and answers nothing, whatever the method.
	Offline bool
	// Revoked no longer knows the connection, whatever the method.
	Revoked bool

	// Method is what the rest applies to: pay_invoice unless set, or "*".
	Method string
	// Times clears all faults after that many requests. Zero keeps them.
	Times int

	// Delay and Silent do the work at once, then answer late or never.
	Delay  time.Duration
	Silent bool
	// ErrorCode refuses with that code and ErrorMessage, and does nothing.
	ErrorCode, ErrorMessage string

	// Outcome is what really becomes of a payment.
	Outcome Outcome
	// FlightTime is how long a payment stays in flight, for the outcomes that
	// say so. Zero waits for Resolve.
	FlightTime time.Duration
	// ShownAs is what the reply and the records wrongly say of a payment while it
	// is in flight: Failed, or Settled with no preimage.
	ShownAs State
	// ErrorsFirst sends that many error replies ahead of a payment's real one.
	ErrorsFirst int

	// Fee is charged on top of the fee of the invoice's route hint.
	Fee msat.Amount
	// NoFeeInReply leaves fees_paid out of the reply. Records have it.
	NoFeeInReply bool
	// FeeKnownAfter leaves fees_paid out of the reply, and out of records until
	// that long after the payment has settled.
	FeeKnownAfter time.Duration

	// PayRepeats pays a hash again, where a wallet would usually refuse.
	PayRepeats bool
	// WrongPreimage spoils the preimage in the reply to a payment.
	WrongPreimage bool
}

// Outcome is what becomes of a payment that a wallet tries.
type Outcome int

// The outcomes.
const (
	Paid Outcome = iota
	NoRoute
	InFlightThenPaid
	InFlightThenFailed
)

// Truth is what a wallet really did about one payment hash.
type Truth struct {
	// Requests counts pay_invoice requests, heeded or not.
	Requests int
	// Paid, InFlight and Failed count the attempts that it made.
	Paid, InFlight, Failed int
	// Spent is the amounts and fees of the paid attempts.
	Spent msat.Amount
}

// NewWallet adds a funded wallet.
func (n *Network) NewWallet(personality *Personality, balance msat.Amount) *Wallet {
	n.mu.Lock()
	defer n.mu.Unlock()
	w := &Wallet{
		Personality: personality, network: n, number: len(n.wallets), balance: balance,
		byHash: map[string][]*Transaction{}, requests: map[string]int{}, payRequests: map[string]int{},
	}
	n.wallets = append(n.wallets, w)
	return w
}

// Network is the network that the wallet is on.
func (w *Wallet) Network() *Network { return w.network }

// SetFaults replaces the current faults.
func (w *Wallet) SetFaults(faults Faults) {
	w.network.lock()
	defer w.network.mu.Unlock()
	w.faults = faults
}

// Faults returns the current faults.
func (w *Wallet) Faults() Faults {
	w.network.lock()
	defer w.network.mu.Unlock()
	return w.faults
}

// SetClockSkew puts the wallet's clock ahead of the network's, or behind it if
// negative. All its records and replies are then dated so, earlier records too.
func (w *Wallet) SetClockSkew(skew time.Duration) {
	w.network.lock()
	defer w.network.mu.Unlock()
	w.clockSkew = skew
}

// Now is the time by the wallet's clock.
func (w *Wallet) Now() time.Time {
	now := w.network.lock()
	defer w.network.mu.Unlock()
	return now.Add(w.clockSkew)
}

// Resolve ends the wallet's payments of that hash that are in flight, each as
// its Outcome said. An empty hash ends them all.
func (w *Wallet) Resolve(paymentHash string) {
	now := w.network.lock()
	defer w.network.mu.Unlock()
	for _, tx := range slices.Clone(w.network.inFlight) {
		if tx.Wallet == w.number && (paymentHash == "" || tx.PaymentHash == paymentHash) {
			w.network.land(tx, tx.Fate, now)
		}
	}
}

// Balance leaves out what is in flight.
func (w *Wallet) Balance() msat.Amount {
	w.network.lock()
	defer w.network.mu.Unlock()
	return w.balance
}

// Truth says what became of a payment hash.
func (w *Wallet) Truth(paymentHash string) Truth {
	w.network.lock()
	defer w.network.mu.Unlock()
	truth := tally(w.byHash[paymentHash])
	truth.Requests = w.payRequests[paymentHash]
	return truth
}

// Spent is the amounts and fees of all settled payments.
func (w *Wallet) Spent() msat.Amount {
	w.network.lock()
	defer w.network.mu.Unlock()
	return tally(w.history).Spent
}

// Requests counts the requests for a method, heeded or not.
func (w *Wallet) Requests(method string) int {
	w.network.lock()
	defer w.network.mu.Unlock()
	return w.requests[method]
}

// History returns every transaction, oldest first.
func (w *Wallet) History() []Transaction {
	w.network.lock()
	defer w.network.mu.Unlock()
	history := make([]Transaction, len(w.history))
	for i, tx := range w.history {
		history[i] = *tx
	}
	return history
}

func tally(transactions []*Transaction) (truth Truth) {
	for _, tx := range transactions {
		switch {
		case !tx.Outgoing:
		case tx.State == Settled:
			truth.Paid++
			truth.Spent += tx.Amount + tx.Fee
		case tx.State == Pending:
			truth.InFlight++
		default:
			truth.Failed++
		}
	}
	return truth
}

// latest prefers a settled transaction, as wallets do, to a later attempt.
func (w *Wallet) latest(paymentHash string) *Transaction {
	var found *Transaction
	for _, tx := range w.byHash[paymentHash] {
		if found == nil || found.State != Settled || tx.State == Settled {
			found = tx
		}
	}
	return found
}

func (w *Wallet) nodeName() string { return "wallet " + strconv.Itoa(w.number) }
