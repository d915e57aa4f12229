package relay

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
)

// client is one WebSocket connection.
type client struct {
	relay     *Relay
	hangUp    context.CancelFunc
	outgoing  chan []any
	challenge string
	frozen    atomic.Bool
	// authenticated belongs to the reading goroutine.
	authenticated bool
	// subscriptions is guarded by the relay's mutex.
	subscriptions map[string]nostr.Filters
}

func newClient(r *Relay, hangUp context.CancelFunc) *client {
	return &client{
		relay:         r,
		hangUp:        hangUp,
		outgoing:      make(chan []any, maxQueuedFrames),
		challenge:     rand.Text(),
		subscriptions: map[string]nostr.Filters{},
	}
}

// send never blocks: a client too slow to keep up is dropped.
func (c *client) send(frame ...any) {
	if c.frozen.Load() {
		return
	}
	select {
	case c.outgoing <- frame:
	default:
		c.hangUp()
	}
}

func (c *client) write(ctx context.Context, socket *websocket.Conn) {
	defer c.hangUp()
	for {
		select {
		case frame := <-c.outgoing:
			text, err := json.Marshal(frame)
			if err != nil || socket.Write(ctx, websocket.MessageText, text) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (c *client) read(ctx context.Context, socket *websocket.Conn) {
	for {
		_, text, err := socket.Read(ctx)
		if err != nil {
			return
		}
		if c.frozen.Load() {
			continue
		}
		faults := c.relay.currentFaults()
		select {
		case <-time.After(faults.Delay):
		case <-ctx.Done():
			return
		}
		if !c.handle(text, faults) {
			c.send("NOTICE", "invalid: not a message of NIP-01 or NIP-42")
		}
	}
}

// handle reports whether it understood the message.
func (c *client) handle(text []byte, faults Faults) bool {
	var (
		frame    []json.RawMessage
		kind, id string
		event    nostr.Event
	)
	if json.Unmarshal(text, &frame) != nil || len(frame) < 2 || json.Unmarshal(frame[0], &kind) != nil {
		return false
	}
	switch {
	case kind == "EVENT" && json.Unmarshal(frame[1], &event) == nil:
		c.publish(&event, faults)
	case kind == "AUTH" && json.Unmarshal(frame[1], &event) == nil:
		c.authenticate(&event)
	case kind == "REQ" && json.Unmarshal(frame[1], &id) == nil:
		filters := make(nostr.Filters, len(frame)-2)
		for i := range filters {
			if json.Unmarshal(frame[2+i], &filters[i]) != nil {
				return false
			}
		}
		c.subscribe(id, filters, faults)
	case kind == "CLOSE" && json.Unmarshal(frame[1], &id) == nil:
		c.relay.mu.Lock()
		delete(c.subscriptions, id)
		c.relay.mu.Unlock()
	default:
		return false
	}
	return true
}

func (c *client) publish(event *nostr.Event, faults Faults) {
	c.relay.mu.Lock()
	c.relay.stats.Events++
	c.relay.mu.Unlock()
	if faults.OnPublish != nil {
		faults.OnPublish(event)
	}

	switch {
	case !nostrkey.Verify(event):
		c.send("OK", event.ID, false, "invalid: bad id or signature")
	case faults.AuthToPublish && !c.authenticated:
		c.demandAuth("OK", event.ID, false)
	case faults.Refuse != "" && faults.hits(event):
		c.send("OK", event.ID, false, faults.Refuse)
		if faults.ForwardRefused {
			time.AfterFunc(faults.ForwardDelay, func() { c.relay.forward(event) })
		}
	case faults.DropOnPublish:
		c.frozen.Store(true)
		c.relay.forward(event)
		c.hangUp()
	default:
		if !faults.NoOK {
			c.send("OK", event.ID, true, "")
		}
		c.relay.forward(event)
	}
}

func (c *client) subscribe(id string, filters nostr.Filters, faults Faults) {
	c.relay.mu.Lock()
	defer c.relay.mu.Unlock()
	switch {
	case faults.AuthToSubscribe && !c.authenticated:
		c.demandAuth("CLOSED", id)
	case faults.RefuseSubscriptions != "":
		c.send("CLOSED", id, faults.RefuseSubscriptions)
	case len(c.subscriptions) == maxSubscriptions:
		c.send("CLOSED", id, "rate-limited: too many subscriptions")
	default:
		c.subscriptions[id] = filters
		for _, event := range c.relay.kept {
			if filters.Match(event) {
				c.send("EVENT", id, event)
			}
		}
		if !faults.NoEOSE {
			c.send("EOSE", id)
		}
	}
}

// demandAuth repeats the challenge, for a client that connected before the
// relay began to ask.
func (c *client) demandAuth(refusal ...any) {
	c.send("AUTH", c.challenge)
	c.send(append(refusal, "auth-required: this relay serves only clients that it knows")...)
}

func (c *client) authenticate(event *nostr.Event) {
	if event.Kind != nostr.KindClientAuthentication || nostrkey.Tag(event, "challenge") != c.challenge ||
		nostrkey.Tag(event, "relay") == "" || !nostrkey.Verify(event) {
		c.send("OK", event.ID, false, "invalid: not an answer to the challenge")
		return
	}
	c.authenticated = true
	c.send("OK", event.ID, true, "")
}
