package payment

import (
	"context"
	"errors"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
)

// longestCall is how long after a payment's start its call must be over.
func (e *Engine) longestCall() time.Duration { return e.PaymentWait + recordingTime }

// deliver publishes a payment that is recorded as PENDING, and records what
// comes of it. It returns the payment to answer with, whatever goes wrong.
func (a *attempt) deliver(ctx context.Context) *payment {
	e, p := a.engine, a.ledger.payment.Value

	reply, err := a.sendAndAwait(ctx, Ref{AccountID: p.AccountID, PaymentID: p.ID})
	var v verdict
	switch {
	case errors.Is(err, nwc.ErrNotSent):
		v = neverSent("No relay took the request")
	case err != nil:
		v = unknown("The wallet has not replied")
	default:
		v = e.judgeReply(ctx, a.wallet, &p, reply)
	}

	if err := e.conclude(ctx, a.ledger, p.EventID, v); err != nil {
		e.Log.ErrorContext(ctx, "payment outcome was not recorded", "paymentId", p.ID, "outcome", v.status, "error", err)
		// The record still says PENDING, so only success can be passed on: a
		// failure would invite a retry that the ledger will not allow.
		if v.status != Succeeded {
			v = unknown("Its outcome could not be recorded")
		}
		return new(e.concluded(p, v))
	}
	return &a.ledger.payment.Value
}

// sendAndAwait publishes the request, once. Replies are not kept by relays and
// this process may be frozen when the call returns, so a reply that is slow
// gets a second listener while this one is still there.
func (a *attempt) sendAndAwait(ctx context.Context, ref Ref) (nwc.Reply, error) {
	e := a.engine
	waiting, cancel := leaving(ctx, recordingTime, e.PaymentWait)
	defer cancel()
	if err := a.exchange.Send(waiting); errors.Is(err, nwc.ErrNotSent) {
		return nwc.Reply{}, err
	}

	alone, cancel := context.WithTimeout(waiting, min(handOffAfter, e.PaymentWait/2))
	defer cancel()
	reply, err := a.exchange.Await(alone)
	if err == nil || errors.Is(err, nwc.ErrNotSent) {
		return reply, err
	}

	handing, cancel := leaving(ctx, recordingTime/2, handOffAfter)
	defer cancel()
	e.HandOff(handing, ref)
	return a.exchange.Await(waiting)
}

// judgeReply follows a reply that proves nothing with a lookup, so that "no
// route" ends as FAILED at once on wallets that report state.
func (e *Engine) judgeReply(ctx context.Context, wallet *nwc.Wallet, p *payment, reply nwc.Reply) verdict {
	said := replyVerdict(p, reply)
	if said.status != Unknown {
		return said
	}
	ctx, cancel := leaving(ctx, recordingTime, recheckTime)
	defer cancel()
	switch found, _ := e.investigate(ctx, wallet, p); found.status {
	case Succeeded:
		return found
	case Failed:
		found.reason = said.reason + ". " + found.reason
		return found
	default:
		return said
	}
}

// Listen waits for the reply to a payment whose call may return without it, and
// records it. It takes up to the rest of that call and three minutes more.
func (e *Engine) Listen(ctx context.Context, ref Ref) error {
	owner := account.At(ref.AccountID)
	record, err := e.load(ctx, ref.AccountID, ref.PaymentID, owner)
	if err != nil {
		return err
	}
	p := &record.Value
	if p.EventID == "" || p.Proof.Preimage != "" && p.Proof.Fee != nil {
		return nil
	}
	wallet, err := e.openWalletOf(&owner.Value, p)
	if err != nil {
		return err
	}

	listening, cancel := context.WithTimeout(ctx, p.StartedAt.Add(e.longestCall()+lateReplyTime).Sub(e.now()))
	defer cancel()
	reply, err := wallet.Link.Listen(listening, p.EventID)
	if err != nil {
		return nil //nolint:nilerr // Silence is ordinary, and the reconciler looks the payment up.
	}

	// A reply is heard only once, so shutting down must not drop it.
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), callTime)
	defer cancel()
	return e.conclude(ctx, ledgerOf(p), p.EventID, e.judgeReply(ctx, wallet, p, reply))
}
