package signin_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func withTag(name, value string) func(*nostr.Event) {
	return func(e *nostr.Event) {
		e.Tags = append(slices.DeleteFunc(e.Tags, func(tag nostr.Tag) bool { return tag[0] == name }), nostr.Tag{name, value})
	}
}

func withAge(seconds nostr.Timestamp) func(*nostr.Event) {
	return func(e *nostr.Event) { e.CreatedAt -= seconds }
}

func linkTokenOf(link string) string {
	_, linkToken, _ := strings.Cut(link, "?ticket=")
	return linkToken
}

func TestNostrSignInRefusesAnInvalidEventAndSaysWhy(t *testing.T) {
	w, key, body := identitytest.NewParallel(t), nostrkey.Generate(), []byte(`{}`)
	signed := func(edits ...func(*nostr.Event)) []byte {
		return identitytest.Sign(key, w.SignIns.SignInEvent(), edits...)
	}
	header := func(edits ...func(*nostr.Event)) string { return identitytest.Header(signed(edits...)) }
	for words, authorization := range map[string]string{
		"NIP-98 header":    "Bearer abc",
		"not in base64":    "Nostr %%%",
		"not valid JSON":   identitytest.Header([]byte("[1")),
		"kind 27235":       header(func(e *nostr.Event) { e.Kind = 1 }),
		"u tag":            header(withTag("u", identitytest.Endpoint+"/api/sign-in/")),
		"must be exactly":  identitytest.Header(identitytest.Sign(key, w.SignIns.ProofEvent("pay_1"))),
		"method tag":       header(withTag("method", "GET")),
		"five minutes old": header(withAge(301)),
		"in the future":    header(withAge(-120)),
		"payload tag":      header(withTag("payload", token.Digest("another body"))),
		"ID or signature":  identitytest.Header(bytes.Replace(signed(), []byte(key.Public()), []byte(nostrkey.Generate().Public()), 1)),
	} {
		_, err := w.SignIns.SignInNostr(t.Context(), authorization, body, "")
		w.Refused(err, fault.Unauthenticated, words)
	}
	for _, authorization := range []string{
		header(withAge(300)), header(withAge(-30)), header(withTag("payload", token.Digest(string(body)))),
		" nostr  " + base64.RawURLEncoding.EncodeToString(signed(withTag("note", "???>>>???"))),
	} {
		_, err := w.SignIns.SignInNostr(t.Context(), authorization, body, "")
		w.Must(err)
	}
}

func TestANostrEventSignsInOnlyOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		w := identitytest.New(t, s)
		signed := identitytest.Sign(nostrkey.Generate(), w.SignIns.SignInEvent())
		signIn := func(signed []byte) error {
			_, err := w.SignIns.SignInNostr(t.Context(), identitytest.Header(signed), nil, "")
			return err
		}
		if n := identitytest.Concurrently(8, func(int) error { return signIn(signed) }); n != 1 {
			t.Fatalf("one event signed in %d times", n)
		}
		var event nostr.Event
		w.Must(json.Unmarshal(signed, &event))
		event.Sig = strings.ToUpper(event.Sig)
		w.Refused(signIn([]byte(event.String())), fault.Unauthenticated, "already used")
	})
}

func TestSignInsCreateOneAccountAndDoNotRewriteIt(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		w, key := identitytest.New(t, s), nostrkey.Generate()
		accountIDs := make([]string, 6)
		identitytest.Concurrently(len(accountIDs), func(i int) error {
			signedIn, err := w.TrySignIn(key, "")
			accountIDs[i] = signedIn.Actor.AccountID
			return err
		})
		if accountIDs = slices.Compact(accountIDs); len(accountIDs) != 1 {
			t.Fatalf("one key has the accounts %q", accountIDs)
		}
		before := w.Account(accountIDs[0])
		if p := w.SignIn(key); p.Actor.Role != account.User || w.Account(p.Actor.AccountID).Version != before.Version {
			t.Fatalf("signing in changed the account, or gave the first account the role %s", p.Actor.Role)
		}
	})
}

func TestClosedRegistrationAdmitsOneAccountForEachInvitation(t *testing.T) {
	w, adminKey := identitytest.NewParallel(t), nostrkey.Generate()
	existing := w.SignIn(nostrkey.Generate())
	w.SignIns.Registration.Closed, w.SignIns.AdminPubkey = true, adminKey.Public()
	stranger := func(linkToken string) error {
		_, err := w.TrySignIn(nostrkey.Generate(), linkToken)
		return err
	}
	admin := w.SignIn(adminKey).Actor
	invite := func(note string) string {
		link, err := w.Admin.Invite(t.Context(), admin, note)
		w.Must(err)
		return linkTokenOf(link)
	}
	w.Refused(stranger(""), fault.Forbidden, "no new accounts")
	_, err := w.Admin.Invite(t.Context(), existing.Actor, "")
	w.Refused(err, fault.Forbidden, "ADMIN")

	linkToken := invite("used")
	_, err = w.TrySignIn(existing.Key, linkToken) // Must not use the invitation up.
	w.Must(err)
	if n := identitytest.Concurrently(5, func(int) error { return stranger(linkToken) }); n != 1 {
		t.Fatalf("one invitation let %d in", n)
	}

	w.Advance(time.Second)
	withdrawn := invite("withdrawn")
	page, err := w.Admin.Invitations(t.Context(), admin, store.Paging{})
	w.Must(err)
	if len(page.Items) != 2 || page.Items[0].Note != "withdrawn" {
		t.Fatalf("the invitations are not listed newest first: %+v", page.Items)
	}
	idByNote := map[string]string{}
	for _, invitation := range page.Items {
		idByNote[invitation.Note] = invitation.ID
	}
	w.Must(w.Admin.WithdrawInvitation(t.Context(), admin, idByNote["withdrawn"]))
	w.Refused(w.Admin.WithdrawInvitation(t.Context(), admin, idByNote["used"]), fault.Conflict, "already used")
	w.Refused(stranger(withdrawn), fault.Forbidden, "withdrawn")

	expired := invite("expired")
	w.Advance(7 * 24 * time.Hour)
	w.Refused(stranger(expired), fault.Forbidden, "expired")
	w.SignIns.Registration.Closed = false
	w.Must(stranger(expired))
}

func TestClaimLinkMakesOneAdministrator(t *testing.T) {
	w := identitytest.NewParallel(t)
	existing := w.SignIn(nostrkey.Generate())
	w.SignIns.Registration.Closed = true
	claim := func(keys *vault.Keyring) string {
		return linkTokenOf(signin.ClaimLink(keys, identitytest.Endpoint, w.Now()))
	}
	for _, key := range []*nostrkey.Secret{existing.Key, nostrkey.Generate()} {
		_, err := w.TrySignIn(key, claim(vault.Generate()))
		w.Refused(err, fault.Forbidden, "admin claim")
		linkToken := claim(w.SignIns.Tokens.Keys)
		signedIn, err := w.TrySignIn(key, linkToken)
		w.Must(err)
		if role := w.Account(signedIn.Actor.AccountID).Value.Role; role != account.Admin {
			t.Fatalf("the claim gave the role %s", role)
		}
		_, err = w.TrySignIn(nostrkey.Generate(), linkToken)
		w.Refused(err, fault.Forbidden, "was used")
	}
	linkToken := claim(w.SignIns.Tokens.Keys)
	w.Advance(signin.ClaimLifetime)
	_, err := w.TrySignIn(nostrkey.Generate(), linkToken)
	w.Refused(err, fault.Forbidden, "expired")
}

func TestDemoAccountOnlyInTheSandbox(t *testing.T) {
	w, pubkey := identitytest.NewParallel(t), nostrkey.Generate().Public()
	person := w.SignIn(nostrkey.Generate())
	if _, err := w.SignIns.SignInDemo(t.Context(), pubkey); err == nil || w.Accounts.SetDemoEmail(t.Context(), person.Actor, "demo@example.com") == nil {
		t.Fatal("a live instance has the demo's shortcuts")
	}
	w.SignIns.Sandbox, w.SignIns.Registration.Closed = true, true
	demo, err := w.SignIns.SignInDemo(t.Context(), pubkey)
	w.Must(err)
	_, err = w.AuthCookie(demo)
	w.Must(err)
}

func TestCookieIsHTTPOnlyAndSecureOnHTTPS(t *testing.T) {
	w := identitytest.NewParallel(t)
	if c := w.SignIn(nostrkey.Generate()).Cookie; !c.HttpOnly || !c.Secure || c.SameSite != http.SameSiteLaxMode || c.Name != "__Host-satchel" {
		t.Errorf("on HTTPS the cookie is %v", c)
	}
	w.SignIns.Tokens.Endpoint = "http://localhost:8080"
	if c := w.SignIn(nostrkey.Generate()).Cookie; !c.HttpOnly || c.Secure || c.Name != "satchel8080" {
		t.Errorf("on HTTP the cookie is %v", c)
	}
}

func TestAPITokenLastsAsRequestedUpToADay(t *testing.T) {
	w, key := identitytest.NewParallel(t), nostrkey.Generate()
	header := func() string {
		return identitytest.Header(identitytest.Sign(key, w.SignIns.SignInEvent(), withTag("u", identitytest.Endpoint+signin.APITokenPath)))
	}
	for _, bad := range []string{"25h", "0s", "-1h", "soon", "7d"} {
		_, err := w.SignIns.APITokenByNostr(t.Context(), header(), nil, bad)
		w.Refused(err, fault.InvalidArgument, "expiresIn")
	}
	for expiresIn, lifetime := range map[string]time.Duration{"": time.Hour, "30m": 30 * time.Minute, "24H": 24 * time.Hour, "1d": 24 * time.Hour} {
		issued, err := w.SignIns.APITokenByNostr(t.Context(), header(), nil, expiresIn)
		w.Must(err)
		w.Advance(lifetime - time.Second)
		w.Must(w.Call(issued.Token))
		w.Advance(time.Second)
		w.Refused(w.Call(issued.Token), fault.Unauthenticated, "expired")
	}
}
