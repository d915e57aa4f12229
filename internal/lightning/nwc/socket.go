package nwc

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const (
	mainSubscription = "replies"
	kindAuth         = 22242
	// maxChallenges bounds the signing that a relay can ask for.
	maxChallenges = 8

	handshakeTimeout = 8 * time.Second
	writeTimeout     = 5 * time.Second
)

// socket is one connection to a relay, for one wallet. Wallets share none, so
// a relay's limits, its authentication and its faults touch only one of them.
type socket struct {
	link  *link
	relay *route
	conn  *websocket.Conn
	// ctx ends when the socket closes, with the reason as its cause.
	ctx   context.Context
	close context.CancelCauseFunc

	// authenticated is closed once the relay has answered our AUTH.
	authenticated     chan struct{}
	markAuthenticated func()

	// The link's mutex guards these. subscribing means that the subscription is
	// written, and heardAt is when the relay last answered something.
	subscribing bool
	heardAt     time.Time

	// Only the goroutine that reads uses these.
	authID                        string
	challenges                    int
	subscribed, resubscribeWanted bool
	resubscribed                  bool
}

func newSocket(l *link, r *route) *socket {
	s := &socket{link: l, relay: r, authenticated: make(chan struct{})}
	s.ctx, s.close = context.WithCancelCause(context.Background())
	s.markAuthenticated = sync.OnceFunc(func() { close(s.authenticated) })
	return s
}

// run dials, subscribes, and reads until the socket closes. It returns why, as
// a sentence that a caller may be shown.
func (s *socket) run() error {
	handshake := time.AfterFunc(handshakeTimeout, func() { s.close(s.failure("did not answer in time")) })
	defer handshake.Stop()
	conn, response, err := websocket.Dial(s.ctx, s.relay.url, &websocket.DialOptions{HTTPClient: s.link.pool.Client}) //nolint:bodyclose // Dial owns it.
	if err != nil {
		if response != nil {
			return s.end(s.failure("refused the connection with HTTP status %d", response.StatusCode))
		}
		return s.end(egress.Explain(s.host(), err))
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(maxMessageBytes)
	s.conn = conn
	s.subscribe()
	s.link.connected(s)
	for {
		if s.receive() != nil {
			return s.end(s.failure("closed the connection"))
		}
		if s.subscribed {
			handshake.Stop()
		}
	}
}

// end closes the socket and returns the first reason given.
func (s *socket) end(reason error) error {
	s.close(reason)
	return context.Cause(s.ctx)
}

func (s *socket) handle(m message) {
	switch {
	case m.label == "EVENT":
		if s.link.noteReply(s, m.event) && m.subject == mainSubscription {
			s.confirmSubscription()
		}
		s.link.receive(m.event)
	case m.label == "AUTH":
		s.authenticate(m.subject)
	case m.label == "OK" && m.subject == s.authID:
		s.markAuthenticated()
		s.resubscribe()
	case m.label == "OK":
		s.link.acknowledge(s, m)
	case m.subject != mainSubscription:
		if m.label == "EOSE" && m.subject != notificationSubscription {
			_ = s.write(frame("CLOSE", m.subject))
		}
	case m.label == "EOSE":
		s.confirmSubscription()
	case m.wantsAuth() && !s.subscribed && !s.resubscribed:
		s.resubscribeWanted = true
		s.resubscribe()
	default:
		s.close(s.failure("refused to pass on the wallet's replies, saying %.200q", m.reason))
	}
}

func (s *socket) confirmSubscription() {
	if !s.subscribed {
		s.subscribed = true
		s.link.opened(s, s.resubscribed)
	}
}

func (s *socket) subscribe() {
	request := []any{"REQ", mainSubscription}
	for _, f := range s.link.filters {
		request = append(request, f)
	}
	_ = s.write(frame(request...))
}

// resubscribe acts once the relay has both asked for authentication and had it,
// which come in either order.
func (s *socket) resubscribe() {
	if s.resubscribeWanted && !s.resubscribed && isClosed(s.authenticated) {
		s.resubscribed = true
		s.subscribe()
	}
}

// authenticate answers a challenge at once, so that a payment seldom has to be
// refused first. It reveals only the key that signs every request anyway.
func (s *socket) authenticate(challenge string) {
	if s.challenges++; s.challenges > maxChallenges {
		return
	}
	event := nostr.Event{
		Kind:      kindAuth,
		CreatedAt: nostr.Timestamp(s.link.pool.now().Unix()),
		Tags:      nostr.Tags{{"relay", s.relay.url}, {"challenge", challenge}},
	}
	s.link.connection.Secret.Sign(&event)
	s.authID = event.ID
	_ = s.write(eventFrame("AUTH", &event))
}

// recall asks for a reply that came before this socket listened. Replies are
// ephemeral, but common relays keep them for some minutes.
func (s *socket) recall(eventID string) {
	_ = s.write(frame("REQ", eventID[:min(len(eventID), 32)], filter{
		Kinds: []int{KindReply}, Authors: []string{s.link.connection.Wallet}, Events: []string{eventID},
	}))
}

// write takes no caller's context, whose end would close the socket for all.
// After ErrNotSent no byte was written; after another error any may have been.
func (s *socket) write(data []byte) error {
	if s.ctx.Err() != nil {
		return errors.Join(context.Cause(s.ctx), ErrNotSent)
	}
	ctx, cancel := context.WithTimeout(s.ctx, writeTimeout)
	defer cancel()
	if s.conn.Write(ctx, websocket.MessageText, data) != nil {
		return s.end(s.failure("closed the connection"))
	}
	return nil
}

// alive makes a round trip to the relay. Nothing less shows that a socket has
// not died unnoticed.
func (s *socket) alive() bool {
	ctx, cancel := context.WithTimeout(s.ctx, s.link.pool.patience())
	defer cancel()
	sentAt := s.link.pool.now() // The process may be frozen before it reads the answer.
	if s.conn.Ping(ctx) != nil {
		s.link.distrust(s)
		return false
	}
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	s.heardAt = sentAt
	return true
}

// host leaves out the rest of the relay's URL, which may hold a token.
func (s *socket) host() string {
	u, _ := url.Parse(s.relay.url) // ParseConnection has checked it.
	return u.Host
}

func (s *socket) failure(format string, args ...any) error {
	return fault.New(fault.UpstreamFailed, "%s %s.", s.host(), fmt.Sprintf(format, args...))
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
