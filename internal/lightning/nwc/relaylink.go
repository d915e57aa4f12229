package nwc

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
)

// link is a Link through relays. It dials when first used, and hangs up once
// it is neither in use nor kept by its pool.
type link struct {
	pool         *Pool
	connection   Connection
	dialect      Dialect
	conversation *nostrkey.Conversation
	filters      []filter
	// proving is held while the way to the wallet is checked for payments.
	proving chan struct{}
	// failedProof is why that last failed, and payments counts those prepared.
	failedProof atomic.Pointer[error]
	payments    atomic.Int64

	mu      sync.Mutex
	relays  []*route
	sockets map[*socket]bool
	changed chan struct{}
	// waiting holds the open exchanges, by the ID of each request.
	waiting map[string][]*exchange
	// notified holds the channel of each listener for notifications.
	notified map[chan string]bool
	// answeredOn carried the request that the wallet last answered.
	answeredOn *socket
	answeredAt time.Time
	users      int
	// idle is set while the pool keeps the link.
	idle        *time.Timer
	idleTimeout time.Duration
	// For Discover: the info event, and whether a reply left out the client.
	info          *nostr.Event
	untaggedReply bool
}

func newLink(pool *Pool, connection Connection, dialect Dialect) (*link, error) {
	conversation, err := connection.Secret.Conversation(connection.Wallet)
	if err != nil {
		return nil, err
	}
	// Limit bounds only what the relay has stored. Some take zero for none.
	replies := filter{Kinds: []int{KindReply}, Authors: []string{connection.Wallet}, Limit: 1}
	if dialect.TagsReplies {
		replies.Clients = []string{connection.Secret.Public()}
	}
	l := &link{
		pool: pool, connection: connection, dialect: dialect, conversation: conversation, filters: []filter{replies},
		proving: make(chan struct{}, 1), changed: make(chan struct{}),
		sockets: map[*socket]bool{}, waiting: map[string][]*exchange{}, notified: map[chan string]bool{},
	}
	for _, url := range connection.Relays {
		l.relays = append(l.relays, &route{url: url})
	}
	return l, nil
}

func (l *link) wallet() *Wallet {
	return &Wallet{Link: l, Now: l.pool.now, ReadTimeout: l.pool.ReadTimeout}
}

func (l *link) keepUntilIdle(timeout time.Duration, drop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle, l.idleTimeout = time.AfterFunc(timeout, drop), timeout
}

func (l *link) retire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idle.Stop()
	l.idle = nil
	if l.users == 0 {
		l.hangUpLocked()
	}
}

func (l *link) acquire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.users++
	if l.idle != nil {
		l.idle.Stop()
	}
}

func (l *link) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch l.users--; {
	case l.users > 0:
	case l.idle != nil:
		l.idle.Reset(l.idleTimeout)
	default:
		l.hangUpLocked()
	}
}

func (l *link) Prepare(ctx context.Context, method string, params any, expiresAt time.Time) (Exchange, error) {
	content, err := json.Marshal(struct {
		Method string `json:"method"`
		Params any    `json:"params"`
	}{method, params})
	if err != nil {
		return nil, err
	}
	e := l.newExchange()
	e.content, e.expiresAt, e.repeatable = string(content), expiresAt, slices.Contains(harmlessMethods, method)
	var s *socket
	switch {
	case method == MethodMakeInvoice: // One whose reply is missed would stay in the wallet.
		s, err = l.anySocket(ctx)
	case e.repeatable:
		s, err = l.awaitSocket(ctx, l.pickForReadLocked)
	default:
		s, err = l.provenSocket(ctx)
		l.payments.Add(1)
	}
	if err == nil {
		err = e.sign(s)
	}
	if err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// harmlessMethods may reach a wallet twice. Any other is treated as a payment.
var harmlessMethods = []string{MethodGetInfo, MethodGetBalance, MethodGetBudget, MethodMakeInvoice, MethodLookupInvoice, MethodListTransactions}

func (l *link) Listen(eventID string) Listener {
	e := l.newExchange()
	l.mu.Lock()
	e.recall = true
	e.expectLocked(&request{id: eventID})
	l.mu.Unlock()
	for _, s := range l.usableSockets() {
		s.recall(eventID)
	}
	return e
}

// seal makes a request. Each has a new ID, also within one second, because both
// ciphers are randomised.
func (l *link) seal(content string, expiresAt time.Time) (*nostr.Event, error) {
	encrypted, err := l.conversation.Encrypt(l.dialect.Cipher, content)
	if err != nil {
		return nil, err
	}
	event := &nostr.Event{
		Kind: KindRequest, CreatedAt: nostr.Timestamp(l.pool.now().Unix()),
		Content: encrypted, Tags: nostr.Tags{{"p", l.connection.Wallet}},
	}
	if l.dialect.Cipher != nostrkey.NIP04 {
		event.Tags = append(event.Tags, nostr.Tag{"encryption", string(l.dialect.Cipher)})
	}
	if !expiresAt.IsZero() {
		event.Tags = append(event.Tags, nostr.Tag{"expiration", strconv.FormatInt(expiresAt.Unix(), 10)})
	}
	l.connection.Secret.Sign(event)
	return event, nil
}

// receive trusts no relay. The signature is checked last, being the dear part.
func (l *link) receive(event *nostr.Event) {
	if event.PubKey != l.connection.Wallet {
		return
	}
	if event.Kind == KindInfo {
		l.receiveInfo(event)
	}
	if event.Kind == KindNotification || event.Kind == KindNotificationNIP04 {
		l.receiveNotification(event)
	}
	requestID := nostrkey.Tag(event, "e")
	l.mu.Lock()
	awaited := slices.ContainsFunc(l.waiting[requestID], func(e *exchange) bool { return e.lastHeard != event.ID })
	l.mu.Unlock()
	if event.Kind != KindReply || !awaited || !nostrkey.Verify(event) {
		return
	}
	content, err := l.conversation.Decrypt(event.Content)
	if err != nil {
		return
	}
	// A bare secret, echoed in an error or a memo, is recognisable only here.
	reply, err := ParseReply([]byte(strings.ReplaceAll(content, l.connection.Secret.Reveal(), "[redacted]")))
	if err != nil {
		return
	}
	reply.At = event.CreatedAt.Time()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.untaggedReply = l.untaggedReply || nostrkey.Tag(event, "p") != l.connection.Secret.Public()
	for _, e := range l.waiting[requestID] {
		if s := e.requestLocked(requestID).socket; s.usableLocked() {
			l.answeredOn, l.answeredAt = s, l.pool.now()
			s.relay.redialWait = 0
		}
		e.hearLocked(event.ID, reply)
	}
}

// noteReply reports whether event answers a request that is awaited, and if so
// dates the socket that brought it. Any other may have lain unread through a freeze.
func (l *link) noteReply(s *socket, event *nostr.Event) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	awaited := len(l.waiting[nostrkey.Tag(event, "e")]) > 0
	if awaited {
		s.heardAt = l.pool.now()
	}
	return awaited
}

// acknowledge hears only the socket that a request was written to: no other
// relay can know what became of it.
func (l *link) acknowledge(s *socket, ok message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.waiting[ok.subject] {
		if r := e.requestLocked(ok.subject); r.socket == s && r.verdict == nil {
			r.verdict, s.heardAt = &ok, l.pool.now()
			r.early = r.early && !s.usableLocked()
			if !ok.accepted {
				offer(e.refused, struct{}{})
			}
		}
	}
}

func offer[T any](c chan T, value T) {
	select {
	case c <- value:
	default:
	}
}
