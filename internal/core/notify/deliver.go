package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// A round starts sends for roundTime, each may take sendTime, and its result is
	// recorded within recordTime. If its process dies, another takes over after busyFor.
	roundTime  = 3 * time.Second
	sendTime   = 10 * time.Second
	recordTime = 5 * time.Second
	busyFor    = 20 * time.Second

	webhooksPerRound = 50
	// maxAnswerBytes of an answer are read, so that its socket can be used again.
	maxAnswerBytes = 4 << 10
)

// round is one turn at sending what is due on a channel.
type round struct {
	owner   *account.Account
	channel *channel
	target  target
	// results are by event ID. A message without one stays as it is.
	results map[string]result
	// paced counts what was sent out of a person's allowance.
	paced int
	// gone means that the device's subscription no longer exists.
	gone bool
}

// result is what became of one message. The zero result drops it unsent.
type result struct {
	// sent is the event's type, if it was tried.
	sent    Type
	problem string
}

// parcel is one push, mail or webhook, and the events that it tells of.
type parcel struct {
	events []*storedEvent
	paced  bool
}

// failure is why a receiver did not take a parcel.
type failure struct {
	problem string
	// down means that other parcels would fare no better now.
	down, gone bool
}

// deliver runs a round on a channel if one is due, and returns when the next is, if ever.
func (s *Service) deliver(ctx context.Context, key store.Key) (next time.Time, err error) {
	record, owner := store.At[channel](key), account.At(accountOf(key))
	if err := store.Load(ctx, s.Store, record, owner); err != nil {
		return time.Time{}, err
	}
	c, now := &record.Value, s.now()
	if next = c.dueAt(); next.IsZero() || next.After(now) {
		return next, nil
	}
	c.BusyUntil = now.Add(busyFor)
	if err := store.Save(ctx, s.Store, record.Put()); errors.Is(err, store.ErrConflict) {
		return now, nil
	} else if err != nil {
		return time.Time{}, err
	}

	r := &round{owner: &owner.Value, channel: c, results: map[string]result{}}
	if err := s.sendDue(ctx, r, now); err != nil {
		return time.Time{}, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTime)
	defer cancel()
	if r.gone {
		return time.Time{}, s.dropDevice(ctx, owner.Value.ID, c.ID)
	}
	err = store.Retry(ctx, func() error {
		if err := store.Load(ctx, s.Store, record); err != nil || !record.Exists() {
			return err
		}
		c.settle(r, s.now())
		return store.Save(ctx, s.Store, record.Put())
	})
	return c.dueAt(), err
}

func (s *Service) sendDue(ctx context.Context, r *round, now time.Time) (err error) {
	c := r.channel
	if c.Kind != Mail {
		if r.target, err = s.unseal(r.owner.ID, c); err != nil {
			return err
		}
	}
	due := slices.DeleteFunc(slices.Clone(c.Waiting), func(m message) bool { return c.sendableAt(m).After(now) })
	// Those tried least go first, so one that a receiver chokes on holds up no other.
	slices.SortStableFunc(due, func(a, b message) int { return cmp.Compare(a.Tries, b.Tries) })
	parcels, err := s.pack(ctx, r, due, now)
	if err != nil {
		return err
	}
	started := time.Now()
	for _, p := range parcels {
		if time.Since(started) > roundTime || ctx.Err() != nil {
			break
		}
		failed := s.send(ctx, r, p.events)
		for _, e := range p.events {
			r.results[e.ID] = result{sent: e.Type, problem: failed.problem}
		}
		if p.paced && failed.problem == "" {
			r.paced++
		}
		if r.gone = failed.gone; failed.down || failed.gone {
			r.putOff(due, failed.problem)
			break
		}
	}
	return nil
}

func (r *round) putOff(due []message, problem string) {
	for _, m := range due {
		if _, handled := r.results[m.EventID]; !handled {
			r.results[m.EventID] = result{problem: problem}
		}
	}
}

// pack reads the events that are due, and drops those that are no longer to be sent.
func (s *Service) pack(ctx context.Context, r *round, due []message, now time.Time) (parcels []parcel, err error) {
	c := r.channel
	if c.Kind == Webhook {
		due = due[:min(len(due), webhooksPerRound)]
	}
	events, records := make([]*store.Record[storedEvent], len(due)), make([]store.Loadable, len(due))
	for i, m := range due {
		events[i] = queuedEventAt(r.owner.ID, m.EventID)
		records[i] = events[i]
	}
	if err := store.Load(ctx, s.Store, records...); err != nil {
		return nil, err
	}
	var over map[string]bool
	if c.Kind != Webhook {
		if over, err = s.findOver(ctx, events); err != nil {
			return nil, err
		}
	}
	var news []*storedEvent
	for i, m := range due {
		switch e := &events[i].Value; {
		case !events[i].Exists(), over[e.ID], c.Kind == Mail && !s.canMail(r.owner):
			r.results[m.EventID] = result{}
		case c.Kind == Webhook, m.Asked:
			parcels = append(parcels, parcel{events: []*storedEvent{e}})
		default:
			news = append(news, e)
		}
	}
	return append(parcels, paces[c.Kind].pack(news, c.RestedAt, now)...), nil
}

func (s *Service) send(ctx context.Context, r *round, events []*storedEvent) failure {
	ctx, cancel := context.WithTimeout(ctx, sendTime)
	defer cancel()
	switch r.channel.Kind {
	case Webhook:
		return s.post(ctx, r, events[0])
	case Device:
		return s.push(ctx, r, events)
	default:
		return s.mail(ctx, r, events)
	}
}

// client is egress's, but follows no redirect. It takes none of the room that
// Fetch shares out, so a dead receiver cannot keep a payment from its payee.
func (s *Service) client() *http.Client {
	client := *s.Egress.Client()
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}

// judge closes a receiver's answer, and says what is wrong with it.
func judge(host string, response *http.Response, err error) failure {
	if err != nil {
		return failure{problem: egress.Explain(host, err).Message, down: true}
	}
	_, _ = io.CopyN(io.Discard, response.Body, maxAnswerBytes)
	_ = response.Body.Close()
	status := response.StatusCode
	if status/100 == 2 {
		return failure{}
	}
	return failure{
		problem: fmt.Sprintf("%s answered %d.", host, status),
		down:    status == http.StatusTooManyRequests || status >= http.StatusBadGateway,
		gone:    status == http.StatusNotFound || status == http.StatusGone,
	}
}

func (s *Service) observe(sent Sent) {
	if s.Observe != nil {
		s.Observe(sent)
	}
}
