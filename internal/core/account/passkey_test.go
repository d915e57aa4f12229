package account_test

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-webauthn/webauthn/protocol/webauthncbor"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/identitytest"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/storetest"
)

const (
	userPresent  = 0x01
	userVerified = 0x04
	hasKey       = 0x40
)

// authenticator plays a browser and the device that holds one passkey.
type authenticator struct {
	w          *identitytest.World
	key        *ecdsa.PrivateKey
	id, handle string
	origin     string
	flags      byte
	counter    uint32
}

var b64 = base64.RawURLEncoding.EncodeToString

func newAuthenticator(w *identitytest.World) *authenticator {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	w.Must(err)
	return &authenticator{w: w, key: key, id: rand.Text(), origin: identitytest.Endpoint, flags: userPresent | userVerified}
}

func (a *authenticator) begin(kind string, options json.RawMessage, flags byte) (clientData, authData []byte) {
	var asked struct {
		Challenge string
		User      struct{ ID string }
	}
	a.w.Must(json.Unmarshal(options, &asked))
	a.handle = cmp.Or(asked.User.ID, a.handle)
	host := sha256.Sum256([]byte("satchel.example"))
	return fmt.Appendf(nil, `{"type":%q,"challenge":%q,"origin":%q}`, kind, asked.Challenge, a.origin),
		binary.BigEndian.AppendUint32(append(host[:], a.flags|flags), a.counter)
}

func (a *authenticator) answer(response map[string]string) []byte {
	text, err := json.Marshal(map[string]any{
		"id": b64([]byte(a.id)), "rawId": b64([]byte(a.id)), "type": "public-key", "response": response,
		"clientExtensionResults": map[string]any{"credProps": map[string]bool{"rk": true}},
	})
	a.w.Must(err)
	return text
}

func (a *authenticator) create(options json.RawMessage, err error) []byte {
	a.w.Must(err)
	clientData, authData := a.begin("webauthn.create", options, hasKey)
	point, err := a.key.PublicKey.Bytes()
	a.w.Must(err)
	coseKey, err := webauthncbor.Marshal(map[int]any{1: 2, 3: -7, -1: 1, -2: point[1:33], -3: point[33:]})
	a.w.Must(err)
	authData = slices.Concat(authData, make([]byte, 16), []byte{0, 26}, []byte(a.id), coseKey)
	attestation, err := webauthncbor.Marshal(map[string]any{"fmt": "none", "attStmt": map[string]any{}, "authData": authData})
	a.w.Must(err)
	return a.answer(map[string]string{"clientDataJSON": b64(clientData), "attestationObject": b64(attestation)})
}

func (a *authenticator) get(options json.RawMessage, err error) []byte {
	a.w.Must(err)
	clientData, authData := a.begin("webauthn.get", options, 0)
	clientHash := sha256.Sum256(clientData)
	signed := sha256.Sum256(slices.Concat(authData, clientHash[:]))
	signature, err := ecdsa.SignASN1(rand.Reader, a.key, signed[:])
	a.w.Must(err)
	return a.answer(map[string]string{"clientDataJSON": b64(clientData), "authenticatorData": b64(authData), "signature": b64(signature), "userHandle": a.handle})
}

func (a *authenticator) signUp(ctx context.Context, ticket string) account.Actor {
	signedIn, err := a.w.Accounts.SignUpPasskey(ctx, a.create(a.w.Accounts.PasskeySignUpOptions(ctx, ticket)), ticket)
	a.w.Must(err)
	return signedIn.Actor
}

func (a *authenticator) signIn(ctx context.Context) error {
	_, err := a.w.Accounts.SignInPasskey(ctx, a.get(a.w.Accounts.PasskeySignInOptions()), "")
	return err
}

func TestPasskeySignIn(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	device := newAuthenticator(w)
	owner := device.signUp(ctx, "")

	answer := device.get(w.Accounts.PasskeySignInOptions())
	again, err := w.Accounts.SignInPasskey(ctx, answer, "")
	w.Must(err)
	if again.Actor.AccountID != owner.AccountID {
		t.Fatalf("the passkey leads to %s", again.Actor.AccountID)
	}
	late := device.get(w.Accounts.PasskeySignInOptions())
	for _, refused := range [][]byte{answer, device.get(w.Accounts.PasskeyProofOptions(ctx, owner.AccountID, "pay_1"))} {
		_, err = w.Accounts.SignInPasskey(ctx, refused, "")
		w.Refused(err, fault.Forbidden, "already used or was not for this")
	}
	w.Advance(5 * time.Minute)
	_, err = w.Accounts.SignInPasskey(ctx, late, "")
	w.Refused(err, fault.Forbidden, "too old")

	device.counter = 7
	w.Must(device.signIn(ctx))
	device.counter++
	for words, spoil := range map[string]func(*authenticator){
		"did not verify you":   func(a *authenticator) { a.flags = userPresent },
		"for this site":        func(a *authenticator) { a.origin = "https://other.example" },
		"not valid":            func(a *authenticator) { a.key = newAuthenticator(w).key },
		"no account here":      func(a *authenticator) { a.id = "another" },
		"may have been copied": func(a *authenticator) { a.counter = 3 },
	} {
		spoiled := *device
		spoil(&spoiled)
		w.Refused(spoiled.signIn(ctx), fault.Forbidden, words)
	}
	w.Must(device.signIn(ctx))
}

func TestPasskeySignUpNeedsATicketWhenClosed(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	early := newAuthenticator(w).create(w.Accounts.PasskeySignUpOptions(ctx, ""))
	w.Accounts.Closed = true
	_, err := w.Accounts.SignUpPasskey(ctx, early, "")
	w.Refused(err, fault.Forbidden, "no new accounts")
	_, err = w.Accounts.PasskeySignUpOptions(ctx, "")
	w.Refused(err, fault.Forbidden, "no new accounts")
	ticket := ticketOf(account.ClaimLink(w.Accounts.Tokens.Keys, identitytest.Endpoint, w.Now()))
	if role := newAuthenticator(w).signUp(ctx, ticket).Role; role != account.Admin {
		t.Fatalf("the claim gave the role %s", role)
	}
}

func TestWherePasskeysWork(t *testing.T) {
	w := newWorld(t)
	for endpoint, want := range map[string]bool{
		"https://satchel.example": true, "http://localhost:8080": true,
		"http://127.0.0.1:8080": false, "http://nas.local": false, "https://192.0.2.1": false,
	} {
		if w.Accounts.Tokens.Endpoint = endpoint; w.Accounts.PasskeysAvailable() != want {
			t.Errorf("at %s, available is %t", endpoint, !want)
		}
	}
}

func TestAddingAndRemovingCredentials(t *testing.T) {
	w, ctx, key := newWorld(t), t.Context(), nostrkey.Generate()
	phone, laptop := newAuthenticator(w), newAuthenticator(w)
	owner, other := phone.signUp(ctx, ""), w.NewPerson(account.User)
	link := func(key *nostrkey.Secret, accountID string) error {
		return w.Accounts.AddNostrKey(ctx, owner, identitytest.Sign(key, w.Accounts.LinkEvent(accountID)))
	}
	w.Refused(w.Accounts.RemovePasskey(ctx, owner, b64([]byte(phone.id))), fault.Conflict, "only way to sign in")
	w.Refused(link(other.Key, owner.AccountID), fault.Conflict, "another account")
	w.Refused(link(key, other.Actor.AccountID), fault.InvalidArgument, "another account")
	w.Must(link(key, owner.AccountID))
	if id := w.SignIn(key).Actor.AccountID; id != owner.AccountID {
		t.Fatalf("the added key leads to %s", id)
	}
	w.Must(w.Accounts.RemovePasskey(ctx, owner, b64([]byte(phone.id))))
	w.Refused(phone.signIn(ctx), fault.Forbidden, "no account here")
	w.Refused(w.Accounts.RemoveNostrKey(ctx, owner), fault.Conflict, "only way to sign in")

	created := laptop.create(w.Accounts.AddPasskeyOptions(ctx, owner))
	w.Refused(w.Accounts.AddPasskey(ctx, other.Actor, "", created), fault.Forbidden, "not for this")
	w.Must(w.Accounts.AddPasskey(ctx, owner, " Lap\u202etop ", created))
	if listed, _ := w.Accounts.Passkeys(ctx, owner.AccountID); len(listed) != 1 || listed[0].Name != "Laptop" {
		t.Fatalf("the passkeys are %+v", listed)
	}

	// The last two credentials are removed at once.
	w.Store.Decide = func([]store.Write) storetest.Fault {
		w.Store.Decide = nil
		w.Must(w.Accounts.RemoveNostrKey(ctx, owner))
		return storetest.NoFault
	}
	w.Refused(w.Accounts.RemovePasskey(ctx, owner, b64([]byte(laptop.id))), fault.Conflict, "only way to sign in")
	w.Must(laptop.signIn(ctx))
	if w.SignIn(key).Actor.AccountID == owner.AccountID {
		t.Fatal("a removed key still leads to the account")
	}
}

func TestAProofIsBoundToItsSubjectAndAccount(t *testing.T) {
	w, ctx := newWorld(t), t.Context()
	owner, other, device := w.NewPerson(account.User), w.NewPerson(account.User), newAuthenticator(w)
	id := owner.Actor.AccountID
	w.Must(w.Accounts.AddPasskey(ctx, owner.Actor, "", device.create(w.Accounts.AddPasskeyOptions(ctx, owner.Actor))))
	proofs := []account.Proof{
		{NostrEvent: identitytest.Sign(owner.Key, w.Accounts.ProofEvent("pay_1"))},
		{Passkey: device.get(w.Accounts.PasskeyProofOptions(ctx, id, "pay_1"))},
	}
	for _, proof := range proofs {
		w.Must(w.Accounts.Confirm(ctx, id, "pay_1", proof))
		w.Refused(w.Accounts.Confirm(ctx, id, "pay_2", proof), fault.Forbidden, "something else")
		w.Refused(w.Accounts.Confirm(ctx, other.Actor.AccountID, "pay_1", proof), fault.Forbidden, "")
	}
	for _, wrong := range []account.Proof{
		{},
		{NostrEvent: identitytest.Sign(owner.Key, w.Accounts.SignInEvent(), tagged("subject", "pay_1"))},
		{Passkey: device.get(w.Accounts.PasskeySignInOptions())},
		{Passkey: newAuthenticator(w).get(w.Accounts.PasskeyProofOptions(ctx, id, "pay_1"))},
	} {
		w.Refused(w.Accounts.Confirm(ctx, id, "pay_1", wrong), fault.Forbidden, "")
	}
	w.Advance(5*time.Minute + time.Second)
	for _, proof := range proofs {
		w.Refused(w.Accounts.Confirm(ctx, id, "pay_1", proof), fault.Forbidden, "old")
	}
}
