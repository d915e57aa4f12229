package notify

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// Queuing has turns of its own, so that it never waits for a receiver.
	maxQueuingAtOnce = 16
	maxRoundsAtOnce  = 64
	maxDuePerRun     = 5000
)

// Courier delivers in the background, with one job for each channel that has
// something due. Couriers in any number of processes may run at once.
type Courier struct {
	service *Service
	ctx     context.Context //nolint:containedctx // It is the lifetime of the jobs.
	linger  time.Duration

	queuing, rounds chan struct{}
	running         sync.WaitGroup
	mu              sync.Mutex
	// jobs holds, for each running job, the signal to look again.
	jobs map[store.Key]chan struct{}
}

// NewCourier returns a courier whose jobs end with ctx. A job stays for its next
// round if that is due within linger, and otherwise leaves it to StartDue.
func (s *Service) NewCourier(ctx context.Context, linger time.Duration) *Courier {
	return &Courier{
		service: s, ctx: ctx, linger: linger, jobs: map[store.Key]chan struct{}{},
		queuing: make(chan struct{}, maxQueuingAtOnce), rounds: make(chan struct{}, maxRoundsAtOnce),
	}
}

// HandOff is Start, in the form that Service.HandOff takes.
func (c *Courier) HandOff(_ context.Context, accountID string, _ Type) { c.Start(accountID) }

// Start begins to deliver an account's new events, and returns at once.
func (c *Courier) Start(accountID string) {
	c.start(keyOf(accountID, newPrefix), c.queuing, func() (next time.Time, _ error) {
		channels, more, err := c.service.queueNew(c.ctx, accountID)
		if err != nil {
			return next, err
		}
		for _, record := range channels {
			if c.soon(record.Value.dueAt()) {
				c.startChannel(record.Key)
			}
		}
		if more {
			next = c.service.now()
		}
		return next, nil
	})
}

func (c *Courier) startChannel(key store.Key) {
	c.start(key, c.rounds, func() (time.Time, error) { return c.service.deliver(c.ctx, key) })
}

// StartDue begins to deliver whatever is due in any account. The schedule calls it.
func (c *Courier) StartDue() error {
	due := store.ListRange{List: dueList, Until: c.service.now(), Paging: store.Paging{Limit: store.MaxPageSize}}
	for range maxDuePerRun / store.MaxPageSize {
		page, err := c.service.Store.Listed(c.ctx, due)
		for _, key := range page.Items {
			if strings.HasPrefix(key.Sort, channelPrefix) {
				c.startChannel(key)
			} else {
				c.Start(accountOf(key))
			}
		}
		if due.Cursor = page.Next; err != nil || due.Cursor == "" {
			return err
		}
	}
	return nil
}

// Wait returns once no job runs.
func (c *Courier) Wait() { c.running.Wait() }

// Idle reports whether no job runs.
func (c *Courier) Idle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.jobs) == 0
}

func (c *Courier) soon(next time.Time) bool {
	return !next.IsZero() && next.Sub(c.service.now()) <= c.linger
}

// start runs step, in one of turns, for as long as it is due again soon. If the
// job with that key is running, it takes one more step instead.
func (c *Courier) start(key store.Key, turns chan struct{}, step func() (next time.Time, err error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if again, running := c.jobs[key]; running || c.ctx.Err() != nil {
		select {
		case again <- struct{}{}:
		default:
		}
		return
	}
	again := make(chan struct{}, 1)
	c.jobs[key] = again
	c.running.Go(func() {
		for {
			turns <- struct{}{}
			next, err := step()
			<-turns
			if err != nil {
				if next = (time.Time{}); c.ctx.Err() == nil {
					c.service.Log.ErrorContext(c.ctx, "notifications were left for the next run", "accountId", accountOf(key), "error", err)
				}
			}
			if !c.await(key, again, next) {
				return
			}
		}
	})
}

// await waits until a job has its next step to take, or else ends the job.
func (c *Courier) await(key store.Key, again chan struct{}, next time.Time) bool {
	soon := c.soon(next)
	c.mu.Lock()
	if c.ctx.Err() != nil || len(again) == 0 && !soon {
		delete(c.jobs, key)
		c.mu.Unlock()
		return false
	}
	c.mu.Unlock()
	var due <-chan time.Time
	if soon {
		due = time.After(next.Sub(c.service.now()))
	}
	select {
	case <-again:
	case <-due:
	case <-c.ctx.Done():
	}
	return true
}
