package purchase

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	deliveryPrefix = "delivery#"
	exchangeIDKind = "cnt"

	// queueTime is how long a job may wait to start, and runTime how long it then has.
	queueTime = 3 * time.Minute
	runTime   = egress.LongestFetch + recordingTime
	// slowRefusalTime is how long a Slow refusal holds.
	slowRefusalTime = 30 * time.Minute
)

// delivery is what became of the requests that showed a credential for one order.
// Only one runs at a time, so that no credential is spent twice.
type delivery struct {
	// Delivered is the hash of the last payment whose purchase reached the app whole.
	Delivered string `json:"delivered,omitempty"`
	// DeliveredBy is the exchange that did so, as it was once collected.
	DeliveredBy exchange `json:"deliveredBy,omitzero"`
	Latest      exchange `json:"latest"`
	// Unrefused counts the exchanges that were replaced in any state but refused. While it
	// stays the same, a call knows that its own was refused, though it did not see it end.
	Unrefused int `json:"unrefused,omitempty"`
	// Uncollected is the last answer that was replaced before its call could collect it.
	Uncollected exchange `json:"uncollected,omitzero"`
	// Kept are the IDs of the answers that are kept for the last payment that was owed one.
	Kept []string `json:"kept,omitempty"`
	// Links are sealed.
	Links []byte `json:"links,omitempty"`
	// Turn is which of its passes and links the next task tries first, if it has links.
	Turn int `json:"turn,omitempty"`
}

// DropAfter lets the store forget an order that only used others' credentials.
func (d *delivery) DropAfter() time.Time {
	if d.Delivered != "" || len(d.Kept) > 0 || d.Links != nil {
		return time.Time{}
	}
	return d.Latest.Until
}

// with returns the delivery with next in the place of its latest exchange.
func (d *delivery) with(next exchange) delivery {
	changed := *d
	if changed.Latest = next; d.Latest.ID != "" && d.Latest.State != refused {
		changed.Unrefused++
	}
	if d.Latest.State == answered && !d.Latest.Collected {
		changed.Uncollected = d.Latest
	}
	return changed
}

type state string

const (
	queued  state = "queued"
	running state = "running"
	// answered: there is content, of any status, and it may be cut.
	answered state = "answered"
	// refused: the seller wants a new payment.
	refused state = "refused"
	// broken: no answer came.
	broken state = "broken"
)

// exchange is one task and its outcome.
type exchange struct {
	ID    string `json:"id"`
	State state  `json:"state"`
	// Until is when the state lapses.
	Until time.Time `json:"until"`
	// Task is sealed, and dropped when it starts. Shown is a digest of its passes.
	Task  []byte `json:"task,omitempty"`
	Shown string `json:"shown"`
	Owed  string `json:"owed,omitempty"`
	// Unsold is as in task.
	Unsold bool `json:"unsold,omitempty"`
	// Target is the name of the request that it is made to.
	Target string `json:"target,omitempty"`
	// PaymentID is of the pass that was answered, and until then of the first.
	PaymentID string `json:"payment"`
	Collected bool   `json:"collected,omitempty"`
	// Redirected and Doubtful are as in outcome.
	Redirected bool `json:"redirected,omitempty"`
	Doubtful   bool `json:"doubtful,omitempty"`
	// Slow marks a refusal that may have outlasted its call. A repeat takes it, or it would never get to pay.
	Slow bool `json:"slow,omitempty"`
	// Code and Problem say why it is broken.
	Code    fault.Code `json:"code,omitempty"`
	Problem string     `json:"problem,omitempty"`
}

func (e exchange) underWay(now time.Time) bool {
	return (e.State == queued || e.State == running) && now.Before(e.Until)
}

func (e exchange) collectable(now time.Time) bool {
	return e.underWay(now) || (e.State == answered && !e.Collected || e.Slow) && now.Before(e.Until)
}

// exchange starts the task, or joins a concurrent call's, and waits for as long as the call can.
// The result has no ID if the task did not get its turn.
func (c *call) exchange(ctx context.Context, t task) (exchange, error) {
	for {
		if d := &c.delivery.Value; t.deliveredIn(d) {
			return d.DeliveredBy, nil // A concurrent call has delivered it.
		}
		if c.delivery.Value.Latest.ID != c.seen {
			latest, err := c.await(ctx)
			served := t.servedBy(latest, c.nameOf(t.To.target()))
			if !served || !latest.Slow { // A Slow refusal may serve the call's next task too.
				c.seen = latest.ID
			}
			if !served {
				latest = exchange{State: latest.State, Until: latest.Until, Owed: t.Owed, PaymentID: t.Passes[0].PaymentID}
			}
			if err != nil || latest.underWay(c.Now()) || served {
				return latest, err
			}
		}
		err := c.start(ctx, t)
		if err == nil {
			return c.awaitOwn(ctx, t)
		}
		if errors.Is(err, store.ErrConflict) {
			err = store.Load(ctx, c.Store, c.delivery, c.allowance)
		}
		if err != nil {
			return exchange{Owed: t.Owed, PaymentID: t.Passes[0].PaymentID}, err
		}
	}
}

// start stores the task and hands it off. What is owed is fetched even past the allowance.
func (c *call) start(ctx context.Context, t task) (err error) {
	if t.Owed == "" {
		if err := paidShelf.check(&c.allowance.Value, egress.LargestBody, c.Now()); err != nil {
			return err
		}
	}
	if err := c.reserveRoom(ctx); err != nil {
		return err
	}
	for _, spare := range c.sparePasses(t.To) {
		t.Spare = append(t.Spare, spare.PaymentID)
	}
	now := c.Now()
	next := exchange{
		ID: ids.New(exchangeIDKind, now), State: queued, Until: now.Add(queueTime),
		Shown: t.shown(), Owed: t.Owed, Unsold: t.Unsold, Target: c.nameOf(t.To.target()), PaymentID: t.Passes[0].PaymentID,
	}
	if t.AppID = c.appIDs()[0]; t.To.origin() == c.asked.origin() {
		t.Header = c.header
	}
	if t.Body, err = c.writeBlob(ctx, c.caller.AccountID, strings.NewReader(c.request.Body), next.Until.Add(runTime)); err != nil {
		return err
	}
	next.Task = c.seal(c.delivery.Key, t)

	read, started := c.delivery.Version, c.delivery.Value.with(next)
	err = store.Retry(ctx, func() error {
		if c.delivery.Version != read {
			return errTaken
		}
		c.delivery.Value = started
		c.allowance.Value.reserve(next.ID, next.Until.Add(runTime), now)
		err := store.Save(ctx, c.Store, c.delivery.Put(), c.allowance.Put())
		if errors.Is(err, store.ErrConflict) {
			return cmp.Or(store.Load(ctx, c.Store, c.delivery, c.allowance), err)
		}
		return err
	})
	if errors.Is(err, errTaken) {
		return store.ErrConflict
	} else if err != nil {
		return err
	}
	c.handOff(ctx)
	return nil
}

var errTaken = errors.New("purchase: another call changed the delivery")

func (c *call) handOff(ctx context.Context) {
	job := Job{AccountID: c.caller.AccountID, Delivery: c.delivery.Key.Sort, ID: c.delivery.Value.Latest.ID, room: c.room}
	c.room = nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerTime)
	defer cancel()
	c.HandOff(ctx, job)
}
