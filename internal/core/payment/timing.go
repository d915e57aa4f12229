package payment

import (
	"context"
	"time"
)

const (
	// callTime is the deadline of a call whose context brings none.
	callTime = 28 * time.Second
	// minTimeToStart must be left of the deadline for a payment to start.
	minTimeToStart = 5 * time.Second
	// admitTime is kept back, before that, to commit a payment once its wallet has answered.
	admitTime = time.Second
	// recordingTime is kept back from every wait, to commit what was learnt.
	recordingTime = 2 * time.Second
	// recheckTime bounds the lookups that a caller waits for.
	recheckTime = 8 * time.Second
	// confirmTime bounds the lookup that follows a preimage or a refusal.
	confirmTime = 4 * time.Second
	// handOffAfter is when a call that still waits gets a second listener.
	handOffAfter = 3 * time.Second
	// handOffOverlap is how long a call goes on listening while that one starts.
	handOffOverlap = time.Second
	// secondReplyTime is how long after its start a payment that got an early
	// error is listened for. Core Lightning goes on trying for a minute.
	secondReplyTime = 90 * time.Second
	// lateReplyTime is how long after its call a reply is still heard.
	lateReplyTime = 3 * time.Minute
	// relayRefusalGrace is how long a request that a relay refused may take to
	// show at the wallet. Only after it does "no record" mean anything.
	relayRefusalGrace = 10 * time.Second
	// The clock of a wallet's records may be this far behind that of its replies.
	// The narrow margin applies when the wallet also says that it did not try.
	narrowClockMargin = 3 * time.Second
	wideClockMargin   = 10 * time.Minute
)

func deadlineOf(ctx context.Context) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return deadline
	}
	return time.Now().Add(callTime)
}

// withTimeReserve returns a context that ends with spare time left of ctx's deadline,
// or after longest if that is sooner.
func withTimeReserve(ctx context.Context, spare, longest time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, min(longest, time.Until(deadlineOf(ctx))-spare))
}

// withoutHangUp keeps ctx's deadline but outlives a caller that hangs up.
func withoutHangUp(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadline(context.WithoutCancel(ctx), deadlineOf(ctx))
}

// sleep returns ctx's error if that ends first.
func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
