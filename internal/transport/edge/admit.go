package edge

import (
	"context"
	"net/http"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/memory"
)

// What a request is taken to hold while it runs.
const (
	// callBytes covers a call's goroutines, records and answer.
	callBytes = 64 << 10
	// bodyCopies is how often a body is copied on its way to an operation.
	bodyCopies = 8
	// valueBytes is what one decoded value can take.
	valueBytes = 256
)

// roomWait leaves a body time to arrive, and a call time to do its work.
const roomWait = 5 * time.Second

// ceilings bound the requests of one process. A large body counts against its
// address until the caller is known, and the request then against the caller.
type ceilings struct{ arriving, running *memory.Ceiling }

func newCeilings() ceilings {
	return ceilings{
		arriving: memory.NewCeiling(memory.Limits{Total: 4 << 20, Strangers: 4 << 20, StrangerShare: 1 << 20, Wait: roomWait}),
		running:  memory.NewCeiling(memory.Limits{Total: 20 << 20, Share: 10 << 20, Strangers: 8 << 20, StrangerShare: 2 << 20, Wait: roomWait}),
	}
}

func (s *request) reserveBody(r *http.Request) error {
	size := r.ContentLength
	if size < 0 {
		size = MaxBodyBytes
	}
	work := memory.WorkOf(r.Context())
	release, err := s.arriving.Reserve(r.Context(), work.Holder(), size)
	if err == nil {
		work.Keep(s.arriving, release)
	}
	return err
}

// Stranger is the holder of a request that showed no credential.
func Stranger(ctx context.Context) memory.Holder {
	return memory.Holder{Name: ClientIP(ctx), Stranger: true}
}

// Admit counts a request of so many calls, and what it fetches, against holder's
// share of memory. It waits for room, or fails with memory.ErrBusy. A route calls
// it before it runs anything that can take long.
func Admit(ctx context.Context, holder memory.Holder, calls int) error {
	state, work := requestOf(ctx), memory.WorkOf(ctx)
	if state.running == nil {
		return nil // It did not come through the edge.
	}
	work.Drop(state.running)
	work.SetHolder(holder)
	release, err := state.running.Reserve(ctx, holder, int64(calls*callBytes+state.decodedBytes))
	if err == nil {
		work.Keep(state.running, release)
		work.Drop(state.arriving)
	}
	return err
}
