package connection_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
)

func TestASecondCodeDoesNotUndoWhatTheOwnerDidToTheReplacement(t *testing.T) {
	for _, action := range []string{"revoke", "tighten"} {
		t.Run(action, func(t *testing.T) {
			w, owner := newWorld(t)
			request, again := w.NewRequest(), identitytest.FullConsent()
			again.Replace = []string{w.Connect(owner, request, again).ID}
			first, second := w.Approve(owner, request, again), w.Approve(owner, request, again)
			tokens, err := w.Redeem(first)
			w.Must(err)
			caller, err := w.Auth.Bearer(t.Context(), tokens.Access)
			w.Must(err)
			if action == "revoke" {
				w.Must(w.Connections.Revoke(t.Context(), owner.Actor, caller.ConnectionID))
			} else {
				_, err = w.Connections.Manage(t.Context(), owner.Actor, caller.ConnectionID, connection.Edit{Terms: func(c *connection.Terms) { c.Rules.MaxPaymentSats = 1 }})
				w.Must(err)
			}
			if tokens, err = w.Redeem(second); err != nil {
				return
			}
			caller, err = w.Auth.Bearer(t.Context(), tokens.Access)
			w.Must(err)
			if c := caller.Connection.Value; c.Has(connection.Spend) && c.Rules.MaxPaymentSats != 1 {
				t.Errorf("the app is live again with spend, a limit of %d and rules %+v", c.DailyLimitSats, c.Rules)
			}
		})
	}
}

func TestRevokingAConnectionThatWasJustReplacedStopsTheApp(t *testing.T) {
	w, owner := newWorld(t)
	request, again := w.NewRequest(), identitytest.FullConsent()
	listed := w.Connect(owner, request, again).ID
	again.Replace = []string{listed}
	tokens, err := w.Redeem(w.Approve(owner, request, again))
	w.Must(err)
	w.Must(w.Connections.Revoke(t.Context(), owner.Actor, listed))
	if caller, err := w.Auth.Bearer(t.Context(), tokens.Access); err == nil {
		t.Errorf("the revocation succeeded, and the app is live with %v", caller.Connection.Value.Scopes)
	}
}

func TestRevokingAnAppThatEndedItsConnectionRefusesItsCode(t *testing.T) {
	w, owner := newWorld(t)
	request, again := w.NewRequest(), identitytest.FullConsent()
	used := w.Approve(owner, request, again)
	tokens, err := w.Redeem(used)
	w.Must(err)
	old, err := w.Auth.Bearer(t.Context(), tokens.Access)
	w.Must(err)
	again.Replace = []string{old.ConnectionID}
	code := w.Approve(owner, request, again)
	_, _ = w.Redeem(used) // This ends it, as the app's own revocation would.
	w.Must(w.Connections.Revoke(t.Context(), owner.Actor, old.ConnectionID))
	if _, err := w.Redeem(code); err == nil {
		t.Error("the revocation succeeded, and the code was redeemed after it")
	}
}

func TestACodeDoesNotUndoATighterLimit(t *testing.T) {
	for name, exact := range map[string]bool{"the form": true, "a script": false} {
		t.Run(name, func(t *testing.T) {
			w, owner := newWorld(t)
			request, again := w.NewRequest(), identitytest.FullConsent()
			again.Replace, again.Exact = []string{w.Connect(owner, request, again).ID}, exact
			code := w.Approve(owner, request, again)
			_, err := w.Connections.Manage(t.Context(), owner.Actor, again.Replace[0], connection.Edit{Terms: func(c *connection.Terms) { c.DailyLimitSats = 1 }})
			w.Must(err)
			if _, err := w.Redeem(code); err == nil || !strings.Contains(err.Error(), "changed this app's terms") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestASecondFirstCodeDoesNotUndoARevocation(t *testing.T) {
	w, owner := newWorld(t)
	request, consent := w.NewRequest(), identitytest.FullConsent()
	first, second := w.Approve(owner, request, consent), w.Approve(owner, request, consent)
	tokens, err := w.Redeem(first)
	w.Must(err)
	caller, err := w.Auth.Bearer(t.Context(), tokens.Access)
	w.Must(err)
	w.Must(w.Connections.Revoke(t.Context(), owner.Actor, caller.ConnectionID))
	if _, err := w.Redeem(second); err == nil {
		t.Error("the owner revoked the app, and its other code was redeemed after that")
	}
}

// lateIndexRead runs between once, in a batch read: after its other records and before the index of live connections.
type lateIndexRead struct {
	store.Store
	between func()
}

func (s *lateIndexRead) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	items, err := s.Store.Get(ctx, keys...)
	i, between := slices.IndexFunc(keys, func(k store.Key) bool { return k.Sort == "connections" }), s.between
	if err != nil || i < 0 || between == nil {
		return items, err
	}
	s.between = nil
	between()
	index, err := s.Store.Get(ctx, keys[i])
	copy(items[i:], index)
	return items, err
}

func TestARevocationDoesNotMissACodeRedeemedDuringItsRead(t *testing.T) {
	w, owner := newWorld(t)
	request, again := w.NewRequest(), identitytest.FullConsent()
	used := w.Approve(owner, request, again)
	tokens, err := w.Redeem(used)
	w.Must(err)
	old, err := w.Auth.Bearer(t.Context(), tokens.Access)
	w.Must(err)
	again.Replace = []string{old.ConnectionID}
	code := w.Approve(owner, request, again)
	_, _ = w.Redeem(used) // This ends it, as the app's own revocation would.
	w.Connections.Store = &lateIndexRead{w.Store, func() {
		tokens, err = w.Redeem(code)
		w.Must(err)
	}}
	w.Must(w.Connections.Revoke(t.Context(), owner.Actor, old.ConnectionID))
	if caller, err := w.Auth.Bearer(t.Context(), tokens.Access); err == nil {
		t.Errorf("the revocation succeeded, and the app is live with %v", caller.Connection.Value.Scopes)
	}
}

func TestARevocationDuringAConsentVoidsItsCode(t *testing.T) {
	w, owner := newWorld(t)
	request, again := w.NewRequest(), identitytest.FullConsent()
	again.Replace = []string{w.Connect(owner, request, again).ID}
	late := &lateIndexRead{Store: w.Store}
	late.between = func() { // The first read comes before the consent is checked.
		late.between = func() { w.Must(w.Connections.Revoke(t.Context(), owner.Actor, again.Replace[0])) }
	}
	w.Connections.Store = late
	if _, err := w.Redeem(w.Approve(owner, request, again)); err == nil {
		t.Error("the owner revoked the app after the consent was checked, and its code was redeemed")
	}
}
