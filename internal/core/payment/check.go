package payment

import (
	"context"
	"errors"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
)

// worthChecking reports whether a check could change p.
func (e *Engine) worthChecking(p *payment) bool {
	now := e.now()
	abandoned := p.Status == Pending && !now.Before(p.StartedAt.Add(e.longestCall()))
	return abandoned || p.Status == Unknown || p.lapsed(now) || p.doubted() || p.lacksPreimage()
}

// check finds out what it can of p within limit, commits that, and returns the
// payment as it then is.
func (e *Engine) check(ctx context.Context, wallet *nwc.Wallet, p *payment, limit time.Duration) (*payment, inquiry, error) {
	if !e.worthChecking(p) {
		return p, inquiry{}, nil
	}
	v, asked := lapse, inquiry{}
	if p.Status != AwaitingApproval {
		asking, cancel := leaving(ctx, recordingTime, limit)
		defer cancel()
		v, asked = e.investigate(asking, wallet, p)
	}
	if v.status == Unknown && p.Status != Pending {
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
	if !e.worthChecking(p) {
		return p
	}
	wallet, openErr := e.openWalletOf(owner, p)
	after, _, err := e.check(ctx, wallet, p, recheckTime)
	if err := errors.Join(openErr, err); err != nil {
		e.Log.WarnContext(ctx, "payment was not rechecked", "paymentId", p.ID, "error", err)
	}
	return after
}
