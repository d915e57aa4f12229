package account

import (
	"context"
	"errors"
	"fmt"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// ErrDisabled refuses everything that a disabled account asks.
var ErrDisabled = fault.New(fault.Forbidden, "This account is disabled. Ask the instance's administrator.")

var errNotSandbox = errors.New("account: the demo account exists only in the sandbox")

// arrival is someone who has proved a credential, on the way in.
type arrival struct {
	// account is absent, with its ID filled in, if it has yet to be made.
	account *store.Record[Account]
	// ticket is from an invitation or a claim link, or empty.
	ticket string
	// welcome lets a new account in even when registration is closed.
	welcome bool
	// changes are committed with the sign-in.
	changes []store.Change
}

// SignInNostr takes the NIP-98 header of a POST to SignInPath.
func (s *Service) SignInNostr(ctx context.Context, authorization string, body []byte, ticket string) (SignedIn, error) {
	event, err := s.headerEvent(authorization, SignInPath, body)
	if err != nil {
		return SignedIn{}, err
	}
	return s.signIn(ctx, "a Nostr key", func() (arrival, error) { return s.arriveByEvent(ctx, event, ticket) })
}

// SignInDemo signs in the account of a Nostr key with no proof at all.
func (s *Service) SignInDemo(ctx context.Context, pubkey string) (SignedIn, error) {
	if !s.Sandbox {
		return SignedIn{}, errNotSandbox
	}
	return s.signIn(ctx, "the sandbox's demo button", func() (arrival, error) {
		a, err := s.arriveByKey(ctx, pubkey)
		a.welcome = true
		return a, err
	})
}

func (s *Service) signIn(ctx context.Context, with string, arrive func() (arrival, error)) (SignedIn, error) {
	acct, err := s.enter(ctx, "account.signed_in", fmt.Sprintf("Signed in with %s.", with), arrive)
	if err != nil {
		return SignedIn{}, err
	}
	return s.newCookie(ctx, acct)
}

// enter commits an arrival with its activity entry.
func (s *Service) enter(ctx context.Context, kind, summary string, arrive func() (arrival, error)) (*Account, error) {
	var acct *Account
	err := store.Retry(ctx, func() error {
		a, err := arrive()
		if err != nil {
			return err
		}
		acct = &a.account.Value
		changes, err := s.admit(ctx, a)
		if err != nil {
			return err
		}
		return store.Save(ctx, s.Store, s.audited(Actor{}, acct.ID, kind, summary, changes...)...)
	})
	return acct, err
}

// admit decides whether an arrival gets in, and as what. It writes the account
// only if that changes, so that signing in never delays a payment.
func (s *Service) admit(ctx context.Context, a arrival) ([]store.Change, error) {
	acct, isNew := &a.account.Value, !a.account.Exists()
	changes, claimed, err := s.redeemClaim(ctx, a.ticket)
	if err != nil {
		return nil, err
	}
	changes = append(changes, a.changes...)
	isAdmin := claimed || s.isNamedAdmin(acct)
	if acct.Disabled && !isAdmin {
		return nil, ErrDisabled
	}
	if isNew {
		invited, err := s.redeemInvitation(ctx, a.ticket, acct.ID)
		if err != nil && (!fault.Is(err, fault.Forbidden) || s.Closed && !isAdmin && !a.welcome) {
			return nil, err
		}
		acct.Role, acct.CreatedAt = User, s.Now().UTC()
		changes = s.audited(Actor{}, acct.ID, "account.created", "The account was created.", append(changes, invited...)...)
	}
	promoted := isAdmin && (acct.Role != Admin || acct.Disabled)
	if promoted {
		changes = append(changes, s.promote(acct)...)
	}
	if isNew || promoted {
		changes = append(changes, a.account.Put())
	}
	return changes, nil
}

func (s *Service) isNamedAdmin(acct *Account) bool {
	return acct.Pubkey != "" && acct.Pubkey == s.AdminPubkey
}

func (s *Service) promote(acct *Account) []store.Change {
	acct.Role, acct.Disabled = Admin, false
	return s.audited(Actor{}, acct.ID, "account.role_changed", "The account became an administrator, on the word of whoever runs the instance.")
}

func (s *Service) arriveByEvent(ctx context.Context, event *nostr.Event, ticket string) (arrival, error) {
	used, err := s.spendEvent(ctx, event)
	if err != nil {
		return arrival{}, err
	}
	a, err := s.arriveByKey(ctx, event.PubKey)
	a.ticket, a.changes = ticket, append(a.changes, used)
	return a, err
}

func (s *Service) arriveByKey(ctx context.Context, pubkey string) (arrival, error) {
	key := ownerAt(pubkey)
	if err := store.Load(ctx, s.Store, key); err != nil {
		return arrival{}, err
	}
	if key.Exists() {
		acct, err := s.Get(ctx, key.Value.AccountID)
		return arrival{account: acct, changes: []store.Change{key.Unchanged()}}, err
	}
	acct := newAccount(ids.New(idKind, s.Now()))
	acct.Value.Pubkey, key.Value.AccountID = pubkey, acct.Value.ID
	return arrival{account: acct, changes: []store.Change{key.Put()}}, nil
}

func newAccount(id string) *store.Record[Account] {
	acct := At(id)
	acct.Value.ID = id
	return acct
}
