package store

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallersThatShareNothingTakeTurnsAtOneRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers, callsEach, trip = 16, 100, 10 * time.Millisecond
		var version atomic.Int64
		var running sync.WaitGroup
		took := make([]time.Duration, callers*callsEach)
		for caller := range callers {
			dice := rand.New(rand.NewPCG(1, uint64(caller))) //nolint:gosec // A seeded test.
			halfTrip := func() { time.Sleep(trip/4 + time.Duration(dice.Int64N(int64(trip/2)))) }
			try := func() error {
				halfTrip()
				read := version.Load()
				halfTrip()
				halfTrip()
				defer halfTrip()
				if !version.CompareAndSwap(read, read+1) {
					return ErrConflict
				}
				return nil
			}
			running.Go(func() {
				for call := range callsEach {
					started := time.Now()
					if err := Retry(context.Background(), try); err != nil {
						t.Error(err)
					}
					took[caller*callsEach+call] = time.Since(started)
				}
			})
		}
		running.Wait()
		slices.Sort(took)
		if p99, inTurn := took[len(took)*99/100], callers*2*trip; p99 > 3*inTurn {
			t.Errorf("the p99 is %v, and taking turns would be %v", p99, inTurn)
		}
	})
}
