// Package memory bounds what one process holds for work in flight. Work
// reserves room under a Ceiling before it takes the memory, and past the
// ceiling it waits or is refused.
package memory

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// ErrBusy is the refusal of work for which no room came free in time.
var ErrBusy = fault.New(fault.RateLimited, "Satchel has too much work in flight to take this on. Send fewer or smaller requests at once, and try again in a few seconds.").
	Plainly("Satchel is busy. Try again in a few seconds.").After(2 * time.Second)

// maxPerHolder bounds one holder's reservations, held and waiting, since a
// request that waits still takes one of the server's connections.
const maxPerHolder = 320

// Holder is whose share a reservation counts against. The zero Holder is the
// instance's own background work.
type Holder struct {
	Name string
	// Stranger marks a name that costs nothing to come by, such as an IP address.
	Stranger bool
}

// Limits are in the unit of the reservations, usually bytes.
type Limits struct {
	Total int64
	// Share is the most for one holder.
	Share int64
	// Strangers is the most for all strangers together, and StrangerShare for one.
	Strangers, StrangerShare int64
	// Wait is how long a reservation waits for room.
	Wait time.Duration
}

// Ceiling hands out room in order of arrival. A holder waits for its own share
// first, so its flood never queues ahead of others.
//
// Work must not wait for room under a ceiling while it holds room there, and
// must take different ceilings in one order.
type Ceiling struct {
	limits           Limits
	total, strangers *semaphore.Weighted

	mu     sync.Mutex
	shares map[Holder]*share
}

type share struct {
	room *semaphore.Weighted
	// users counts reservations, held or waiting. The last one removes the share.
	users int
}

// NewCeiling returns a ceiling with all its room free.
func NewCeiling(limits Limits) *Ceiling {
	return &Ceiling{
		limits: limits, shares: map[Holder]*share{},
		total: semaphore.NewWeighted(limits.Total), strangers: semaphore.NewWeighted(limits.Strangers),
	}
}

// Reserve waits for room, or fails with ErrBusy. A size above the holder's share
// takes all of that share. release may be called more than once.
func (c *Ceiling) Reserve(ctx context.Context, holder Holder, size int64) (release func(), err error) {
	most := c.limits.Share
	if holder.Stranger {
		most = c.limits.StrangerShare
	}
	size = min(size, most)
	own := c.join(holder, most)
	if own == nil {
		return nil, ErrBusy
	}
	levels := []*semaphore.Weighted{own, c.total}
	if holder.Stranger {
		levels = []*semaphore.Weighted{own, c.strangers, c.total}
	}
	taken, until := 0, time.Now().Add(c.limits.Wait)
	release = sync.OnceFunc(func() {
		for _, level := range levels[:taken] {
			level.Release(size)
		}
		c.leave(holder)
	})
	for _, level := range levels {
		if !level.TryAcquire(size) && !await(ctx, level, size, until) {
			release()
			return nil, ErrBusy
		}
		taken++
	}
	return release, nil
}

func await(ctx context.Context, level *semaphore.Weighted, size int64, until time.Time) bool {
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	return level.Acquire(ctx, size) == nil
}

// join returns the holder's share, or nil if it has maxPerHolder reservations.
func (c *Ceiling) join(holder Holder, size int64) *semaphore.Weighted {
	c.mu.Lock()
	defer c.mu.Unlock()
	own := c.shares[holder]
	if own == nil {
		own = &share{room: semaphore.NewWeighted(size)}
		c.shares[holder] = own
	}
	if own.users == maxPerHolder {
		return nil
	}
	own.users++
	return own.room
}

func (c *Ceiling) leave(holder Holder) {
	c.mu.Lock()
	defer c.mu.Unlock()
	own := c.shares[holder]
	if own.users--; own.users == 0 {
		delete(c.shares, holder)
	}
}
