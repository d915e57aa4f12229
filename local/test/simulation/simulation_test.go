package simulation_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

const quickBatch = 1000

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed to run")
	payments  = flag.Int("payments", quickBatch, "run seeds until this many payments were sent")
)

func simulate(t *testing.T, seed uint64, bursts int) (seen tally) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, seed)
		w.run(bursts)
		seen = w.model.seen
	})
	return seen
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	var (
		mu      sync.Mutex
		total   = tally{}
		seeds   atomic.Uint64
		workers sync.WaitGroup
	)
	enough := func() bool {
		mu.Lock()
		defer mu.Unlock()
		return total[paymentSent] >= *payments || t.Failed()
	}
	for range 2 {
		workers.Go(func() {
			for !enough() {
				seed := *firstSeed + seeds.Add(1) - 1
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					seen := simulate(t, seed, 8)
					mu.Lock()
					defer mu.Unlock()
					for event, count := range seen {
						total[event] += count
					}
				})
			}
		})
	}
	workers.Wait()

	t.Logf("%d seeds from %d", seeds.Load(), *firstSeed)
	for _, event := range slices.Sorted(maps.Keys(total)) {
		t.Logf("%9d %s", total[event], event)
	}
	// A simulation that never meets a case says nothing about it.
	for _, event := range mustMeet {
		if total[event] == 0 && *payments >= quickBatch && !t.Failed() {
			t.Errorf("no seed met %q", event)
		}
	}
}

var mustMeet = []string{
	"crash before commit", "crash after commit", "crash before publish", "crash after publish",
	"commit's answer lost", "commit lands late", "injected conflict", "reply lost", "request lost",
	"PENDING to SUCCEEDED", "PENDING to FAILED", "PENDING to UNKNOWN", "UNKNOWN to SUCCEEDED", "UNKNOWN to FAILED",
	"FAILED to SUCCEEDED", "AWAITING_APPROVAL to PENDING", "AWAITING_APPROVAL to FAILED", "hash tried again",
	"refused BUDGET_EXCEEDED", "refused POSSIBLE_DUPLICATE", "refused POLICY_DENIED", "refused FORBIDDEN",
}

func TestASeedRepeatsItsRun(t *testing.T) {
	first, second := simulate(t, *firstSeed, 1), simulate(t, *firstSeed, 1)
	if !maps.Equal(first, second) {
		t.Errorf("two runs of one seed differ:\n%v\n%v", first, second)
	}
	if other := simulate(t, *firstSeed+1, 1); maps.Equal(first, other) {
		t.Error("two seeds gave one run")
	}
}
