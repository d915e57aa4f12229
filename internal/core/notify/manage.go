package notify

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

var errNoChannel = fault.New(fault.NotFound, "This account has no webhook or device with that ID.").
	Plainly("Notifications no longer go there.")

// Channel is what its owner sees of a channel.
type Channel struct {
	ID   string `json:"id"`
	Kind Kind   `json:"-"`
	// Name is a webhook's URL, a device's name or the mail address.
	Name      string     `json:"url"`
	Events    []Type     `json:"events"`
	CreatedAt time.Time  `json:"createdAt"`
	Waiting   int        `json:"waiting" doc:"Events not yet delivered"`
	Dropped   int        `json:"dropped" doc:"Events given up because 1,000 were waiting"`
	Recent    []Delivery `json:"deliveries" doc:"The latest 20, newest first"`
}

// Channels lists an account's channels, with mail if it can be sent.
func (s *Service) Channels(ctx context.Context, owner *account.Account) ([]Channel, error) {
	records, err := loadChannels(ctx, s.Store, owner.ID)
	if err != nil {
		return nil, err
	}
	channels := []Channel{}
	for _, record := range withMail(owner.ID, records) {
		c := &record.Value
		shown := Channel{
			ID: c.ID, Kind: c.Kind, Name: c.Name, Events: append([]Type{}, c.Events...), CreatedAt: c.CreatedAt,
			Waiting: len(c.Waiting), Dropped: c.Dropped, Recent: append([]Delivery{}, c.Recent...),
		}
		switch {
		case c.Kind == Webhook:
			to, err := s.unseal(owner.ID, c)
			if err != nil {
				return nil, err
			}
			u, _ := url.Parse(to.URL) // cleanURL wrote it.
			shown.Name = u.Redacted()
		case c.Kind == Mail && !s.canMail(owner):
			continue
		case c.Kind == Mail:
			shown.Name, shown.Events = owner.Email, mailTypes(owner)
		}
		channels = append(channels, shown)
	}
	return channels, nil
}

// cleanTypes puts types in the order of Types, each once.
func cleanTypes(types []Type) ([]Type, error) {
	for _, t := range types {
		if !slices.Contains(Types, t) {
			return nil, fault.New(fault.InvalidArgument, "There is no event %.60q. The events are %s.", t, strings.Join(Types, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(Types), func(t Type) bool { return !slices.Contains(types, t) }), nil
}

// channelEdit is a change to one of an account's channels.
type channelEdit struct {
	owner *account.Account
	// channel does not exist yet if it is being added.
	channel *store.Record[channel]
	others  []*store.Record[channel]
	remove  bool
}

// events is the value that an activity entry compares.
func (e *channelEdit) chosen() []Type {
	if e.channel.Value.Kind == Mail {
		return mailTypes(e.owner)
	}
	return e.channel.Value.Events
}

func (e *channelEdit) events() []activity.Value {
	return []activity.Value{{Field: "events", Text: strings.Join(e.chosen(), ", ")}}
}

// edit commits what change does to a channel, with an activity entry of the action that
// it returns. It returns none if nothing that the owner sees has changed. Writing the
// account's record makes such commits take turns.
func (s *Service) edit(ctx context.Context, actor account.Actor, accountID, id string, change func(*channelEdit) (action string, err error)) error {
	return account.Update(ctx, s.Store, accountID, func(owner *account.Account) ([]store.Change, error) {
		channels, err := loadChannels(ctx, s.Store, accountID)
		if err != nil {
			return nil, err
		}
		e := channelEdit{owner: owner, channel: channelAt(accountID, id), others: withMail(accountID, channels)}
		if i := slices.IndexFunc(e.others, func(c *store.Record[channel]) bool { return c.Value.ID == id }); i >= 0 {
			e.channel = e.others[i]
			e.others = slices.Delete(e.others, i, i+1)
		}
		before := e.events()
		action, err := change(&e)
		if err != nil {
			return nil, err
		}
		write, chosen := e.channel.Delete(), []Type(nil)
		if !e.remove {
			write, chosen = e.channel.Put(), slices.Clone(e.channel.Value.Events)
		}
		for _, other := range e.others {
			chosen = append(chosen, other.Value.Events...)
		}
		slices.Sort(chosen)
		owner.NotifiedEvents = slices.Compact(chosen)
		changes := activity.Diff(before, e.events())
		if action == "" {
			return []store.Change{write}, nil
		}
		return append(actor.Audit(s.now(), accountID, "account.notifications_changed", action, changes...), write), nil
	})
}

func (c *channel) describe() string {
	switch c.Kind {
	case Webhook:
		return "the webhook at " + c.Name
	case Device:
		return "the device “" + c.Name + "”"
	default:
		return "the mail address"
	}
}

func (s *Service) add(ctx context.Context, actor account.Actor, c channel, to target) error {
	c.CreatedAt, c.Sealed = s.now(), s.seal(actor.AccountID, c.ID, to)
	return s.edit(ctx, actor, actor.AccountID, c.ID, func(e *channelEdit) (string, error) {
		alike := slices.DeleteFunc(slices.Clone(e.others), func(other *store.Record[channel]) bool { return other.Value.Kind != c.Kind })
		if len(alike) >= maxPerKind {
			return "", fault.New(fault.Conflict, "This account already has %d %ss, which is the most. Remove one first.", maxPerKind, c.Kind)
		}
		if stored := &e.channel.Value; e.channel.Exists() {
			stored.Name, stored.Sealed = c.Name, c.Sealed
			return "renewed notifications to " + c.describe(), nil
		}
		e.channel.Value = c
		return "turned on notifications to " + c.describe(), nil
	})
}

// Choose sets the events that a channel gets. Telling a webhook more needs a fresh sign-in.
func (s *Service) Choose(ctx context.Context, actor account.Actor, id string, events []Type) error {
	events, err := cleanTypes(events)
	if err != nil {
		return err
	}
	return s.edit(ctx, actor, actor.AccountID, id, func(e *channelEdit) (string, error) {
		before := e.chosen()
		switch c := &e.channel.Value; {
		case c.Kind == Mail:
			e.owner.MailedEvents = &events
		case !e.channel.Exists():
			return "", errNoChannel
		case c.Kind == Webhook && !actor.Fresh && slices.ContainsFunc(events, func(t Type) bool { return !slices.Contains(c.Events, t) }):
			return "", account.ErrStaleSignIn
		default:
			c.Events = events
		}
		if slices.Equal(before, e.chosen()) {
			return "", nil
		}
		return "changed the notifications to " + e.channel.Value.describe(), actor.CheckRevision(strings.Join(before, " "), strings.Join(events, " "))
	})
}

// Remove deletes a webhook or a device, with whatever waits for it.
func (s *Service) Remove(ctx context.Context, actor account.Actor, id string) error {
	return s.remove(ctx, actor, actor.AccountID, id, "turned off notifications to %s")
}

func (s *Service) dropDevice(ctx context.Context, accountID, id string) error {
	err := s.remove(ctx, account.Actor{}, accountID, id, "turned off notifications to %s, whose subscription has ended")
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	return err
}

func (s *Service) remove(ctx context.Context, actor account.Actor, accountID, id, action string) error {
	return s.edit(ctx, actor, accountID, id, func(e *channelEdit) (string, error) {
		if !e.channel.Exists() || id == MailID {
			return "", errNoChannel
		}
		e.remove = true
		return fmt.Sprintf(action, e.channel.Value.describe()), nil
	})
}
