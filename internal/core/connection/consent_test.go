package connection_test

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestAuthorizationCodeIsRedeemedOnlyOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		w := identitytest.New(t, s)
		owner := w.NewPerson(account.User)
		code := w.Approve(owner, w.NewRequest(), identitytest.FullConsent())
		redeem := func(verifier, redirectURI string) (connection.Tokens, error) {
			return w.Connections.Redeem(t.Context(), connection.Redemption{Code: code, Verifier: verifier, RedirectURI: redirectURI})
		}
		_, err := redeem(identitytest.Verifier, "https://app.example/elsewhere")
		wantBadGrant(t, err, "redirect_uri")
		tokens, err := redeem(identitytest.Verifier, identitytest.RedirectURI)
		w.Must(err)
		_, err = redeem(identitytest.Challenge, "")
		wantBadGrant(t, err, "code_verifier")
		w.Must(w.Call(tokens.Access))
		w.Advance(10 * time.Minute)
		_, err = w.Redeem(code)
		wantBadGrant(t, err, "already used")
		w.Refused(w.Call(tokens.Access), fault.Unauthenticated, "used twice")

		code = w.Approve(owner, w.NewRequest(), identitytest.FullConsent())
		n := identitytest.Concurrently(6, func(int) error {
			_, err := w.Redeem(code)
			return err
		})
		if n != 1 {
			t.Fatalf("one code gave tokens %d times", n)
		}

		code = w.Approve(owner, w.NewRequest(), identitytest.FullConsent())
		w.Advance(5 * time.Minute)
		_, err = w.Redeem(code)
		wantBadGrant(t, err, "expired")
	})
}

func TestApproveRefusesInvalidTerms(t *testing.T) {
	w, owner := newWorld(t)
	request := w.NewRequest()
	for words, invalidate := range map[string]func(*connection.Consent){
		"at least one permission": func(c *connection.Consent) { c.Scopes = nil },
		"read, write and spend":   func(c *connection.Consent) { c.Scopes = []connection.Scope{"owner"} },
		"daily limit":             func(c *connection.Consent) { c.DailyLimitSats = 0 },
		"10,000,000":              func(c *connection.Consent) { c.DailyLimitSats = connection.MaxDailyLimitSats + 1 },
		"at least one wallet":     func(c *connection.Consent) { c.WalletIDs = nil },
		"not this account's":      func(c *connection.Consent) { c.WalletIDs = []string{"first", "foreign"} },
		"in the future":           func(c *connection.Consent) { c.ExpiresAt = w.Now() },
		"":                        func(c *connection.Consent) { c.Rules.MaxPaymentSats = -1 },
	} {
		consent := identitytest.FullConsent()
		invalidate(&consent)
		if _, err := w.Connections.Approve(t.Context(), owner.Actor, request, consent); err == nil || fault.Is(err, fault.Internal) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want a refusal saying %q", err, words)
		}
	}
	if caller, err := w.AuthCookie(owner.SignedIn); err != nil || !caller.Fresh {
		t.Errorf("a mistake in the form cost the sign-in its freshness (%v)", err)
	}
}

func TestACookieAnswersOnlyOneConsentRequest(t *testing.T) {
	w, _ := newWorld(t)
	admin, request := w.NewPerson(account.Admin), w.NewRequest()
	actor := admin.Actor
	approve := func(consent connection.Consent) error {
		_, err := w.Connections.Approve(t.Context(), actor, request, consent)
		return err
	}
	if n := identitytest.Concurrently(4, func(int) error { return approve(identitytest.FullConsent()) }); n != 1 {
		t.Fatalf("one sign-in granted spend %d times", n)
	}
	reading := connection.Consent{Terms: connection.Terms{Scopes: []connection.Scope{connection.Read}, AllWallets: true}}
	w.Refused(approve(reading), fault.Forbidden, "Sign in again")

	// A sign-in that is merely old may grant less than spend or a role, unless it has denied a request.
	actor = w.SignIn(admin.Key).Actor
	actor.Fresh = false
	w.Refused(approve(identitytest.FullConsent()), fault.Forbidden, "Sign in again")
	w.Refused(approve(connection.Consent{Terms: reading.Terms, UseRole: true}), fault.Forbidden, "Sign in again")
	w.Must(approve(reading))
	actor.SignInID = w.SignIn(admin.Key).Actor.SignInID
	w.Must(w.SignIns.EndFreshness(t.Context(), actor))
	w.Refused(approve(reading), fault.Forbidden, "Sign in again")
}

func TestRulesCarryOverFromAConnectionRevokedBeforeRedemption(t *testing.T) {
	w, owner := newWorld(t)
	request, strict := w.NewRequest(), identitytest.FullConsent()
	strict.Rules.MaxPaymentSats, strict.ExpiresAt = 5, w.Now().Add(time.Minute)
	old := w.Connect(owner, request, strict)
	again := identitytest.FullConsent()
	again.Replace = []string{old.ID}
	code, lateCode := w.Approve(owner, request, again), w.Approve(owner, request, again)

	w.Must(w.Connections.RevokeToken(t.Context(), client.Credentials{}, old.Refresh))
	tokens, err := w.Redeem(code)
	w.Must(err)
	if caller, err := w.Auth.Bearer(t.Context(), tokens.Access); err != nil || caller.Connection.Value.Rules.MaxPaymentSats != 5 {
		t.Fatalf("after revoking itself the app is %+v (%v)", caller, err)
	}
	w.Advance(time.Minute)
	_, err = w.Redeem(lateCode)
	wantBadGrant(t, err, "the time that the owner set")
}

func TestACodeIsRefusedOnceTheOwnerHasTakenAccessBack(t *testing.T) {
	w, owner := newWorld(t)
	request, again := w.NewRequest(), identitytest.FullConsent()
	old := w.Connect(owner, request, again)
	again.Replace = []string{old.ID}

	held := w.Approve(owner, request, again)
	w.Must(w.Connections.Revoke(t.Context(), owner.Actor, old.ID))
	if _, err := w.Redeem(held); !errors.Is(err, connection.ErrBadGrant) {
		t.Errorf("after the app was revoked, its code gives %v", err)
	}

	held = w.Approve(owner, w.NewRequest(), identitytest.FullConsent())
	w.Must(w.SignIns.SignOutEverywhere(t.Context(), owner.Actor))
	if _, err := w.Redeem(held); !errors.Is(err, connection.ErrBadGrant) {
		t.Errorf("after signing out everywhere, a code gives %v", err)
	}

	w.Connect(owner, request, again) // A consent that comes after both works.
}

func TestEarlierMatchesByClientIDOrByWebHostAndName(t *testing.T) {
	w, owner := newWorld(t)
	hosted, local := w.RequestAs("Chat", "https://chat.example/a"), w.RequestAs("Editor", "http://localhost/callback")
	hostedID, localID := w.Connect(owner, hosted, identitytest.FullConsent()).ID, w.Connect(owner, local, identitytest.FullConsent()).ID
	for _, c := range []struct {
		request connection.Request
		want    []string
	}{
		{local, []string{localID}},
		{w.RequestAs("Chat", "https://chat.example/b"), []string{hostedID}},
		{w.RequestAs("Chat", "https://other.example/a"), nil},
		{w.RequestAs("Other", "https://chat.example/a"), nil},
		{w.RequestAs("Editor", "http://localhost/callback"), nil},
	} {
		earlier, err := w.Connections.Earlier(t.Context(), owner.Actor.AccountID, c.request)
		if err != nil || !slices.EqualFunc(earlier, c.want, func(s connection.Summary, id string) bool { return s.ID == id }) {
			t.Errorf("%s at %s would replace %+v (%v)", c.request.Client.Name, c.request.RedirectURI, earlier, err)
		}
	}
}

func TestReplacedConnectionsEndAtRedemptionAndPassOnTheirRules(t *testing.T) {
	w, owner := newWorld(t)
	request, end := w.NewRequest(), w.Now().Add(day)
	with := func(rules policy.Rules, expiresAt time.Time) connection.Consent {
		consent := identitytest.FullConsent()
		consent.Rules, consent.ExpiresAt = rules, expiresAt
		consent.WeeklyLimitSats, consent.MonthlyLimitSats = 100*int64(rules.MaxPaymentsPerHour), 100*rules.MaxPaymentSats
		return consent
	}
	older := w.Connect(owner, request, with(policy.Rules{MaxPaymentSats: 50, MaxPaymentsPerHour: 3, ApproveAboveSats: new(int64(0)), AllowedPayees: []string{"shop.example"}}, end))
	w.Advance(time.Second)
	newer := w.Connect(owner, request, with(policy.Rules{MaxPaymentsPerHour: 9, ApproveAboveSats: new(int64(40))}, time.Time{}))
	unrelated := w.Connect(owner, w.NewRequest(), identitytest.FullConsent())

	consent := with(policy.Rules{MaxPaymentSats: 70}, time.Time{})
	consent.Replace = []string{older.ID, newer.ID, unrelated.ID, "junk"}
	code := w.Approve(owner, request, consent)
	w.Must(w.Call(older.Access))
	tokens, err := w.Redeem(code)
	w.Must(err)
	w.Refused(w.Call(older.Access), fault.Unauthenticated, "replaced")
	w.Refused(w.Call(newer.Access), fault.Unauthenticated, "replaced")
	w.Must(w.Call(unrelated.Access))

	caller, err := w.Auth.Bearer(t.Context(), tokens.Access)
	w.Must(err)
	want := policy.Rules{MaxPaymentSats: 70, MaxPaymentsPerHour: 3, ApproveAboveSats: new(int64(0)), AllowedPayees: []string{"shop.example"}}
	if got := caller.Connection.Value; !reflect.DeepEqual(got.Rules, want) || !got.ExpiresAt.Equal(end) || got.WeeklyLimitSats != 300 || got.MonthlyLimitSats != 7000 {
		t.Errorf("the new connection is %+v", got)
	}
	live, _ := w.Connections.List(t.Context(), owner.Actor.AccountID)
	all, _ := store.Query[connection.Connection](t.Context(), w.Store, store.Range{Partition: account.Partition(owner.Actor.AccountID), Prefix: "connection#"})
	if len(live) != 2 || live[0].ID != caller.ConnectionID || len(all.Items) != 4 || all.Items[0].Value.EndReason != connection.Replaced {
		t.Errorf("%d connections are live, of %+v", len(live), all.Items)
	}
}

func TestAccountHasAtMostAHundredLiveConnections(t *testing.T) {
	w, owner := newWorld(t)
	request := w.NewRequest()
	reading := connection.Consent{Terms: connection.Terms{Scopes: []connection.Scope{connection.Read}, AllWallets: true}}
	approve := func() (string, error) {
		return w.Connections.Approve(t.Context(), w.SignIn(owner.Key).Actor, request, reading)
	}
	codes := make([]string, connection.MaxPerAccount+1)
	for i := range codes {
		codes[i], _ = approve()
	}
	for _, code := range codes[1:] {
		_, err := w.Redeem(code)
		w.Must(err)
	}
	_, err := w.Redeem(codes[0])
	wantBadGrant(t, err, "100 connected apps")
	_, err = approve()
	w.Refused(err, fault.Conflict, "100 connected apps")

	live, err := w.Connections.List(t.Context(), owner.Actor.AccountID)
	w.Must(err)
	for _, c := range live[:30] {
		reading.Replace = append(reading.Replace, c.ID)
	}
	w.Connect(owner, request, reading)
	if live, _ = w.Connections.List(t.Context(), owner.Actor.AccountID); len(live) != 71 {
		t.Errorf("%d connections are live after replacing 30", len(live))
	}
}

func TestManageNeedsFreshnessOnlyToWiden(t *testing.T) {
	w, owner := newWorld(t)
	stale := account.Actor{AccountID: owner.Actor.AccountID}
	consent := identitytest.FullConsent()
	consent.AllWallets = true
	app := w.Connect(owner, w.NewRequest(), consent)
	manage := func(actor account.Actor, edit func(*connection.Terms)) error {
		_, err := w.Connections.Manage(t.Context(), actor, app.ID, connection.Edit{Terms: edit})
		return err
	}
	terms := func() connection.Terms {
		caller, err := w.Auth.Bearer(t.Context(), app.Access)
		w.Must(err)
		return caller.Connection.Value.Terms
	}
	for name, narrow := range map[string]func(*connection.Terms){
		"scopes":    func(c *connection.Terms) { c.Scopes = []connection.Scope{connection.Spend} },
		"no spend":  func(c *connection.Terms) { c.Scopes = []connection.Scope{connection.Write} },
		"wallets":   func(c *connection.Terms) { c.AllWallets, c.WalletIDs = false, []string{"second"} },
		"limit":     func(c *connection.Terms) { c.DailyLimitSats-- },
		"largest":   func(c *connection.Terms) { c.Rules.MaxPaymentSats = 5 },
		"per hour":  func(c *connection.Terms) { c.Rules.MaxPaymentsPerHour = 5 },
		"payees":    func(c *connection.Terms) { c.Rules.AllowedPayees = []string{"shop.example"} },
		"approvals": func(c *connection.Terms) { c.Rules.ApproveAboveSats = new(int64(5)) },
		"end":       func(c *connection.Terms) { c.ExpiresAt = w.Now().Add(day) },
	} {
		w.Advance(time.Second)
		before := terms()
		undo := func(c *connection.Terms) { *c = before }
		w.Must(manage(stale, narrow))
		if err := manage(stale, undo); !errors.Is(err, account.ErrStaleSignIn) || reflect.DeepEqual(terms(), before) {
			t.Errorf("%s: widening again gives %v", name, err)
		}
		w.Must(manage(owner.Actor, undo))
	}

	w.Advance(time.Second)
	stranger := w.NewPerson(account.Admin).Actor
	w.Refused(manage(stranger, func(*connection.Terms) {}), fault.NotFound, "no connection")
	w.Refused(w.Connections.Revoke(t.Context(), stranger, app.ID), fault.NotFound, "no connection")
	w.Must(w.Connections.Revoke(t.Context(), stale, app.ID))
	w.Must(w.Connections.Revoke(t.Context(), stale, app.ID))
	w.Refused(manage(owner.Actor, func(*connection.Terms) {}), fault.Conflict, "revoked")
	if kinds := w.ActivityKinds(owner.Actor.AccountID, "connection"); len(kinds) != 20 || kinds[1] != "connection.changed" || kinds[19] != "connection.revoked" {
		t.Errorf("the activity is %q", kinds)
	}
}

func TestRaisingOrRemovingALongLimitNeedsAFreshSignIn(t *testing.T) {
	w, owner := newWorld(t)
	app := w.Connect(owner, w.NewRequest(), identitytest.FullConsent())
	for _, period := range []policy.Period{policy.Week, policy.Month} {
		set := func(sats int64) error {
			_, err := w.Connections.Manage(t.Context(), account.Actor{AccountID: owner.Actor.AccountID}, app.ID, connection.Edit{Terms: func(c *connection.Terms) {
				limits := c.Limits()
				limits[period] = sats
				c.SetLimits(limits)
			}})
			return err
		}
		w.Must(set(5))
		w.Refused(set(-1), fault.InvalidArgument, period.String())
		if raised, removed := set(6), set(0); !errors.Is(raised, account.ErrStaleSignIn) || !errors.Is(removed, account.ErrStaleSignIn) {
			t.Errorf("%s: raising gives %v, and removing %v", period, raised, removed)
		}
	}
}

func TestAConnectionRemembersTheLastOneThatEndedBeforeItWasReplaced(t *testing.T) {
	w, owner := newWorld(t)
	request, consent := w.NewRequest(), identitytest.FullConsent()
	replace := func(want map[string]string, ids ...string) string {
		t.Helper()
		consent.Replace = ids
		made := w.Connect(owner, request, consent)
		if caller, err := w.Auth.Bearer(t.Context(), made.Access); err != nil || !maps.Equal(caller.Connection.Value.ResumedFrom, want) {
			t.Fatalf("got %+v (%v), want it resumed from %q", caller, err, want)
		}
		return made.ID
	}
	app, live := replace(nil), replace(nil)
	revoked := replace(nil, app)
	w.Must(w.Connections.Revoke(t.Context(), owner.Actor, revoked))
	want := map[string]string{app: revoked}
	replace(want, replace(want, live, revoked))
}
