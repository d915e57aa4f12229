package payment

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// conclude commits a verdict on the attempt that signed eventID, and leaves l
// current. The call, the late listener, the reconciler and the owner can race,
// so a verdict that the payment has moved past changes nothing.
func (e *Engine) conclude(ctx context.Context, l *ledger, eventID string, v verdict) error {
	return persist(ctx, func() error {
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
	case p.Status == Failed && v.status == Failed && p.Proof == nil && !p.CheckAt.IsZero():
		p.CheckAt = time.Time{} // The wallet bears out the owner's word.
		return []store.Change{l.payment.Put()}, nil
	case !p.Status.canBecome(v.status):
		return nil, nil
	case p.Status == Failed && l.hash.Value.PaymentID != p.ID:
		return e.overrideBehindLaterAttempt(ctx, l, v)
	default:
		return l.move(e.concluded(*p, v), e.now()), nil
	}
}

// overrideBehindLaterAttempt takes proof of success for a FAILED payment whose
// hash has since been claimed again. A hash is charged once, and a lookup
// cannot tell which attempt it saw, so the later one has the first say.
func (e *Engine) overrideBehindLaterAttempt(ctx context.Context, l *ledger, v verdict) ([]store.Change, error) {
	p := &l.payment.Value
	later, err := e.load(ctx, p.AccountID, l.hash.Value.PaymentID)
	if err != nil {
		return nil, err
	}
	switch later.Value.Status {
	case Failed:
		return append(l.move(e.concluded(*p, v), e.now()), later.Unchanged()), nil
	case AwaitingApproval:
		needless := failed(fault.Conflict, "An earlier attempt turned out to have paid this invoice")
		if err := e.conclude(ctx, ledgerOf(&later.Value), "", needless); err != nil {
			return nil, err
		}
		return nil, store.ErrConflict // Start again, with that one FAILED.
	case Succeeded:
		p.Proof, p.CheckAt = nil, time.Time{}
	default:
		p.Proof, p.CheckAt = &v.proof, e.now().Add(e.ReconcileEvery)
	}
	return []store.Change{l.payment.Put()}, nil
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
	p.ResolvedAt = e.now()
	if v.status == Succeeded {
		p.Proof = &v.proof
	}
	// The owner can be wrong about a failure, so that one is still looked up.
	if v.status == Succeeded || !v.byOwner {
		p.CheckAt = time.Time{}
	}
	return p
}
