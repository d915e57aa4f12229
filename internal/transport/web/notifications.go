package web

import (
	"context"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var (
	notificationsPage = newPage("notifications")
	channelPage       = newPage("channel")
)

var eventLabels = map[notify.Type]string{
	notify.PaymentAwaitingApproval: "A payment needs approval",
	notify.PaymentSucceeded:        "A payment succeeded",
	notify.PaymentFailed:           "A payment failed",
	notify.PaymentUnknown:          "A payment’s outcome is unknown",
	notify.InvoicePaid:             "Money came in",
	notify.BudgetLow:               "An app’s budget is low",
	notify.BudgetRequested:         "An app asks for more budget",
	notify.ConnectionCreated:       "An app was connected",
	notify.ConnectionEnded:         "An app’s connection ended",
	notify.WalletUnreachable:       "A wallet does not answer",
	notify.Test:                    "A test",
}

type notificationsView struct {
	Channels      map[notify.Kind][]notify.Channel
	MailAvailable bool
	PushKey       page.Verbatim
}

// Of lists the channels of a kind.
func (v notificationsView) Of(kind notify.Kind) []notify.Channel { return v.Channels[kind] }

type channelView struct {
	notify.Channel
	Types  []notify.Type
	Labels map[notify.Type]string
}

// Chose reports whether the channel gets a type of event.
func (v channelView) Chose(t notify.Type) bool { return slices.Contains(v.Events, t) }

// Choice is what the form of events edits.
func (v channelView) Choice() string { return strings.Join(v.Events, " ") }

func channelPath(id string) string { return notify.SettingsPath + "/" + id }

func (s *Site) showNotifications(ctx context.Context, req *request) error {
	channels, err := s.Notify.Channels(ctx, req.account())
	if err != nil {
		return err
	}
	key, err := s.Notify.PushKey(ctx)
	if err != nil {
		return err
	}
	view := notificationsView{Channels: map[notify.Kind][]notify.Channel{}, MailAvailable: s.Accounts.MailAvailable(), PushKey: page.Verbatim(key)}
	for _, c := range channels {
		view.Channels[c.Kind] = append(view.Channels[c.Kind], c)
	}
	return req.show(notificationsPage, accountPath, "Notifications", view)
}

func (s *Site) showChannel(ctx context.Context, req *request) error {
	channels, err := s.Notify.Channels(ctx, req.account())
	if err != nil {
		return err
	}
	i := slices.IndexFunc(channels, func(c notify.Channel) bool { return c.ID == req.id() })
	if i < 0 {
		return fault.New(fault.NotFound, "Notifications no longer go there.")
	}
	return req.show(channelPage, accountPath, "Notifications", channelView{channels[i], notify.Types, eventLabels})
}

func (s *Site) addDevice(ctx context.Context, req *request) error {
	sub := notify.Subscription{Endpoint: req.field("endpoint"), P256dh: req.field("p256dh"), Auth: req.field("auth")}
	return req.finish(s.Notify.AddDevice(ctx, req.caller.Actor, req.field("name"), sub), notify.SettingsPath, "This device will be notified.")
}

func (s *Site) addWebhook(ctx context.Context, req *request) error {
	made, err := s.Notify.AddWebhook(ctx, req.caller.Actor, req.field("url"), nil)
	if err != nil {
		return err
	}
	return req.reveal(made.Secret)
}

func (s *Site) chooseEvents(ctx context.Context, req *request) error {
	return req.finish(s.Notify.Choose(ctx, req.caller.Actor, req.id(), req.r.PostForm["event"]), channelPath(req.id()), "Your choice is saved.")
}

func (s *Site) removeChannel(ctx context.Context, req *request) error {
	return req.finish(s.Notify.Remove(ctx, req.caller.Actor, req.id()), notify.SettingsPath, "It was removed.")
}

func (s *Site) testChannel(ctx context.Context, req *request) error {
	delivery, err := s.Notify.SendTest(ctx, req.account(), req.id())
	return req.finishDelivery(delivery, err)
}

func (s *Site) retryDelivery(ctx context.Context, req *request) error {
	delivery, err := s.Notify.Retry(ctx, req.account(), req.id(), req.field("event"))
	return req.finishDelivery(delivery, err)
}

func (req *request) finishDelivery(delivery notify.Delivery, err error) error {
	switch delivery.Status {
	case notify.Delivered:
		return req.succeed(channelPath(req.id()), "It was delivered.")
	case notify.GivenUp:
		return req.succeed(notify.SettingsPath, "It was not delivered. "+delivery.Problem)
	default:
		return req.finish(err, channelPath(req.id()), "It is not delivered yet. "+delivery.Problem)
	}
}

// countWaiting answers the open pages, which ask every few seconds.
func (s *Site) countWaiting(ctx context.Context, req *request) error {
	waiting, err := s.Payments.WaitingForApproval(ctx, req.caller)
	if err != nil {
		return err
	}
	path := paymentsPath + "?status=AWAITING_APPROVAL"
	if len(waiting) == 1 {
		path = "/approve/" + waiting[0]
	}
	return req.json(map[string]any{"count": len(waiting), "path": path, "paused": req.account().Paused})
}
