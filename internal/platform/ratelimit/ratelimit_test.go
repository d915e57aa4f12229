package ratelimit

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

var noon = time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)

func atNoon() time.Time { return noon }

func TestProcessesShareTheLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shared, limit := storetest.NewMemory(), PerMinute(rapid.IntRange(1, 120).Draw(t, "count"))
		processes := []*Limiter{{Store: shared, Now: atNoon}, {Store: shared, Now: atNoon}, {Store: shared, Now: atNoon}}
		maxCost := rapid.SampledFrom([]int{1, 20}).Draw(t, "maxCost")
		passed := 0
		for range 2 * limit.Count {
			cost := rapid.IntRange(1, maxCost).Draw(t, "cost")
			if processes[rapid.IntRange(0, 2).Draw(t, "process")].Take(context.Background(), "key", cost, limit) == nil {
				passed += cost
			}
		}
		strandedAtMost := 2 * (max(limit.Count/blocksPerLimit, 1) - 1)
		if passed > limit.Count || maxCost == 1 && passed < limit.Count-strandedAtMost {
			t.Fatalf("%d passed", passed)
		}
	})
}

func TestConcurrentCallersGetExactlyTheLimit(t *testing.T) {
	storetest.Each(t, func(t *testing.T, shared store.Store) {
		now := time.Now()
		clock := func() time.Time { return now }
		processes := []*Limiter{{Store: shared, Now: clock}, {Store: shared, Now: clock}}
		var passed atomic.Int32
		var callers sync.WaitGroup
		for i := range 40 {
			callers.Go(func() {
				if processes[i%2].Take(t.Context(), "key", 1, PerMinute(10)) == nil {
					passed.Add(1)
				}
			})
		}
		callers.Wait()
		if passed.Load() != 10 {
			t.Errorf("%d passed, want 10", passed.Load())
		}
	})
}

func TestMostRequestsWriteNothingAndARefusalSaysWhenToReturn(t *testing.T) {
	now := noon.Add(44500 * time.Millisecond)
	counter := &storetest.Counter{Store: storetest.NewMemory()}
	limiter := &Limiter{Store: counter, Now: func() time.Time { return now }}
	var err error
	for i := range 1000 {
		if err = limiter.Take(t.Context(), "key", 1, PerMinute(300)); (err == nil) != (i < 300) {
			t.Fatalf("request %d: %v", i, err)
		}
	}
	if writes := counter.Take(); writes > 25 {
		t.Errorf("%d writes", writes)
	}
	if !fault.Is(err, fault.RateLimited) || fault.From(err).RetryAfter != 16*time.Second {
		t.Fatalf("refusal: %#v", err)
	}
	if err := limiter.Take(t.Context(), "other key", 1, PerMinute(300)); err != nil {
		t.Errorf("another key: %v", err)
	}
	now = now.Add(fault.From(err).RetryAfter)
	if err := limiter.Take(t.Context(), "key", 1, PerMinute(300)); err != nil {
		t.Errorf("after the wait: %v", err)
	}
}

func TestABurstAcrossNewProcessesStrandsLittle(t *testing.T) {
	for requestsEach, processes := range map[int]int{1: 300, 3: 75, 10: 18} {
		shared := storetest.NewMemory()
		for p := range processes {
			limiter := &Limiter{Store: shared, Now: atNoon}
			for range requestsEach {
				if err := limiter.Take(t.Context(), "key", 1, PerMinute(300)); err != nil {
					t.Fatalf("process %d, at %d requests each: %v", p, requestsEach, err)
				}
			}
		}
	}
}

func TestAStoreFailureIsNotARefusal(t *testing.T) {
	failing := &storetest.Faulty{Store: storetest.NewMemory()}
	failing.Down.Store(true)
	err := (&Limiter{Store: failing, Now: atNoon}).Take(t.Context(), "key", 1, PerMinute(1))
	if !errors.Is(err, storetest.ErrInjected) || fault.Is(err, fault.RateLimited) {
		t.Errorf("Take = %v", err)
	}
}

func TestManyKeysNeitherGrowMemoryNorResetALimit(t *testing.T) {
	limiter := &Limiter{Store: storetest.NewMemory(), Now: atNoon}
	for i := range maxLeases + 100 {
		if err := limiter.Take(t.Context(), strconv.Itoa(i), 1, PerMinute(1)); err != nil {
			t.Fatal(err)
		}
	}
	if err := limiter.Take(t.Context(), "0", 1, PerMinute(1)); limiter.leases.Len() != maxLeases || !fault.Is(err, fault.RateLimited) {
		t.Errorf("%d leases; the forgotten key got %v", limiter.leases.Len(), err)
	}
}
