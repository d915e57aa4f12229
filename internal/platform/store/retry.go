package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	maxTries     = 200
	firstBackoff = 2 * time.Millisecond
	maxBackoff   = 250 * time.Millisecond
)

// Retry runs try until it returns something other than ErrConflict, with
// jittered waits between. Each try must decide from a fresh read.
func Retry(ctx context.Context, try func() error) error {
	backoff := time.Duration(0) // A lone conflict is usually a stale read, not a crowd.
	for tries := 1; ; tries++ {
		err := try()
		if !errors.Is(err, ErrConflict) || tries == maxTries {
			return err
		}
		select {
		case <-time.After(jitter(backoff)):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		backoff = min(max(2*backoff, firstBackoff), maxBackoff)
	}
}

// jitter draws from the clock's nanoseconds, so a simulation with its own clock
// repeats exactly.
func jitter(limit time.Duration) time.Duration {
	noise := rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 0)) //nolint:gosec // It only spreads retries.
	return time.Duration(noise.Int64N(int64(limit) + 1))
}
