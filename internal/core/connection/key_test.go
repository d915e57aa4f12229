package connection_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func newKey(t *testing.T, w *identitytest.World, owner identitytest.Person, edits ...func(*connection.Terms)) connection.IssuedKey {
	t.Helper()
	issued, err := w.Connections.CreateKey(t.Context(), w.SignIn(owner.Key).Actor, "Nightly build", func(terms *connection.Terms) {
		terms.AllWallets = true
		for _, edit := range edits {
			edit(terms)
		}
	})
	w.Must(err)
	return issued
}

func endless(terms *connection.Terms) { terms.ExpiresAt = time.Time{} }

func TestAKeyEndsAfterNinetyDaysAndNeverForLackOfUse(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		w := identitytest.New(t, s)
		owner := w.NewPerson(account.User)
		usual, lasting := newKey(t, w, owner), newKey(t, w, owner, endless)
		w.Advance(90*day - time.Second)
		w.Must(w.Connections.Sweep(t.Context()))
		w.Must(w.Call(usual.Key))

		w.Advance(time.Second)
		w.Refused(w.Call(usual.Key), fault.Unauthenticated, "This agent key expired")
		_, err := w.Connections.ReplaceKey(t.Context(), w.SignIn(owner.Key).Actor, usual.ID)
		w.Refused(err, fault.Conflict, "expired")
		w.Must(w.Connections.Sweep(t.Context()))
		w.Must(w.Call(lasting.Key))
		if kinds := w.ActivityKinds(owner.Actor.AccountID, "connection"); !slices.Equal(kinds, []string{"connection.created", "connection.created", "connection.expired"}) {
			t.Errorf("the activity is %q", kinds)
		}
	})
}

func TestARestoreEndsEveryKey(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		w := identitytest.New(t, s)
		owner := w.NewPerson(account.User)
		keys := []connection.IssuedKey{newKey(t, w, owner), newKey(t, w, owner, endless)}
		if ended, err := w.Connections.EndEverything(t.Context()); ended != len(keys) || err != nil {
			t.Fatalf("ended %d: %v", ended, err)
		}
		for _, key := range keys {
			w.Refused(w.Call(key.Key), fault.Unauthenticated, "restored from a backup")
		}
		w.Must(w.Call(newKey(t, w, owner).Key))
	})
}

func TestAKeyTakesOneReadAndOutlastsTheInstancesKey(t *testing.T) {
	w := identitytest.NewParallel(t)
	issued := newKey(t, w, w.NewPerson(account.Admin))
	w.Must(w.Call(issued.Key)) // The first use is recorded.
	counter := &storetest.Counter{Store: w.Store}
	w.Auth.Store, w.Auth.Tokens.Keys = counter, vault.Generate()
	caller, err := w.Auth.Bearer(t.Context(), issued.Key)
	w.Must(err)
	if trips := counter.Take(); trips != 1 || caller.Role != account.User || caller.Fresh {
		t.Errorf("%d round trips gave %+v", trips, caller.Actor)
	}

	stored, err := w.Store.Query(t.Context(), store.Range{Partition: account.Partition(caller.AccountID)})
	w.Must(err)
	secret := issued.Key[strings.LastIndexByte(issued.Key, '_')+1:]
	holdsDigest := false
	for _, item := range stored.Items {
		holdsDigest = holdsDigest || strings.Contains(string(item.Data), issued.KeyDigest)
		if strings.Contains(string(item.Data), secret) {
			t.Errorf("%v holds the key", item.Key)
		}
	}
	if !holdsDigest {
		t.Error("the search did not reach the connection's record")
	}
}

func TestOnlyTheExactKeyWorks(t *testing.T) {
	w, owner := newWorld(t)
	issued, revoked, app := newKey(t, w, owner), newKey(t, w, owner), w.Connect(owner, w.NewRequest(), identitytest.FullConsent())
	w.Must(w.Connections.Revoke(t.Context(), owner.Actor, revoked.ID))
	for _, id := range []string{revoked.ID, app.ID} {
		w.Refused(w.Call(strings.Replace(issued.Key, issued.ID[len("conn"):], id[len("conn"):], 1)), fault.Unauthenticated, "not valid")
	}
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(len(connection.KeyPrefix), len(issued.Key)).Draw(t, "from")
		until := rapid.IntRange(from, len(issued.Key)).Draw(t, "until")
		garbled := issued.Key[:from] + rapid.StringN(0, 3, -1).Draw(t, "text") + issued.Key[until:]
		if err := w.Call(garbled); fault.Is(err, fault.Unauthenticated) == (garbled == issued.Key) {
			t.Fatalf("%q: %v", garbled, err)
		}
	})
}

func TestReplacingAKeyKeepsItsConnection(t *testing.T) {
	w, owner := newWorld(t)
	old, app := newKey(t, w, owner), w.Connect(owner, w.NewRequest(), identitytest.FullConsent())
	stale := account.Actor{AccountID: owner.Actor.AccountID}
	_, err := w.Connections.ReplaceKey(t.Context(), stale, old.ID)
	w.Refused(err, fault.Forbidden, "last five minutes")
	_, err = w.Connections.CreateKey(t.Context(), stale, "Job", func(*connection.Terms) {})
	w.Refused(err, fault.Forbidden, "last five minutes")
	_, err = w.Connections.ReplaceKey(t.Context(), owner.Actor, app.ID)
	w.Refused(err, fault.Conflict, "no key")

	w.Advance(day)
	next, err := w.Connections.ReplaceKey(t.Context(), w.SignIn(owner.Key).Actor, old.ID)
	w.Must(err)
	w.Refused(w.Call(old.Key), fault.Unauthenticated, "replaced")
	w.Must(w.Connections.RevokeToken(t.Context(), client.Credentials{}, old.Key))
	w.Must(w.Call(next.Key))
	if next.ID != old.ID || account.Revision(next.Editable()) != account.Revision(old.Editable()) {
		t.Errorf("%+v became %+v", old.Connection, next.Connection)
	}
	w.Must(w.Connections.RevokeToken(t.Context(), client.Credentials{}, next.Key))
	w.Refused(w.Call(next.Key), fault.Unauthenticated, "revoked by the app itself")
}

func TestAKeyIsMadeOnceWhenItsCommitIsRepeated(t *testing.T) {
	w, owner := newWorld(t)
	w.Store.Decide = func(writes []store.Write) storetest.Fault {
		w.Store.Decide = nil
		w.Must(w.Store.Store.Commit(t.Context(), writes...))
		return storetest.NoFault
	}
	issued, err := w.Connections.CreateKey(t.Context(), owner.Actor, "Job", func(terms *connection.Terms) { terms.AllWallets = true })
	w.Must(err)
	w.Must(w.Call(issued.Key))
	if live, err := w.Connections.List(t.Context(), owner.Actor.AccountID); len(live) != 1 {
		t.Errorf("%d are live (%v)", len(live), err)
	}
}

func TestKeysCountAmongTheHundredConnections(t *testing.T) {
	w, owner := newWorld(t)
	allWallets := func(terms *connection.Terms) { terms.AllWallets = true }
	for n := range connection.MaxPerAccount + 1 {
		_, err := w.Connections.CreateKey(t.Context(), owner.Actor, "Job", allWallets)
		if fault.Is(err, fault.Conflict) != (n == connection.MaxPerAccount) {
			t.Fatalf("key %d: %v", n+1, err)
		}
	}
}

func TestAppsAreToldApartAndKeepTheirNamesWhenTheyReconnect(t *testing.T) {
	w, owner := newWorld(t)
	ctx := t.Context()
	connect := func(name string, replace ...string) string {
		w.Advance(time.Second)
		consent := identitytest.FullConsent()
		consent.Replace = replace
		return w.Connect(owner, w.RequestAs(name, identitytest.RedirectURI), consent).ID
	}
	want := func(count int, names map[string]string) {
		t.Helper()
		apps, err := connection.LoadApps(ctx, w.Store, owner.Actor.AccountID)
		w.Must(err)
		for id, name := range names {
			if got := apps.Name(id, "Stored"); got != name || len(apps.All) != count {
				all, _ := json.Marshal(apps.All)
				t.Fatalf("want %q among %d apps, got %q among %.1000s", name, count, got, all)
			}
		}
	}
	first, second, lookalike := connect("Claude"), connect("Claude"), connect("claude (2)")
	again := connect("Claude", first)
	want(3, map[string]string{first: "Claude", again: "Claude", second: "Claude (2)", lookalike: "claude (2) (2)"})

	_, err := w.Connections.Manage(ctx, owner.Actor, second, connection.Edit{Name: new(" Work\u202e laptop\n")})
	w.Must(err)
	merged := connect("Claude", again, second)
	want(2, map[string]string{first: "Work laptop", second: "Work laptop", merged: "Work laptop"})
	_, err = w.Connections.Manage(ctx, owner.Actor, merged, connection.Edit{Name: new("")})
	w.Must(err)

	w.Must(w.Connections.Revoke(ctx, owner.Actor, lookalike))
	latest := connect("Restless")
	for range store.MaxPageSize {
		latest = connect("Restless", latest)
	}
	want(2, map[string]string{first: "Claude", latest: "Restless", lookalike: "Stored (" + lookalike[len(lookalike)-6:] + ")"})
}
