package storetest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// ErrInjected is the error of a store that is down or whose answer was lost.
var ErrInjected = errors.New("storetest: injected failure")

// Fault is what happens to one commit.
type Fault int

// The faults.
const (
	// NoFault lets the commit through.
	NoFault Fault = iota
	// Conflict applies nothing and returns store.ErrConflict.
	Conflict
	// FailBefore applies nothing and returns ErrInjected.
	FailBefore
	// LoseAnswer lets the commit through, then returns ErrInjected whatever happened.
	LoseAnswer
)

// Faulty wraps a store and makes it fail.
type Faulty struct {
	Store store.Store
	// Decide, if set, picks the fault of each commit that Inject has none for.
	// It runs just before the commit, so it can also change Store behind its back.
	Decide func(writes []store.Write) Fault
	// Down makes every call return ErrInjected.
	Down atomic.Bool

	mu     sync.Mutex
	queued []Fault
}

// Inject queues one fault for each of the next commits.
func (f *Faulty) Inject(faults ...Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.queued = append(f.queued, faults...)
}

func (f *Faulty) next(writes []store.Write) Fault {
	if f.Down.Load() {
		return FailBefore
	}
	f.mu.Lock()
	if len(f.queued) > 0 {
		defer f.mu.Unlock()
		fault := f.queued[0]
		f.queued = f.queued[1:]
		return fault
	}
	f.mu.Unlock()
	if f.Decide == nil {
		return NoFault
	}
	return f.Decide(writes)
}

// Commit implements store.Store.
func (f *Faulty) Commit(ctx context.Context, writes ...store.Write) error {
	switch f.next(writes) {
	case Conflict:
		return store.ErrConflict
	case FailBefore:
		return ErrInjected
	case LoseAnswer:
		_ = f.Store.Commit(ctx, writes...)
		return ErrInjected
	default:
		return f.Store.Commit(ctx, writes...)
	}
}

// Get implements store.Store.
func (f *Faulty) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	if f.Down.Load() {
		return nil, ErrInjected
	}
	return f.Store.Get(ctx, keys...)
}

// Query implements store.Store.
func (f *Faulty) Query(ctx context.Context, r store.Range) (store.Page[store.Item], error) {
	if f.Down.Load() {
		return store.Page[store.Item]{}, ErrInjected
	}
	return f.Store.Query(ctx, r)
}

// Add implements store.Store.
func (f *Faulty) Add(ctx context.Context, key store.Key, n int64, expiresAt time.Time) (int64, error) {
	if f.Down.Load() {
		return 0, ErrInjected
	}
	return f.Store.Add(ctx, key, n, expiresAt)
}

// Listed implements store.Store.
func (f *Faulty) Listed(ctx context.Context, r store.ListRange) (store.Page[store.Key], error) {
	if f.Down.Load() {
		return store.Page[store.Key]{}, ErrInjected
	}
	return f.Store.Listed(ctx, r)
}
