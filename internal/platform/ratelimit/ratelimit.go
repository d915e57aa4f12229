// Package ratelimit counts requests across all the processes of an instance.
//
// A process leases permits from a shared counter in blocks, so most requests
// write nothing. No more than the limit ever passes in one window. Permits
// that one process leased are lost to the others, so a block is no larger than
// what the process has lately used, nor than a twentieth of the limit. Limits
// below 40 are exact.
package ratelimit

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	blocksPerLimit = 20
	maxLeases      = 10_000
	day            = 24 * time.Hour
)

// Limit allows Count permits in each window of length Per.
type Limit struct {
	Count int
	Per   time.Duration
}

// PerMinute is a Limit of count permits a minute.
func PerMinute(count int) Limit { return Limit{Count: count, Per: time.Minute} }

// PerDay is a Limit of count permits on each day in UTC.
func PerDay(count int) Limit { return Limit{Count: count, Per: day} }

// Limiter is safe for concurrent use.
type Limiter struct {
	Store store.Store
	Now   func() time.Time

	mu     sync.Mutex
	leases *simplelru.LRU[leaseKey, *lease]
}

// leaseKey holds a hash, so a caller's text sets the size of neither a lease nor a counter.
type leaseKey struct {
	hash  [sha256.Size]byte
	limit Limit
}

// lease is what this process holds of one key's current window.
type lease struct {
	mu      sync.Mutex
	start   time.Time
	permits int
	// demand is what was used in this window, plus half the demand of the one before.
	demand int
	// drained means that the shared counter has no more to give.
	drained bool
}

// Take uses cost of key's permits, or fails with RATE_LIMITED and the time to
// wait. A failure of the store is returned as it is.
func (l *Limiter) Take(ctx context.Context, key string, cost int, limit Limit) error {
	id := leaseKey{sha256.Sum256([]byte(key)), limit}
	held := l.lease(id)
	held.mu.Lock()
	defer held.mu.Unlock()

	now := l.Now()
	if start := now.Truncate(limit.Per); !start.Equal(held.start) {
		if held.demand /= 2; start.Sub(held.start) != limit.Per {
			held.demand = 0
		}
		held.start, held.permits, held.drained = start, 0, false
	}
	end := held.start.Add(limit.Per)
	if held.permits < cost && !held.drained && cost <= limit.Count {
		block := max(cost-held.permits, min(held.demand, limit.Count/blocksPerLimit))
		sum, err := l.Store.Add(ctx, id.counter(held.start), int64(block), end.Add(limit.Per))
		if err != nil {
			return fmt.Errorf("lease permits: %w", err)
		}
		excess := max(int(sum)-limit.Count, 0)
		held.permits += max(block-excess, 0)
		held.drained = int(sum) >= limit.Count
	}
	if held.permits < cost {
		wait := (end.Sub(now) + time.Second - 1).Truncate(time.Second)
		return fault.New(fault.RateLimited, "Too many requests: the limit is %d %s. Try again in %s.", limit.Count, per(limit.Per), inWords(wait)).After(wait)
	}
	held.permits -= cost
	held.demand += cost
	return nil
}

func (l *Limiter) lease(id leaseKey) *lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.leases == nil {
		l.leases, _ = simplelru.NewLRU[leaseKey, *lease](maxLeases, nil) // Fails only for a size below one.
	}
	held, ok := l.leases.Get(id)
	if !ok {
		held = &lease{}
		l.leases.Add(id, held)
	}
	return held
}

func (k leaseKey) counter(start time.Time) store.Key {
	return store.Key{
		Partition: "rate#" + base64.RawURLEncoding.EncodeToString(k.hash[:18]),
		Sort:      strconv.FormatInt(start.Unix(), 10) + "+" + k.limit.Per.String(),
	}
}

func per(window time.Duration) string {
	switch window {
	case time.Minute:
		return "a minute"
	case time.Hour:
		return "an hour"
	case day:
		return "a day"
	default:
		return "every " + inWords(window)
	}
}

// inWords rounds a time up to whole seconds, minutes or hours.
func inWords(d time.Duration) string {
	unit, name := time.Second, "second"
	if d >= 2*time.Hour {
		unit, name = time.Hour, "hour"
	} else if d >= 2*time.Minute {
		unit, name = time.Minute, "minute"
	}
	if d > unit {
		name += "s"
	}
	return fmt.Sprintf("%d %s", (d+unit-1)/unit, name)
}
