package signin_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// authenticator answers the options that a service has just made.
type authenticator struct {
	identitytest.Passkey
	w *identitytest.World
}

func newAuthenticator(w *identitytest.World) *authenticator {
	return &authenticator{identitytest.NewPasskey(identitytest.Endpoint), w}
}

func (a *authenticator) create(options json.RawMessage, err error) []byte {
	a.w.Must(err)
	return a.Create(options)
}

func (a *authenticator) get(options json.RawMessage, err error) []byte {
	a.w.Must(err)
	return a.Get(options)
}

func (a *authenticator) signUp(ctx context.Context, linkToken string) account.Actor {
	signedIn, err := a.w.SignIns.SignUpPasskey(ctx, a.create(a.w.SignIns.PasskeySignUpOptions(ctx, linkToken)), linkToken)
	a.w.Must(err)
	return signedIn.Actor
}

func (a *authenticator) signIn(ctx context.Context) error {
	_, err := a.w.SignIns.SignInPasskey(ctx, a.get(a.w.SignIns.PasskeySignInOptions()), "")
	return err
}

func TestPasskeySignsInOnlyWithAValidUnusedAnswer(t *testing.T) {
	w, ctx := identitytest.NewParallel(t), t.Context()
	device := newAuthenticator(w)
	owner := device.signUp(ctx, "")

	answer := device.get(w.SignIns.PasskeySignInOptions())
	again, err := w.SignIns.SignInPasskey(ctx, answer, "")
	w.Must(err)
	if again.Actor.AccountID != owner.AccountID {
		t.Fatalf("the passkey leads to %s", again.Actor.AccountID)
	}
	late := device.get(w.SignIns.PasskeySignInOptions())
	for _, refused := range [][]byte{answer, device.get(w.SignIns.PasskeyProofOptions(ctx, owner.AccountID, "pay_1"))} {
		_, err = w.SignIns.SignInPasskey(ctx, refused, "")
		w.Refused(err, fault.Forbidden, "already used or was not for this")
	}
	w.Advance(5 * time.Minute)
	_, err = w.SignIns.SignInPasskey(ctx, late, "")
	w.Refused(err, fault.Forbidden, "too old")

	device.Counter = 7
	w.Must(device.signIn(ctx))
	device.Counter++
	for words, invalidate := range map[string]func(*authenticator){
		"did not verify you":   func(a *authenticator) { a.Unverified = true },
		"for this site":        func(a *authenticator) { a.Origin = "https://other.example" },
		"not valid":            func(a *authenticator) { a.Key = newAuthenticator(w).Key },
		"no account here":      func(a *authenticator) { a.ID = newAuthenticator(w).ID },
		"may have been copied": func(a *authenticator) { a.Counter = 3 },
	} {
		invalid := *device
		invalidate(&invalid)
		w.Refused(invalid.signIn(ctx), fault.Forbidden, words)
	}
	w.Must(device.signIn(ctx))
}

func TestPasskeySignUpNeedsALinkWhenRegistrationIsClosed(t *testing.T) {
	w, ctx := identitytest.NewParallel(t), t.Context()
	early := newAuthenticator(w).create(w.SignIns.PasskeySignUpOptions(ctx, ""))
	w.SignIns.Registration.Closed = true
	_, err := w.SignIns.SignUpPasskey(ctx, early, "")
	w.Refused(err, fault.Forbidden, "no new accounts")
	_, err = w.SignIns.PasskeySignUpOptions(ctx, "")
	w.Refused(err, fault.Forbidden, "no new accounts")
	linkToken := linkTokenOf(signin.ClaimLink(w.SignIns.Tokens.Keys, identitytest.Endpoint, w.Now()))
	if role := newAuthenticator(w).signUp(ctx, linkToken).Role; role != account.Admin {
		t.Fatalf("the claim gave the role %s", role)
	}
}

func TestPasskeysNeedAHostNameOnHTTPSOrLocalhost(t *testing.T) {
	w := identitytest.NewParallel(t)
	for endpoint, want := range map[string]bool{
		"https://satchel.example": true, "http://localhost:8080": true,
		"http://127.0.0.1:8080": false, "http://nas.local": false, "https://192.0.2.1": false,
	} {
		if w.SignIns.Tokens.Endpoint = endpoint; w.SignIns.PasskeysAvailable() != want {
			t.Errorf("at %s, available is %t", endpoint, !want)
		}
	}
}

func TestCredentialsCanBeAddedAndRemovedExceptTheLast(t *testing.T) {
	w, ctx, key := identitytest.NewParallel(t), t.Context(), nostrkey.Generate()
	phone, laptop := newAuthenticator(w), newAuthenticator(w)
	owner, other := phone.signUp(ctx, ""), w.NewPerson(account.User)
	link := func(key *nostrkey.Secret, accountID string) error {
		return w.SignIns.AddNostrKey(ctx, owner, identitytest.Sign(key, w.SignIns.LinkEvent(accountID)))
	}
	w.Refused(w.SignIns.RemovePasskey(ctx, owner, phone.ID), fault.Conflict, "only way to sign in")
	w.Refused(link(other.Key, owner.AccountID), fault.Conflict, "another account")
	w.Refused(link(key, other.Actor.AccountID), fault.InvalidArgument, "another account")
	w.Must(link(key, owner.AccountID))
	if id := w.SignIn(key).Actor.AccountID; id != owner.AccountID {
		t.Fatalf("the added key leads to %s", id)
	}
	w.Must(w.SignIns.RemovePasskey(ctx, owner, phone.ID))
	w.Refused(phone.signIn(ctx), fault.Forbidden, "no account here")
	w.Refused(w.SignIns.RemoveNostrKey(ctx, owner), fault.Conflict, "only way to sign in")

	created := laptop.create(w.SignIns.AddPasskeyOptions(ctx, owner))
	w.Refused(w.SignIns.AddPasskey(ctx, other.Actor, "", created), fault.Forbidden, "not for this")
	w.Must(w.SignIns.AddPasskey(ctx, owner, " Lap\u202etop ", created))
	if listed, _ := w.SignIns.Passkeys(ctx, owner.AccountID); len(listed) != 1 || listed[0].Name != "Laptop" {
		t.Fatalf("the passkeys are %+v", listed)
	}

	// The last two credentials are removed at once.
	w.Store.Decide = func([]store.Write) storetest.Fault {
		w.Store.Decide = nil
		w.Must(w.SignIns.RemoveNostrKey(ctx, owner))
		return storetest.NoFault
	}
	w.Refused(w.SignIns.RemovePasskey(ctx, owner, laptop.ID), fault.Conflict, "only way to sign in")
	w.Must(laptop.signIn(ctx))
	if w.SignIn(key).Actor.AccountID == owner.AccountID {
		t.Fatal("a removed key still leads to the account")
	}
}

func TestAProofIsBoundToItsSubjectAndAccount(t *testing.T) {
	w, ctx := identitytest.NewParallel(t), t.Context()
	owner, other, device := w.NewPerson(account.User), w.NewPerson(account.User), newAuthenticator(w)
	id := owner.Actor.AccountID
	w.Must(w.SignIns.AddPasskey(ctx, owner.Actor, "", device.create(w.SignIns.AddPasskeyOptions(ctx, owner.Actor))))
	proofs := []signin.Proof{
		{NostrEvent: identitytest.Sign(owner.Key, w.SignIns.ProofEvent("pay_1"))},
		{Passkey: device.get(w.SignIns.PasskeyProofOptions(ctx, id, "pay_1"))},
	}
	for _, proof := range proofs {
		w.Must(w.SignIns.Confirm(ctx, id, "pay_1", proof))
		w.Refused(w.SignIns.Confirm(ctx, id, "pay_2", proof), fault.Forbidden, "something else")
		w.Refused(w.SignIns.Confirm(ctx, other.Actor.AccountID, "pay_1", proof), fault.Forbidden, "")
	}
	for _, wrong := range []signin.Proof{
		{},
		{NostrEvent: identitytest.Sign(owner.Key, w.SignIns.SignInEvent(), withTag("subject", "pay_1"))},
		{Passkey: device.get(w.SignIns.PasskeySignInOptions())},
		{Passkey: newAuthenticator(w).get(w.SignIns.PasskeyProofOptions(ctx, id, "pay_1"))},
	} {
		w.Refused(w.SignIns.Confirm(ctx, id, "pay_1", wrong), fault.Forbidden, "")
	}
	w.Advance(5*time.Minute + time.Second)
	for _, proof := range proofs {
		w.Refused(w.SignIns.Confirm(ctx, id, "pay_1", proof), fault.Forbidden, "old")
	}
}
