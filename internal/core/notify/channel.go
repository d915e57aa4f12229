package notify

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Kind is a way to be told.
type Kind string

// The kinds of channel.
const (
	Webhook Kind = "webhook"
	Device  Kind = "device"
	Mail    Kind = "mail"
)

// MailID is the ID of an account's one mail channel.
const MailID = "mail"

const (
	channelPrefix = "channel#"
	// maxPerKind bounds an account's webhooks, and its devices.
	maxPerKind = 10
	// maxWaiting bounds a channel's queue. Past it, the oldest message is given up.
	maxWaiting = 1000
	maxRecent  = 20

	firstRetry   = 5 * time.Second
	longestRetry = 3 * time.Hour
	retryFor     = 24 * time.Hour
)

// channel is one receiver, with all that waits for it.
type channel struct {
	ID        string    `json:"id"`
	Kind      Kind      `json:"kind"`
	Name      string    `json:"name,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	// Events and Sealed, which is a target, are empty for mail: the account's record has both.
	Events []Type `json:"events,omitempty"`
	Sealed []byte `json:"sealed,omitempty"`

	// Waiting is oldest first, and Recent newest first.
	Waiting []message  `json:"waiting,omitempty"`
	Recent  []Delivery `json:"recent,omitempty"`
	// Dropped counts the messages that did not fit in Waiting.
	Dropped int `json:"dropped,omitempty"`
	// BusyUntil keeps other processes from sending while one does.
	BusyUntil time.Time `json:"busyUntil,omitzero"`
	// RestedAt is when a person's channel has its whole allowance again. See pace.
	RestedAt time.Time `json:"restedAt,omitzero"`
}

// message is an event that waits for a channel.
type message struct {
	EventID  string    `json:"event"`
	QueuedAt time.Time `json:"since"`
	NextAt   time.Time `json:"next"`
	Tries    int       `json:"tries,omitempty"`
	// Asked means that the owner asked for it, so it is never held for a digest.
	Asked bool `json:"asked,omitempty"`
}

// DeliveryStatus is how far an event has got.
type DeliveryStatus string

// The statuses of a delivery.
const (
	Delivered DeliveryStatus = "DELIVERED"
	Retrying  DeliveryStatus = "RETRYING"
	GivenUp   DeliveryStatus = "FAILED"
)

// Delivery is the latest try at sending one event to one channel.
type Delivery struct {
	EventID string         `json:"eventId" doc:"The webhook-id header"`
	Type    Type           `json:"type"`
	Status  DeliveryStatus `json:"status" enum:"DELIVERED,RETRYING,FAILED"`
	At      time.Time      `json:"at"`
	Tries   int            `json:"tries"`
	Problem string         `json:"problem,omitempty"`
}

func channelAt(accountID, id string) *store.Record[channel] {
	return store.At[channel](keyOf(accountID, channelPrefix+id))
}

func loadChannels(ctx context.Context, s store.Store, accountID string) ([]*store.Record[channel], error) {
	var channels []*store.Record[channel]
	r := store.Range{Partition: partitionPrefix + accountID, Prefix: channelPrefix, Paging: store.Paging{Limit: store.MaxPageSize}}
	for {
		page, err := store.Query[channel](ctx, s, r)
		channels = append(channels, page.Items...)
		if r.Cursor = page.Next; err != nil || r.Cursor == "" {
			return channels, err
		}
	}
}

// Listing keeps a channel on the couriers' list while anything waits for it.
func (c *channel) Listing() store.Listing {
	if len(c.Waiting) == 0 {
		return store.Listing{}
	}
	return store.Listing{List: dueList, At: c.dueAt()}
}

// dueAt is when there is next something to send, or zero for never.
func (c *channel) dueAt() (first time.Time) {
	for _, m := range c.Waiting {
		if at := latest(c.sendableAt(m), c.BusyUntil); first.IsZero() || at.Before(first) {
			first = at
		}
	}
	return first
}

func (c *channel) sendableAt(m message) time.Time {
	if m.Asked {
		return m.NextAt
	}
	return latest(m.NextAt, paces[c.Kind].allowedAt(c.RestedAt))
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// add queues an event, in place of any message for it that still waits.
func (c *channel) add(m message) {
	c.Waiting = append(slices.DeleteFunc(c.Waiting, func(old message) bool { return old.EventID == m.EventID }), m)
	if len(c.Waiting) > maxWaiting {
		c.giveUp(c.Waiting[0].EventID)
		c.Waiting, c.Dropped = c.Waiting[1:], c.Dropped+1
	}
}

func (c *channel) giveUp(eventID string) {
	if i := c.recentIndex(eventID); i >= 0 && c.Recent[i].Status == Retrying {
		c.Recent[i].Status = GivenUp
	}
}

func (c *channel) recentIndex(eventID string) int {
	return slices.IndexFunc(c.Recent, func(d Delivery) bool { return d.EventID == eventID })
}

// settle applies what came of a round. Each wait is twice the message's age.
func (c *channel) settle(r *round, now time.Time) {
	var waiting []message
	for _, m := range c.Waiting {
		result, handled := r.results[m.EventID]
		if !handled {
			waiting = append(waiting, m)
			continue
		}
		status, age := Delivered, now.Sub(m.QueuedAt)
		if result.problem != "" {
			status = Retrying
		}
		if result.sent != "" {
			m.Tries++
			c.note(Delivery{EventID: m.EventID, Type: result.sent, Status: status, At: now, Tries: m.Tries, Problem: result.problem})
		}
		if status == Retrying && age < retryFor {
			m.NextAt = now.Add(min(max(firstRetry, 2*age), longestRetry))
			waiting = append(waiting, m)
		} else {
			c.giveUp(m.EventID)
		}
	}
	c.Waiting, c.BusyUntil = waiting, time.Time{}
	c.RestedAt = paces[c.Kind].after(c.RestedAt, r.paced, now)
}

func (c *channel) note(d Delivery) {
	if i := c.recentIndex(d.EventID); i >= 0 {
		c.Recent = slices.Delete(c.Recent, i, i+1)
	}
	c.Recent = slices.Insert(c.Recent[:min(len(c.Recent), maxRecent-1)], 0, d)
}
