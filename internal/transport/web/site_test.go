package web_test

import (
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// ownerRoutes reads the routes from the source, so that no new one is left untested.
func ownerRoutes(t *testing.T) (routes [][2]string) {
	t.Helper()
	source, err := os.ReadFile("site.go")
	check(t, err)
	for _, match := range regexp.MustCompile(`"(GET|POST) (/(?:wallet|admin|approve|sign-out)[^"]*)"`).FindAllStringSubmatch(string(source), -1) {
		routes = append(routes, [2]string{match[1], match[2]})
	}
	if len(routes) < 50 {
		t.Fatalf("found only %v", routes)
	}
	return routes
}

func TestOwnerRoutesTakeOnlyTheCookieFromThisOrigin(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	token := connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{}).token.AccessToken
	asAgent := []string{"Authorization", "Bearer " + token, "Cookie", in.Local().App.SignIns.CookieName() + "=" + token}

	for _, route := range ownerRoutes(t) {
		method, path := route[0], regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route[1], "x")
		if method == http.MethodGet {
			if to := in.Do(method, path, nil, asAgent...).Header.Get("Location"); to != "/sign-in?next="+url.QueryEscape(path) {
				t.Errorf("%s leads an agent to %q", path, to)
			}
			continue
		}
		if path != "/sign-out" { // With no sign-in to end, it only clears the cookie.
			expect(t, in.Do(method, path, fields(), asAgent...), http.StatusUnauthorized)
		}
		expect(t, owner.Do(method, path, fields(), "Sec-Fetch-Site", "same-site", "Origin", "http://127.0.0.1:1"), http.StatusForbidden, "another site")
		expect(t, owner.Do(method, path, fields("account", "another")), http.StatusConflict, "a different account")
	}
}

func TestOwnerRoutesRefuseAnotherAccountsIDs(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner, stranger := in.Owner(), in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	submit(t, owner, "/wallet/addresses", "username", "tips")
	agent := connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{ApproveAboveSats: new(int64(0))})
	paymentID := agent.pay("AWAITING_APPROVAL", in.World.Invoice(21).Text).PaymentID
	ids := strings.NewReplacer(
		"wallets/{id}", "wallets/"+wallet.ID, "apps/{id}", "apps/"+agent.caller().ConnectionID, "addresses/{id}", "addresses/tips",
		"payments/{id}", "payments/"+paymentID, "approve/{id}", "approve/"+paymentID, "users/{id}", "users/"+agent.caller().AccountID, "{username}", "tips",
	)
	plausible := fields("name", "Mine", "scope", "read", "outcome", "paid", "code", "123456", "role", "ADMIN")

	for _, route := range ownerRoutes(t) {
		if path := ids.Replace(route[1]); path != route[1] || strings.HasPrefix(path, "/admin") {
			if response := stranger.Do(route[0], path, plausible); response.Status < 400 || response.Status >= 500 {
				t.Errorf("%s %s gave a stranger %s", route[0], route[1], response)
			}
		}
	}
	getPage(t, owner, "/approve/"+paymentID, "Approve this payment?")
}

func TestSignInSetsAnHTTPOnlyCookieAndRefusesAReplay(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	header := in.Owner().Script.NIP98(http.MethodPost, "/api/sign-in")
	first := expect(t, in.Do(http.MethodPost, "/api/sign-in", e2e.Args{"next": "//other.example"}, "Authorization", header), http.StatusOK, `"location":"/wallet"`)
	if cookie, err := http.ParseSetCookie(first.Header.Get("Set-Cookie")); err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
		t.Errorf("the cookie is %v (%v)", cookie, err)
	}
	for _, refused := range []string{header, "", "Nostr garbled"} {
		expect(t, in.Do(http.MethodPost, "/api/sign-in", nil, "Authorization", refused), http.StatusUnauthorized, `"code":"UNAUTHENTICATED"`)
	}
}

func TestOnlyTheSandboxOffersTheDemoAccount(t *testing.T) {
	t.Parallel()
	if live := expect(t, e2e.Start(t, e2e.Bolt).Do(http.MethodGet, "/sign-in", nil), http.StatusOK); strings.Contains(live.Body, "sandbox") {
		t.Errorf("a live instance speaks of the sandbox: %s", live.Body)
	}
	sandbox := e2e.Start(t, e2e.Bolt, e2e.Sandbox)
	expect(t, sandbox.Do(http.MethodGet, "/sign-in", nil), http.StatusOK, "Use the demo account")
	if missing := sandbox.Do(http.MethodGet, "/nowhere", nil); missing.Find(".sandbox-banner").Length() != 1 {
		t.Errorf("an error page has no banner: %s", missing.Body)
	}
}

func TestOwnerCanPauseDenyAndRevokeWhileAnAgentIsThrottled(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt, func(c *app.Config) { c.RateLimit = 2 })
	owner := in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	agent := connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{ApproveAboveSats: new(int64(0))})
	paymentID := agent.pay("AWAITING_APPROVAL", in.World.Invoice(21).Text).PaymentID

	// The sign-in is stale, the wallet is silent, and the agent is in a loop.
	wallet.SetFaults(simnet.Faults{Offline: true})
	e2e.Eventually(t, "the agent is throttled", func() bool { return agent.post("list_wallets", nil).Status == http.StatusTooManyRequests })
	getPage(t, owner, "/wallet", "Pause", "Waiting for your approval")
	submit(t, owner, "/wallet/pause")
	submit(t, owner, "/approve/"+paymentID+"/deny")
	submit(t, owner, "/wallet/apps/"+agent.caller().ConnectionID+"/revoke")

	expect(t, owner.Do(http.MethodPost, "/wallet/resume", fields(), "Accept", "application/json"), http.StatusForbidden, `"needsSignIn":true`)
	getPage(t, owner, "/wallet", "Spending is paused")
}

func TestManageKeepsWhatItsFormDoesNotShow(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	kept, removed := owner.NewWallet(simnet.Standard), owner.NewWallet(simnet.Standard)
	agent := connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{Wallets: []string{kept.ID, removed.ID}, MaxPaymentSats: 50})
	path := "/wallet/apps/" + agent.caller().ConnectionID
	submit(t, owner, "/wallet/wallets/"+removed.ID+"/remove")
	submit(t, owner, path, "scope", "read", "wallet", kept.ID, "ends", "day")
	submit(t, owner, path, "scope", "read", "wallet", kept.ID, "ends", "")

	if c := agent.caller().Connection.Value; !c.MayUse(removed.ID) || c.Rules.MaxPaymentSats != 50 || c.ExpiresAt.IsZero() || c.Has("spend") {
		t.Errorf("got %+v", c)
	}
}

func TestCopiedCookieCannotLockTheOwnerOutAndEndsAtTheNextSignIn(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	endpoint, _ := url.Parse(in.URL)
	copied := owner.Script.Client.Jar.Cookies(endpoint)[0]
	instance := in.Local().App
	caller, err := instance.Auth.Cookie(t.Context(), copied.Value)
	check(t, err)
	check(t, instance.Limiter.Take(t.Context(), "pages:"+caller.SignInID, 600, ratelimit.PerMinute(600)))

	expect(t, in.Do(http.MethodGet, "/wallet", nil, "Cookie", copied.String()), http.StatusOK)
	owner.SignIn()
	expect(t, in.Do(http.MethodGet, "/wallet", nil, "Cookie", copied.String()), http.StatusSeeOther)
	getPage(t, owner, "/wallet")
}

func TestAnonymousPageRequestsAreRateLimited(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt, func(c *app.Config) { c.RateLimitAnonymous = 2 })
	owner := in.Owner()
	e2e.Eventually(t, "a visitor is told to wait", func() bool {
		response := in.Do(http.MethodGet, "/sign-in", nil)
		return response.Status == http.StatusTooManyRequests && response.Header.Get("Retry-After") != ""
	})
	getPage(t, owner, "/wallet")
}

func TestSignInsAreLimitedByIPEvenWithACookie(t *testing.T) {
	t.Parallel()
	owner := e2e.Start(t, e2e.Bolt, func(c *app.Config) { c.RateLimitAnonymous = 2 }).Owner()
	// A window may end meanwhile, so twice the allowance may pass.
	for passed := 1; owner.Script.SignIn(t.Context()) == nil; passed++ {
		if passed > 4 {
			t.Fatal("a chain of sign-ins has no limit")
		}
	}
	submit(t, owner, "/wallet/pause")
}

func TestTheDemoSignInEndsTheCookieThatItReplaces(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt, e2e.Sandbox)
	owner := in.OwnerWith(nil)
	endpoint, _ := url.Parse(in.URL)
	copied := owner.Script.Client.Jar.Cookies(endpoint)[0].String()
	expect(t, in.Do(http.MethodGet, "/wallet", nil, "Cookie", copied), http.StatusOK)
	owner.SignIn()
	expect(t, in.Do(http.MethodGet, "/wallet", nil, "Cookie", copied), http.StatusSeeOther)
}

func TestJSONBodyIsRefusedAndDoesNotClearTheDailyLimit(t *testing.T) {
	t.Parallel()
	owner := e2e.Start(t, e2e.Bolt).Owner()
	submit(t, owner, "/wallet/account/limit", "daily_limit_sats", "500")
	expect(t, owner.Do(http.MethodPost, "/wallet/account/limit", e2e.Args{"daily_limit_sats": "400"}), http.StatusBadRequest, "URL-encoded form")
	getPage(t, owner, "/wallet", "of 500 sats")
}
