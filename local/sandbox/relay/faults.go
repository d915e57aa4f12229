package relay

import (
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
)

// Faults are the ways in which a relay can misbehave. The zero value has none.
type Faults struct {
	// Down cuts every socket and refuses new ones.
	Down bool
	// Delay passes before each message from a client is handled.
	Delay time.Duration

	// Refuse answers each event with OK false and this reason, such as
	// "blocked: not a member".
	Refuse string
	// ForwardRefused passes on what it refused, after ForwardDelay.
	ForwardRefused bool
	ForwardDelay   time.Duration
	// DropReplies loses each event from an attached peer.
	DropReplies bool
	// Only, if set, picks the events that Refuse and DropReplies apply to.
	Only func(*nostr.Event) bool
	// OnPublish, if set, sees each event from a client, refused or not.
	OnPublish func(*nostr.Event)

	// NoOK forwards events and acknowledges none.
	NoOK bool
	// DropOnPublish forwards an event, then cuts its sender's socket without a word.
	DropOnPublish bool

	// RefuseSubscriptions answers each REQ with CLOSED and this reason.
	RefuseSubscriptions string
	// NoEOSE never confirms a subscription.
	NoEOSE bool

	// AuthToPublish and AuthToSubscribe ask for NIP-42 authentication first.
	AuthToPublish, AuthToSubscribe bool

	// Repeat delivers this many more copies of each event.
	Repeat int
	// Forge sends counterfeits ahead of each event from an attached peer.
	Forge bool
}

func (f Faults) hits(event *nostr.Event) bool { return f.Only == nil || f.Only(event) }

// SetFaults replaces the current faults.
func (r *Relay) SetFaults(faults Faults) {
	r.mu.Lock()
	r.faults = faults
	r.mu.Unlock()
	if faults.Down {
		r.Kick()
	}
}

func (r *Relay) currentFaults() Faults {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.faults
}

// Kick cuts every socket, with no closing handshake.
func (r *Relay) Kick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.clients {
		c.frozen.Store(true) // The socket closes a moment later, and must answer nothing meanwhile.
		c.hangUp()
	}
}

// Freeze makes every open socket dead without closing it, as a NAT that has
// forgotten it does: what is written vanishes, and pings go unanswered. New
// sockets work.
func (r *Relay) Freeze() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.clients {
		c.frozen.Store(true)
	}
}

// CloseSubscriptions ends every subscription with CLOSED, and keeps the sockets.
func (r *Relay) CloseSubscriptions(reason string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.clients {
		for id := range c.subscriptions {
			c.send("CLOSED", id, reason)
		}
		clear(c.subscriptions)
	}
}

// forgeries dresses an earlier event's content as the new one. A relay cannot
// encrypt for a wallet, but an old ciphertext decrypts well, so only a check of
// ID, signature, author and tags tells these from the real reply.
func forgeries(genuine, earlier *nostr.Event) []*nostr.Event {
	if earlier == nil {
		earlier = genuine
	}
	swappedContent := *genuine
	swappedContent.Content = earlier.Content

	byStranger := swappedContent
	nostrkey.Generate().Sign(&byStranger)

	badSignature := swappedContent
	badSignature.ID, badSignature.Sig = badSignature.GetID(), byStranger.Sig

	wrongID := *earlier
	wrongID.ID = genuine.ID

	return []*nostr.Event{&swappedContent, &byStranger, &badSignature, &wrongID, earlier}
}
