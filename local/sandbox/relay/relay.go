// Package relay is a small Nostr relay (NIP-01, NIP-42) that can be made to
// misbehave as public ones do. It keeps replaceable events and only forwards
// the rest.
package relay

import (
	"context"
	"net/http"
	"sync"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
)

const (
	maxClients       = 512
	maxSubscriptions = 16_384 // For each client.
	maxKeptEvents    = 16_384
	maxQueuedFrames  = 4096 // For each client.
	maxFrameBytes    = 128 << 10
)

// Relay serves WebSocket clients, and peers in the same process.
type Relay struct {
	mu      sync.Mutex
	clients map[*client]struct{}
	peers   map[string]func(*nostr.Event)
	kept    map[slot]*nostr.Event
	faults  Faults
	stats   Stats
	closed  bool
	// lastFromPeer is the raw material of forgeries.
	lastFromPeer *nostr.Event
}

// slot holds one replaceable event.
type slot struct {
	author string
	kind   int
}

// Stats counts what WebSocket clients have done.
type Stats struct {
	// Connections and Events are totals. Events includes those refused.
	Connections, Events int
	// OpenConnections and OpenSubscriptions are as of now.
	OpenConnections, OpenSubscriptions int
}

// New returns a relay that behaves well.
func New() *Relay {
	return &Relay{
		clients: map[*client]struct{}{},
		peers:   map[string]func(*nostr.Event){},
		kept:    map[slot]*nostr.Event{},
	}
}

// ServeHTTP speaks to one client until its socket closes.
func (r *Relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	// A socket outlives any deadline of the request that opened it.
	ctx, hangUp := context.WithCancel(context.WithoutCancel(request.Context()))
	defer hangUp()
	c := newClient(r, hangUp)
	if !r.admit(c) {
		http.Error(w, "The relay is not taking connections.", http.StatusServiceUnavailable)
		return
	}
	defer r.release(c)

	socket, err := websocket.Accept(w, request, &websocket.AcceptOptions{
		OriginPatterns: []string{"*"}, // Relays know clients by signature, never by cookie.
		OnPingReceived: func(context.Context, []byte) bool { return !c.frozen.Load() },
	})
	if err != nil {
		return // Accept has answered.
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(maxFrameBytes)
	go c.write(ctx, socket)
	c.read(ctx, socket)
}

func (r *Relay) admit(c *client) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || r.faults.Down || len(r.clients) == maxClients {
		return false
	}
	r.clients[c] = struct{}{}
	r.stats.Connections++
	if r.faults.AuthToPublish || r.faults.AuthToSubscribe {
		c.send("AUTH", c.challenge)
	}
	return true
}

func (r *Relay) release(c *client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.clients, c)
}

// Attach gives a peer in this process every event addressed to its public key.
// Events are shared, so receive must not change them.
func (r *Relay) Attach(pubkey string, receive func(*nostr.Event)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peers[pubkey] = receive
}

// Publish forwards a signed event from a peer in this process.
func (r *Relay) Publish(event *nostr.Event) {
	if faults := r.currentFaults(); faults.DropReplies && faults.hits(event) {
		return
	}
	r.mu.Lock()
	if r.faults.Forge {
		for _, forged := range forgeries(event, r.lastFromPeer) {
			r.deliver(forged, event)
		}
	}
	r.lastFromPeer = event
	r.mu.Unlock()
	r.forward(event)
}

func (r *Relay) forward(event *nostr.Event) {
	r.mu.Lock()
	r.keep(event)
	copies := 1 + r.faults.Repeat
	for range copies {
		r.deliver(event, event)
	}
	receive := r.peers[nostrkey.Tag(event, "p")]
	r.mu.Unlock()

	if receive != nil {
		for range copies {
			receive(event)
		}
	}
}

func (r *Relay) keep(event *nostr.Event) {
	replaceable := event.Kind == 0 || event.Kind == 3 || event.Kind >= 10_000 && event.Kind < 20_000
	at := slot{event.PubKey, event.Kind}
	if replaceable && (r.kept[at] != nil || len(r.kept) < maxKeptEvents) {
		r.kept[at] = event
	}
}

// deliver sends event to each subscription that asked for wanted.
func (r *Relay) deliver(event, wanted *nostr.Event) {
	for c := range r.clients {
		for id, filters := range c.subscriptions {
			if filters.Match(wanted) {
				c.send("EVENT", id, event)
			}
		}
	}
}

// Stats returns the counts so far.
func (r *Relay) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := r.stats
	stats.OpenConnections = len(r.clients)
	for c := range r.clients {
		stats.OpenSubscriptions += len(c.subscriptions)
	}
	return stats
}

// Close cuts every socket and takes no more. An http.Server does not do that
// for the connections that it has handed over.
func (r *Relay) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.Kick()
}
