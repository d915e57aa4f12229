package access_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func apiToken(t *testing.T, w *identitytest.World, p identitytest.Person) string {
	issued, err := w.SignIns.APIToken(t.Context(), p.Actor, "24h")
	w.Must(err)
	return issued.Token
}

// allowed names the classes that a caller may use, each with the highest role that passes.
func allowed(c *access.Caller) string {
	var classes []string
	for _, class := range append([]access.Class{""}, access.Classes...) {
		for _, role := range slices.Backward(account.Roles) {
			if c.Authorize(class, role) == nil {
				classes = append(classes, string(class)+":"+string(role[0]))
				break
			}
		}
	}
	return strings.Join(classes, " ")
}

func TestAuthorizeByCredentialRoleAndMaintenance(t *testing.T) {
	w, ctx := identitytest.NewParallel(t), t.Context()
	user, admin := w.NewPerson(account.User), w.NewPerson(account.Admin)
	app := func(p identitytest.Person, useRole bool, scopes ...connection.Scope) string {
		consent := identitytest.FullConsent()
		consent.Scopes, consent.UseRole = scopes, useRole
		return w.Connect(p, w.NewRequest(), consent).Access
	}
	readToken := app(user, false, connection.Read)
	cases := []struct{ name, bearer, cookie, usually, inMaintenance string }{
		{"read", readToken, "", "public:U read:U", "public:U"},
		{"write", app(user, false, connection.Write), "", "public:U read:U write:U", "public:U"},
		{"spend", app(user, true, connection.Spend), "", "public:U read:U spend:U", "public:U"},
		{"administrator's app", app(admin, false, connection.AllScopes...), "", "public:U read:U write:U spend:U", "public:U"},
		{"app with the role", app(admin, true, connection.AllScopes...), "", "public:A read:A write:A spend:A", "public:A read:A write:A"},
		{"API token", apiToken(t, w, user), "", "public:U read:U write:U", "public:U"},
		{"administrator's API token", apiToken(t, w, admin), "", "public:A read:A write:A", "public:A read:A write:A"},
		{"cookie", "", user.Cookie.Value, "public:U read:U write:U owner:U", "public:U read:U write:U owner:U"},
	}
	for _, maintenance := range []bool{false, true} {
		w.Must(w.Settings.Change(ctx, admin.Actor, settings.Changes{Maintenance: &maintenance, Notice: new("Back at noon.")}))
		for _, c := range cases {
			caller, err := w.Auth.Bearer(ctx, c.bearer)
			if c.cookie != "" {
				caller, err = w.Auth.Cookie(ctx, c.cookie)
			}
			w.Must(err)
			want := c.usually
			if maintenance {
				want = c.inMaintenance
			}
			if got := allowed(caller); got != want || !caller.Sees(access.Read, account.User) {
				t.Errorf("%s, maintenance %t: may use %q, want %q", c.name, maintenance, got, want)
			}
		}
	}
	reader, err := w.Auth.Bearer(ctx, readToken)
	w.Must(err)
	w.Refused(reader.Authorize(access.Read, account.User), fault.Maintenance, "Back at noon.")
	w.Refused(reader.Authorize(access.Spend, account.User), fault.ScopeRequired, "spend")
	w.Refused(reader.Authorize(access.Read, account.Viewer), fault.Forbidden, "VIEWER")
	w.Refused(reader.Authorize(access.Owner, account.User), fault.Forbidden, "Only the owner")
	w.Refused(access.Nobody().Authorize(access.Read, account.User), fault.Unauthenticated, "sign-in")
	if got := allowed(access.Nobody()); got != "public:U" {
		t.Errorf("nobody may use %q", got)
	}
}

func TestAppRoleIsTheLowerOfItsConsentAndItsAccount(t *testing.T) {
	w := identitytest.NewParallel(t)
	admin, person := w.NewPerson(account.Admin).Actor, w.NewPerson(account.Operator)
	consent := identitytest.FullConsent()
	consent.UseRole = true
	app := w.Connect(person, w.NewRequest(), consent)
	for given, want := range map[account.Role]account.Role{account.Admin: account.Operator, account.Viewer: account.Viewer, account.User: account.User} {
		w.Must(w.Admin.SetRole(t.Context(), admin, person.Actor.AccountID, given))
		if caller, err := w.Auth.Bearer(t.Context(), app.Access); err != nil || caller.Role != want || caller.Fresh {
			t.Errorf("with the account at %s the app is %+v, %v", given, caller, err)
		}
	}
}

func TestACredentialOfOneKindIsRefusedAsAnotherKind(t *testing.T) {
	w := identitytest.NewParallel(t)
	owner := w.NewPerson(account.User)
	app := w.Connect(owner, w.NewRequest(), identitytest.FullConsent())
	relabelled := string(token.Access) + strings.TrimPrefix(app.Refresh, string(token.Refresh))
	for _, bearer := range []string{owner.Cookie.Value, app.Refresh, relabelled, "junk"} {
		w.Refused(w.Call(bearer), fault.Unauthenticated, "")
	}
	for _, cookie := range []string{apiToken(t, w, owner), app.Access, app.Refresh} {
		_, err := w.Auth.Cookie(t.Context(), cookie)
		w.Refused(err, fault.Unauthenticated, "not valid")
	}
	_, err := w.Refresh(app.Access)
	w.Refused(err, fault.Unauthenticated, "not one that this instance issued")
}

func TestAuthenticationErrorsNameTheirCause(t *testing.T) {
	w := identitytest.NewParallel(t)
	owner := w.NewPerson(account.User)
	app, scriptToken := w.Connect(owner, w.NewRequest(), identitytest.FullConsent()), apiToken(t, w, owner)
	if err := w.Call(access.BearerToken("Basic abc")); !errors.Is(err, access.ErrNoCredential) {
		t.Errorf("with no token: %v", err)
	}
	w.Must(w.Call(access.BearerToken(" bearer  " + app.Access)))

	moved := *w.Auth
	moved.Tokens.Endpoint = "https://moved.example"
	for _, bearer := range []string{app.Access, scriptToken} {
		_, err := moved.Bearer(t.Context(), bearer)
		w.Refused(err, fault.Unauthenticated, "another instance")
		w.Store.Down.Store(true)
		w.Refused(w.Call(bearer), fault.Internal, "")
		w.Store.Down.Store(false)
	}

	w.Must(w.Connections.Revoke(t.Context(), owner.Actor, app.ID))
	w.Refused(w.Call(app.Access), fault.Unauthenticated, "revoked")
	w.Advance(connection.AccessLifetime)
	w.Refused(w.Call(app.Access), fault.Unauthenticated, "expired")
}

func TestSignOutEverywhereEndsCookiesAndAPITokensButNotApps(t *testing.T) {
	w := identitytest.NewParallel(t)
	owner := w.NewPerson(account.User)
	app, scriptToken := w.Connect(owner, w.NewRequest(), identitytest.FullConsent()), apiToken(t, w, owner)
	w.Must(w.SignIns.SignOutEverywhere(t.Context(), owner.Actor))
	w.Refused(w.Call(scriptToken), fault.Unauthenticated, "signed out everywhere")
	_, err := w.AuthCookie(owner.SignedIn)
	w.Refused(err, fault.Unauthenticated, "signed out everywhere")
	_, err = w.SignIns.APIToken(t.Context(), owner.Actor, "") // A request that was under way.
	w.Refused(err, fault.Forbidden, "Sign in again")
	back, err := w.AuthCookie(w.SignIn(owner.Key).SignedIn)
	w.Must(err)
	_, err = w.SignIns.APIToken(t.Context(), back.Actor, "")
	w.Must(err)
	w.Must(w.Call(app.Access))
}

func TestCookieIsFreshForFiveMinutesOrUntilItAnswersAConsent(t *testing.T) {
	w, ctx := identitytest.NewParallel(t), t.Context()
	owner := w.NewPerson(account.User)
	fresh := func(p identitytest.Person) bool {
		caller, err := w.AuthCookie(p.SignedIn)
		w.Must(err)
		return caller.Fresh
	}
	approver, denier, leaver := w.SignIn(owner.Key), w.SignIn(owner.Key), w.SignIn(owner.Key)
	_, err := w.Connections.Approve(ctx, approver.Actor, w.NewRequest(), identitytest.FullConsent())
	w.Must(err)
	w.Must(w.SignIns.EndFreshness(ctx, denier.Actor))
	if fresh(approver) || fresh(denier) {
		t.Error("a cookie is still fresh after answering consent")
	}

	w.Must(w.SignIns.SignOut(ctx, leaver.Actor))
	w.Must(w.SignIns.EndFreshness(ctx, leaver.Actor))
	_, err = w.AuthCookie(leaver.SignedIn)
	w.Refused(err, fault.Unauthenticated, "signed out")

	w.Advance(signin.FreshFor - time.Second)
	before := fresh(owner)
	if w.Advance(time.Second); !before || fresh(owner) {
		t.Error("freshness does not last exactly five minutes")
	}
}

func TestAuthenticationReadsOnceAndRecordsUseOnceAMinute(t *testing.T) {
	t.Parallel()
	counter := &storetest.Counter{Store: storetest.NewMemory()}
	w := identitytest.New(t, counter)
	owner := w.NewPerson(account.User)
	app, scriptToken := w.Connect(owner, w.NewRequest(), identitytest.FullConsent()), apiToken(t, w, owner)
	trips := func(what string, want int, err error) {
		t.Helper()
		if got := counter.Take(); err != nil || got != want {
			t.Errorf("%s: %d round trips, want %d (%v)", what, got, want, err)
		}
	}
	first, err := w.Auth.Bearer(t.Context(), app.Access)
	w.Must(err)
	firstAt := w.Now()
	counter.Take()
	w.Advance(59 * time.Second)
	trips("access token", 1, w.Call(app.Access))
	trips("API token", 1, w.Call(scriptToken))
	_, err = w.AuthCookie(owner.SignedIn)
	trips("cookie", 1, err)

	w.Advance(time.Second)
	w.Store.Inject(storetest.FailBefore)
	trips("a failed note of use", 1, w.Call(app.Access))
	trips("a minute on", 2, w.Call(app.Access))

	c, err := w.Connections.Get(t.Context(), owner.Actor.AccountID, app.ID)
	if err != nil || !c.FirstUsedAt.Equal(firstAt) || !c.LastUsedAt.Equal(w.Now()) {
		t.Errorf("use is recorded as %v to %v (%v)", c.FirstUsedAt, c.LastUsedAt, err)
	}
	_, err = w.Refresh(app.Refresh)
	w.Must(err)
	// What a payment's commit would check is as it was before all that use.
	w.Must(store.Save(t.Context(), w.Store, first.Account.Unchanged(), first.Connection.Unchanged()))
}
