package notify

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	queuedPrefix = "event#"
	// queueBatch events, at two writes each, fit in one commit with every channel.
	queueBatch = 30
	// clockMargin allows for an event from a process whose clock is ahead.
	clockMargin = 2 * time.Second
)

func queuedEventAt(accountID, id string) *store.Record[storedEvent] {
	return store.At[storedEvent](keyOf(accountID, queuedPrefix+id))
}

// queueNew moves a batch of an account's new events to the channels that chose
// them, in one commit. It returns the account's channels, and whether more is new.
func (s *Service) queueNew(ctx context.Context, accountID string) (channels []*store.Record[channel], more bool, err error) {
	err = store.Retry(ctx, func() error {
		now := s.now()
		page, err := store.Query[storedEvent](ctx, s.Store, store.Range{
			Partition: partitionPrefix + accountID, Prefix: newPrefix,
			Until: ids.Floor(eventIDKind, now.Add(clockMargin)), Paging: store.Paging{Limit: queueBatch},
		})
		if err != nil {
			return err
		}
		if channels, err = loadChannels(ctx, s.Store, accountID); err != nil || len(page.Items) == 0 {
			more = false
			return err
		}
		more = page.Next != ""
		owner := account.At(accountID)
		if err := store.Load(ctx, s.Store, owner); err != nil {
			return err
		}
		over, err := s.findOver(ctx, page.Items)
		if err != nil {
			return err
		}
		channels = withMail(accountID, channels)
		return store.Save(ctx, s.Store, s.distribute(&owner.Value, page.Items, over, channels, now)...)
	})
	return channels, more, err
}

func (s *Service) distribute(owner *account.Account, events []*store.Record[storedEvent], over map[string]bool, channels []*store.Record[channel], now time.Time) (changes []store.Change) {
	changed := make([]bool, len(channels))
	for _, record := range events {
		e, kept := &record.Value, queuedEventAt(owner.ID, record.Value.ID)
		for i, c := range channels {
			if s.wants(owner, &c.Value, &e.Event) && (e.Delay == 0 || !over[e.ID]) {
				c.Value.add(message{EventID: e.ID, QueuedAt: now, NextAt: now})
				changed[i], e.Queued = true, true
			}
		}
		if changes = append(changes, record.Delete()); e.Queued {
			kept.Value = *e
			changes = append(changes, kept.Put())
		}
	}
	for i, c := range channels {
		if changed[i] {
			changes = append(changes, c.Put())
		}
	}
	return changes
}

func (s *Service) wants(owner *account.Account, c *channel, e *Event) bool {
	if c.Kind == Mail {
		return s.Mail != nil && e.goesByMail(owner)
	}
	return e.chosenBy(c.Events)
}

// withMail adds the mail channel, which is stored only once it has had a message.
func withMail(accountID string, channels []*store.Record[channel]) []*store.Record[channel] {
	if slices.ContainsFunc(channels, func(c *store.Record[channel]) bool { return c.Value.Kind == Mail }) {
		return channels
	}
	mail := channelAt(accountID, MailID)
	mail.Value = channel{ID: MailID, Kind: Mail}
	return append(channels, mail)
}

// findOver marks, by ID, the events whose While record is gone.
func (s *Service) findOver(ctx context.Context, events []*store.Record[storedEvent]) (map[string]bool, error) {
	var keys []store.Key
	for _, e := range events {
		if while := e.Value.While; while != nil && !slices.Contains(keys, *while) {
			keys = append(keys, *while)
		}
	}
	over := map[string]bool{}
	if len(keys) == 0 {
		return over, nil
	}
	items, err := s.Store.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	for _, e := range events {
		if while := e.Value.While; while != nil {
			over[e.Value.ID] = items[slices.Index(keys, *while)].Version == store.Absent
		}
	}
	return over, nil
}
