package contract_test

import (
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestTheCookieActsOnlyFromItsOwnOrigin(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	paused := e2e.Args{"paused": true}
	for _, headers := range [][]string{
		{"Origin", "https://elsewhere.example"},
		{"Origin", "null"},
		{"Origin", "http://127.0.0.1:1", "Sec-Fetch-Site", "same-site"}, // Cookies ignore ports.
	} {
		response := h.cookie.do("PUT", "/api/account/paused", paused, headers...)
		if wantStatus(t, headers[1], http.StatusForbidden, response); response.Header.Get("Access-Control-Allow-Origin") != "" {
			t.Error("REST is open to other origins")
		}
	}
	h.must("get_my_account", nil).want(t, succeeded, `"paused":false`)
	wantStatus(t, "a script, with no Origin", http.StatusOK, h.cookie.do("PUT", "/api/account/paused", paused, "Origin", ""))

	both := h.cookie
	both.token = h.agent().token
	both.rest("set_paused", paused).want(t, "FORBIDDEN")
}

func TestNoTokenWorksAsTheCookieNorTheCookieAsAToken(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	signedIn := h.in.Do("POST", "/api/sign-in", nil, "Authorization", h.owner.Script.NIP98("POST", "/api/sign-in"))
	cookie, err := http.ParseSetCookie(signedIn.Header.Get("Set-Cookie"))
	if err != nil {
		t.Fatal(err)
	}
	asCookie := func(value string) *e2e.Response {
		return h.in.Do("GET", "/api/oauth/grants", nil, "Cookie", cookie.Name+"="+value)
	}
	wantStatus(t, "the cookie", http.StatusOK, asCookie(cookie.Value))
	wantStatus(t, "an API token as the cookie", http.StatusUnauthorized, asCookie(h.apiToken().token))
	wantStatus(t, "an access token as the cookie", http.StatusUnauthorized, asCookie(h.agent().token))
	wantStatus(t, "a dead cookie on a public route", http.StatusOK, h.in.Do("GET", "/api/instance", nil, "Cookie", cookie.Name+"=dead"))
	h.bearer(cookie.Value).rest("get_my_account", nil).want(t, "UNAUTHENTICATED")
}

func TestANostrSignatureBuysAnAPIToken(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	ask := func(header string, body any) reply {
		response := h.in.Do("POST", "/api/jwt", body, "Authorization", header)
		return replyOf(t, response.Body, response.Status != http.StatusOK)
	}
	signed := func() string { return h.owner.Script.NIP98("POST", "/api/jwt") }

	once := signed()
	script := h.bearer(ask(once, e2e.Args{"expiresIn": "30m"}).want(t, succeeded, `"expiresIn":"30m"`, `"type":"Bearer"`).field(t, "token"))
	script.tool("get_instance_info", nil).want(t, succeeded, `"via":"api_token"`)
	ask(once, nil).want(t, "UNAUTHENTICATED")
	ask(h.owner.Script.NIP98("POST", "/api/sign-in"), nil).want(t, "UNAUTHENTICATED")
	ask(signed(), nil).want(t, succeeded, `"expiresIn":"1h"`)
	ask(signed(), e2e.Args{"expiresIn": "25h"}).want(t, "INVALID_ARGUMENT", "24h")
	ask(signed(), e2e.Args{"expires_in": "5m"}).want(t, "INVALID_ARGUMENT", "expires_in")

	h.in.Advance(31 * time.Minute)
	script.rest("get_my_account", nil).want(t, "UNAUTHENTICATED", "expired")
}

func TestAGrantChangesOnlyInWhatIsNamed(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent, id := h.connect(e2e.Consent{DailyLimitSats: 500, MaxPaymentSats: 50, ApproveAboveSats: new(int64(0)), Wallets: []string{"all"}})
	patch := func(changes e2e.Args) reply {
		changes["id"] = id
		return h.cookie.rest("update_grant", changes)
	}
	patch(e2e.Args{"maxPaymentsPerHour": 3, "walletIds": []string{h.wallet.ID}, "approveAboveSats": nil}).
		want(t, succeeded, `"allWallets":false`, `"dailyLimitSats":500,"maxPaymentSats":50,"maxPaymentsPerHour":3,"approveAboveSats":0`)
	patch(e2e.Args{"remove": []string{"approveAboveSats", "maxPaymentSats"}}).want(t, succeeded, `"dailyLimitSats":500,"maxPaymentsPerHour":3,"createdAt"`)
	patch(e2e.Args{"allowedPayees": []string{}}).want(t, "INVALID_ARGUMENT", "allowedPayees")
	patch(e2e.Args{"scopes": []string{"owner"}}).want(t, "INVALID_ARGUMENT", "scopes")
	patch(e2e.Args{"expiresAt": "tomorrow"}).want(t, "INVALID_ARGUMENT", "expiresAt")

	h.must("update_wallet_rules", e2e.Args{"walletId": h.wallet.ID, "maxPaymentSats": 7})
	h.must("update_wallet_rules", e2e.Args{"walletId": h.wallet.ID, "approveAboveSats": 5})
	agent.tool("wallet_get_policies", nil).want(t, succeeded, `"maxPaymentsPerHour":3`, `"maxPaymentSats":7,"approveAboveSats":5`)

	h.in.Advance(6 * time.Minute)
	patch(e2e.Args{"dailyLimitSats": 501}).want(t, "FORBIDDEN", "sign-in")
	patch(e2e.Args{"scopes": []string{"read"}}).want(t, succeeded)
	agent.tool("wallet_pay_invoice", nil).want(t, "SCOPE_REQUIRED")
}

func TestAnyWalletCanPayAnAddress(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	username := h.newAddress()
	get := func(url string) reply {
		response := h.in.Do("GET", url, nil, "Authorization", "Bearer ignored")
		if response.Header.Get("Access-Control-Allow-Origin") != "*" {
			t.Errorf("a web wallet cannot read %s", url)
		}
		return replyOf(t, response.Body, response.Status != http.StatusOK)
	}
	callback := get("/.well-known/lnurlp/"+strings.ToUpper(username)).want(t, succeeded, `"tag":"payRequest"`).field(t, "callback")
	invoice := get(callback+"?amount=21000&comment=50%25+off&nonce=1&payerdata=%7B%7D").want(t, succeeded)
	get(invoice.field(t, "verify")).want(t, succeeded, `"settled":false`, `"preimage":null`)
	if _, err := h.in.World.PayIn(invoice.field(t, "pr")); err != nil {
		t.Fatal(err)
	}
	get(invoice.field(t, "verify")).want(t, succeeded, `"settled":true`, `"status":"OK"`)
	h.must("list_address_invoices", e2e.Args{"username": username}).want(t, succeeded, path.Base(invoice.field(t, "verify")), "50% off")

	get(callback).want(t, "INVALID_ARGUMENT", `"status":"ERROR","reason":"The argument \"amount\" is required."`)
	get("/.well-known/lnurlp/nobody").want(t, "NOT_FOUND", `"status":"ERROR"`)

	thief := h.neighbour()
	thief.cookie.rest("set_address_wallet", e2e.Args{"username": username, "walletId": thief.wallet.ID}).want(t, "NOT_FOUND")
}

func TestRESTAnswersWithTheUsualStatusesAndOneFormOfError(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	for _, c := range []struct {
		method, path string
		body         any
		status       int
		code         string
	}{
		{"POST", "/api/wallet/invoices", `{"amountSats":"21"}`, http.StatusCreated, succeeded},
		{"POST", "/api/wallet/invoices", `{"amountSats":21`, http.StatusBadRequest, "INVALID_ARGUMENT"},
		{"GET", "/api/wallet/balance?walletId=a&walletId=b", nil, http.StatusBadRequest, "INVALID_ARGUMENT"},
		{"GET", "/api/wallet/balance?walletId=%zz", nil, http.StatusBadRequest, "INVALID_ARGUMENT"},
		{"GET", "/api/wallet/balance?walletId=none", nil, http.StatusNotFound, "WALLET_NOT_FOUND"},
		{"GET", "/api/account/payments?from=2020-01-01T00:00:00Z&status=FAILED", nil, http.StatusOK, succeeded},
		{"GET", "/api/nothing", nil, http.StatusNotFound, "NOT_FOUND"},
		{"DELETE", "/api/remote-wallets", nil, http.StatusMethodNotAllowed, "INVALID_ARGUMENT"},
	} {
		response := h.cookie.do(c.method, c.path, c.body)
		wantStatus(t, c.path, c.status, response)
		replyOf(t, response.Body, c.code != succeeded).want(t, c.code)
		if allow := response.Header.Get("Allow"); c.status == http.StatusMethodNotAllowed && allow != "GET, POST" {
			t.Errorf("Allow is %q", allow)
		}
	}
}
