package notify

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
)

// NewWebhook is the only time that a webhook's secret is shown.
type NewWebhook struct {
	ID     string `json:"id"`
	Secret string `json:"secret" doc:"Verifies signatures, as in Standard Webhooks. It is not shown again"`
}

// AddWebhook needs a fresh sign-in. Nil events are all of them.
func (s *Service) AddWebhook(ctx context.Context, actor account.Actor, pastedURL string, events []Type) (NewWebhook, error) {
	if err := actor.RequireFresh(); err != nil {
		return NewWebhook{}, err
	}
	u, err := s.cleanURL(pastedURL)
	if err != nil {
		return NewWebhook{}, err
	}
	if events == nil {
		events = Types
	}
	if events, err = cleanTypes(events); err != nil {
		return NewWebhook{}, err
	}
	if len(events) == 0 {
		return NewWebhook{}, fault.New(fault.InvalidArgument, "Choose at least one event for the webhook.")
	}
	key := make([]byte, 32)
	rand.Read(key)
	made := NewWebhook{ID: ids.New("hook", s.now()), Secret: "whsec_" + base64.StdEncoding.EncodeToString(key)}
	err = s.add(ctx, actor, channel{ID: made.ID, Kind: Webhook, Name: u.Host, Events: events}, target{URL: u.String(), Secret: made.Secret})
	if err != nil {
		return NewWebhook{}, err
	}
	return made, nil
}

func (s *Service) post(ctx context.Context, r *round, e *storedEvent) failure {
	body, encodeErr := json.Marshal(struct {
		Type      Type            `json:"type"`
		Timestamp string          `json:"timestamp"`
		Data      json.RawMessage `json:"data"`
	}{e.Type, e.At.Format("2006-01-02T15:04:05.000Z07:00"), e.Payload})
	request, err := signedRequest(ctx, r.target, e.ID, s.now(), body)
	var response *http.Response
	if err = errors.Join(encodeErr, err); err == nil {
		response, err = s.client().Do(request) //nolint:bodyclose,gosec // judge closes it, and the client is egress's.
	}
	failed := judge(r.channel.Name, response, err)
	failed.gone = false // A receiver answers 404 while it is being deployed.
	s.observe(Sent{Kind: Webhook, To: r.channel.Name, Subject: e.Type, Body: string(body), Problem: failed.problem})
	return failed
}

func signedRequest(ctx context.Context, to target, id string, now time.Time, body []byte) (*http.Request, error) {
	signer, err := standardwebhooks.NewWebhook(to.Secret)
	if err != nil {
		return nil, err
	}
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Satchel")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request, nil
}
