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

// A run of quickBatch payments goes on, up to longestBatch, until it has met each case of mustMeet.
const quickBatch, longestBatch = 1000, 5000

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed to run")
	payments  = flag.Int("payments", quickBatch, "run seeds until this many payments were sent")
	keepGoing = flag.Bool("keep-going", false, "run further seeds after one has failed")
)

func simulate(t *testing.T, seed uint64, rounds int) (seen counts) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, seed)
		w.run(rounds)
		seen = w.oracle.counts
	})
	return seen
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	var (
		mu      sync.Mutex
		total   = counts{}
		seeds   atomic.Uint64
		workers sync.WaitGroup
	)
	enough := func() bool {
		mu.Lock()
		defer mu.Unlock()
		needsMore := *payments >= quickBatch && total[paymentSent] < longestBatch && len(total.unmet()) > 0
		return total[paymentSent] >= *payments && !needsMore || t.Failed() && !*keepGoing
	}
	for range 2 {
		workers.Go(func() {
			for !enough() {
				seed := *firstSeed + seeds.Add(1) - 1
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					seen := simulate(t, seed, 4)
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
	if unmet := total.unmet(); len(unmet) > 0 && *payments >= quickBatch && !t.Failed() {
		t.Errorf("no seed met %q", unmet)
	}
}

func (c counts) unmet() []string {
	return slices.DeleteFunc(slices.Clone(mustMeet), func(event string) bool { return c[event] > 0 })
}

var mustMeet = []string{
	"crash before commit", "crash after commit", "crash before publish", "crash after publish",
	"commit's answer lost", "commit lands late", "injected conflict",
	"reply lost", "request lost", "relay refuses truly", "relay refuses and forwards", "relay repeats a request",
	"costly route hint", "fee known late", "no fee in the reply", "errors before the reply",
	"recorded as failed, then settled", "recorded as settled, then failed",
	"connection replaced", "two connections replaced at once", "owner pays outside", "owner has the agent try again",
	"retry of the same invoice", "retry of the same key", "retry of the same send within ten minutes",
	"PENDING to SUCCEEDED", "PENDING to FAILED", "PENDING to UNKNOWN", "UNKNOWN to SUCCEEDED", "UNKNOWN to FAILED",
	"started on a grant", "FAILED to SUCCEEDED", "SUCCEEDED to FAILED", "AWAITING_APPROVAL to PENDING", "AWAITING_APPROVAL to FAILED",
	"evidence: noRecord", "evidence: paidOutside", "evidence: payeeSaysPaid", "evidence: ownerSaysPaid", "evidence: ownerSaysFailed",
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
