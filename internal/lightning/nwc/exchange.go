package nwc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const (
	// maxReadRequests bounds the copies of a read when relays keep dropping it.
	maxReadRequests  = MaxRelays + 3
	patiencesPerPing = 6
	suspectAfter     = 10 * time.Second
	// maxUnreadReplies bounds the replies kept for Await. Errors may fill half.
	maxUnreadReplies = 8
)

// request is one signed event, and the one socket that carries it.
type request struct {
	id     string
	frame  []byte
	socket *socket
	// verdict is the relay's first OK, guarded by the link's mutex.
	verdict *message
	// early marks a read that its relay may have handled before the subscription,
	// and missed one that it did. The mutex guards both.
	early, missed bool

	sentAt         time.Time
	resentWithAuth bool
}

// exchange is an Exchange through relays. A payment has one request. A read
// gets a new one for each socket that it tries, so that its reply shows
// through which relay the wallet listens.
type exchange struct {
	link       *link
	content    string
	expiresAt  time.Time
	repeatable bool

	replies chan Reply
	refused chan struct{}
	// These are written with the link's mutex held.
	requests []*request
	recall   bool
	// lastHeard is the event ID of the last reply, which every relay delivers.
	lastHeard string

	// pingAt is when a wait next makes sure that its sockets are alive.
	pingAt time.Time
	// notSent is set if no byte of the request was written.
	notSent         error
	refusalReported bool
	closed          bool
}

func (l *link) newExchange() *exchange {
	l.acquire()
	return &exchange{link: l, replies: make(chan Reply, maxUnreadReplies), refused: make(chan struct{}, 1)}
}

func (e *exchange) sign(s *socket) error {
	event, err := e.link.seal(e.content, e.expiresAt)
	if err != nil {
		return err
	}
	r := &request{id: event.ID, frame: eventFrame("EVENT", event), socket: s}
	e.link.mu.Lock()
	defer e.link.mu.Unlock()
	r.early = e.repeatable && !s.usableLocked()
	e.expectLocked(r)
	return nil
}

func (e *exchange) expectLocked(r *request) {
	e.requests = append(e.requests, r)
	e.link.waiting[r.id] = append(e.link.waiting[r.id], e)
}

func (e *exchange) requestLocked(id string) *request {
	return e.requests[slices.IndexFunc(e.requests, func(r *request) bool { return r.id == id })]
}

func (e *exchange) latest() *request { return e.requests[len(e.requests)-1] }

func (e *exchange) EventID() string { return e.requests[0].id }

func (e *exchange) Send(ctx context.Context) error {
	r := e.latest()
	if !r.sentAt.IsZero() {
		return errors.New("nwc: the request was sent already")
	}
	err := e.renewProof(ctx, r)
	r.sentAt, e.pingAt = time.Now(), time.Now().Add(e.link.pool.patience())
	if err = cmp.Or(err, ctx.Err()); err != nil {
		e.notSent = errors.Join(err, ErrNotSent)
		return e.notSent
	}
	e.link.mu.Lock()
	e.recall = !e.repeatable
	// After a pause the socket may be dead, and the sooner a read learns so the better.
	if e.repeatable && e.link.answeredOn == r.socket && e.link.pool.now().Sub(e.link.answeredAt) > suspectAfter {
		e.pingAt = time.Time{}
	}
	e.link.mu.Unlock()
	err = r.socket.write(r.frame)
	if e.repeatable {
		return nil // Await tries another socket.
	}
	if errors.Is(err, ErrNotSent) {
		e.notSent = err
	}
	return err
}

// renewProof finds a payment, not yet written, a proven socket again if its own
// was lost or fell silent while the payment was being recorded.
func (e *exchange) renewProof(ctx context.Context, r *request) error {
	if e.repeatable || e.link.justHeard(r.socket) {
		return nil
	}
	s, err := e.link.provenSocket(ctx)
	if err != nil {
		return err
	}
	e.link.mu.Lock()
	defer e.link.mu.Unlock()
	r.socket = s
	return nil
}

func (e *exchange) Await(ctx context.Context) (Reply, error) {
	tick := time.NewTicker(e.link.pool.patience() / 4)
	defer tick.Stop()
	for {
		e.link.mu.Lock()
		changed := e.link.changed
		e.link.mu.Unlock()
		err := cmp.Or(e.notSent, ctx.Err())
		if err == nil && len(e.replies) == 0 {
			e.link.redial()
			err = e.advance(ctx)
		}
		// A reply outranks whatever a relay said.
		if len(e.replies) > 0 {
			return <-e.replies, nil
		}
		if err != nil {
			return Reply{}, err
		}
		select {
		case reply := <-e.replies:
			return reply, nil
		case <-e.refused:
		case <-changed:
		case <-tick.C:
		case <-ctx.Done():
		}
	}
}

// advance pings, resends a read or reports a refusal, whichever is due.
func (e *exchange) advance(ctx context.Context) error {
	if !time.Now().Before(e.pingAt) {
		e.pingAt = time.Now().Add(patiencesPerPing * e.link.pool.patience())
		for _, s := range e.link.usableSockets() {
			go s.alive()
		}
	}
	r := e.latest()
	if r.sentAt.IsZero() {
		return nil
	}
	e.link.mu.Lock()
	verdict, usable := r.verdict, r.socket.usableLocked() && !r.missed
	e.link.mu.Unlock()
	refused := verdict != nil && verdict.isRefusal()
	if refused && verdict.wantsAuth() && !r.resentWithAuth && e.resendWithAuth(ctx, r) {
		return nil
	}
	if e.repeatable && (refused || e.overdue(r) || !usable) {
		if tried, err := e.tryAnotherSocket(ctx); tried || err != nil {
			return err
		}
	}
	if refused && !e.refusalReported && e.allRefused() {
		e.refusalReported = true
		return fault.New(fault.WalletUnavailable, "The wallet's relay, %s, refused the request, saying %.200q.", r.socket.host(), verdict.reason).Because(ErrRelayRefused)
	}
	return nil
}

func (e *exchange) overdue(r *request) bool { return time.Since(r.sentAt) > e.link.pool.patience() }

// resendWithAuth is the one case in which a payment is written twice: the relay
// has said that it dropped the first copy. If it reports false, nothing more
// was written and the refusal stands.
func (e *exchange) resendWithAuth(ctx context.Context, r *request) bool {
	r.resentWithAuth = true
	select {
	case <-r.socket.authenticated:
	case <-r.socket.ctx.Done():
		return false
	case <-time.After(2 * e.link.pool.patience()):
		return false
	case <-ctx.Done():
		return false
	}
	if len(e.replies) > 0 {
		return false
	}
	e.link.mu.Lock()
	refusal := r.verdict
	r.verdict = nil
	e.link.mu.Unlock()
	if errors.Is(r.socket.write(r.frame), ErrNotSent) {
		e.link.acknowledge(r.socket, *refusal)
		return false
	}
	r.sentAt = time.Now()
	return true
}

// tryAnotherSocket repeats a read on a socket that has not had it, or had it too
// early. It fails if no relay is left that could bring a reply.
func (e *exchange) tryAnotherSocket(ctx context.Context) (bool, error) {
	if _, err := e.link.anySocket(ctx); err != nil {
		return false, err
	}
	var tried []*socket
	e.link.mu.Lock()
	for _, r := range e.requests {
		if tooEarly := r.missed || r.early && e.overdue(r); !tooEarly {
			tried = append(tried, r.socket)
		}
	}
	s := e.link.pickLocked(tried)
	e.link.mu.Unlock()
	if s == nil || len(e.replies) > 0 {
		return false, nil
	}
	if len(e.requests) == maxReadRequests {
		return false, fault.New(fault.WalletUnavailable, "The wallet's relay, %s, keeps closing the connection.", s.host())
	}
	if err := e.sign(s); err != nil {
		return false, err
	}
	return true, e.Send(ctx)
}

// allRefused is false while a read may yet go through a relay that is being dialled.
func (e *exchange) allRefused() bool {
	e.link.mu.Lock()
	defer e.link.mu.Unlock()
	mayArrive := func(r *request) bool { return r.verdict == nil || !r.verdict.isRefusal() }
	untried := func(r *route) bool {
		return r.socket != nil && !slices.ContainsFunc(e.requests, func(sent *request) bool { return sent.socket.relay == r })
	}
	return !slices.ContainsFunc(e.requests, mayArrive) && (!e.repeatable || !slices.ContainsFunc(e.link.relays, untried))
}

// hearLocked keeps a reply for Await. A run of errors cannot crowd out a result.
func (e *exchange) hearLocked(eventID string, reply Reply) {
	if e.lastHeard != eventID && (reply.Error == nil || len(e.replies) < maxUnreadReplies/2) {
		offer(e.replies, reply)
	}
	e.lastHeard = eventID
}

func (e *exchange) Close() {
	if e.closed {
		return
	}
	e.closed = true
	l := e.link
	l.mu.Lock()
	for _, r := range e.requests {
		l.waiting[r.id] = slices.DeleteFunc(l.waiting[r.id], func(other *exchange) bool { return other == e })
		if len(l.waiting[r.id]) == 0 {
			delete(l.waiting, r.id)
		}
	}
	l.mu.Unlock()
	l.release()
}
