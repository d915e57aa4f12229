package nwc

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const (
	firstRedialWait = 100 * time.Millisecond
	maxRedialWait   = 30 * time.Second
	// lingerTime is how long a distrusted socket is still read. It may only be
	// slow, with a payment's reply on its way.
	lingerTime = 30 * time.Second
)

var errHungUp = errors.New("nwc: the socket is no longer needed")

// route is a link's state for one relay, guarded by the link's mutex.
type route struct {
	url string
	// socket is the current one, and is usable once open.
	socket *socket
	open   bool
	// dials counts the sockets ever made, and failure is why the last one ended.
	dials   int
	failure error
	// redialAt spaces out dials that nobody is waiting for.
	redialAt   time.Time
	redialWait time.Duration
}

func (l *link) dialLocked(r *route) {
	s := newSocket(l, r)
	r.socket, r.open = s, false
	r.dials++
	l.sockets[s] = true
	go func() { l.ended(s, s.run()) }()
}

// redial dials the relays that are down and due, so as to listen on all.
func (l *link) redial() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.relays {
		if r.socket == nil && !time.Now().Before(r.redialAt) {
			l.dialLocked(r)
		}
	}
}

// connected lets a read follow the subscription, before the relay has confirmed that.
func (l *link) connected(s *socket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.subscribing = true
	l.announceLocked()
}

// opened makes a socket usable. refusedFirst means that the relay took only its
// second subscription, and so passed on no reply to an early read.
func (l *link) opened(s *socket, refusedFirst bool) {
	l.mu.Lock()
	if s.relay.socket == s {
		s.relay.open = true
	}
	var missed []string
	for id, waiting := range l.waiting {
		if slices.ContainsFunc(waiting, func(e *exchange) bool { return e.recall }) {
			missed = append(missed, id)
		}
		for _, e := range waiting {
			if r := e.requestLocked(id); r.socket == s {
				r.missed = refusedFirst
			}
		}
	}
	l.announceLocked()
	l.mu.Unlock()
	for _, id := range missed {
		s.recall(id)
	}
	if l.wantsNotifications() {
		s.subscribeToNotifications()
	}
}

func (l *link) ended(s *socket, reason error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sockets, s)
	if r := s.relay; r.socket == s {
		r.socket, r.open, r.failure = nil, false, reason
		r.redialAt = time.Now().Add(r.redialWait)
		r.redialWait = min(max(2*r.redialWait, firstRedialWait), maxRedialWait)
	}
	l.announceLocked()
}

// distrust stops the use of a socket that did not answer, so that it is replaced.
func (l *link) distrust(s *socket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := s.relay; r.socket == s {
		r.socket, r.open, r.failure = nil, false, s.failure("stopped answering")
		linger := time.AfterFunc(lingerTime, func() { s.close(errHungUp) })
		context.AfterFunc(s.ctx, func() { linger.Stop() })
		l.announceLocked()
	}
}

func (l *link) hangUpLocked() {
	for s := range l.sockets {
		s.close(errHungUp)
	}
	for _, r := range l.relays {
		r.socket, r.open = nil, false
	}
}

// announceLocked wakes whoever waits for a socket to open or end.
func (l *link) announceLocked() {
	close(l.changed)
	l.changed = make(chan struct{})
}

func (s *socket) usableLocked() bool {
	return s != nil && s.relay.socket == s && s.relay.open && s.ctx.Err() == nil
}

func (l *link) usableSockets() []*socket {
	l.mu.Lock()
	defer l.mu.Unlock()
	var usable []*socket
	for _, r := range l.relays {
		if r.socket.usableLocked() {
			usable = append(usable, r.socket)
		}
	}
	return usable
}

// pickLocked returns a usable socket that is not among those tried: if it can,
// the one through which the wallet last answered.
func (l *link) pickLocked(tried []*socket) *socket {
	if l.answeredOn.usableLocked() && !slices.Contains(tried, l.answeredOn) {
		return l.answeredOn
	}
	for _, r := range l.relays {
		if r.socket.usableLocked() && !slices.Contains(tried, r.socket) {
			return r.socket
		}
	}
	return nil
}

// pickForReadLocked settles for a socket whose subscription is not yet confirmed,
// which saves a round trip.
func (l *link) pickForReadLocked() *socket {
	s := l.pickLocked(nil)
	for _, r := range l.relays {
		if s == nil && r.socket != nil && r.socket.subscribing && r.socket.ctx.Err() == nil {
			s = r.socket
		}
	}
	return s
}

// anySocket waits for a usable socket.
func (l *link) anySocket(ctx context.Context) (*socket, error) {
	return l.awaitSocket(ctx, func() *socket { return l.pickLocked(nil) })
}

// awaitSocket waits until pickLocked finds one. It fails once every relay has failed
// a dial that began after the call, since an earlier one may predate a freeze.
func (l *link) awaitSocket(ctx context.Context, pickLocked func() *socket) (*socket, error) {
	var dialsBefore [MaxRelays]int
	l.mu.Lock()
	for i, r := range l.relays {
		dialsBefore[i] = r.dials
	}
	l.mu.Unlock()
	l.redial()
	for {
		l.mu.Lock()
		s, dialling, changed := pickLocked(), false, l.changed
		for i, r := range l.relays {
			if s == nil && r.socket == nil && r.dials == dialsBefore[i] {
				l.dialLocked(r)
			}
			dialling = dialling || r.socket != nil
		}
		l.mu.Unlock()
		if s != nil {
			return s, nil
		}
		if !dialling {
			return nil, l.unreachable(nil)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, l.unreachable(ctx.Err())
		}
	}
}

// unreachable says what went wrong with each relay.
func (l *link) unreachable(cause error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	causes := []error{cause}
	var reasons []string
	for _, r := range l.relays {
		failure := r.failure
		if r.socket != nil {
			failure = r.socket.failure("did not answer in time")
		}
		causes, reasons = append(causes, failure), append(reasons, fault.From(failure).Message)
	}
	return fault.New(fault.WalletUnavailable, "No relay of the wallet could be used: %s", strings.Join(reasons, " ")).Because(errors.Join(causes...))
}
