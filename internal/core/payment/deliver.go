package payment

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// maxFollowUps bounds the later replies for which one call asks the wallet again.
const maxFollowUps = 3

// longestCall is how long after a payment's start its call must be over.
func (e *Engine) longestCall() time.Duration { return e.PaymentWait + recordingTime }

// delivery is a request on its way to a wallet, and the wait for its replies.
type delivery struct {
	engine  *Engine
	payment ledger.Payment
	replies wallet.Replies
	// handedOffAt is zero until a second listener has been started.
	handedOffAt time.Time
}

// deliver publishes a payment that is recorded as PENDING, once, and records
// what comes of it. It returns the payment to answer with, whatever goes wrong.
func (e *Engine) deliver(ctx context.Context, owner *account.Account, books *ledger.Books, remote wallet.Remote, request wallet.PreparedPayment) *ledger.Payment {
	d := &delivery{engine: e, payment: books.Payment.Value, replies: request}
	p := &d.payment
	waiting, cancel := withTimeReserve(ctx, recordingTime, e.PaymentWait)
	defer cancel()

	heard := evidence{notSent: errors.Is(request.Send(waiting), wallet.ErrNotSent)}
	if !heard.notSent {
		heard = d.awaitReply(ctx, waiting)
	}
	heard = d.followUpAll(ctx, owner, remote, heard)
	after := e.recordForCaller(ctx, owner, books, p, heard)

	// Some wallets send errors for a payment, and then its preimage, also after a record that
	// lacks it or says "failed". One that shows its records needs no listener to correct a refusal.
	unconfirmed := after.Status == ledger.Unknown || after.Basis == ledger.WalletRefusal && !heard.report.Complete
	byRecord := after.Basis == ledger.FailedRecord && !heard.refused() || after.Charged() && after.Proof.Preimage == ""
	if unconfirmed && heard.reply != nil || byRecord {
		if d.handedOffAt.IsZero() {
			d.handOff(ctx)
		}
		switch more := d.awaitMore(waiting, time.Until(d.handedOffAt.Add(handOffOverlap))); {
		case more.proven():
			return e.recordForCaller(ctx, owner, books, p, e.followUp(ctx, owner, remote, after, more))
		case more.reply != nil && unconfirmed:
			return e.recordForCaller(ctx, owner, books, p, more)
		}
	}
	return after
}

// awaitReply waits for the wallet's first reply until waiting ends. A relay's
// refusal shortens the wait, but does not end it.
func (d *delivery) awaitReply(ctx, waiting context.Context) (heard evidence) {
	e, start := d.engine, time.Now()
	handOffAt, until := start.Add(min(handOffAfter, e.PaymentWait/2)), deadlineOf(waiting)
	for {
		wakeAt := until
		if d.handedOffAt.IsZero() && handOffAt.Before(until) {
			wakeAt = handOffAt
		}
		listening, cancel := context.WithDeadline(waiting, wakeAt)
		reply, err := d.replies.Next(listening)
		cancel()
		switch {
		case err == nil:
			return evidence{reply: &reply, errorReply: errorReplyOf(&d.payment, reply, e.now(), sameClock)}
		case errors.Is(err, wallet.ErrRelayRefused):
			heard.relayRefusal = strings.TrimSuffix(fault.From(err).Message, ".")
			if graceEnds := start.Add(relayRefusalGrace); graceEnds.Before(until) {
				until = graceEnds
			}
		case d.handedOffAt.IsZero():
			d.handOff(ctx)
		default:
			return heard
		}
	}
}

// followUpAll is followUp, and again for a reply that came meanwhile, of which the lookup
// says nothing. A later error never takes the place of a preimage or a debit.
func (d *delivery) followUpAll(ctx context.Context, owner *account.Account, remote wallet.Remote, heard evidence) evidence {
	for n := 0; ; n++ {
		heard = d.engine.followUp(ctx, owner, remote, &d.payment, heard)
		more := d.awaitMore(ctx, 0)
		if heard.proven() || more.reply == nil || !more.proven() && heard.judge(&d.payment, heard.siblings).ByRecord {
			return heard
		}
		more.errorReply = heard.errorReply.With(more.errorReply)
		if heard = more; n >= maxFollowUps && !heard.proven() {
			return heard
		}
	}
}

// awaitMore reads further replies for up to limit. It gives one that proves the payment,
// or else the last that is no refusal, since a refusal may be of another copy of the request.
func (d *delivery) awaitMore(ctx context.Context, limit time.Duration) (more evidence) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		switch reply, err := d.replies.Next(ctx); {
		case reply.Preimage != "":
			return evidence{reply: &reply}
		case err != nil && !errors.Is(err, wallet.ErrRelayRefused):
			return more
		case err == nil && reply.Refusal == "":
			more.reply, more.errorReply = &reply, more.errorReply.With(errorReplyOf(&d.payment, reply, d.engine.now(), sameClock))
		}
	}
}

// handOff starts a second listener while this one is still there. Relays keep
// no replies, and this process may be frozen when the call returns.
func (d *delivery) handOff(ctx context.Context) {
	ctx, cancel := withTimeReserve(ctx, recordingTime/2, handOffAfter)
	defer cancel()
	d.engine.HandOff(ctx, Ref{AccountID: d.payment.AccountID, PaymentID: d.payment.ID})
	d.handedOffAt = time.Now()
}

// followUp asks at once for what a reply, or a relay's refusal, leaves open: the
// outcome, or the fee. So "no route" ends as FAILED within the call.
func (e *Engine) followUp(ctx context.Context, owner *account.Account, remote wallet.Remote, p *ledger.Payment, heard evidence) evidence {
	limit := recheckTime
	siblingMayBeCharged := mayBeRetried(p) || p.Retry && p.Status != ledger.Pending
	switch reply := heard.reply; {
	case reply == nil && heard.relayRefusal == "", reply != nil && reply.Preimage != "" && !doubtfulFee(p, reply.Fee) && !siblingMayBeCharged:
		return heard
	case reply != nil && (reply.Preimage != "" || heard.refused()):
		limit = confirmTime
	}
	ctx, cancel := withTimeReserve(ctx, recordingTime, limit)
	defer cancel()
	return e.investigate(ctx, owner, remote, p, heard)
}

// recordForCaller records the evidence and returns the payment to answer with.
func (e *Engine) recordForCaller(ctx context.Context, owner *account.Account, books *ledger.Books, p *ledger.Payment, heard evidence) *ledger.Payment {
	err := e.recordEvidence(ctx, owner, books, p.RequestID, heard)
	if err == nil {
		return new(books.Payment.Value)
	}
	found := heard.judge(p, nil)
	e.Log.ErrorContext(ctx, "payment outcome was not recorded", "paymentId", p.ID, "outcome", found.Basis, "error", err)
	// The record still says PENDING, so only proof of success can be passed on:
	// a failure would invite a retry that the ledger will not allow.
	if found.Basis != ledger.Preimage {
		found = ledger.Finding{Basis: ledger.Silence, Reason: "Its outcome could not be recorded"}
	}
	return new(p.After(found, e.now(), e.ReconcileEvery))
}

// Listen records the replies to a payment whose call may return without them.
// It takes up to the rest of that call and three minutes more.
func (e *Engine) Listen(ctx context.Context, ref Ref) error {
	owner := account.At(ref.AccountID)
	p, err := ledger.Load(ctx, e.Store, ref.AccountID, ref.PaymentID, owner)
	if err != nil || !p.Sent() || p.Basis == ledger.Preimage && !p.MayChange() {
		return err
	}
	remote, err := e.openWalletOf(&owner.Value, p)
	if err != nil {
		return err
	}
	replies := remote.Listen(p.RequestID, p.Hash)
	defer replies.Close()

	listenFor := e.longestCall() + lateReplyTime
	if p.ErrorReply != nil {
		listenFor = secondReplyTime
	}
	listening, cancel := context.WithTimeout(ctx, p.StartedAt.Add(listenFor).Sub(e.now()))
	defer cancel()
	for {
		reply, err := replies.Next(listening)
		if err != nil {
			return nil //nolint:nilerr // Silence is ordinary, and the reconciler looks the payment up.
		}
		if p, err = e.recordLateReply(ctx, &owner.Value, remote, p, reply); err != nil || reply.Preimage != "" || !p.MayChange() {
			return err
		}
	}
}

func (e *Engine) recordLateReply(ctx context.Context, owner *account.Account, remote wallet.Remote, p *ledger.Payment, reply wallet.Reply) (*ledger.Payment, error) {
	// A reply is heard only once, so shutting down must not drop it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTime)
	defer cancel()
	// It may have failed and been retried since it was read. If this fails, the commit reads it again.
	if latest, err := ledger.Load(ctx, e.Store, p.AccountID, p.ID); err == nil {
		p = latest
	}
	heard := evidence{reply: &reply, errorReply: errorReplyOf(p, reply, e.now(), otherClock)}
	books := ledger.BooksOf(owner, p)
	err := e.recordEvidence(ctx, owner, books, p.RequestID, e.followUp(ctx, owner, remote, p, heard))
	return &books.Payment.Value, err
}
