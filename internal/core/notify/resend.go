package notify

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Test is the type of the event that SendTest sends. No channel chooses it.
const Test Type = "test"

const askedPerMinute = 20

var errNoEvent = fault.New(fault.NotFound, "There is no such delivery to try again. Events are kept for seven days.")

// SendTest sends one channel a test event, and returns how its first try went.
func (s *Service) SendTest(ctx context.Context, owner *account.Account, id string) (Delivery, error) {
	e := newStoredEvent(s.now(), Event{Type: Test, Data: struct{}{}, Title: "A test from Satchel", Text: "Notifications reach you here.", Path: SettingsPath})
	e.Queued = true
	return s.sendAsked(ctx, owner, id, &e, func(*channel) ([]store.Change, error) {
		record := queuedEventAt(owner.ID, e.ID)
		record.Value = e
		return []store.Change{record.Put()}, nil
	})
}

// Retry sends one of a channel's recent deliveries again, under the same ID.
func (s *Service) Retry(ctx context.Context, owner *account.Account, id, eventID string) (Delivery, error) {
	if !ids.Valid(eventIDKind, eventID) {
		return Delivery{}, errNoEvent
	}
	record := queuedEventAt(owner.ID, eventID)
	if err := store.Load(ctx, s.Store, record); err != nil {
		return Delivery{}, err
	}
	return s.sendAsked(ctx, owner, id, &record.Value, func(c *channel) ([]store.Change, error) {
		if !record.Exists() || c.recentIndex(eventID) < 0 {
			return nil, errNoEvent
		}
		return nil, nil
	})
}

// sendAsked queues e, with the changes that prepare returns, and runs a round.
func (s *Service) sendAsked(ctx context.Context, owner *account.Account, id string, e *storedEvent, prepare func(*channel) ([]store.Change, error)) (Delivery, error) {
	if err := s.Limiter.Take(ctx, "notify#"+owner.ID, 1, ratelimit.PerMinute(askedPerMinute)); err != nil {
		return Delivery{}, err
	}
	record, now := channelAt(owner.ID, id), s.now()
	c := &record.Value
	err := store.Retry(ctx, func() error {
		if err := store.Load(ctx, s.Store, record); err != nil {
			return err
		}
		if id == MailID && s.canMail(owner) {
			c.ID, c.Kind = MailID, Mail
		} else if !record.Exists() || id == MailID {
			return errNoChannel
		}
		changes, err := prepare(c)
		if err != nil {
			return err
		}
		m := message{EventID: e.ID, QueuedAt: now, NextAt: now, Asked: true}
		if i := c.recentIndex(e.ID); i >= 0 {
			m.Tries = c.Recent[i].Tries
		}
		c.add(m)
		return store.Save(ctx, s.Store, append(changes, record.Put())...)
	})
	if err != nil {
		return Delivery{}, err
	}
	next, err := s.deliver(ctx, record.Key)
	if err != nil {
		return Delivery{}, err
	}
	if !next.IsZero() && s.HandOff != nil {
		s.HandOff(ctx, owner.ID, Test)
	}
	if err := store.Load(ctx, s.Store, record); err != nil {
		return Delivery{}, err
	}
	if !record.Exists() {
		return Delivery{EventID: e.ID, Type: e.Type, Status: GivenUp, At: now, Tries: 1, Problem: "Its subscription has ended, so the device was removed."}, nil
	}
	if i := c.recentIndex(e.ID); i >= 0 && !c.Recent[i].At.Before(now) {
		return c.Recent[i], nil
	}
	return Delivery{EventID: e.ID, Type: e.Type, Status: Retrying, At: now, Problem: "It waits behind other messages."}, nil
}
