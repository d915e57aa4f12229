package memory

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

var testLimits = Limits{Total: 100, Share: 50, Strangers: 30, StrangerShare: 20, Wait: time.Second}

func TestRoomIsGivenExactlyWhenEveryLimitAllows(t *testing.T) {
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	holders := []Holder{Account("a"), Account("b"), Account("c"), {Name: "x", Stranger: true}, {Name: "y", Stranger: true}}
	rapid.Check(t, func(t *rapid.T) {
		ceiling := NewCeiling(testLimits)
		held, class := map[Holder]int64{}, map[bool]int64{}
		var releases []func()
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			if len(releases) > 0 && rapid.IntRange(0, 3).Draw(t, "action") == 0 {
				releases[0]()
				releases = releases[1:]
				continue
			}
			holder, size := rapid.SampledFrom(holders).Draw(t, "holder"), rapid.Int64Range(1, 20).Draw(t, "size")
			fits := class[true]+class[false]+size <= 100 && held[holder]+size <= 50 && (!holder.Stranger || held[holder]+size <= 20 && class[true]+size <= 30)
			release, err := ceiling.Reserve(impatient, holder, size)
			if fits != (err == nil) {
				t.Fatalf("%d for %v beside %v: %v", size, holder, held, err)
			}
			if fits {
				held[holder], class[holder.Stranger] = held[holder]+size, class[holder.Stranger]+size
				releases = append(releases, func() {
					release()
					release()
					held[holder], class[holder.Stranger] = held[holder]-size, class[holder.Stranger]-size
				})
			}
		}
		for _, release := range releases {
			release()
		}
		if len(ceiling.shares) > 0 {
			t.Fatalf("%d shares outlast their reservations", len(ceiling.shares))
		}
	})
}

func TestAFloodWaitsBehindItselfAndIsThenRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ceiling, started := NewCeiling(testLimits), time.Now()
		release, _ := ceiling.Reserve(t.Context(), Account("flooder"), 50)
		outcomes := make(chan error)
		for range 2 {
			go func() {
				_, err := ceiling.Reserve(t.Context(), Account("flooder"), 50)
				outcomes <- err
			}()
		}
		synctest.Wait()
		if _, err := ceiling.Reserve(t.Context(), Account("other"), 50); err != nil || time.Since(started) > 0 {
			t.Errorf("another account waited %s: %v", time.Since(started), err)
		}
		release()
		if first, second := <-outcomes, <-outcomes; first != nil || !errors.Is(second, ErrBusy) || time.Since(started) != time.Second {
			t.Errorf("after %s: %v, then %v", time.Since(started), first, second)
		}
	})
}

func TestAHolderCannotQueueWithoutEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ceiling := NewCeiling(testLimits)
		for range maxPerHolder {
			go func() { _, _ = ceiling.Reserve(t.Context(), Account("flooder"), 50) }()
		}
		synctest.Wait()
		started := time.Now()
		if _, err := ceiling.Reserve(t.Context(), Account("flooder"), 1); !errors.Is(err, ErrBusy) || time.Since(started) > 0 {
			t.Errorf("after %s: %v", time.Since(started), err)
		}
	})
}
