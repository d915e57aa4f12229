package web_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// consentForm returns what a browser would send from a consent page, untouched.
func consentForm(t *testing.T, page *e2e.Response) url.Values {
	t.Helper()
	_, form, err := page.Form(`form[action="/oauth/authorize"]`)
	check(t, err)
	return form
}

func TestConsentFormStartsWithoutSpendOrRoleAndWithOneWallet(t *testing.T) {
	t.Parallel()
	key := nostrkey.Generate()
	in := e2e.Start(t, e2e.Bolt, func(c *app.Config) { c.Admin = key.Public() })
	owner := in.OwnerWith(key)
	first := owner.NewWallet(simnet.Standard)
	owner.NewWallet(simnet.Standard)
	if asked := consentForm(t, getPage(t, owner, register(t, in, "Chat", hostedCallback).authorizeURL()+"&scope=read+spend"))["scope"]; !slices.Equal(asked, []string{"read"}) {
		t.Errorf("asking for read and spend ticks %q", asked)
	}
	earlier := connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{Scopes: []string{"write"}})
	connect(t, in, owner, "Chat", "https://other.example/callback", e2e.Consent{})

	again := register(t, in, "Chat", hostedCallback)
	page := getPage(t, owner, again.authorizeURL(), "“Chat”. That name is unverified")
	if heading := page.Find("h1").Text(); !strings.HasPrefix(heading, "chat.example") {
		t.Errorf("the heading is %q", heading)
	}
	if page.Header.Get("X-Frame-Options") != "DENY" || page.Header.Get("Referrer-Policy") != "same-origin" {
		t.Errorf("the headers are %v", page.Header)
	}
	form := consentForm(t, page)
	for name, want := range map[string][]string{
		"scope": {"read", "write"}, "wallet": {first.ID}, "replace": {earlier.caller().ConnectionID}, "use_role": nil, "daily_limit_sats": {"10,000"},
	} {
		if !slices.Equal(form[name], want) {
			t.Errorf("%s starts as %q, want %q", name, form[name], want)
		}
	}

	again.redeem(owner.Answer(again.authorizeURL(), e2e.Consent{Scopes: []string{"spend"}, Wallets: []string{"all"}, Replace: form["replace"], UseRole: true}))
	caller := again.caller()
	if c := caller.Connection.Value; !slices.Equal(c.Scopes, []connection.Scope{"read", "spend"}) || !c.AllWallets || caller.Role != account.Admin {
		t.Errorf("got %+v as %s", c, caller.Role)
	}
	expect(t, earlier.post("list_wallets", nil), http.StatusUnauthorized)
}

func TestConsentFormKeepsItsFieldsAfterAnError(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	blank := consentForm(t, getPage(t, owner, register(t, in, "Chat", hostedCallback).authorizeURL()))
	for _, mistake := range []struct{ name, value, message string }{
		{"daily_limit_sats", "", "needs a daily limit"},
		{"daily_limit_sats", "10000001", "needs a daily limit"},
		{"daily_limit_sats", "1.000", "The daily limit must be a whole number"},
		{"daily_limit_sats", "99999999999999999999", "The daily limit must be a whole number"},
		{"max_payment_sats", "0", "The largest payment must be at least 1"},
		{"approve_above_sats", "-1", "The approval threshold must be a whole number"},
		{"decision", "", "Choose Approve or Deny"},
	} {
		sent := fields("decision", "approve", "scope", "spend", "wallet", "all", "max_payment_sats", "123")
		for name, values := range blank {
			if !sent.Has(name) {
				sent[name] = values
			}
		}
		sent.Set(mistake.name, mistake.value)
		page := expect(t, owner.Do(http.MethodPost, "/oauth/authorize", sent), http.StatusBadRequest, mistake.message)
		if sent.Del("decision"); consentForm(t, page).Encode() != sent.Encode() {
			t.Errorf("sent %v, and the page holds %v", sent, consentForm(t, page))
		}
	}
}

func TestConsentIsOnlyFromTheOwnerWhoSawIt(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	form := consentForm(t, getPage(t, owner, register(t, in, "Chat", hostedCallback).authorizeURL()))
	form.Set("decision", "approve")
	expect(t, owner.Do(http.MethodPost, "/oauth/authorize", form), http.StatusBadRequest, "With no wallet the app could do nothing")
	form.Set("wallet", "all")

	expect(t, in.Do(http.MethodPost, "/oauth/authorize", form), http.StatusUnauthorized, "Sign in to continue")
	expect(t, in.Owner().Do(http.MethodPost, "/oauth/authorize", form), http.StatusConflict, "a different account")
	expect(t, owner.Do(http.MethodPost, "/oauth/authorize", form, "Origin", "http://127.0.0.1:1"), http.StatusForbidden, "another site")
	expect(t, owner.Do(http.MethodPost, "/oauth/authorize", form), http.StatusSeeOther)
}

func TestEveryAnswerToAnAppEndsFreshness(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	asker := register(t, in, "Chat", hostedCallback)
	for name, answer := range map[string]func(){
		"approve": func() { owner.Answer(asker.authorizeURL(), e2e.Consent{Scopes: []string{"read"}}) },
		"deny":    func() { owner.Answer(asker.authorizeURL(), e2e.Consent{Deny: true}) },
		"no PKCE": func() { expect(t, owner.Do(http.MethodGet, asker.config.AuthCodeURL(""), nil), http.StatusBadRequest) },
	} {
		owner.SignIn()
		expect(t, owner.Do(http.MethodPost, "/wallet/account/tokens", fields()), http.StatusOK)
		answer()
		if response := owner.Do(http.MethodPost, "/wallet/account/tokens", fields()); response.Status != http.StatusForbidden {
			t.Errorf("after %s the sign-in is still fresh: %s", name, response)
		}
	}
}

func TestACookieThatCouldReachALocalAppIsDead(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	for redirectURI, want := range map[string]int{
		"http://127.0.0.1:9/cb": http.StatusUnauthorized, "http://localhost:9/cb": http.StatusUnauthorized, hostedCallback: http.StatusOK,
	} {
		asker := register(t, in, "App", redirectURI)
		for _, answer := range []string{"approve", "deny", "no PKCE"} {
			signedIn := in.Do(http.MethodPost, "/api/sign-in", nil, "Authorization", owner.Script.NIP98(http.MethodPost, "/api/sign-in"))
			cookie, _, _ := strings.Cut(signedIn.Header.Get("Set-Cookie"), ";")
			asked, _ := url.Parse(asker.authorizeURL())
			form := asked.Query()
			form.Set("decision", answer)
			form.Set("scope", "read")
			form.Set("wallet", "all")
			if answer == "no PKCE" {
				form.Del("code_challenge")
			}
			answered := in.Do(http.MethodPost, "/oauth/authorize", form, "Cookie", cookie)
			if strings.Contains(answered.Header.Get("Location"), "code=") != (answer == "approve") {
				t.Fatalf("%s: %s", answer, answered)
			}
			if set, err := http.ParseSetCookie(answered.Header.Get("Set-Cookie")); err == nil && set.Value != "" {
				t.Errorf("%s to %s sets a cookie", answer, redirectURI)
			}
			if got := in.Do(http.MethodGet, "/api/remote-wallets", nil, "Cookie", cookie); got.Status != want {
				t.Errorf("after %s to %s, the cookie gets %s", answer, redirectURI, got)
			}
		}
	}
}

func TestADisabledAccountsCookieDiesTooOnTheWayToALocalApp(t *testing.T) {
	t.Parallel()
	key := nostrkey.Generate()
	in := e2e.Start(t, e2e.Bolt, func(c *app.Config) { c.Admin = key.Public() })
	admin, owner := in.OwnerWith(key), in.Owner()
	signedIn := in.Do(http.MethodPost, "/api/sign-in", nil, "Authorization", owner.Script.NIP98(http.MethodPost, "/api/sign-in"))
	cookie, _, _ := strings.Cut(signedIn.Header.Get("Set-Cookie"), ";")
	var me struct{ AccountID string }
	check(t, json.Unmarshal([]byte(signedIn.Body), &me))
	path := "/admin/users/" + me.AccountID + "/disabled"

	submit(t, admin, path, "disabled", "true")
	expect(t, in.Do(http.MethodGet, "/api/remote-wallets", nil, "Cookie", cookie), http.StatusUnauthorized)
	withoutPKCE := register(t, in, "App", "http://127.0.0.1:9/cb").config.AuthCodeURL("")
	expect(t, in.Do(http.MethodGet, withoutPKCE, nil, "Cookie", cookie), http.StatusSeeOther)
	submit(t, admin, path, "disabled", "false")

	getPage(t, owner, "/wallet")
	expect(t, in.Do(http.MethodGet, "/api/remote-wallets", nil, "Cookie", cookie), http.StatusUnauthorized)
}

func TestAnAppThatCannotBeConnectedGetsNoRedirect(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	good := register(t, in, "Chat", hostedCallback).authorizeURL()
	for name, value := range map[string]string{"client_id": "unknown", "redirect_uri": "https://other.example/", "resource": "https://other.example/api/mcp"} {
		bad, _ := url.Parse(good)
		query := bad.Query()
		query.Set(name, value)
		expect(t, in.Do(http.MethodGet, "/oauth/authorize?"+query.Encode(), nil), http.StatusBadRequest, "cannot be connected")
		query.Set("decision", "deny")
		expect(t, in.Do(http.MethodPost, "/oauth/authorize", query), http.StatusBadRequest, "cannot be connected")
	}
}

func TestAuthorizationErrorsRedirectOnlyToLoopback(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	for _, do := range []func(string, string, any, ...string) *e2e.Response{in.Do, in.Owner().Do} {
		withoutPKCE := func(redirectURI string) *e2e.Response {
			return do(http.MethodGet, register(t, in, "Chat", redirectURI).config.AuthCodeURL(""), nil)
		}
		for _, redirectURI := range []string{hostedCallback, "x-safari-https://chat.example/callback"} {
			page := expect(t, withoutPKCE(redirectURI), http.StatusBadRequest, "PKCE is required", "chat.example")
			if link := page.Find("main a").AttrOr("href", ""); !strings.HasPrefix(link, redirectURI+"?error=invalid_request") {
				t.Errorf("the way back is %q", link)
			}
		}
		expect(t, withoutPKCE("http://127.0.0.1/callback"), http.StatusSeeOther)
	}
}

func TestAnAppWithoutANameIsNotSaidToHaveOne(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	getPage(t, in.Owner(), register(t, in, " ", hostedCallback).authorizeURL(), "It gave no name.")
}
