package e2e_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

const grantsPath = "/api/oauth/grants"

func spendingKey(limit int) e2e.Args {
	return e2e.Args{"name": "Nightly build", "scopes": []string{"spend"}, "dailyLimitSats": limit}
}

func wantAnswer(t *testing.T, response *e2e.Response, status int, text string) {
	t.Helper()
	if response.Status != status || !strings.Contains(response.Body, text) {
		t.Fatalf("want %d with %q, got %s", status, text, response)
	}
}

func TestAnAgentKeySpendsAsAConnection(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target)
		before := s.wallet.balance()
		var made struct {
			ID, Key   string
			ExpiresAt time.Time
		}
		response := s.owner.Do(http.MethodPost, grantsPath, spendingKey(100))
		wantAnswer(t, response, http.StatusCreated, `"key":"satchel_ak_`)
		if err := response.Decode(&made); err != nil || time.Until(made.ExpiresAt).Round(time.Hour) != 90*24*time.Hour {
			t.Fatalf("%s (%v)", response, err)
		}
		call := func(method, path string, body any) *e2e.Response {
			return s.Do(method, path, body, "Authorization", "Bearer "+made.Key)
		}
		pay := func(sats int64) *e2e.Response {
			return call(http.MethodPost, "/api/payments", e2e.Args{"bolt11": s.wallet.mint(sats).text})
		}

		wantAnswer(t, call(http.MethodGet, "/api/instance", nil), http.StatusOK, `"via":"agent_key"`)
		wantAnswer(t, pay(40), http.StatusOK, "SUCCEEDED")
		wantAnswer(t, call(http.MethodPost, "/api/mcp", e2e.Args{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": e2e.Args{
			"name": "wallet_pay_invoice", "arguments": e2e.Args{"bolt11": s.wallet.mint(30).text},
		}}), http.StatusOK, "SUCCEEDED")
		for _, path := range []string{grantsPath, grantsPath + "/" + made.ID + "/key", "/api/jwt"} {
			wantAnswer(t, call(http.MethodPost, path, spendingKey(100)), http.StatusForbidden, "Only the owner")
		}

		old := made.Key
		s.owner.Call(http.MethodPost, grantsPath+"/"+made.ID+"/key", nil, &made)
		refused := s.Do(http.MethodPost, "/api/mcp", e2e.Args{}, "Authorization", "Bearer "+old)
		if wantAnswer(t, refused, http.StatusUnauthorized, "replaced"); !strings.Contains(refused.Header.Get("WWW-Authenticate"), "invalid_token") {
			t.Errorf("the challenge is %q", refused.Header.Get("WWW-Authenticate"))
		}
		if over := pay(31); !strings.Contains(over.Body, "BUDGET_EXCEEDED") {
			t.Errorf("the new key forgot what the old one spent: %s", over)
		}
		s.owner.Do(http.MethodPost, "/wallet/pause", url.Values{})
		wantAnswer(t, pay(1), http.StatusForbidden, "POLICY_DENIED")
		if listed := s.owner.Do(http.MethodGet, grantsPath, nil); strings.Contains(listed.Body, `"key"`) || !strings.Contains(listed.Body, `"agentKey":true`) {
			t.Errorf("listed as %s", listed)
		}

		s.owner.Do(http.MethodPost, "/sign-out/everywhere", url.Values{})
		wantAnswer(t, s.owner.Do(http.MethodGet, grantsPath, nil), http.StatusUnauthorized, "")
		wantAnswer(t, call(http.MethodGet, "/api/wallet/balance", nil), http.StatusOK, "balanceSats")
		s.owner.SignIn()
		s.owner.Call(http.MethodDelete, grantsPath+"/"+made.ID, nil, nil)
		wantAnswer(t, pay(1), http.StatusUnauthorized, "revoked by the owner")
		if taken := before - s.wallet.balance(); taken < 70*msat.Sat || taken > 100*msat.Sat {
			t.Errorf("the wallet paid %v", taken)
		}
	})
}

func TestANewAgentKeyIsCheckedAndStartsNarrow(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	wantAnswer(t, owner.Do(http.MethodPost, grantsPath, e2e.Args{"name": "Job"}), http.StatusBadRequest, "at least one wallet")
	first, second := owner.NewWallet(simnet.Standard), owner.NewWallet(simnet.Standard)
	for why, args := range map[string]e2e.Args{
		"name":          {},
		"needs a name":  {"name": " \u200b"},
		"daily limit":   {"name": "Job", "scopes": []string{"spend"}},
		"in the future": {"name": "Job", "expiresAt": "2020-01-01T00:00:00Z"},
	} {
		wantAnswer(t, owner.Do(http.MethodPost, grantsPath, args), http.StatusBadRequest, why)
	}

	key := owner.CreateKey(e2e.Args{"name": "Job"})
	for wallet, outcome := range map[string]string{first.ID: "", second.ID: "WALLET_NOT_FOUND"} {
		if response, result := key.Post("wallet_get_balance", e2e.Args{"walletId": wallet}); result.Outcome() != outcome || response.Status != http.StatusOK {
			t.Errorf("want %q, got %s", outcome, response)
		}
	}
	wantAnswer(t, in.Do(http.MethodPost, "/api/payments", e2e.Args{"bolt11": in.World.Invoice(1).Text}, "Authorization", "Bearer "+key.Token), http.StatusForbidden, "SCOPE_REQUIRED")
	if endless := owner.Do(http.MethodPost, grantsPath, e2e.Args{"name": "Job", "remove": []string{"expiresAt"}}); endless.Status != http.StatusCreated || strings.Contains(endless.Body, "expiresAt") {
		t.Errorf("without an end: %s", endless)
	}
	in.Advance(6 * time.Minute)
	wantAnswer(t, owner.Do(http.MethodPost, grantsPath, e2e.Args{"name": "Job"}), http.StatusForbidden, "last five minutes")
}

func TestAnAgentKeyWaitsOutMaintenanceAndADisabledAccount(t *testing.T) {
	t.Parallel()
	adminKey := nostrkey.Generate()
	in := e2e.Start(t, e2e.Bolt, func(c *app.Config) { c.Admin = adminKey.Public() })
	admin, owner := in.OwnerWith(adminKey), in.Owner()
	key := owner.CreateKey(e2e.Args{"name": "Job", "allWallets": true})
	use := func() *e2e.Response {
		return in.Do(http.MethodGet, "/api/account", nil, "Authorization", "Bearer "+key.Token)
	}
	var user struct{ ID string }
	owner.Call(http.MethodGet, "/api/account", nil, &user)
	for _, on := range []bool{true, false} {
		admin.Call(http.MethodPatch, "/api/settings", e2e.Args{"maintenance": on}, nil)
		if on {
			wantAnswer(t, use(), http.StatusServiceUnavailable, "MAINTENANCE")
		}
	}
	for _, on := range []bool{true, false} {
		admin.Call(http.MethodPut, "/api/admin/users/"+user.ID+"/disabled", e2e.Args{"disabled": on}, nil)
		if on {
			wantAnswer(t, use(), http.StatusForbidden, "disabled")
		}
	}
	wantAnswer(t, use(), http.StatusOK, user.ID)
}

func TestAnAgentKeyIsRedactedWhereverItTurnsUp(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	agent := owner.CreateKey(e2e.Args{"name": "Job", "scopes": []string{"write", "spend"}, "dailyLimitSats": 1000})
	key := agent.Token
	var seen []string
	var minted struct{ Bolt11 string }
	if response, result := agent.Post("wallet_make_invoice", e2e.Args{"amountSats": 1, "description": key}); result.Decode(&minted) != nil {
		t.Fatal(response)
	}
	if invoice, err := bolt11.Decode(minted.Bolt11); err != nil || invoice.Description != "[redacted secret key]" {
		t.Errorf("a payer would read %+v (%v)", invoice, err)
	}
	for tool, args := range map[string]e2e.Args{
		"wallet_pay_invoice": {"bolt11": in.World.Order(simnet.Order{Amount: msat.Sat, Description: key}).Text, "memo": "with " + key},
		"api_write":          {"operationId": "rename_wallet", "params": e2e.Args{"walletId": wallet.ID, "name": key[:100]}},
		"decode_invoice":     {key: 1},
		key:                  {},
	} {
		response, _ := agent.Post(tool, args)
		wantAnswer(t, response, http.StatusOK, "[redacted")
		seen = append(seen, response.Body)
	}
	in.Do(http.MethodGet, "/api/"+key+"?token="+key, nil)
	owner.Call(http.MethodPatch, grantsPath+"/"+agent.ConnectionID, e2e.Args{"name": key[:100]}, nil)
	for _, path := range []string{grantsPath, "/api/account/payments", "/api/account/activity", "/wallet", "/wallet/apps", "/wallet/payments", "/wallet/payments.csv"} {
		response := owner.Do(http.MethodGet, path, nil)
		wantAnswer(t, response, http.StatusOK, "[redacted")
		seen = append(seen, response.Body)
	}
	for _, text := range append(seen, in.Log()) {
		if strings.Contains(text, key[:30]) {
			t.Errorf("the key is in %.1000s", text)
		}
	}
}
