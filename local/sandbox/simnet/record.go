package simnet

import (
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// record is a transaction as NIP-47 shows it. Fields that wallets send as null
// have no omitempty.
type record struct {
	Type            string       `json:"type"`
	State           State        `json:"state,omitempty"`
	Invoice         string       `json:"invoice"`
	Description     string       `json:"description"`
	DescriptionHash string       `json:"description_hash,omitempty"`
	PaymentHash     string       `json:"payment_hash,omitempty"`
	Preimage        *string      `json:"preimage"`
	Amount          msat.Amount  `json:"amount"`
	Fee             *msat.Amount `json:"fees_paid,omitempty"`
	CreatedAt       int64        `json:"created_at"`
	ExpiresAt       int64        `json:"expires_at,omitempty"`
	SettledAt       *int64       `json:"settled_at"`
}

// setting is where a record appears. Wallets word each differently.
type setting int

const (
	justMade setting = iota
	lookedUp
	inList
)

// believed returns a transaction as the wallet believes it to be: dated by its
// own clock and, while in flight, in the state ShownAs.
func (w *Wallet) believed(tx *Transaction) *Transaction {
	view := *tx
	if view.State == Pending && view.ShownAs != "" {
		view.State, view.Preimage, view.EndedAt = view.ShownAs, "", view.CreatedAt
		if view.State == Failed {
			view.Fee = 0
		}
	}
	view.CreatedAt, view.EndedAt = view.CreatedAt.Add(w.clockSkew), view.EndedAt.Add(w.clockSkew)
	return &view
}

func (w *Wallet) describe(actual *Transaction, where setting, now time.Time) record {
	tx, now := w.believed(actual), now.Add(w.clockSkew)
	r := record{
		Type: direction(tx), State: tx.State,
		Invoice: tx.Invoice, Description: tx.Description, DescriptionHash: tx.DescriptionHash, PaymentHash: tx.PaymentHash,
		Amount: tx.Amount, Fee: new(tx.Fee), CreatedAt: tx.CreatedAt.Unix(), ExpiresAt: tx.ExpiresAt.Unix(),
	}
	if tx.State == Settled {
		r.Preimage, r.SettledAt = new(tx.Preimage), new(tx.EndedAt.Unix())
	}
	if amend := w.Personality.amendRecord; amend != nil {
		amend(&r, tx, where, now)
	}
	if tx.FeeKnownAfter > 0 && (actual.State != Settled || now.Before(tx.EndedAt.Add(tx.FeeKnownAfter))) {
		r.Fee = nil
	}
	return r
}

func direction(tx *Transaction) string {
	if tx.Outgoing {
		return "outgoing"
	}
	return "incoming"
}
