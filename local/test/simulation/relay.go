// Package simulation runs the real payment engine against simulated wallets, on
// a simulated clock and under seeded faults, and holds it to its promises.
// The simulation is this package's tests; `make soak` runs it at length.
package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// Request is a NIP-47 request on its way to a wallet.
type Request struct {
	EventID string
	Method  string
	Params  json.RawMessage
}

// Relay stands in, without sockets, for the relays of one wallet. As on a real
// one, a reply reaches only those who are listening when it comes.
type Relay struct {
	// Now is the wallet's clock, which dates its replies. Nil is time.Now.
	Now func() time.Time

	mu        sync.Mutex
	listeners map[string][]chan nwc.Reply
}

// Reply passes on a wallet's answer after its delay, and any errors ahead of it at once.
func (r *Relay) Reply(eventID string, answer simnet.Reply) {
	for _, failure := range answer.ErrorsFirst {
		r.deliver(eventID, simnet.Reply{Error: &failure})
		time.Sleep(time.Microsecond) // On a simulated clock, this lets the listener take each in turn.
	}
	if !answer.Silent {
		time.Sleep(answer.Delay)
		r.deliver(eventID, answer)
	}
}

func (r *Relay) deliver(eventID string, answer simnet.Reply) {
	now := time.Now
	if r.Now != nil {
		now = r.Now
	}
	reply := nwc.Reply{Result: answer.Result, Error: (*nwc.WalletError)(answer.Error), At: now().Truncate(time.Second)}
	r.mu.Lock()
	listeners := slices.Clone(r.listeners[eventID])
	r.mu.Unlock()
	for i, listener := range listeners {
		if i > 0 {
			time.Sleep(time.Nanosecond) // If they woke together, the scheduler would decide their order.
		}
		listener <- reply
	}
}

func (r *Relay) unsubscribe(eventID string, listener chan nwc.Reply) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listeners[eventID] = slices.DeleteFunc(r.listeners[eventID], func(other chan nwc.Reply) bool { return other == listener })
	if len(r.listeners[eventID]) == 0 {
		delete(r.listeners, eventID)
	}
}

func (r *Relay) subscribe(eventID string) chan nwc.Reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.listeners == nil {
		r.listeners = map[string][]chan nwc.Reply{}
	}
	listener := make(chan nwc.Reply, 8)
	r.listeners[eventID] = append(r.listeners[eventID], listener)
	return listener
}

// Link returns a link on which publish decides what becomes of each request.
func (r *Relay) Link(publish func(context.Context, Request) error) nwc.Link {
	return &link{relay: r, publish: publish}
}

type link struct {
	relay   *Relay
	publish func(context.Context, Request) error
}

var lastEventID atomic.Int64

func (l *link) Prepare(ctx context.Context, method string, params any, _ time.Time) (nwc.Exchange, error) {
	if method == nwc.MethodPayInvoice {
		if _, err := (&nwc.Wallet{Link: l}).Balance(ctx); fault.Is(err, fault.WalletUnavailable) {
			return nil, err
		}
	}
	encoded, err := json.Marshal(params)
	if err != nil {
		return nil, err
	}
	request := Request{EventID: strconv.FormatInt(lastEventID.Add(1), 10), Method: method, Params: encoded}
	return &exchange{link: l, request: request, replies: l.relay.subscribe(request.EventID)}, ctx.Err()
}

func (l *link) Listen(eventID string) nwc.Listener {
	return &exchange{link: l, request: Request{EventID: eventID}, replies: l.relay.subscribe(eventID)}
}

type exchange struct {
	link    *link
	request Request
	replies chan nwc.Reply
	// refusal is what the next Await reports of the relay.
	refusal error
}

func (x *exchange) EventID() string { return x.request.EventID }

func (x *exchange) Send(ctx context.Context) error {
	err := x.link.publish(ctx, x.request)
	if errors.Is(err, nwc.ErrRelayRefused) {
		x.refusal, err = fault.New(fault.WalletUnavailable, "The wallet's relay refused the request.").Because(err), nil
	}
	return err
}

func (x *exchange) Await(ctx context.Context) (nwc.Reply, error) {
	if len(x.replies) > 0 {
		return <-x.replies, nil // Left to select, a tie would fall at random.
	}
	if refusal := x.refusal; refusal != nil {
		x.refusal = nil
		return nwc.Reply{}, refusal
	}
	select {
	case reply := <-x.replies:
		return reply, nil
	case <-ctx.Done():
		return nwc.Reply{}, ctx.Err()
	}
}

func (x *exchange) Close() { x.link.relay.unsubscribe(x.request.EventID, x.replies) }

// Reach does nothing, since this link has no socket to open.
func (l *link) Reach(context.Context) {}
