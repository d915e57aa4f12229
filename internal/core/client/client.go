// Package client knows the apps that ask to connect: those that registered
// themselves (RFC 7591) and those that name a client ID metadata document.
package client

import (
	"context"
	"crypto/subtle"
	"errors"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	unusedList = "clients.unused"
	// unusedLifetime is how long a client that never connected lasts.
	unusedLifetime = 30 * 24 * time.Hour
)

// The ways a client authenticates at the token endpoint.
const (
	MethodNone  = "none"
	MethodPost  = "client_secret_post"
	MethodBasic = "client_secret_basic"
)

// Methods lists the ways a client may authenticate.
var Methods = []string{MethodNone, MethodPost, MethodBasic}

// Why a client is refused. Both are OAuth's invalid_client.
var (
	ErrUnknown     = fault.New(fault.Unauthenticated, "This app is not registered with this instance. Remove the connector from the app and add it again.")
	ErrWrongSecret = fault.New(fault.Unauthenticated, "The client secret is missing or wrong.")
)

// Client is an app's description of itself. It grants nothing.
type Client struct {
	ID           string    `json:"id"`
	Name         string    `json:"name"`
	RedirectURIs []string  `json:"redirectUris"`
	CreatedAt    time.Time `json:"createdAt"`
	// RedirectDigests stand for redirect URIs that were too long or too many for the ID.
	RedirectDigests []string `json:"redirectDigests,omitempty"`
	// SecretDigest is empty for a public client.
	SecretDigest string `json:"secretDigest,omitempty"`
	// Connected is set for good once the client has redeemed a code.
	Connected bool `json:"connected,omitempty"`
	// RefetchAt is when a metadata document is next read.
	RefetchAt time.Time `json:"refetchAt,omitzero"`
}

// Listing lets the sweep find a client that never connected.
func (c *Client) Listing() store.Listing {
	if c.Connected {
		return store.Listing{}
	}
	return store.Listing{List: unusedList, At: c.CreatedAt}
}

// At returns a client's record, not yet loaded. Any text will do as the ID.
func At(clientID string) *store.Record[Client] {
	return store.At[Client](store.Key{Partition: "client#" + token.Digest(clientID), Sort: "client"})
}

// Credentials are what a client shows at the token endpoint, by either method.
type Credentials struct{ ID, Secret string }

// Authenticate checks credentials against the client's loaded record or, if it
// has none, against its ID.
func Authenticate(tokens token.Signer, record *store.Record[Client], shown Credentials, now time.Time) error {
	digest := record.Value.SecretDigest
	if !record.Exists() {
		c, err := fromID(tokens, shown.ID, now)
		if err != nil {
			return err
		}
		digest = c.SecretDigest
	}
	if digest != "" && subtle.ConstantTimeCompare([]byte(digest), []byte(token.Digest(shown.Secret))) != 1 {
		return ErrWrongSecret
	}
	return nil
}

// Service registers and finds clients.
type Service struct {
	Store  store.Store
	Tokens token.Signer
	Egress *egress.Guard
	Now    func() time.Time

	// unapproved caches the documents of clients that have no record.
	unapproved documentCache
}

// Find returns a client for a consent request. Only this ever fetches a document.
func (s *Service) Find(ctx context.Context, clientID string) (Client, error) {
	record := At(clientID)
	if err := store.Load(ctx, s.Store, record); err != nil {
		return Client{}, err
	}
	if namesDocument(clientID) {
		return s.fromDocument(ctx, clientID, record)
	}
	if !record.Exists() {
		return fromID(s.Tokens, clientID, s.Now())
	}
	return record.Value, nil
}

// Keep returns the changes that store a client which an owner approves, given
// its loaded record. Nothing else stores a new one.
func Keep(record *store.Record[Client], c Client, now time.Time) []store.Change {
	if record.Exists() {
		return nil
	}
	record.Value = c
	record.Value.CreatedAt = now.UTC()
	return []store.Change{record.Put()}
}

// Unused lists the clients that are due for DeleteUnused.
func Unused(now time.Time) store.ListRange {
	return store.ListRange{List: unusedList, Until: now.Add(-unusedLifetime)}
}

// DeleteUnused deletes a client from Unused, unless it has connected since.
func DeleteUnused(ctx context.Context, s store.Store, record *store.Record[Client], now time.Time) error {
	if record.Value.Connected || now.Sub(record.Value.CreatedAt) < unusedLifetime {
		return nil
	}
	if err := store.Save(ctx, s, record.Delete()); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}
