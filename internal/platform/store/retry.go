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
	// The wait doubles up to backoffCeiling. On a slow store it goes on until it is
	// as long as backoffInTries tries, so that so many callers can take turns.
	backoffInTries = 16
	backoffCeiling = 250 * time.Millisecond
	maxBackoff     = 4 * time.Second
)

// Retry runs try until it returns something other than ErrConflict, with
// jittered waits between. Each try must decide from a fresh read.
func Retry(ctx context.Context, try func() error) error {
	backoff := time.Duration(0) // The first retry is immediate, since one conflict usually means a stale read.
	for tries := 1; ; tries++ {
		started := time.Now()
		err := try()
		if !errors.Is(err, ErrConflict) || tries == maxTries {
			return err
		}
		took := time.Since(started)
		select {
		case <-time.After(jitter(backoff)):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		backoff = min(2*max(backoff, firstBackoff, took), max(backoffCeiling, backoffInTries*took), maxBackoff)
	}
}

// jitter draws from the clock's nanoseconds, so a simulation with its own clock
// repeats exactly.
func jitter(limit time.Duration) time.Duration {
	noise := rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 0)) //nolint:gosec // It only spreads retries.
	return time.Duration(noise.Int64N(int64(limit) + 1))
}
