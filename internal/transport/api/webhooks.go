package api

import (
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/notify"
)

type newWebhook struct {
	URL    string   `json:"url"`
	Events []string `json:"events,omitempty" doc:"Such as payment.succeeded. All by default"`
}

// OfWebhook names one of the account's webhooks.
type OfWebhook struct {
	ID string `json:"id"`
}

type webhookEvents struct {
	OfWebhook
	Events []string `json:"events"`
}

type webhookDelivery struct {
	OfWebhook
	EventID string `json:"eventId"`
}

type webhookList struct {
	Webhooks []notify.Channel `json:"webhooks"`
}

func (r *Registry) webhookOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "create_webhook", Title: "Add a webhook", Tag: "notifications",
			Description: "Post the account's events to a URL, signed as Standard Webhooks. Needs a fresh sign-in.",
			Class:       access.Owner, Route: "POST /api/webhooks", Created: true,
		}, func(ctx context.Context, caller *access.Caller, in newWebhook) (notify.NewWebhook, error) {
			return r.Notify.AddWebhook(ctx, caller.Actor, in.URL, in.Events)
		}),
		operation(Operation{
			ID: "list_webhooks", Title: "List webhooks", Tag: "notifications",
			Description: "List the account's webhooks, each with its recent deliveries.",
			Class:       access.Owner, Route: "GET /api/webhooks",
		}, func(ctx context.Context, caller *access.Caller, _ none) (webhookList, error) {
			channels, err := r.Notify.Channels(ctx, &caller.Account.Value)
			return webhookList{slices.DeleteFunc(channels, func(c notify.Channel) bool { return c.Kind != notify.Webhook })}, err
		}),
		operation(Operation{
			ID: "set_webhook_events", Title: "Choose a webhook's events", Tag: "notifications",
			Description: "Replace the events that a webhook gets. Adding any needs a fresh sign-in.",
			Class:       access.Owner, Route: "PATCH /api/webhooks/{id}",
		}, func(ctx context.Context, caller *access.Caller, in webhookEvents) (done, error) {
			return ok(r.Notify.Choose(ctx, caller.Actor, in.ID, in.Events))
		}),
		operation(Operation{
			ID: "test_webhook", Title: "Send a test", Tag: "notifications",
			Description: "Post an event of the type test to a webhook, and say how that went.",
			Class:       access.Owner, Route: "POST /api/webhooks/{id}/test",
		}, func(ctx context.Context, caller *access.Caller, in OfWebhook) (notify.Delivery, error) {
			return r.Notify.SendTest(ctx, &caller.Account.Value, in.ID)
		}),
		operation(Operation{
			ID: "retry_webhook_delivery", Title: "Retry a delivery", Tag: "notifications",
			Description: "Post one of a webhook's recent deliveries again, with the same webhook-id.",
			Class:       access.Owner, Route: "POST /api/webhooks/{id}/deliveries/{eventId}/retry",
		}, func(ctx context.Context, caller *access.Caller, in webhookDelivery) (notify.Delivery, error) {
			return r.Notify.Retry(ctx, &caller.Account.Value, in.ID, in.EventID)
		}),
		operation(Operation{
			ID: "delete_webhook", Title: "Delete a webhook", Tag: "notifications",
			Description: "Stop a webhook, and drop whatever waits for it.",
			Class:       access.Owner, Route: "DELETE /api/webhooks/{id}",
		}, func(ctx context.Context, caller *access.Caller, in OfWebhook) (done, error) {
			return ok(r.Notify.Remove(ctx, caller.Actor, in.ID))
		}),
	}
}
