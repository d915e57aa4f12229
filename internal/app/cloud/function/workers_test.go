package function

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestHandOffsShareAFewInvocationsAndEachStartsAtOnce(t *testing.T) {
	const limit, invocationTime = 2, 890 * time.Second
	rapid.Check(t, func(r *rapid.T) {
		seconds := rapid.SampledFrom([]int{0, 0, 1, 5, 210, 390})
		pauses, lengths := rapid.SliceOfN(seconds, 12, 12).Draw(r, "pauses"), rapid.SliceOfN(seconds, 12, 12).Draw(r, "lengths")
		var mu sync.Mutex
		var invocations, most int
		done := map[int]int{}
		count := func(change int) {
			mu.Lock()
			defer mu.Unlock()
			invocations += change
		}
		synctest.Test(t, func(t *testing.T) {
			sentAt := make([]time.Time, len(pauses))
			ws := workers{store: storetest.NewMemory(), log: slog.New(slog.DiscardHandler), limit: limit, idle: func() bool { return true }}
			ws.run = func(ctx context.Context, job reconcileEvent) error {
				i, _ := strconv.Atoi(job.Deliver)
				waited := time.Since(sentAt[i])
				time.Sleep(time.Duration(lengths[i]) * time.Second)
				mu.Lock()
				defer mu.Unlock()
				if waited < time.Second && ctx.Err() == nil {
					done[i]++
				}
				return nil
			}
			var all sync.WaitGroup
			for i, pause := range pauses {
				time.Sleep(time.Duration(pause) * time.Second)
				sentAt[i] = time.Now()
				count(1)
				all.Go(func() {
					defer count(-1)
					ctx, cancel := context.WithTimeout(t.Context(), invocationTime)
					defer cancel()
					if err := ws.take(ctx, reconcileEvent{Deliver: strconv.Itoa(i)}); err != nil {
						t.Error(err)
					}
				})
				time.Sleep(100 * time.Millisecond)
				mu.Lock()
				most = max(most, invocations)
				mu.Unlock()
			}
			all.Wait()
		})
		for i := range pauses {
			if done[i] != 1 {
				r.Fatalf("job %d was done in time %d times", i, done[i])
			}
		}
		if most > 2*limit {
			r.Fatalf("%d invocations ran at once", most)
		}
	})
}

func TestADeadWorkersJobsGoToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done sync.Map
		ws := workers{store: storetest.NewMemory(), limit: 1, idle: func() bool { return true }}
		ws.run = func(_ context.Context, job reconcileEvent) error {
			done.Store(job.Deliver, true)
			return nil
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if joined, err := (&worker{workers: ws, id: "dead"}).join(ctx, reconcileEvent{}); !joined {
			t.Fatal(err)
		}
		for _, name := range []string{"left waiting", "next"} {
			if err := ws.take(ctx, reconcileEvent{Deliver: name}); err != nil {
				t.Fatal(err)
			}
			if _, ran := done.Load("left waiting"); ran != (name == "next") {
				t.Errorf("after %q, the waiting job has run: %v", name, ran)
			}
			time.Sleep(leaseTime + time.Second)
		}
	})
}
