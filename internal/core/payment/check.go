package payment

import (
	"context"
	"errors"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
)

// check finds out what it can of p within limit, commits that, and returns the
// payment as it then is.
func (e *Engine) check(ctx context.Context, wallet *nwc.Wallet, p *payment, limit time.Duration) (*payment, inquiry, error) {
	var v verdict
	var asked inquiry
	switch now := e.now(); {
	case p.lapsed(now):
		v = lapse
	case p.Status == Unknown, p.doubted(), p.lacksPreimage(),
		p.Status == Pending && !now.Before(p.StartedAt.Add(e.longestCall())):
		asking, cancel := leaving(ctx, recordingTime, limit)
		defer cancel()
		v, asked = e.investigate(asking, wallet, p)
	default:
		return p, asked, nil
	}
	if v.status != Succeeded && !p.Status.canBecome(v.status) {
		return p, asked, nil
	}
	l := ledgerOf(p)
	if err := e.conclude(ctx, l, p.EventID, v); err != nil {
		return p, asked, err
	}
	return &l.payment.Value, asked, nil
}

// recheck is the reconciler's check, for a caller who is waiting. If it fails,
// the payment as stored is still a true answer.
func (e *Engine) recheck(ctx context.Context, owner *account.Account, p *payment) *payment {
	if !p.Status.Unresolved() && !p.doubted() && !p.lacksPreimage() {
		return p
	}
	wallet, openErr := e.openWalletOf(owner, p)
	after, _, err := e.check(ctx, wallet, p, recheckTime)
	if err := errors.Join(openErr, err); err != nil {
		e.Log.WarnContext(ctx, "payment was not rechecked", "paymentId", p.ID, "error", err)
	}
	return after
}
