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
	// recordingTime is kept back from every wait, to commit what was learnt.
	recordingTime = 2 * time.Second
	// recheckTime bounds the lookups that a caller waits for.
	recheckTime = 8 * time.Second
	// handOffAfter is when a call that still waits gets a second listener.
	handOffAfter = 3 * time.Second
	// lateReplyTime is how long after its call a reply is still heard.
	lateReplyTime = 3 * time.Minute
	// requestLifetime lets a wallet drop a request that reaches it very late.
	// Not all wallets do, so its passing proves nothing.
	requestLifetime = 2 * time.Minute
	// reconcileTime is how long an unresolved payment is looked up unprompted.
	reconcileTime = 14 * 24 * time.Hour
)

func deadlineOf(ctx context.Context) time.Time {
	if deadline, ok := ctx.Deadline(); ok {
		return deadline
	}
	return time.Now().Add(callTime)
}

// leaving returns a context that ends with spare time left of ctx's deadline,
// or after longest if that is sooner.
func leaving(ctx context.Context, spare, longest time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, min(longest, time.Until(deadlineOf(ctx))-spare))
}

// detached keeps ctx's deadline but outlives a caller that hangs up.
func detached(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadline(context.WithoutCancel(ctx), deadlineOf(ctx))
}
