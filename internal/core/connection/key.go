package connection

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// KeyPrefix starts every agent key. The account's ID, the connection's ID and a
	// random secret follow, so a key names its records and needs no signing key.
	KeyPrefix = "satchel_ak_"
	// KeyLifetime is how long a key's connection lasts unless the owner says otherwise.
	KeyLifetime = 90 * 24 * time.Hour
)

var errBadKey = fault.New(fault.Unauthenticated, "The agent key is not valid: it is garbled, was replaced by a newer one, or was not made by this instance. The owner can make one under Connected apps.")

// IssuedKey is a connection with its key, which cannot be read again.
type IssuedKey struct {
	Summary
	Key string
}

// HasKey reports whether the connection is used with an agent key, and not with OAuth tokens.
func (c *Connection) HasKey() bool { return c.KeyDigest != "" }

// newKey gives c a key in place of any that it had.
func (c *Connection) newKey() string {
	key := KeyPrefix + ids.Bare(c.AccountID) + "_" + ids.Bare(c.ID) + "_" + strings.ToLower(rand.Text()+rand.Text())
	c.KeyDigest = token.Digest(key)
	return key
}

// LoadByKey reads the state of a key's connection, live or ended, in one round trip.
// A wrong key learns nothing about the connection that it names.
func LoadByKey(ctx context.Context, s store.Store, key string) (State, error) {
	parts := strings.SplitN(strings.TrimPrefix(key, KeyPrefix), "_", 3)
	if len(parts) != 3 {
		return State{}, errBadKey
	}
	accountID, id := account.IDKind+"_"+parts[0], idKind+"_"+parts[1]
	if !ids.Valid(account.IDKind, accountID) || !ids.Valid(idKind, id) {
		return State{}, errBadKey
	}
	state, err := Load(ctx, s, accountID, id)
	if err != nil {
		return State{}, err
	}
	if subtle.ConstantTimeCompare([]byte(token.Digest(key)), []byte(state.Connection.Value.KeyDigest)) != 1 {
		return State{}, errBadKey
	}
	return state, nil
}

// DefaultKeyTerms are those that a new key starts from: it reads the default wallet, for KeyLifetime.
func DefaultKeyTerms(acct *account.Account, now time.Time) Terms {
	terms := Terms{Scopes: []Scope{Read}, ExpiresAt: now.Add(KeyLifetime)}
	if w := acct.Wallet(acct.DefaultWalletID); w != nil && !w.Removed() {
		terms.WalletIDs = []string{w.ID}
	}
	return terms
}

// CreateKey makes a connection with an agent key. edit changes DefaultKeyTerms, and may
// run more than once.
func (s *Service) CreateKey(ctx context.Context, actor account.Actor, name string, edit func(*Terms)) (IssuedKey, error) {
	if err := actor.RequireFresh(); err != nil {
		return IssuedKey{}, err
	}
	now := s.Now().UTC()
	c := Connection{ID: ids.New(idKind, now), AccountID: actor.AccountID, CreatedAt: now, Destination: client.Destination{Kind: client.AgentKey}}
	key := c.newKey()
	if err := c.rename(name); err != nil {
		return IssuedKey{}, err
	}
	err := store.Retry(ctx, func() (err error) {
		acct, live, instance := account.At(c.AccountID), liveIndexAt(c.AccountID), settings.At()
		if err := store.Load(ctx, s.Store, acct, live, instance); err != nil {
			return err
		}
		if slices.Contains(live.Value.IDs, c.ID) {
			return nil // An earlier try was committed, and its answer lost.
		}
		terms := DefaultKeyTerms(&acct.Value, now)
		edit(&terms)
		if c.Terms, err = terms.clean(&acct.Value, now); err != nil {
			return err
		}
		if !c.reachesWallet(&acct.Value) {
			return fault.New(fault.InvalidArgument, "Choose at least one wallet for the key, or all wallets.")
		}
		if err := live.Value.checkLimit(); err != nil {
			return err
		}
		c.Epoch, live.Value.IDs = instance.Value.Epoch, append(live.Value.IDs, c.ID)
		made, usage := At(c.AccountID, c.ID), usageAt(c.AccountID, c.ID)
		// A key never ends for lack of use, so the sweep has no need of its usage.
		made.Value, usage.Value = c, Usage{AccountID: c.AccountID, ConnectionID: c.ID, Swept: true}
		entry := s.audit(actor, &c, "connection.created", "made "+c.noun(), activity.Initial(c.values(&acct.Value)...)...)
		return store.Save(ctx, s.Store, append(s.event(&acct.Value, &c), made.Put(), usage.Put(), live.Put(), entry)...)
	})
	if err != nil {
		return IssuedKey{}, err
	}
	return IssuedKey{Summary{Connection: c}, key}, nil
}

// ReplaceKey gives a live connection a new key, and the old one stops working. The
// connection keeps its terms, its end and its spending.
func (s *Service) ReplaceKey(ctx context.Context, actor account.Actor, id string) (issued IssuedKey, err error) {
	err = store.Retry(ctx, func() error {
		state, err := s.loadLive(ctx, actor.AccountID, id)
		if err != nil {
			return err
		}
		c := &state.Connection.Value
		if !c.HasKey() {
			return fault.New(fault.Conflict, "This app signs in for itself, and has no key to replace.")
		}
		if err := actor.RequireFresh(); err != nil {
			return err
		}
		issued.Key = c.newKey()
		issued.Summary = state.summary(s.Now())
		action := "replaced " + c.noun() + ", and the old one stopped working"
		return store.Save(ctx, s.Store, state.Connection.Put(), s.audit(actor, c, "connection.rekeyed", action))
	})
	if err != nil {
		return IssuedKey{}, err
	}
	return issued, nil
}

// revokeKey ends the connection of a key that was presented for revocation.
func (s *Service) revokeKey(ctx context.Context, key string) error {
	state, err := LoadByKey(ctx, s.Store, key)
	if fault.Is(err, fault.Unauthenticated) {
		return nil
	} else if err != nil {
		return err
	}
	return s.end(ctx, state.Connection.Value.AccountID, state.Connection.Value.ID, Disconnected)
}
