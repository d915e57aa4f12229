package notify

import (
	"cmp"
	"context"
	"crypto/ecdh"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	webpush "github.com/SherClockHolmes/webpush-go"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	eventsPerPush = 3
	authBytes     = 16
	// A push service keeps a push this long for a device that is off.
	pushLifetime     = 24 * time.Hour
	approvalLifetime = 15 * time.Minute
)

// Subscription is what a browser's PushManager gives. Its keys are in base64url.
type Subscription struct{ Endpoint, P256dh, Auth string }

// AddDevice needs a fresh sign-in. Adding a subscription again keeps its choice of events.
func (s *Service) AddDevice(ctx context.Context, actor account.Actor, name string, sub Subscription) error {
	if err := actor.RequireFresh(); err != nil {
		return err
	}
	u, err := s.cleanURL(sub.Endpoint)
	if err != nil {
		return err
	}
	if _, err := ecdh.P256().NewPublicKey(decodeKey(sub.P256dh)); err != nil || len(decodeKey(sub.Auth)) != authBytes {
		return fault.New(fault.InvalidArgument, "The browser gave a push subscription whose keys are not valid.")
	}
	// The page works out the same ID, to show which device it is on.
	sum := sha256.Sum256([]byte(sub.Endpoint))
	c := channel{ID: "dev_" + hex.EncodeToString(sum[:16]), Kind: Device, Name: cmp.Or(label.Clean(name), "A device"), Events: personTypes}
	return s.add(ctx, actor, c, target{URL: u.String(), Secret: sub.Auth, PublicKey: sub.P256dh})
}

func decodeKey(text string) []byte {
	key, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil {
		return nil
	}
	return key
}

// pushMessage is what the service worker shows. One replaces an earlier one with its Tag.
type pushMessage struct {
	Title string `json:"title"`
	Body  string `json:"body"`
	URL   string `json:"url"`
	Tag   string `json:"tag"`
}

func (s *Service) pushMessageOf(events []*storedEvent) pushMessage {
	if e := events[0]; len(events) == 1 {
		return pushMessage{Title: e.Title, Body: fmt.Sprintf("%.500s", e.Text), URL: s.Endpoint + e.Path, Tag: e.ID}
	}
	title, shown := digest(events, eventsPerPush)
	var lines []string
	for _, e := range shown {
		lines = append(lines, e.Title)
	}
	return pushMessage{Title: title, Body: strings.Join(lines, "\n"), URL: s.Endpoint + "/wallet", Tag: "digest"}
}

func (s *Service) push(ctx context.Context, r *round, events []*storedEvent) failure {
	public, private, err := s.pushKeys(ctx)
	if err != nil {
		s.Log.ErrorContext(ctx, "the push key could not be read", "error", err)
		return failure{problem: "Satchel could not read its push key.", down: true}
	}
	options := &webpush.Options{
		HTTPClient: s.client(), Subscriber: s.contact(), VAPIDPublicKey: public, VAPIDPrivateKey: private,
		TTL: int(pushLifetime.Seconds()), Urgency: webpush.UrgencyNormal,
	}
	if slices.ContainsFunc(events, func(e *storedEvent) bool { return slices.Contains(personTypes, e.Type) }) {
		options.Urgency = webpush.UrgencyHigh
	}
	if len(events) == 1 && events[0].Type == PaymentAwaitingApproval {
		options.TTL = int(approvalLifetime.Seconds())
	}
	message := s.pushMessageOf(events)
	body, _ := json.Marshal(message) // Strings always encode.
	sent := Sent{Kind: Device, To: r.channel.Name, Subject: message.Title, Body: message.Body + "\n" + message.URL}
	to := &webpush.Subscription{Endpoint: r.target.URL, Keys: webpush.Keys{Auth: r.target.Secret, P256dh: r.target.PublicKey}}
	response, err := webpush.SendNotificationWithContext(ctx, body, to, options) //nolint:bodyclose // judge closes it.
	failed := judge("The push service", response, err)
	sent.Problem = failed.problem
	s.observe(sent)
	return failed
}

// contact names the instance to push services, which take an https URL or a mail address.
func (s *Service) contact() string {
	if endpoint, err := url.Parse(s.Endpoint); err == nil && endpoint.Scheme != "https" {
		return "satchel@" + endpoint.Hostname()
	}
	return s.Endpoint
}

// pushKey is the instance's VAPID key. Every subscription is bound to it, so it never changes.
type pushKey struct {
	Public string `json:"public"`
	Sealed []byte `json:"sealed"`
}

const pushKeyPurpose = "push key"

func pushKeyAt() *store.Record[pushKey] {
	return store.At[pushKey](store.Key{Partition: "instance", Sort: "push-key"})
}

// PushKey returns the public key that browsers subscribe with, in base64url.
func (s *Service) PushKey(ctx context.Context) (string, error) {
	public, _, err := s.pushKeys(ctx)
	return public, err
}

// pushKeys makes the key on first use.
func (s *Service) pushKeys(ctx context.Context) (public, private string, err error) {
	record := pushKeyAt()
	err = store.Retry(ctx, func() error {
		if err := store.Load(ctx, s.Store, record); err != nil || record.Exists() {
			return err
		}
		private, public, err := webpush.GenerateVAPIDKeys()
		if err != nil {
			return err
		}
		record.Value = pushKey{Public: public, Sealed: s.Keys.Seal([]byte(private), pushKeyPurpose)}
		return store.Save(ctx, s.Store, record.Put())
	})
	if err != nil {
		return "", "", err
	}
	plain, err := s.Keys.Open(record.Value.Sealed, pushKeyPurpose)
	return record.Value.Public, string(plain), err
}
