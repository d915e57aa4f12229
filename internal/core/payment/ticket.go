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
	// claim is what the record becomes, with the payment's ID.
	claim claim
	// usedUp is a payment that succeeded but no longer answers for the ticket.
	usedUp string
}

func ticketAt(caller *access.Caller, kind string, name ...any) *ticket {
	return &ticket{record: store.At[claim](ledgerKey(caller.AccountID, kind+"#"+caller.ConnectionID+"#"+digest(name...)))}
}

func (t *ticket) claimFor(paymentID string) store.Change {
	t.record.Value = t.claim
	t.record.Value.PaymentID = paymentID
	return t.record.Put()
}

// holder returns the ID of the payment that has the ticket, if any.
func (t *ticket) holder() (string, error) {
	held := t.record.Value
	if t.record.Exists() && held.Arguments != t.claim.Arguments {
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
	p := &record.Value
	if p.doubted() {
		p = e.recheck(ctx, &caller.Account.Value, p)
	}
	if p.Status == Failed {
		return nil, nil //nolint:nilnil // The ticket is free.
	}
	return p, nil
}
