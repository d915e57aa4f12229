package notify

import (
	"context"
	"encoding/json"
	"log/slog"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
)

// Service manages an account's channels. A Courier delivers to them.
type Service struct {
	Store  store.Store
	Keys   *vault.Keyring
	Egress *egress.Guard
	// Mail is nil when none is configured.
	Mail    mail.Sender
	Limiter *ratelimit.Limiter
	Log     *slog.Logger
	Now     func() time.Time
	// Endpoint is the instance's public URL, for links to its pages.
	Endpoint string

	// HandOff has something that outlives this request start a Courier for an account
	// with a new event. It returns promptly. If it is nil or lost, the schedule delivers.
	HandOff func(ctx context.Context, accountID string, event Type)
	// Observe, if set, is shown every push and webhook that is sent.
	Observe func(Sent)
}

// Sent is one try at a push or a webhook, before any encryption.
type Sent struct {
	Kind        Kind
	To, Subject string
	Body        string
	// Problem is empty if the receiver took it.
	Problem string
}

func (s *Service) now() time.Time { return s.Now().UTC().Truncate(time.Millisecond) }

// WatchedStore returns the service's store, changed to hand off each event that is
// committed through it. So the callers of Record have nothing more to do.
func (s *Service) WatchedStore() store.Store { return watchedStore{s.Store, s} }

type watchedStore struct {
	store.Store
	service *Service
}

func (w watchedStore) Commit(ctx context.Context, writes ...store.Write) error {
	if err := w.Store.Commit(ctx, writes...); err != nil || w.service.HandOff == nil {
		return err
	}
	for _, write := range writes {
		var e Event
		if write.Item.Listing.List == dueList && json.Unmarshal(write.Item.Data, &e) == nil && e.Delay == 0 {
			w.service.HandOff(ctx, accountOf(write.Item.Key), e.Type)
		}
	}
	return nil
}

func accountOf(key store.Key) string { return strings.TrimPrefix(key.Partition, partitionPrefix) }
