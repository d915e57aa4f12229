package storetest

import (
	"context"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Counter wraps a store and counts its round trips in sequence: the longest
// chain of calls of which each began after the one before had ended.
type Counter struct {
	Store store.Store

	mu    sync.Mutex
	trips int
}

// Take returns the round trips since it was last called.
func (c *Counter) Take() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	trips := c.trips
	c.trips = 0
	return trips
}

func (c *Counter) begin() (end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	depth := c.trips + 1
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.trips = max(c.trips, depth)
	}
}

// Get implements store.Store.
func (c *Counter) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	defer c.begin()()
	return c.Store.Get(ctx, keys...)
}

// Query implements store.Store.
func (c *Counter) Query(ctx context.Context, r store.Range) (store.Page[store.Item], error) {
	defer c.begin()()
	return c.Store.Query(ctx, r)
}

// Commit implements store.Store.
func (c *Counter) Commit(ctx context.Context, writes ...store.Write) error {
	defer c.begin()()
	return c.Store.Commit(ctx, writes...)
}

// Add implements store.Store.
func (c *Counter) Add(ctx context.Context, key store.Key, n int64, expiresAt time.Time) (int64, error) {
	defer c.begin()()
	return c.Store.Add(ctx, key, n, expiresAt)
}

// Listed implements store.Store.
func (c *Counter) Listed(ctx context.Context, r store.ListRange) (store.Page[store.Key], error) {
	defer c.begin()()
	return c.Store.Listed(ctx, r)
}
