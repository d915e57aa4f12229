package e2e

import (
	"sync"
	"testing"
	"time"
)

// Patience is how long Eventually waits: long, for a loaded machine.
const Patience = 60 * time.Second

// Eventually polls until done reports true, and fails the test after Patience.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline, pause := time.Now().Add(Patience), time.Millisecond; !done(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

// Together runs do count times at once, and returns the results in order.
func Together[T any](count int, do func(i int) T) []T {
	results := make([]T, count)
	var running sync.WaitGroup
	for i := range results {
		running.Go(func() { results[i] = do(i) })
	}
	running.Wait()
	return results
}
