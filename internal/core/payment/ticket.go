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
	// rechecked carries what holderOf learnt over to the attempt.
	rechecked map[string]inquiry
}

func ticketAt(caller *access.Caller, kind string, name ...any) *ticket {
	key := ledgerKey(caller.AccountID, kind+"#"+caller.ConnectionID+"#"+digest(name...))
	return &ticket{record: store.At[claim](key), rechecked: map[string]inquiry{}}
}

// claimTicket gives the order's ticket to p. A doubted payment may yet prove to
// have bought something, so its challenge is kept.
func (a *attempt) claimTicket(p *payment) store.Change {
	t := a.order.ticket
	next := claim{PaymentID: p.ID, Arguments: t.arguments}
	if t.challenge != nil {
		next.Challenges = map[string][]byte{p.ID: t.challenge}
		for _, id := range a.draft.Doubted {
			if sealed, kept := t.record.Value.Challenges[id]; kept {
				next.Challenges[id] = sealed
			}
		}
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

// vouchesFor keeps a purchase from taking up a payment that another server's
// challenge led to, and so from showing its preimage to this one.
func (t *ticket) vouchesFor(p *payment) bool {
	challenges := t.record.Value.Challenges
	return challenges == nil || challenges[p.ID] != nil
}

// handBack gives the ticket to the earlier payment that turned out to have succeeded.
func (a *attempt) handBack(ctx context.Context) error {
	record := a.order.ticket.record
	record.Value.PaymentID = a.earlier.ID
	for id, consulted := range a.consulted {
		if sealed := record.Value.Challenges[id]; sealed != nil && consulted.Value.PaidAs == a.earlier.ID {
			record.Value.Challenges[a.earlier.ID] = sealed
		}
	}
	return store.Save(ctx, a.engine.Store, record.Put())
}

// holderOf returns the payment that answers for a ticket, or nil. It saves a
// repeat from fetching an invoice, which may fail; the commit keeps the promise.
func (e *Engine) holderOf(ctx context.Context, caller *access.Caller, t *ticket) (holder *payment, err error) {
	err = store.Retry(ctx, func() error {
		a := e.newAttempt(caller, order{ticket: t}, payment{AccountID: caller.AccountID})
		if err := store.Load(ctx, e.Store, t.record); err != nil {
			return err
		}
		err := a.findByTicket(ctx)
		if holder = a.earlier; err != nil || holder != nil {
			return err
		}
		return a.recheckDoubts(ctx)
	})
	return holder, err
}
