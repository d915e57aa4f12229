// Package wallettest gives a test the real wallet service, with accounts and
// simulated wallets behind it.
package wallettest

import (
	"cmp"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/core/wallet/nwcwallet"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

// Fixture is the service and the world that it reaches. Its clock starts on the
// minute and gains a millisecond at each reading, so that records keep their order.
type Fixture struct {
	*wallet.Service
	World  *sandboxtest.World
	Egress *egress.Guard

	t       testing.TB
	elapsed atomic.Int64
}

// New returns a fixture on the store, with no accounts.
func New(t testing.TB, s store.Store) *Fixture {
	t.Helper()
	f := &Fixture{t: t, Egress: Must(egress.New([]string{"127.0.0.1"}))(t)}
	start := time.Now().Truncate(time.Minute)
	now := func() time.Time { return start.Add(time.Duration(f.elapsed.Add(int64(time.Millisecond)))) }
	f.World = sandboxtest.New(t, simnet.Config{Now: now})
	pool := &nwc.Pool{Client: f.Egress.Client(), Now: now, Patience: time.Minute}
	t.Cleanup(pool.Close)
	f.Service = &wallet.Service{Store: s, Keys: vault.Generate(), Connector: &nwcwallet.Connector{Relays: pool}, Now: now}
	return f
}

// Advance moves the clock.
func (f *Fixture) Advance(d time.Duration) { f.elapsed.Add(int64(d)) }

// Person is an account. Each of its callers holds the account as it is then.
type Person struct {
	ID string
	f  *Fixture
}

// Person makes an account.
func (f *Fixture) Person(role account.Role) Person {
	f.t.Helper()
	p := Person{ID: ids.New("acc", f.Now()), f: f}
	p.Edit(func(a *account.Account) { a.ID, a.Role = p.ID, role })
	return p
}

// Edit changes the account's record directly.
func (p Person) Edit(edit func(*account.Account)) {
	p.f.t.Helper()
	record := p.Stale().Account
	edit(&record.Value)
	if err := store.Save(p.f.t.Context(), p.f.Store, record.Put()); err != nil {
		p.f.t.Fatal(err)
	}
}

// Stale is the owner, long after signing in.
func (p Person) Stale() *access.Caller {
	p.f.t.Helper()
	c := &access.Caller{Via: access.Cookie, Account: *account.At(p.ID)}
	if err := store.Load(p.f.t.Context(), p.f.Store, &c.Account); err != nil {
		p.f.t.Fatal(err)
	}
	c.Actor = account.Actor{AccountID: p.ID, Role: c.Account.Value.Role}
	return c
}

// Fresh is the owner, just signed in.
func (p Person) Fresh() *access.Caller {
	c := p.Stale()
	c.Fresh = true
	return c
}

// Agent is a connection that was given those wallets.
func (p Person) Agent(walletIDs ...string) *access.Caller {
	c := p.Stale()
	c.Via, c.ConnectionID = access.OAuth, "con_test"
	c.Connection.Value = connection.Connection{ID: c.ConnectionID, Terms: connection.Terms{WalletIDs: walletIDs}}
	return c
}

// Activity lists the kinds of the account's entries, oldest first.
func (p Person) Activity() string {
	p.f.t.Helper()
	kinds := ""
	for _, entry := range Must(activity.List(p.f.t.Context(), p.f.Store, activity.Filter{AccountID: p.ID}))(p.f.t).Items {
		kinds = entry.Kind + " " + kinds
	}
	return strings.TrimSpace(kinds)
}

// Add adds a wallet to the account, and returns its ID.
func (p Person) Add(connectionString string) string {
	p.f.t.Helper()
	return Must(p.f.Add(p.f.t.Context(), p.Fresh(), "", connectionString))(p.f.t).ID
}

// Wallet adds a simulated wallet to the account.
func (p Person) Wallet(personality *simnet.Personality) (string, *sandboxtest.Wallet) {
	p.f.t.Helper()
	remote := p.f.World.Wallet(personality)
	return p.Add(remote.URI), remote
}

// Scripted returns the connection string of a wallet for what no personality
// does. answer gives a reply's JSON, or "" for a plain regtest wallet's info
// or else a refusal.
func (f *Fixture) Scripted(answer func(method string) string) string {
	key, client := nostrkey.Generate(), nostrkey.Generate()
	conversation := Must(key.Conversation(client.Public()))(f.t)
	f.World.Relay.Attach(key.Public(), func(request *nostr.Event) {
		var call struct{ Method string }
		content, _ := conversation.Decrypt(request.Content)
		_ = json.Unmarshal([]byte(content), &call)
		usual := `{"error":{"code":"NOT_IMPLEMENTED"}}`
		if call.Method == nwc.MethodGetInfo {
			usual = `{"result":{"network":"regtest"}}`
		}
		reply := &nostr.Event{Kind: nwc.KindReply, Tags: nostr.Tags{{"e", request.ID}}}
		reply.Content, _ = conversation.Encrypt(nostrkey.NIP04, cmp.Or(answer(call.Method), usual))
		key.Sign(reply)
		go f.World.Relay.Publish(reply)
	})
	return nwc.Connection{Wallet: key.Public(), Relays: []string{f.World.Relay.URL}, Secret: client}.Reveal()
}

// Must ends the test on an error: Must(call())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// Refused checks a call's error: Refused(call())(t, code, "words in the message").
func Refused[T any](_ T, err error) func(testing.TB, fault.Code, string) {
	return func(t testing.TB, code fault.Code, words string) {
		t.Helper()
		if !fault.Is(err, code) || !strings.Contains(fault.From(err).Message, words) {
			t.Errorf("got %v, want %s about %q", err, code, words)
		}
	}
}
