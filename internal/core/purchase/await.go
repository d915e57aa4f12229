package purchase

import (
	"context"
	"iter"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// handOffAgainAfter is when a call takes a job that has not started for lost.
	handOffAgainAfter = 5 * time.Second

	// longestWait is for a context with no deadline. answerTime is kept back from one.
	longestWait  = 25 * time.Second
	answerTime   = 3 * time.Second
	shortestPoll = time.Millisecond
	longestPoll  = 250 * time.Millisecond
)

// awaitOwn returns the outcome of the task that the call has just started, though another call's may take
// its place between two polls. It never starts the task again, or two calls could displace each other without end.
func (c *call) awaitOwn(ctx context.Context, t task) (exchange, error) {
	own, unrefused := c.delivery.Value.Latest, c.delivery.Value.Unrefused
	latest, err := c.await(ctx)
	switch d := &c.delivery.Value; {
	case err != nil:
	case d.Uncollected.ID == own.ID:
		return d.Uncollected, nil
	case t.servedBy(latest, own.Target):
		c.seen = latest.ID
		return latest, nil
	case t.deliveredIn(d):
		return d.DeliveredBy, nil
	case d.Unrefused == unrefused:
		own.State = refused
	default:
		own.State, own.Code, own.Problem = broken, fault.Conflict, "Another call of this URL took this one's place."
	}
	return own, err
}

// await returns the latest exchange once it has ended, or as it is when time is up.
func (c *call) await(ctx context.Context) (exchange, error) {
	latest, handOffAt := c.delivery.Value.Latest, time.Now().Add(handOffAgainAfter)
	if !latest.underWay(c.Now()) {
		return latest, nil
	}
	c.releaseRoom()
	for range polls(ctx) {
		if err := store.Load(ctx, c.Store, c.delivery, c.allowance); err != nil {
			return latest, err
		}
		if latest = c.delivery.Value.Latest; !latest.underWay(c.Now()) {
			break
		}
		if latest.State == queued && time.Now().After(handOffAt) {
			handOffAt = time.Now().Add(2 * handOffAgainAfter)
			c.handOff(ctx)
		}
	}
	return latest, nil
}

// polls yields at growing intervals, for as long as a call can wait and still answer.
func polls(ctx context.Context) iter.Seq[struct{}] {
	return func(yield func(struct{}) bool) {
		started, patience := time.Now(), longestWait
		if deadline, ok := ctx.Deadline(); ok {
			patience = time.Until(deadline) - answerTime
		}
		for time.Since(started) < patience {
			select {
			case <-time.After(min(max(time.Since(started)/4, shortestPoll), longestPoll)):
			case <-ctx.Done():
				return
			}
			if !yield(struct{}{}) {
				return
			}
		}
	}
}
