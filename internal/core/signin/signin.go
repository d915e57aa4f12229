package signin

import (
	"context"
	"slices"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

var errOtherAccount = fault.New(fault.Forbidden, "That is not a way to sign in to this account. Use the account’s own passkey or Nostr key. What you entered is still here.")

// verifiedSignIn is a sign-in whose credential has been checked, and that is not yet
// committed.
type verifiedSignIn struct {
	// account does not exist yet on a first sign-in, but its ID is filled in.
	account *store.Record[account.Account]
	// linkToken is from an invitation or a claim link, or empty.
	linkToken string
	// demo marks the account as the demo, and lets it in even when registration is closed.
	demo bool
	// checkOnly asks whether a sign-in would be let in, and uses no allowance.
	checkOnly bool
	// changes are committed with the sign-in.
	changes []store.Change
}

// SignInNostr signs in with the NIP-98 header of a POST to SignInPath, and creates the
// account if the key is new. linkToken is from an invitation or claim link, or empty.
func (s *Service) SignInNostr(ctx context.Context, authorization string, body []byte, linkToken string) (SignedIn, error) {
	event, err := s.verifyHeader(authorization, SignInPath, body)
	if err != nil {
		return SignedIn{}, err
	}
	return s.signInWithCookie(ctx, "a Nostr key", func() (verifiedSignIn, error) { return s.prepareByEvent(ctx, event, linkToken) })
}

// SignInDemo signs in the account of a Nostr key with no proof at all.
func (s *Service) SignInDemo(ctx context.Context, pubkey string) (SignedIn, error) {
	if !s.Sandbox {
		return SignedIn{}, account.ErrNotSandbox
	}
	return s.signInWithCookie(ctx, "the sandbox’s demo button", func() (verifiedSignIn, error) {
		in, err := s.prepareByKey(ctx, pubkey)
		in.demo = true
		return in, err
	})
}

func (s *Service) signInWithCookie(ctx context.Context, method string, prepare func() (verifiedSignIn, error)) (SignedIn, error) {
	acct, err := s.commitSignIn(ctx, "account.signed_in", "signed in with "+method, prepare)
	if err != nil {
		return SignedIn{}, err
	}
	return s.newCookie(ctx, acct)
}

// commitSignIn commits a sign-in with its activity entry. It calls prepare again after
// each conflict.
func (s *Service) commitSignIn(ctx context.Context, kind, action string, prepare func() (verifiedSignIn, error)) (*account.Account, error) {
	var acct *account.Account
	err := store.Retry(ctx, func() error {
		in, err := prepare()
		if err != nil {
			return err
		}
		acct = &in.account.Value
		changes, err := s.accountChanges(ctx, in)
		if err != nil {
			return err
		}
		return store.Save(ctx, s.Store, append(changes, acct.AsOwner().Audit(s.Now(), acct.ID, kind, action)...)...)
	})
	return acct, err
}

// accountChanges returns all that a sign-in commits, or the reason to refuse it. It writes
// the account only to create, promote or mark it, since a write would conflict with the
// account's payments.
func (s *Service) accountChanges(ctx context.Context, in verifiedSignIn) ([]store.Change, error) {
	acct, isNew := &in.account.Value, !in.account.Exists()
	if s.onlyAccountID != "" && s.onlyAccountID != acct.ID {
		return nil, errOtherAccount
	}
	changes, claimed, err := s.redeemClaim(ctx, in.linkToken)
	if err != nil {
		return nil, err
	}
	changes = append(changes, in.changes...)
	isAdmin := claimed || acct.HasPubkey(s.AdminPubkey)
	if acct.Disabled && !isAdmin {
		return nil, account.ErrDisabled
	}
	if isNew {
		created, err := s.create(ctx, in, isAdmin)
		if err != nil {
			return nil, err
		}
		changes = append(changes, created...)
	}
	promoted := isAdmin && (acct.Role != account.Admin || acct.Disabled)
	if promoted {
		changes = append(changes, s.promote(acct)...)
	}
	if isNew || promoted || in.demo && !acct.Demo {
		acct.Demo = acct.Demo || in.demo
		changes = append(changes, in.account.Put())
	}
	return changes, nil
}

// create fills in a new account, and returns what is committed with it.
func (s *Service) create(ctx context.Context, in verifiedSignIn, isAdmin bool) ([]store.Change, error) {
	acct, action, name := &in.account.Value, "created the account", ""
	var changes []store.Change
	switch invitation, err := s.openInvitation(ctx, in.linkToken); {
	case err == nil:
		invitation.Value.UsedBy = acct.ID
		changes, action, name = append(changes, invitation.Put()), action+" with an invitation", invitation.Value.Note
	case !fault.Is(err, fault.Forbidden):
		return nil, err
	case in.demo:
		name = "Demo account"
	case !isAdmin:
		if err := s.admitUninvited(ctx, in, err); err != nil {
			return nil, err
		}
	}
	acct.Role, acct.CreatedAt = account.User, s.Now().UTC()
	index, err := acct.Rename(ctx, s.Store, name)
	return slices.Concat(changes, index, acct.AsOwner().Audit(s.Now(), acct.ID, "account.created", action)), err
}

func (s *Service) promote(acct *account.Account) []store.Change {
	var changes []activity.Change
	if acct.Role != account.Admin {
		changes = append(changes, activity.Changed("role", string(acct.Role), string(account.Admin)))
	}
	if acct.Disabled {
		changes = append(changes, activity.Changed("account", "disabled", "enabled"))
	}
	acct.Role, acct.Disabled = account.Admin, false
	return account.Actor{}.Audit(s.Now(), acct.ID, "account.role_changed", "made the account an administrator, on the word of whoever runs the instance", changes...)
}

func (s *Service) prepareByEvent(ctx context.Context, event *nostr.Event, linkToken string) (verifiedSignIn, error) {
	used, err := s.useEvent(ctx, event)
	if err != nil {
		return verifiedSignIn{}, err
	}
	in, err := s.prepareByKey(ctx, event.PubKey)
	in.linkToken, in.changes = linkToken, append(in.changes, used)
	return in, err
}

// prepareByKey finds the account of a Nostr key, or prepares a new one.
func (s *Service) prepareByKey(ctx context.Context, pubkey string) (verifiedSignIn, error) {
	key := account.PubkeyOwnerAt(pubkey)
	if err := store.Load(ctx, s.Store, key); err != nil {
		return verifiedSignIn{}, err
	}
	if key.Exists() {
		acct, err := account.Load(ctx, s.Store, key.Value.AccountID)
		return verifiedSignIn{account: acct, changes: []store.Change{key.Unchanged()}}, err
	}
	acct := newAccount(ids.New(account.IDKind, s.Now()))
	acct.Value.Pubkey, key.Value.AccountID = pubkey, acct.Value.ID
	return verifiedSignIn{account: acct, changes: []store.Change{key.Put()}}, nil
}

func newAccount(id string) *store.Record[account.Account] {
	acct := account.At(id)
	acct.Value.ID = id
	return acct
}
