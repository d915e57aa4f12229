package nwc

import (
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// Direction says which way money went. Empty means that the wallet did not say.
type Direction string

// The directions.
const (
	Incoming Direction = "incoming"
	Outgoing Direction = "outgoing"
)

// State is a transaction's state. Empty means that the wallet did not say.
type State string

// The states.
const (
	Pending State = "pending"
	Settled State = "settled"
	Expired State = "expired"
	Failed  State = "failed"
)

// Transaction is a record as the wallet gave it, with hex in lower case.
// Nothing in it has been checked.
type Transaction struct {
	Direction   Direction
	State       State
	PaymentHash string
	Preimage    string
	Invoice     string
	Description string
	Amount      msat.Amount
	// Fee is nil if the wallet named none.
	Fee                             *msat.Amount
	CreatedAt, SettledAt, ExpiresAt time.Time
}

// Hash is the payment hash, read from the invoice if the wallet named none.
func (t Transaction) Hash() string {
	if t.PaymentHash == "" {
		if invoice, err := bolt11.Decode(t.Invoice); err == nil {
			return invoice.PaymentHash
		}
	}
	return t.PaymentHash
}

// MaxPage is the most transactions that are sure to fit in one event.
const MaxPage = 20

// Filter selects transactions, which wallets list newest first.
type Filter struct {
	Direction   Direction
	From, Until time.Time
	// Unpaid includes what is pending, expired or failed.
	Unpaid bool
	// Limit is at most MaxPage, which zero also means.
	Limit, Offset int
}

type transactionJSON struct {
	Type        text   `json:"type"`
	State       text   `json:"state"`
	PaymentHash text   `json:"payment_hash"`
	Preimage    text   `json:"preimage"`
	Invoice     text   `json:"invoice"`
	Description text   `json:"description"`
	Amount      number `json:"amount"`
	Fee         number `json:"fees_paid"`
	CreatedAt   number `json:"created_at"`
	SettledAt   number `json:"settled_at"`
	ExpiresAt   number `json:"expires_at"`
}

func (t transactionJSON) transaction() Transaction {
	tx := Transaction{
		Direction:   Direction(t.Type.lower()),
		State:       State(t.State.lower()),
		PaymentHash: t.PaymentHash.lower(),
		Preimage:    t.Preimage.lower(),
		Invoice:     strings.TrimSpace(string(t.Invoice)),
		Description: string(t.Description),
		Fee:         t.Fee.size(),
		CreatedAt:   t.CreatedAt.time(),
		SettledAt:   t.SettledAt.time(),
		ExpiresAt:   t.ExpiresAt.time(),
	}
	if amount := t.Amount.size(); amount != nil {
		tx.Amount = *amount
	}
	return tx
}
