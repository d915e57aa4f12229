package payment

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// requireOwner backs up the transports' authorization, since a slip here would
// let an agent approve its own payments.
func requireOwner(caller *access.Caller) error {
	if caller.Via != access.Cookie {
		return fault.New(fault.Forbidden, "Only the owner can do this, in the web app.")
	}
	return nil
}

func (e *Engine) loadForOwner(ctx context.Context, caller *access.Caller, paymentID string) (*payment, error) {
	if err := requireOwner(caller); err != nil {
		return nil, err
	}
	record, err := e.load(ctx, caller.AccountID, paymentID)
	if err != nil {
		return nil, err
	}
	return &record.Value, nil
}

// Details returns one of the account's payments, rechecked.
func (e *Engine) Details(ctx context.Context, caller *access.Caller, paymentID string) (Entry, error) {
	p, err := e.loadForOwner(ctx, caller, paymentID)
	if err != nil {
		return Entry{}, err
	}
	return e.entry(caller, e.recheck(ctx, &caller.Account.Value, p)), nil
}

// Resolve takes the owner's word on an UNKNOWN payment. Declaring it failed
// frees its hold and lets the invoice be paid again, so that needs a fresh
// sign-in. The wallet is asked first, and its evidence wins.
func (e *Engine) Resolve(ctx context.Context, caller *access.Caller, paymentID string, paid bool) (Entry, error) {
	p, err := e.loadForOwner(ctx, caller, paymentID)
	if err != nil {
		return Entry{}, err
	}
	word := succeeded(proof{})
	if !paid {
		if err := caller.RequireFresh(); err != nil {
			return Entry{}, err
		}
		word = failed(fault.PaymentFailed, "The owner declared it failed")
	}
	word.byOwner = true

	if p = e.recheck(ctx, &caller.Account.Value, p); p.Status == Unknown {
		l := ledgerOf(p)
		if err := e.conclude(ctx, l, p.EventID, word); err != nil {
			return Entry{}, err
		}
		p = &l.payment.Value
	}
	if p.Status != word.status {
		return Entry{}, fault.New(fault.Conflict, "This payment is %s, and only an UNKNOWN one can be settled by hand.", p.Status)
	}
	return e.entry(caller, p), nil
}
