package memory

import (
	"context"
	"sync"
)

// Work is one request or one background job: who it is for, and the room that
// it keeps until it ends. A nil Work is the instance's own, and keeps nothing.
type Work struct {
	mu     sync.Mutex
	holder Holder
	kept   map[*Ceiling]func()
	ended  bool
}

type workKey struct{}

// Begin starts work for a holder. The caller must End it.
func Begin(ctx context.Context, holder Holder) (context.Context, *Work) {
	work := &Work{holder: holder}
	return context.WithValue(ctx, workKey{}, work), work
}

// WorkOf returns the work that ctx belongs to, or nil.
func WorkOf(ctx context.Context) *Work {
	work, _ := ctx.Value(workKey{}).(*Work)
	return work
}

// Account is the holder of an account's work.
func Account(id string) Holder { return Holder{Name: "account:" + id} }

// Owner is the holder of what an account's owner does in a browser.
func Owner(accountID string) Holder { return Holder{Name: "owner:" + accountID} }

// Holder returns who the work is for.
func (w *Work) Holder() Holder {
	if w == nil {
		return Holder{}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.holder
}

// SetHolder names who later reservations are for, once a caller is known.
func (w *Work) SetHolder(holder Holder) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holder = holder
}

// Keep holds a reservation until the work ends, in place of any that it kept
// under the same ceiling. Work that has ended releases it at once.
func (w *Work) Keep(under *Ceiling, release func()) {
	if w == nil {
		release()
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		release()
		return
	}
	if earlier := w.kept[under]; earlier != nil {
		earlier()
	} else if w.kept == nil {
		w.kept = map[*Ceiling]func(){}
	}
	w.kept[under] = release
}

// Drop releases what the work kept under a ceiling.
func (w *Work) Drop(under *Ceiling) { w.Keep(under, func() {}) }

// End releases all that was kept.
func (w *Work) End() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, release := range w.kept {
		release()
	}
	w.kept, w.ended = nil, true
}
