package account

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Service signs people in and manages their accounts.
type Service struct {
	Store   store.Store
	Tokens  token.Signer
	Now     func() time.Time
	Limiter *ratelimit.Limiter
	// Mail is nil when none is configured.
	Mail mail.Sender
	// AdminPubkey is the Nostr key, in hex, whose account is an administrator.
	AdminPubkey string
	// Closed refuses the first sign-in of anyone who was not invited.
	Closed bool
	// Sandbox allows the demo account.
	Sandbox bool
}

var errNoAccount = fault.New(fault.NotFound, "There is no account with that ID.")

// Get reads an account, and any other records in the same round trip.
func (s *Service) Get(ctx context.Context, accountID string, others ...store.Loadable) (*store.Record[Account], error) {
	acct := At(accountID)
	if err := store.Load(ctx, s.Store, append(others, acct)...); err != nil {
		return nil, err
	}
	if !acct.Exists() {
		return nil, errNoAccount
	}
	return acct, nil
}

// update changes an account from a fresh read of it and of others. When edit
// returns no changes to go with it, the account is left as it was.
func (s *Service) update(ctx context.Context, accountID string, edit func(*Account) ([]store.Change, error), others ...store.Loadable) error {
	return store.Retry(ctx, func() error {
		acct, err := s.Get(ctx, accountID, others...)
		if err != nil {
			return err
		}
		changes, err := edit(&acct.Value)
		if err != nil || len(changes) == 0 {
			return err
		}
		return store.Save(ctx, s.Store, append(changes, acct.Put())...)
	})
}
