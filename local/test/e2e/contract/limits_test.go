package contract_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// newMinute moves the clock to the start of a window of the rate limits.
func newMinute(in *e2e.Instance) {
	now := in.Now()
	in.Advance(now.Truncate(time.Minute).Add(time.Minute).Sub(now))
}

func wantStatus(t *testing.T, what string, status int, response *e2e.Response) {
	t.Helper()
	if response.Status != status || status == http.StatusTooManyRequests && response.Header.Get("Retry-After") == "" {
		t.Fatalf("%s: want %d, got %.300s with %v", what, status, response, response.Header)
	}
}

func TestAnAccountsTokensShareOneAllowanceAcrossServers(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		h := start(t, target, func(c *app.Config) { c.RateLimit = 10 })
		agent, id := h.connect(e2e.Consent{})
		script, neighbour := h.apiToken(), h.neighbour().agent()
		h.in.AddServer()
		newMinute(h.in)

		ping := message("ping", nil)
		wantStatus(t, "a batch of 8", http.StatusOK, agent.do("POST", "/api/mcp", slices.Repeat([]e2e.Args{ping}, 8)))
		wantStatus(t, "the ninth", http.StatusOK, script.do("GET", "/api/account", nil))
		wantStatus(t, "the tenth", http.StatusOK, script.do("POST", "/api/mcp", ping))
		wantStatus(t, "one more by MCP", http.StatusTooManyRequests, agent.do("POST", "/api/mcp", ping))
		wantStatus(t, "one more by REST", http.StatusTooManyRequests, script.do("GET", "/api/account", nil))

		wantStatus(t, "another account", http.StatusOK, neighbour.do("POST", "/api/mcp", ping))
		h.must("revoke_grant", e2e.Args{"id": id})
		newMinute(h.in)
		wantStatus(t, "the next minute", http.StatusOK, script.do("GET", "/api/account", nil))
	})
}

func TestAnOldCookieCannotUseUpTheOwnersAllowance(t *testing.T) {
	t.Parallel()
	h := start(t, memory, func(c *app.Config) { c.RateLimit = 10 })
	_, id := h.connect(e2e.Consent{})
	newMinute(h.in)
	for range 300 {
		h.must("get_settings", nil)
	}
	h.cookie.rest("get_settings", nil).want(t, "RATE_LIMITED")
	h.owner.SignIn()
	h.must("revoke_grant", e2e.Args{"id": id})
}

func TestAnonymousCallsAreLimitedByAddress(t *testing.T) {
	t.Parallel()
	h := start(t, memory, func(c *app.Config) { c.RateLimitAnonymous, c.TrustedProxy = 20, []string{"127.0.0.1"} })
	username := h.newAddress()
	newMinute(h.in)
	from := func(address, method, path string, body any) *e2e.Response {
		return h.in.Do(method, path, body, "X-Forwarded-For", address)
	}
	ping := message("ping", nil)
	wantStatus(t, "a batch of 19", http.StatusOK, from("192.0.2.1", "POST", "/api/mcp/public", slices.Repeat([]e2e.Args{ping}, 19)))
	wantStatus(t, "the twentieth", http.StatusOK, from("192.0.2.1", "GET", "/api/instance", nil))
	wantStatus(t, "one more", http.StatusTooManyRequests, from("192.0.2.1", "POST", "/api/mcp/public", ping))
	refused := from("192.0.2.1", "GET", "/.well-known/lnurlp/"+username, nil)
	wantStatus(t, "LNURL", http.StatusTooManyRequests, refused)
	replyOf(t, refused.Body, true).want(t, "RATE_LIMITED", `"status":"ERROR"`)

	wantStatus(t, "another address", http.StatusOK, from("192.0.2.2", "POST", "/api/mcp/public", ping))
	wantStatus(t, "the challenge that starts discovery", http.StatusUnauthorized, from("192.0.2.1", "POST", "/api/mcp", ping))
	wantStatus(t, "the health check", http.StatusOK, from("192.0.2.1", "GET", "/healthz", nil))
}

func TestOversizedAndDeepRequestsAreRefused(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent := h.agent()
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	call := func(bolt11 string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"decode_invoice","arguments":{"bolt11":` + bolt11 + `}}}`
	}
	for _, tried := range []struct {
		value  string
		status int
	}{
		{`"` + strings.Repeat("q", 256<<10) + `"`, http.StatusRequestEntityTooLarge},
		{nested(2000), http.StatusBadRequest},
		{nested(100_000), http.StatusBadRequest},
	} {
		for path, body := range map[string]string{"/api/mcp": call(tried.value), "/api/invoices/decode": `{"bolt11":` + tried.value + `}`} {
			response := agent.do("POST", path, body)
			if wantStatus(t, path, tried.status, response); len(response.Body) > 1000 {
				t.Errorf("%s repeats %d bytes of the request", path, len(response.Body))
			}
		}
	}
	agent.tool("wallet_make_invoice", e2e.Args{"amountSats": 1, "description": strings.Repeat("é", 300)}).want(t, succeeded)
	agent.tool("wallet_make_invoice", e2e.Args{"amountSats": 1, "description": strings.Repeat("x", 501)}).want(t, "INVALID_ARGUMENT", "description", "500")
}

func TestEveryListPagesByCursor(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	for range 110 {
		h.must("rename_wallet", e2e.Args{"walletId": h.wallet.ID, "name": unique()})
	}
	args, seen := e2e.Args{"topic": "wallet"}, map[string]bool{}
	for _, want := range []int{20, 91} {
		var page struct {
			Activity   []struct{ ID string }
			NextCursor string
		}
		if h.must("list_my_activity", args).decode(t, &page); len(page.Activity) != want {
			t.Fatalf("got %d entries, want %d", len(page.Activity), want)
		}
		for _, entry := range page.Activity {
			seen[entry.ID] = true
		}
		args["cursor"], args["limit"] = page.NextCursor, 100
	}
	if len(seen) != 111 || args["cursor"] != "" {
		t.Errorf("saw %d entries, and the cursor %q", len(seen), args["cursor"])
	}
	if body := h.must("list_my_activity", e2e.Args{"limit": 5000}).want(t, succeeded, "nextCursor").body; strings.Count(body, `"summary"`) != 100 {
		t.Errorf("a page of %d", strings.Count(body, `"summary"`))
	}
}

func TestMaintenanceStopsAgentsButNotOwners(t *testing.T) {
	t.Parallel()
	admin := start(t, memory)
	h := admin.neighbour()
	agent, id := h.connect(e2e.Consent{})
	tools, invoice := len(agent.listTools()), e2e.Args{"bolt11": h.in.World.Invoice(21).Text}

	admin.must("update_settings", e2e.Args{"maintenance": true, "notice": "Back at noon."})
	agent.tool("wallet_pay_invoice", invoice).want(t, "MAINTENANCE", "Back at noon.", `"retryable":true`, "retryAfterSeconds")
	agent.tool("api_read", e2e.Args{"operationId": "list_wallets"}).want(t, "MAINTENANCE")
	wantStatus(t, "REST", http.StatusServiceUnavailable, agent.do("POST", "/api/payments", invoice))
	if listed := len(agent.listTools()); listed != tools || h.wallet.Requests("pay_invoice") != 0 {
		t.Errorf("%d of %d tools are listed, and the wallet was asked to pay %d times", listed, tools, h.wallet.Requests("pay_invoice"))
	}
	h.must("update_grant", e2e.Args{"id": id, "dailyLimitSats": 100})

	admin.must("update_settings", e2e.Args{"maintenance": false})
	agent.tool("wallet_pay_invoice", invoice).want(t, succeeded, "SUCCEEDED")
}

func TestAStoreFailureDoesNotLookLikeABadToken(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent := h.agent()
	h.in.Local().Store.Down.Store(true)
	for _, response := range []*e2e.Response{agent.do("POST", "/api/mcp", message("ping", nil)), agent.do("GET", "/api/account", nil)} {
		if wantStatus(t, "with no store", http.StatusInternalServerError, response); response.Header.Get("WWW-Authenticate") != "" {
			t.Error("the client was told to sign in again")
		}
	}
}
