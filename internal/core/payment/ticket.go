package payment

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// ticket is a claim beside the payment hash: an idempotency key, or an L402
// purchase. It makes calls that come with different invoices one payment.
type ticket struct {
	record *store.Record[claim]
	// arguments and challenge are what a claim of it stores.
	arguments string
	challenge []byte
	// usedUp is a payment that succeeded but no longer answers for the ticket.
	usedUp string
}

func ticketAt(caller *access.Caller, kind string, name ...any) *ticket {
	return &ticket{record: store.At[claim](ledgerKey(caller.AccountID, kind+"#"+caller.ConnectionID+"#"+digest(name...)))}
}

// claimTicket gives the order's ticket to p. A doubted payment may yet prove to
// have bought something, so its challenge is kept.
func (a *attempt) claimTicket(p *payment) store.Change {
	t := a.order.ticket
	next := claim{PaymentID: p.ID, Arguments: t.arguments}
	if t.challenge != nil {
		next.Challenges = map[string][]byte{}
		for _, id := range a.draft.Doubted {
			hash := a.consulted[id].Value.Hash
			if sealed, kept := t.record.Value.Challenges[hash]; kept {
				next.Challenges[hash] = sealed
			}
		}
		next.Challenges[p.Hash] = t.challenge
	}
	t.record.Value = next
	return t.record.Put()
}

// holder returns the ID of the payment that has the ticket, if any.
func (t *ticket) holder() (string, error) {
	held := t.record.Value
	if t.record.Exists() && held.Arguments != t.arguments {
		return "", fault.New(fault.IdempotencyConflict,
			"This idempotencyKey was used for payment %s, with other arguments. Nothing was sent. "+
				"Repeat those arguments to get that payment, or use a new key for a different one.", held.PaymentID)
	}
	if held.PaymentID == t.usedUp {
		return "", nil
	}
	return held.PaymentID, nil
}

// holderOf returns the payment that answers for a ticket, or nil. It saves a
// repeat from fetching an invoice; the commit is what keeps the promise.
func (e *Engine) holderOf(ctx context.Context, caller *access.Caller, t *ticket) (*payment, error) {
	if err := store.Load(ctx, e.Store, t.record); err != nil {
		return nil, err
	}
	id, err := t.holder()
	if err != nil || id == "" {
		return nil, err
	}
	record, err := e.load(ctx, caller.AccountID, id)
	if err != nil {
		return nil, err
	}
	if record.Value.Status == Failed {
		return nil, nil //nolint:nilnil // The ticket is free.
	}
	return &record.Value, nil
}
