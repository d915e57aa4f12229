// Package purchase buys what a server sells behind an L402 challenge, and keeps
// what arrives.
//
// A call never shows a credential itself. It stores a job, which Deliver runs
// wherever work outlives a request, and collects the answer from the store.
package purchase

import (
	"context"
	"encoding/json"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
)

// Service buys. Each method, URL and body is an order of the app that asks for it.
type Service struct {
	Store    store.Store
	Keys     *vault.Keyring
	Egress   *egress.Guard
	Payments *payment.Engine
	Now      func() time.Time
	// HandOff has Deliver run for the job by something that outlives this request,
	// and returns promptly. Unless it passes this very value to Deliver, it calls
	// the job's Release. A hand-off may be lost or repeated.
	HandOff func(ctx context.Context, job Job)
}

// Request asks for a URL that may want payment.
type Request struct {
	payment.Options
	URL string
	// MaxSats is the highest price to pay, fees apart.
	MaxSats      int64
	Method, Body string
	// Headers are lines of the form "Name: value".
	Headers []string
	// BoughtOnly uses a credential already paid for, and never starts a payment.
	BoughtOnly bool
}

func keyOf(accountID, sort string) store.Key {
	return store.Key{Partition: "purchases#" + accountID, Sort: sort}
}

// box is a record that holds one sealed value.
type box struct {
	Sealed []byte    `json:"sealed"`
	Until  time.Time `json:"until,omitzero"`
}

func (b *box) DropAfter() time.Time { return b.Until }

func (s *Service) seal(at store.Key, value any) []byte {
	plain, _ := json.Marshal(value) //nolint:errchkjson // Strings, numbers and bytes always encode.
	return s.Keys.Seal(plain, at.Partition, at.Sort)
}

func (s *Service) open(at store.Key, sealed []byte, into any) error {
	plain, err := s.Keys.Open(sealed, at.Partition, at.Sort)
	if err != nil {
		return err
	}
	return json.Unmarshal(plain, into)
}
