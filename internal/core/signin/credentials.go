package signin

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// No handler serves this path, so an event made for it cannot sign anyone in.
const addKeyPath = "/link"

var errLastCredential = fault.New(fault.Conflict, "This is the account's only way to sign in. Add another before removing it.")

// LinkEvent is the unsigned event that adds its author's key to an account.
func (s *Service) LinkEvent(accountID string) json.RawMessage {
	return s.unsignedEvent(addKeyPath, "Add this key to my Satchel account.", nostr.Tag{"account", accountID})
}

// AddNostrKey adds the key that signed the event from LinkEvent.
func (s *Service) AddNostrKey(ctx context.Context, actor account.Actor, signed []byte) error {
	if err := actor.RequireFresh(); err != nil {
		return err
	}
	event, err := s.verifyEvent(fault.InvalidArgument, signed, addKeyPath)
	if err != nil {
		return err
	}
	if nostrkey.Tag(event, "account") != actor.AccountID {
		return fault.New(fault.InvalidArgument, "The Nostr event was signed for another account.")
	}
	key := account.PubkeyOwnerAt(event.PubKey)
	return account.Update(ctx, s.Store, actor.AccountID, func(acct *account.Account) ([]store.Change, error) {
		switch {
		case acct.Pubkey == event.PubKey:
			return nil, nil
		case acct.Pubkey != "":
			return nil, fault.New(fault.Conflict, "This account already has a Nostr key. Remove it first.")
		case key.Exists():
			return nil, fault.New(fault.Conflict, "This Nostr key belongs to another account.")
		}
		acct.Pubkey, key.Value.AccountID = event.PubKey, acct.ID
		added := activity.Changed("Nostr key", "", acct.Profile().Npub)
		changes := append(actor.Audit(s.Now(), acct.ID, "account.credential_added", "added a way to sign in", added), key.Put())
		if acct.HasPubkey(s.AdminPubkey) && acct.Role != account.Admin {
			changes = append(changes, s.promote(acct)...)
		}
		return changes, nil
	}, key)
}

// RemoveNostrKey fails if the account has no passkey. It needs a fresh sign-in, or a
// stolen cookie could lock the owner out.
func (s *Service) RemoveNostrKey(ctx context.Context, actor account.Actor) error {
	if err := actor.RequireFresh(); err != nil {
		return err
	}
	passkeys := passkeysAt(actor.AccountID)
	return account.Update(ctx, s.Store, actor.AccountID, func(acct *account.Account) ([]store.Change, error) {
		if acct.Pubkey == "" {
			return nil, nil
		}
		if acct.Demo {
			return nil, fault.New(fault.Conflict, "The demo account keeps its key, since the demo button signs in with it.")
		}
		if len(passkeys.Value.Keys) == 0 {
			return nil, errLastCredential
		}
		key := account.PubkeyOwnerAt(acct.Pubkey)
		if err := store.Load(ctx, s.Store, key); err != nil {
			return nil, err
		}
		removed := activity.Changed("Nostr key", acct.Profile().Npub, "")
		acct.Pubkey = ""
		return append(actor.Audit(s.Now(), acct.ID, "account.credential_removed", "removed a way to sign in", removed), key.Delete(), passkeys.Unchanged()), nil
	}, passkeys)
}

// Passkeys lists an account's passkeys, oldest first.
func (s *Service) Passkeys(ctx context.Context, accountID string) ([]Passkey, error) {
	user, err := s.loadUser(ctx, accountID)
	listed := make([]Passkey, len(user.keys))
	for i, key := range user.keys {
		listed[i] = key.Passkey
	}
	return listed, err
}

// RemovePasskey removes a passkey by its ID in Passkeys, unless it is the account's only
// credential.
func (s *Service) RemovePasskey(ctx context.Context, actor account.Actor, id string) error {
	if err := actor.RequireFresh(); err != nil {
		return err
	}
	passkeys := passkeysAt(actor.AccountID)
	return account.Update(ctx, s.Store, actor.AccountID, func(acct *account.Account) ([]store.Change, error) {
		keys := passkeys.Value.Keys
		i := slices.IndexFunc(keys, func(key storedPasskey) bool { return key.ID == id })
		if i < 0 {
			return nil, fault.New(fault.NotFound, "This account has no passkey with that ID.").
				Plainly("This passkey has been removed already.")
		}
		if len(keys) == 1 && acct.Pubkey == "" {
			return nil, errLastCredential
		}
		action := "removed the passkey " + activity.Quote(keys[i].Name)
		passkeys.Value.Keys = slices.Delete(keys, i, i+1)
		return append(actor.Audit(s.Now(), acct.ID, "account.credential_removed", action), passkeys.Put()), nil
	}, passkeys)
}
