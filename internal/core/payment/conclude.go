package payment

import (
	"cmp"
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// conclude commits a verdict on the attempt that signed eventID, and leaves l
// current. The call, the late listener, the reconciler and the owner can race,
// so a verdict that the payment has moved past changes nothing.
func (e *Engine) conclude(ctx context.Context, l *ledger, eventID string, v verdict) error {
	return e.persist(ctx, l.accountID, untilDeadline, func() error {
		if !l.current {
			if err := store.Load(ctx, e.Store, l.all()...); err != nil {
				return err
			}
		}
		l.current = false
		changes, err := e.consequences(ctx, l, eventID, v)
		if err == nil && len(changes) > 0 {
			err = store.Save(ctx, e.Store, changes...)
		}
		l.current = err == nil
		return err
	})
}

func (e *Engine) consequences(ctx context.Context, l *ledger, eventID string, v verdict) ([]store.Change, error) {
	p := &l.payment.Value
	switch {
	case p.EventID != eventID:
		return nil, nil
	case p.Status == Failed && v.byOwner:
		return nil, nil
	case p.Status == Succeeded && p.Proof.filledFrom(v.proof) != p.Proof:
		// A lookup can see the success before the reply brings preimage and fee.
		fuller := *p
		fuller.Proof, fuller.ByOwner = p.Proof.filledFrom(v.proof), false
		return l.move(fuller, e.now()), nil
	case p.doubted() && v.status == Failed && l.hash.Value.PaymentID == p.ID:
		// With no later attempt, the failed record is this one's, and ends the doubt.
		*p = e.concluded(*p, v)
		return []store.Change{l.payment.Put(), l.hash.Unchanged()}, nil
	case !p.Status.canBecome(v.status):
		return nil, nil
	case p.Status == Failed && l.hash.Value.PaymentID != p.ID:
		return e.overrideBehindLaterAttempt(ctx, l, v)
	default:
		return l.move(e.concluded(*p, v), e.now()), nil
	}
}

// overrideBehindLaterAttempt takes proof of success for a FAILED payment whose
// hash has since been claimed again. A hash is charged once, and proof does not
// say which attempt paid, so it goes to the later one if that has started.
func (e *Engine) overrideBehindLaterAttempt(ctx context.Context, l *ledger, v verdict) ([]store.Change, error) {
	p := &l.payment.Value
	record, err := e.load(ctx, p.AccountID, l.hash.Value.PaymentID)
	if err != nil {
		return nil, err
	}
	later := &record.Value
	switch later.Status {
	case Failed:
		return append(l.move(e.concluded(*p, v), e.now()), record.Unchanged()), nil
	case AwaitingApproval:
		// Start again, with that one FAILED.
		return nil, cmp.Or(e.conclude(ctx, ledgerOf(later), "", needless), store.ErrConflict)
	default:
		if err := e.conclude(ctx, ledgerOf(later), later.EventID, v); err != nil {
			return nil, err
		}
		p.PaidAs, p.CheckAt, p.Reason = later.ID, time.Time{}, "The invoice was paid after all, which a later attempt records"
		return []store.Change{l.payment.Put()}, nil
	}
}

// concluded returns p as a verdict leaves it.
func (e *Engine) concluded(p payment, v verdict) payment {
	p.Status, p.Code, p.Reason, p.ByOwner = v.status, v.code, v.reason, v.byOwner
	if v.status == Unknown {
		if !p.CheckAt.IsZero() && p.StartedAt.Add(e.ReconcileEvery).Before(p.CheckAt) {
			p.CheckAt = p.StartedAt.Add(e.ReconcileEvery) // No call is in the way any more.
		}
		return p
	}
	p.ResolvedAt, p.Proof = e.now(), v.proof
	// The owner can be wrong about a failure, so that one is still looked up.
	if v.status == Succeeded || !v.byOwner {
		p.CheckAt = time.Time{}
	}
	return p
}
