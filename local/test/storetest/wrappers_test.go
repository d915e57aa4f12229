package storetest

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

func TestCounterCountsOverlappingCallsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := &Faulty{Store: NewMemory(), Decide: func([]store.Write) Fault { time.Sleep(time.Second); return NoFault }}
		counter := &Counter{Store: slow}
		get(t, counter)
		var running sync.WaitGroup
		for _, sort := range []string{"a", "b", "c"} {
			running.Go(func() { commit(t, counter, create("p", sort)) })
		}
		running.Wait()
		get(t, counter)
		if first, second := counter.Take(), counter.Take(); first != 3 || second != 0 {
			t.Errorf("got %d then %d, want 3 then 0", first, second)
		}
	})
}

func TestEachInjectedFaultAppliesOrDropsTheCommit(t *testing.T) {
	for fault, want := range map[Fault]struct {
		err     error
		version store.Version
	}{NoFault: {nil, 1}, Conflict: {store.ErrConflict, 0}, FailBefore: {ErrInjected, 0}, LoseAnswer: {ErrInjected, 1}} {
		faulty, write := &Faulty{Store: NewMemory()}, create("p", "a")
		faulty.Inject(fault)
		err := faulty.Commit(t.Context(), write)
		if version := get(t, faulty, write.Item.Key)[0].Version; !errors.Is(err, want.err) || version != want.version {
			t.Errorf("fault %d gave %v and version %d, want %v", fault, err, version, want)
		}
		commit(t, faulty, create("p", "the fault is used up"))
	}
}
