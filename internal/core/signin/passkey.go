package signin

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const maxPasskeys = 20

// Passkey is a passkey as its owner sees it.
type Passkey struct {
	ID         string    `json:"id"`
	Name       string    `json:"name"`
	CreatedAt  time.Time `json:"createdAt"`
	LastUsedAt time.Time `json:"lastUsedAt,omitzero"`
}

// storedPasskey adds the public key and the signature counter.
type storedPasskey struct {
	Passkey
	Credential webauthn.Credential `json:"credential"`
}

// passkeys is a record of its own, since each sign-in changes it.
type passkeys struct {
	Keys []storedPasskey `json:"keys"`
}

func passkeysAt(accountID string) *store.Record[passkeys] {
	return store.At[passkeys](store.Key{Partition: account.Partition(accountID), Sort: "passkeys"})
}

// PasskeySignUpOptions returns the options for navigator.credentials.create for a new
// account. It fails if the account could not be made, so that the person is not left with
// a useless passkey.
func (s *Service) PasskeySignUpOptions(ctx context.Context, linkToken string) (json.RawMessage, error) {
	acct := newAccount(ids.New(account.IDKind, s.Now()))
	if _, err := s.accountChanges(ctx, verifiedSignIn{account: acct, linkToken: linkToken, checkOnly: true}); err != nil {
		return nil, err
	}
	return s.creationOptions(forSignUp, webauthnUser{accountID: acct.Value.ID, name: acct.Value.Name})
}

// SignUpPasskey makes an account from the answer to PasskeySignUpOptions.
func (s *Service) SignUpPasskey(ctx context.Context, response []byte, linkToken string) (SignedIn, error) {
	c, key, err := s.verifyCreation(forSignUp, response, "")
	if err != nil {
		return SignedIn{}, err
	}
	return s.signInWithCookie(ctx, "a new passkey", func() (verifiedSignIn, error) {
		used, err := s.useChallenge(ctx, c)
		keys := passkeysAt(c.AccountID)
		keys.Value.Keys = []storedPasskey{key}
		return verifiedSignIn{account: newAccount(c.AccountID), linkToken: linkToken, changes: []store.Change{used, keys.Put()}}, err
	})
}

// PasskeySignInOptions returns the options for navigator.credentials.get.
func (s *Service) PasskeySignInOptions() (json.RawMessage, error) {
	return s.requestOptions(s.newChallenge(forSignIn, "", ""), webauthnUser{})
}

// SignInPasskey signs in with the browser's answer to PasskeySignInOptions.
func (s *Service) SignInPasskey(ctx context.Context, response []byte, linkToken string) (SignedIn, error) {
	answer, c, err := s.parseAssertion(forSignIn, response)
	if err != nil {
		return SignedIn{}, err
	}
	accountID := string(answer.Response.UserHandle)
	if !ids.Valid(account.IDKind, accountID) {
		return SignedIn{}, errUnknownPasskey
	}
	return s.signInWithCookie(ctx, "a passkey", func() (verifiedSignIn, error) {
		used, err := s.useChallenge(ctx, c)
		if err != nil {
			return verifiedSignIn{}, err
		}
		acct, keys := account.At(accountID), passkeysAt(accountID)
		if err := store.Load(ctx, s.Store, acct, keys); err != nil {
			return verifiedSignIn{}, err
		}
		key, err := s.verifyAssertion(answer, webauthnUser{accountID: accountID, keys: keys.Value.Keys})
		if err != nil {
			return verifiedSignIn{}, err
		}
		if key.Credential.Authenticator.CloneWarning {
			return verifiedSignIn{}, fault.New(fault.Forbidden, "This passkey's counter went backwards, so it may have been copied. Sign in another way.")
		}
		key.LastUsedAt = s.Now().UTC()
		return verifiedSignIn{account: acct, linkToken: linkToken, changes: []store.Change{used, keys.Put()}}, nil
	})
}

// AddPasskeyOptions returns the options for navigator.credentials.create for the actor's
// account.
func (s *Service) AddPasskeyOptions(ctx context.Context, actor account.Actor) (json.RawMessage, error) {
	if err := actor.RequireFresh(); err != nil {
		return nil, err
	}
	user, err := s.loadUser(ctx, actor.AccountID)
	if err != nil {
		return nil, err
	}
	if err := checkPasskeyLimit(user.keys); err != nil {
		return nil, err
	}
	user.name = actor.Name
	return s.creationOptions(forAdd, user)
}

// AddPasskey stores the passkey in the browser's answer to AddPasskeyOptions.
func (s *Service) AddPasskey(ctx context.Context, actor account.Actor, name string, response []byte) error {
	if err := actor.RequireFresh(); err != nil {
		return err
	}
	c, key, err := s.verifyCreation(forAdd, response, name)
	if err != nil {
		return err
	}
	if c.AccountID != actor.AccountID {
		return errBadChallenge
	}
	keys := passkeysAt(actor.AccountID)
	return account.Update(ctx, s.Store, actor.AccountID, func(acct *account.Account) ([]store.Change, error) {
		used, err := s.useChallenge(ctx, c)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(keys.Value.Keys, func(held storedPasskey) bool { return held.ID == key.ID }) {
			return nil, fault.New(fault.Conflict, "This account already has that passkey.")
		}
		if err := checkPasskeyLimit(keys.Value.Keys); err != nil {
			return nil, err
		}
		keys.Value.Keys = append(keys.Value.Keys, key)
		return append(actor.Audit(s.Now(), acct.ID, "account.credential_added", "added the passkey "+activity.Quote(key.Name)), used, keys.Put()), nil
	}, keys)
}

func checkPasskeyLimit(keys []storedPasskey) error {
	if len(keys) >= maxPasskeys {
		return fault.New(fault.Conflict, "This account already has %d passkeys, which is the most. Remove one first.", maxPasskeys)
	}
	return nil
}

// PasskeyProofOptions returns the options for navigator.credentials.get that ask one of
// the account's passkeys to confirm subject.
func (s *Service) PasskeyProofOptions(ctx context.Context, accountID, subject string) (json.RawMessage, error) {
	user, err := s.loadUser(ctx, accountID)
	if err != nil {
		return nil, err
	}
	if len(user.keys) == 0 {
		return nil, fault.New(fault.NotFound, "This account has no passkey.")
	}
	return s.requestOptions(s.newChallenge(forConfirm, accountID, subject), user)
}

func (s *Service) confirmByPasskey(ctx context.Context, accountID, subject string, response []byte) error {
	answer, c, err := s.parseAssertion(forConfirm, response)
	if err != nil {
		return err
	}
	if c.AccountID != accountID || c.Subject != subjectDigest(subject) {
		return fault.New(fault.Forbidden, "The passkey confirmed something else.")
	}
	user, err := s.loadUser(ctx, accountID)
	if err != nil {
		return err
	}
	_, err = s.verifyAssertion(answer, user)
	return err
}

func (s *Service) loadUser(ctx context.Context, accountID string) (webauthnUser, error) {
	keys := passkeysAt(accountID)
	err := store.Load(ctx, s.Store, keys)
	return webauthnUser{accountID: accountID, keys: keys.Value.Keys}, err
}

func (s *Service) newPasskey(name string, credential webauthn.Credential) storedPasskey {
	credential.Attestation = webauthn.CredentialAttestation{} // Large, and never checked again.
	passkey := Passkey{ID: protocol.URLEncodedBase64(credential.ID).String(), Name: cmp.Or(label.Clean(name), "Passkey"), CreatedAt: s.Now().UTC()}
	return storedPasskey{passkey, credential}
}
