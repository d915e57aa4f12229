package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	targetPurpose = "notification channel"
	maxURLBytes   = 2000
)

// target is how to reach a webhook or a device. Its URL may hold a token, so all of it is sealed.
type target struct {
	URL string `json:"url"`
	// Secret signs a webhook, or is a subscription's auth secret.
	Secret    string `json:"secret"`
	PublicKey string `json:"publicKey,omitempty"`
}

func (s *Service) cleanURL(pasted string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(pasted))
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" || len(pasted) > maxURLBytes {
		return nil, fault.New(fault.InvalidArgument, "The URL must be like https://example.com/hook, and at most %d characters long.", maxURLBytes)
	}
	u.Fragment = ""
	return u, s.Egress.Check(u)
}

func (s *Service) seal(accountID, channelID string, to target) []byte {
	plain, _ := json.Marshal(to) //nolint:gosec // Strings always encode, and these are sealed at once.
	return s.Keys.Seal(plain, targetPurpose, accountID, channelID)
}

func (s *Service) unseal(accountID string, c *channel) (to target, err error) {
	plain, err := s.Keys.Open(c.Sealed, targetPurpose, accountID, c.ID)
	if err != nil {
		return to, fmt.Errorf("unseal channel %s: %w", c.ID, err)
	}
	err = json.Unmarshal(plain, &to)
	return to, err
}

// Reseal moves an account's channels to the newest key.
func (s *Service) Reseal(ctx context.Context, accountID string) error {
	return store.Retry(ctx, func() error {
		channels, err := loadChannels(ctx, s.Store, accountID)
		if err != nil {
			return err
		}
		for _, record := range channels {
			c := &record.Value
			if c.Kind == Mail || s.Keys.Current(c.Sealed) {
				continue
			}
			to, err := s.unseal(accountID, c)
			if err != nil {
				return err
			}
			c.Sealed = s.seal(accountID, c.ID, to)
			if err := store.Save(ctx, s.Store, record.Put()); err != nil {
				return err
			}
		}
		return nil
	})
}

// ResealPushKey moves the instance's push key to the newest key.
func (s *Service) ResealPushKey(ctx context.Context) error {
	return store.Retry(ctx, func() error {
		record := pushKeyAt()
		if err := store.Load(ctx, s.Store, record); err != nil || !record.Exists() || s.Keys.Current(record.Value.Sealed) {
			return err
		}
		private, err := s.Keys.Open(record.Value.Sealed, pushKeyPurpose)
		if err != nil {
			return fmt.Errorf("unseal the push key: %w", err)
		}
		record.Value.Sealed = s.Keys.Seal(private, pushKeyPurpose)
		return store.Save(ctx, s.Store, record.Put())
	})
}
