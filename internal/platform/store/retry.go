package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	maxTries    = 200
	shortestTry = time.Millisecond
	maxWait     = 4 * time.Second
	// Past waitsInTries the wait doubles, up to waitCeiling or crowdInTries tries.
	waitCeiling  = 250 * time.Millisecond
	crowdInTries = 16
)

// waitsInTries are the first waits, counted in the time that one try takes. One
// conflict usually means a stale read, and a second a crowd. The waits then
// shrink, so that whoever has waited longest tries most often. If they grew,
// newcomers would go first, and an unlucky caller would wait for seconds.
var waitsInTries = [...]int{0, crowdInTries, 8, 4, 2, 1, 1, 1, 1, 1, 1, 1}

// Retry runs try until it returns something other than ErrConflict, with
// jittered waits between. Each try must decide from a fresh read.
func Retry(ctx context.Context, try func() error) error {
	oneTry, wait := maxWait, time.Duration(0)
	for tries := 1; ; tries++ {
		started := time.Now()
		err := try()
		if !errors.Is(err, ErrConflict) || tries == maxTries {
			return err
		}
		oneTry = min(oneTry, max(time.Since(started), shortestTry)) // A longer one waited for something else too.
		if tries <= len(waitsInTries) {
			wait = time.Duration(waitsInTries[tries-1]) * oneTry
		} else {
			wait = min(2*wait, max(waitCeiling, crowdInTries*oneTry))
		}
		wait = min(wait, maxWait)
		select {
		case <-time.After(wait/2 + jitter(wait/2)):
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
}

// jitter draws from the clock's nanoseconds, so a simulation with its own clock
// repeats exactly.
func jitter(limit time.Duration) time.Duration {
	noise := rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 0)) //nolint:gosec // It only spreads retries.
	return time.Duration(noise.Int64N(int64(limit) + 1))
}
