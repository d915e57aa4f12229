package hosts_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/transport/oauth"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestARequestThatCannotBeTrustedNeverRedirects(t *testing.T) {
	f := newPublicFlow(t)
	for _, target := range []string{
		f.authorizeURL("client_id", ""),
		f.authorizeURL("client_id", "unknown"),
		f.authorizeURL("client_id", strings.Repeat("\x00\xff", 1500)),
		f.authorizeURL("redirect_uri", "https://app.example/other", "response_type", "token"),
		f.authorizeURL() + "&redirect_uri=https://other.example/",
		f.authorizeURL("resource", "https://other.example/api/mcp"),
		f.authorizeURL("resource", f.URL+"@other.example"),
		f.authorizeURL("resource", f.URL) + "&resource=https://other.example",
	} {
		if page := f.owner.Do(http.MethodGet, target, nil); page.Status != http.StatusBadRequest || !strings.Contains(page.Text(), "cannot be connected") {
			t.Errorf("%.200s gives %s", target, page)
		}
	}
}

func TestOtherFaultsAndDenialsGoBackToTheApp(t *testing.T) {
	f := newPublicFlow(t)
	f.redirectURI = "http://127.0.0.1/callback"
	f.register(`{"redirect_uris": ["` + f.redirectURI + `"]}`)
	for target, want := range map[string]string{
		f.authorizeURL("response_type", "token"):         "unsupported_response_type",
		f.authorizeURL("response_type", ""):              "invalid_request",
		f.authorizeURL("code_challenge", ""):             "invalid_request",
		f.authorizeURL("code_challenge", "short"):        "invalid_request",
		f.authorizeURL("code_challenge_method", "plain"): "invalid_request",
		f.authorizeURL("code_challenge_method", ""):      "invalid_request",
	} {
		location, _ := url.Parse(f.owner.Do(http.MethodGet, target, nil).Header.Get("Location"))
		if got := f.answered(location).Get("error"); got != want {
			t.Errorf("%s gives %q", target, got)
		}
	}
	f.redirectURI = callback + "?tenant=a%20b"
	f.register(`{"redirect_uris": ["` + f.redirectURI + `"]}`)
	if query := f.answered(f.owner.Answer(f.authorizeURL("redirect_uri", ""), e2e.Consent{Deny: true})); query.Get("error") != "access_denied" || query.Has("code") {
		t.Errorf("a denial gives %v", query)
	}
}

func TestACookieCarriedOffByTheRedirectCannotGrantSpend(t *testing.T) {
	f := newPublicFlow(t)
	endpoint, _ := url.Parse(f.URL)
	for name, answer := range map[string]func(form url.Values){
		"approving": func(form url.Values) {
			f.owner.Do(http.MethodPost, "/oauth/authorize", with(form, "decision", "approve"))
		},
		"denying": func(form url.Values) { f.owner.Do(http.MethodPost, "/oauth/authorize", with(form, "decision", "deny")) },
		"a fault": func(url.Values) { f.owner.Do(http.MethodGet, f.authorizeURL("code_challenge", ""), nil) },
	} {
		f.owner.SignIn()
		var carried []string
		for _, cookie := range f.owner.Script.Client.Jar.Cookies(endpoint) {
			carried = append(carried, cookie.String())
		}
		_, form, err := f.owner.Do(http.MethodGet, f.authorizeURL(), nil).Form(`form:has([name=decision])`)
		if err != nil {
			t.Fatal(err)
		}
		answer(form)
		page := f.Do(http.MethodPost, "/oauth/authorize", with(form, "decision", "approve", "scope", "spend"), "Cookie", strings.Join(carried, "; "))
		if page.Status != http.StatusForbidden || !strings.Contains(page.Text(), "last five minutes") {
			t.Errorf("after %s, the old cookie gives %s", name, page)
		}
	}
}

func TestSpellingsOfTheResource(t *testing.T) {
	t.Parallel()
	w := identitytest.New(t, storetest.NewMemory())
	authorizer := oauth.Authorizer{Endpoint: identitytest.Endpoint, Clients: w.Clients}
	params := url.Values{
		"response_type": {"code"}, "client_id": {w.NewRequest().Client.ID}, "code_challenge": {identitytest.Challenge}, "code_challenge_method": {"S256"},
	}
	for resource, want := range map[string]bool{
		"": true, "https://satchel.example": true, "HTTPS://Satchel.Example:443/": true, "https://satchel.example/api/mcp/": true, "https://satchel.example/api/%6Dcp": true,
		"http://satchel.example": false, "https://satchel.example:8443": false, "https://satchel.example.evil.example": false,
		"https://satchel.example/other": false, "https://satchel.example/api/mcp#a": false, "satchel.example": false,
	} {
		if _, err := authorizer.Parse(t.Context(), with(params, "resource", resource)); (err == nil) != want {
			t.Errorf("%q gives %v", resource, err)
		}
	}
}

func TestTokenEndpointErrors(t *testing.T) {
	f := newPublicFlow(t)
	code := f.approve()
	f.want(f.redeem(code, "grant_type", ""), http.StatusBadRequest, "invalid_request")
	f.want(f.redeem(code, "grant_type", "password"), http.StatusBadRequest, "unsupported_grant_type")
	f.want(f.redeem(code, "code_verifier", ""), http.StatusBadRequest, "invalid_request")
	f.want(f.redeem(code, "code_verifier", "wrong"), http.StatusBadRequest, "invalid_grant")
	f.want(f.redeem(code, "resource", "https://other.example"), http.StatusBadRequest, "invalid_target")
	f.want(f.redeem(code, "client_id", "unknown"), http.StatusUnauthorized, "invalid_client")
	f.want(f.redeem("unknown"), http.StatusBadRequest, "invalid_grant")
	f.want(f.refresh("unknown"), http.StatusBadRequest, "invalid_grant")
	for _, body := range []string{"{", "%zz", "", "grant_type=refresh_token&refresh_token=a&refresh_token=b"} {
		f.want(f.read(f.Do(http.MethodPost, tokenPath, body)), http.StatusBadRequest, "invalid_request")
	}

	// None of that used the code up, and JSON does as well as a form.
	tokens := f.want(f.read(f.Do(http.MethodPost, tokenPath, e2e.Args{
		"grant_type": "authorization_code", "client_id": f.clientID, "client_secret": nil, "code": code, "code_verifier": identitytest.Verifier, "resource": []string{f.URL},
	})), http.StatusOK, "")
	f.want(f.post("/api/oauth/revoke"), http.StatusBadRequest, "invalid_request")
	f.want(f.post("/api/oauth/revoke", "token", "unknown"), http.StatusOK, "")
	f.wantBalance(tokens.Access)
	f.want(f.post("/api/oauth/revoke", "token", tokens.Refresh, "token_type_hint", "access_token"), http.StatusOK, "")
	if response := f.callBalance("Bearer " + tokens.Access); !strings.Contains(response.Header.Get("WWW-Authenticate"), `error="invalid_token"`) || !strings.Contains(response.Body, "revoked") {
		t.Errorf("a revoked token gives %s, with %v", response, response.Header)
	}

	for body, want := range map[string]string{
		`[]`: "invalid_client_metadata", `{"redirect_uris": "https://app.example/"}`: "invalid_client_metadata",
		`{}`: "invalid_redirect_uri", `{"redirect_uris": ["javascript:alert(1)"]}`: "invalid_redirect_uri",
	} {
		f.want(f.read(f.Do(http.MethodPost, "/api/oauth/register", body)), http.StatusBadRequest, want)
	}
}

func TestAStoreFailureNeverCostsAClientItsCredentials(t *testing.T) {
	f := newPublicFlow(t)
	tokens, code := f.connect(), f.approve()
	f.Local().Store.Down.Store(true)
	f.want(f.redeem(code), http.StatusInternalServerError, "server_error")
	f.want(f.refresh(tokens.Refresh), http.StatusInternalServerError, "server_error")
	f.want(f.post("/api/oauth/revoke", "token", tokens.Refresh), http.StatusInternalServerError, "server_error")
	if response := f.callBalance("Bearer " + tokens.Access); response.Status < http.StatusInternalServerError {
		t.Errorf("a tool call gives %s", response)
	}
	f.Local().Store.Down.Store(false)
	f.want(f.redeem(code), http.StatusOK, "")
	f.wantBalance(f.want(f.refresh(tokens.Refresh), http.StatusOK, "").Access)
}

func TestRefreshesAreLimitedByConnectionNotByAddress(t *testing.T) {
	f := newPublicFlow(t, func(c *app.Config) { c.RateLimitAnonymous = 12 })
	looping, quiet := f.connect(), f.connect()
	// A window may end meanwhile, so each allowance is met within twice its size.
	untilLimited := func(allowance int, refreshToken string) {
		t.Helper()
		for range 2*allowance + 1 {
			if f.refresh(refreshToken).Status == http.StatusTooManyRequests {
				return
			}
		}
		t.Fatalf("there is no limit of %d", allowance)
	}
	untilLimited(120, "forged")
	f.want(f.refresh(looping.Refresh), http.StatusOK, "")
	untilLimited(60, looping.Refresh)
	f.want(f.refresh(quiet.Refresh), http.StatusOK, "")
}

func TestBrowsersOfAnyOriginMayCall(t *testing.T) {
	f := newPublicFlow(t)
	for path, method := range map[string]string{
		"/.well-known/oauth-protected-resource": http.MethodGet, "/.well-known/oauth-protected-resource/api/mcp": http.MethodGet,
		"/.well-known/oauth-authorization-server": http.MethodGet,
		"/api/oauth/register":                     http.MethodPost, tokenPath: http.MethodPost, "/api/oauth/revoke": http.MethodPost,
	} {
		preflight := f.Do(http.MethodOptions, path, nil, "Origin", "https://app.example", "Access-Control-Request-Method", method, "Access-Control-Request-Headers", "authorization")
		response := f.Do(method, path, nil, "Origin", "https://app.example")
		if preflight.Status != http.StatusNoContent || preflight.Header.Get("Access-Control-Allow-Headers") != "authorization" ||
			response.Status == http.StatusForbidden || response.Header.Get("Access-Control-Allow-Origin") != "*" {
			t.Errorf("%s gives %s, and then %s", path, preflight, response)
		}
	}
}

func TestBodiesSavedWithAByteOrderMark(t *testing.T) {
	f := newPublicFlow(t)
	f.register("\ufeff" + `{"token_endpoint_auth_method": "none", "redirect_uris": ["` + callback + `"]}` + "\r\n")
	refresh := "\ufeff" + `{"grant_type": "refresh_token", "refresh_token": "` + f.connect().Refresh + `"}`
	tokens := f.want(f.read(f.Do(http.MethodPost, tokenPath, refresh)), http.StatusOK, "")
	if invoice := f.Do(http.MethodPost, "/api/wallet/invoices", "\ufeff"+`{"amountSats": 21}`, "Authorization", "Bearer "+tokens.Access); !strings.Contains(invoice.Body, `"amountSats":21`) {
		t.Errorf("REST gives %s", invoice)
	}
}
