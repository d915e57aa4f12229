// Package identitytest wires accounts, connections and the authenticator for
// tests, on a clock that the test moves.
package identitytest

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/admin"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// The instance's endpoint, its apps' redirect URI, and the PKCE pair of RFC 7636.
const (
	Endpoint    = "https://satchel.example"
	RedirectURI = "https://app.example/callback"
	Verifier    = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
	Challenge   = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
)

// T is what tests and property tests have in common.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

// World is an instance's identity services. Its methods fail the test on any error.
type World struct {
	Store       *storetest.Faulty
	Accounts    *account.Service
	SignIns     *signin.Service
	Admin       *admin.Service
	Settings    *settings.Service
	Clients     *client.Service
	Connections *connection.Service
	Auth        *access.Authenticator

	t       T
	elapsed atomic.Int64
	started time.Time
}

// New starts a world on s.
func New(t T, s store.Store) *World {
	w := &World{t: t, Store: &storetest.Faulty{Store: s}, started: time.Now().Truncate(time.Hour)}
	tokens := token.Signer{Keys: vault.Generate(), Endpoint: Endpoint}
	w.Accounts = &account.Service{Store: w.Store, Tokens: tokens, Now: w.Now, Limiter: &ratelimit.Limiter{Store: w.Store, Now: w.Now}}
	w.SignIns = &signin.Service{Store: w.Store, Tokens: tokens, Now: w.Now, Limiter: &ratelimit.Limiter{Store: s, Now: w.Now}, NewAccountsPerDay: 100_000}
	w.Admin = &admin.Service{Store: w.Store, Tokens: tokens, Now: w.Now}
	w.Settings = &settings.Service{Store: w.Store, Now: w.Now}
	w.Clients = &client.Service{Store: w.Store, Tokens: tokens, Now: w.Now}
	w.Connections = &connection.Service{Store: w.Store, Tokens: tokens, Now: w.Now}
	w.Auth = &access.Authenticator{Store: w.Store, Tokens: tokens, Now: w.Now, Log: slog.New(slog.DiscardHandler)}
	return w
}

// NewParallel marks the test as parallel, and starts a world on a store in memory.
func NewParallel(t *testing.T) *World {
	t.Parallel()
	return New(t, storetest.NewMemory())
}

// Now is the world's time, which only Advance changes.
func (w *World) Now() time.Time { return w.started.Add(time.Duration(w.elapsed.Load())).UTC() }

// Advance moves the clock.
func (w *World) Advance(d time.Duration) { w.elapsed.Add(int64(d)) }

// Must stops the test at an error.
func (w *World) Must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("unexpected error: %v", err)
	}
}

// Refused stops the test unless err has the code, and the words in its message.
func (w *World) Refused(err error, code fault.Code, words string) {
	w.t.Helper()
	if !fault.Is(err, code) || !strings.Contains(fault.From(err).Message, words) {
		w.t.Fatalf("got %v, want %s saying %q", err, code, words)
	}
}

// Sign applies the edits to an unsigned event, and signs it with key.
func Sign(key *nostrkey.Secret, unsigned json.RawMessage, edits ...func(*nostr.Event)) json.RawMessage {
	var event nostr.Event
	if err := json.Unmarshal(unsigned, &event); err != nil {
		panic(err)
	}
	for _, edit := range edits {
		edit(&event)
	}
	key.Sign(&event)
	return json.RawMessage(event.String())
}

// Header is the NIP-98 header for a signed event.
func Header(signed []byte) string { return "Nostr " + base64.StdEncoding.EncodeToString(signed) }

// TrySignIn signs in with a key. linkToken is from an invitation or claim link, or empty.
func (w *World) TrySignIn(key *nostrkey.Secret, linkToken string) (signin.SignedIn, error) {
	return w.SignIns.SignInNostr(w.t.Context(), Header(Sign(key, w.SignIns.SignInEvent())), nil, linkToken)
}

// Person is someone who has signed in.
type Person struct {
	signin.SignedIn
	Key *nostrkey.Secret
}

// SignIn signs in with a key.
func (w *World) SignIn(key *nostrkey.Secret) Person {
	w.t.Helper()
	signedIn, err := w.TrySignIn(key, "")
	w.Must(err)
	return Person{signedIn, key}
}

// NewPerson makes an account with a role and the wallets "first" and "second".
func (w *World) NewPerson(role account.Role) Person {
	w.t.Helper()
	p := w.SignIn(nostrkey.Generate())
	acct := w.Account(p.Actor.AccountID)
	acct.Value.Role, acct.Value.Wallets = role, []account.Wallet{{ID: "first"}, {ID: "second"}}
	w.Must(store.Save(w.t.Context(), w.Store, acct.Put()))
	p.Actor.Role = role
	return p
}

// Account reads an account.
func (w *World) Account(id string) *store.Record[account.Account] {
	w.t.Helper()
	acct, err := account.Load(w.t.Context(), w.Store, id)
	w.Must(err)
	return acct
}

// ActivityKinds lists an account's latest activity on a topic, oldest first.
func (w *World) ActivityKinds(accountID string, topic activity.Topic) []string {
	w.t.Helper()
	page, err := activity.List(w.t.Context(), w.Store, activity.Filter{AccountID: accountID, Topic: topic})
	w.Must(err)
	var kinds []string
	for _, entry := range slices.Backward(page.Items) {
		kinds = append(kinds, entry.Kind)
	}
	return kinds
}

// NewRequest registers a public client with a random name, and returns its authorization request.
func (w *World) NewRequest() connection.Request {
	w.t.Helper()
	return w.RequestAs(rand.Text(), RedirectURI)
}

// RequestAs registers a public client, and returns its authorization request.
func (w *World) RequestAs(name, redirectURI string) connection.Request {
	w.t.Helper()
	registered, err := w.Clients.Register(client.Metadata{Name: name, RedirectURIs: []string{redirectURI}, Method: client.MethodNone})
	w.Must(err)
	return connection.Request{Client: registered.Client, RedirectURI: redirectURI, CodeChallenge: Challenge}
}

// FullConsent gives every scope, on the first wallet.
func FullConsent() connection.Consent {
	return connection.Consent{Terms: connection.Terms{Scopes: connection.AllScopes, WalletIDs: []string{"first"}, DailyLimitSats: 1000}}
}

// Approve signs the person in afresh, consents, and returns the code.
func (w *World) Approve(p Person, request connection.Request, consent connection.Consent) string {
	w.t.Helper()
	code, err := w.Connections.Approve(w.t.Context(), w.SignIn(p.Key).Actor, request, consent)
	w.Must(err)
	return code
}

// Redeem exchanges a code as the public client that it was issued to.
func (w *World) Redeem(code string) (connection.Tokens, error) {
	return w.Connections.Redeem(w.t.Context(), connection.Redemption{Code: code, Verifier: Verifier})
}

// App is a connection and its first tokens.
type App struct {
	ID string
	connection.Tokens
}

// Connect approves a request and redeems its code.
func (w *World) Connect(p Person, request connection.Request, consent connection.Consent) App {
	w.t.Helper()
	tokens, err := w.Redeem(w.Approve(p, request, consent))
	w.Must(err)
	claims, err := w.Connections.ReadRefresh(tokens.Refresh)
	w.Must(err)
	return App{claims.ConnectionID, tokens}
}

// Refresh presents a refresh token as a public client.
func (w *World) Refresh(refreshToken string) (connection.Tokens, error) {
	return w.Connections.Refresh(w.t.Context(), client.Credentials{}, refreshToken)
}

// Call authenticates a bearer token.
func (w *World) Call(bearer string) error {
	_, err := w.Auth.Bearer(w.t.Context(), bearer)
	return err
}

// AuthCookie authenticates a cookie.
func (w *World) AuthCookie(signedIn signin.SignedIn) (*access.Caller, error) {
	return w.Auth.Cookie(w.t.Context(), signedIn.Cookie.Value)
}

// Concurrently runs do count times at once, and returns how many had no error.
func Concurrently(count int, do func(i int) error) (succeeded int) {
	errs := make(chan error)
	for i := range count {
		go func() { errs <- do(i) }()
	}
	for range count {
		if <-errs == nil {
			succeeded++
		}
	}
	return succeeded
}
