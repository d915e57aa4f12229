package egress

import (
	"context"
	"net/http"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/memory"
)

const (
	// smallBodyBytes of an answer are covered by the room for its socket.
	smallBodyBytes = 32 << 10
	roomWait       = 10 * time.Second
)

// newSocketCeiling counts fetches, each with its buffers and its answer's headers.
func newSocketCeiling() *memory.Ceiling {
	return memory.NewCeiling(memory.Limits{Total: 32, Share: 16, Strangers: 8, StrangerShare: 4, Wait: roomWait})
}

// newBodyCeiling lets one account have three of the largest answers on their way.
func newBodyCeiling() *memory.Ceiling {
	return memory.NewCeiling(memory.Limits{Total: 21 << 20, Share: 16 << 20, Strangers: 2 << 20, StrangerShare: 1 << 20, Wait: roomWait})
}

// Room is the memory for one fetch at a time. It is not for concurrent use.
type Room struct {
	guard  *Guard
	limits Limits
	work   *memory.Work

	releaseSocket, releaseBody func()
}

// Reserve sets room aside for the holder of ctx's memory.Work, so that a fetch
// can follow a payment. It waits up to ten seconds, and its only error is
// memory.ErrBusy. The room outlasts ctx and its work, until Release.
func (g *Guard) Reserve(ctx context.Context, limits Limits) (*Room, error) {
	room := &Room{guard: g, limits: limits.bounded(), work: memory.WorkOf(ctx)}
	err := room.reserveSocket(ctx)
	if err == nil {
		err = room.reserveBody(ctx)
	}
	if err != nil {
		room.Release()
		return nil, err
	}
	return room, nil
}

// Hold counts the copies of a stored answer like one that is arriving, in place
// of any other of ctx's work and until that ends. Its only error is memory.ErrBusy.
func (g *Guard) Hold(ctx context.Context, bytes int64) error {
	work := memory.WorkOf(ctx)
	work.Drop(g.bodies)
	release, err := g.bodies.Reserve(ctx, work.Holder(), bytes)
	if err == nil {
		work.Keep(g.bodies, release)
	}
	return err
}

// Fetch is Guard.FetchWithin the room's limits, and never waits or fails for
// lack of room. Each call has the whole time limit.
func (r *Room) Fetch(request *http.Request) (*Response, error) {
	ctx, cancel := context.WithTimeout(request.Context(), r.limits.Time)
	defer cancel()
	return r.fetch(ctx, request, func() error { return nil })
}

// Release frees the room, once its last answer is no longer needed. It may be repeated.
func (r *Room) Release() {
	for _, release := range []func(){r.releaseBody, r.releaseSocket} {
		if release != nil {
			release()
		}
	}
}

// reserveSocket first gives up the work's previous answer, since work that held
// room while it waited for more could wait on its like for ever.
func (r *Room) reserveSocket(ctx context.Context) (err error) {
	r.work.Drop(r.guard.bodies)
	r.releaseSocket, err = r.guard.sockets.Reserve(ctx, r.work.Holder(), 1)
	return err
}

func (r *Room) reserveBody(ctx context.Context) (err error) {
	r.releaseBody, err = r.guard.bodies.Reserve(ctx, r.work.Holder(), int64(r.limits.Bytes))
	return err
}

// finish leaves the answer's room with the work, which still has to read it.
func (r *Room) finish() {
	if r.releaseBody != nil {
		r.work.Keep(r.guard.bodies, r.releaseBody)
		r.releaseBody = nil
	}
	r.Release()
}
