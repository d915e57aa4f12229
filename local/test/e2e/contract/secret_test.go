package contract_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr/nip19"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestAPlantedSecretIsInNoResultOrLog(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	e := furnish(h, e2e.Consent{UseRole: true})
	e.other = e
	_, rest, _ := strings.Cut(h.wallet.URI, "secret=")
	secret := rest[:64]
	nsec, err := nip19.EncodePrivateKey(secret)
	if err != nil {
		t.Fatal(err)
	}
	// Even the start of a key must not show, as it would if text were cut before it is cleaned.
	check := func(where, text string) {
		t.Helper()
		if text = strings.ToLower(text); strings.Contains(text, secret[:12]) || strings.Contains(text, nsec[:20]) {
			t.Errorf("%s shows the secret: %.600s", where, text)
		}
	}

	h.in.Advance(time.Minute) // What follows takes a minute's allowance of invoices.
	for _, planted := range []string{h.wallet.URI, url.QueryEscape(h.wallet.URI), url.QueryEscape(url.QueryEscape(h.wallet.URI)), nsec, strings.ToUpper(nsec)} {
		plantAndLook(e, planted, check)
	}
	for _, op := range registry.Operations() {
		if strings.HasPrefix(op.Route, "GET ") {
			args := e.argumentsFor(op.ID)
			check(op.ID, h.must(op.ID, args).body)
			check(op.ID+" as a tool", e.payer.tool(op.ID, args).body)
		}
	}
	h.must("wallet_list_transactions", nil).want(t, succeeded, "[redacted")
	for method, params := range map[string]e2e.Args{"resources/list": nil, "resources/read": {"uri": "satchel://wallet/" + h.wallet.ID + "/transactions"}} {
		check(method, string(e.payer.rpc(method, params).Result))
	}
	check("the log", h.in.Log())
}

func plantAndLook(e *accessFixtures, planted string, check func(where, text string)) {
	e.t.Helper()
	tool := func(name string, args e2e.Args) reply {
		answer := e.payer.tool(name, args)
		check(name, answer.body)
		return answer
	}
	memo := e2e.Args{"bolt11": e.in.World.Order(simnet.Order{Amount: 1000, Description: "see " + planted}).Text}
	tool("decode_invoice", memo).want(e.t, succeeded, "[redacted")
	tool("wallet_pay_invoice", memo).want(e.t, succeeded, "[redacted")
	made := tool("wallet_make_invoice", e2e.Args{"amountSats": 1, "description": planted}).field(e.t, "bolt11")
	tool("decode_invoice", e2e.Args{"bolt11": made})
	tool("request_address_invoice", e2e.Args{"username": e.username, "amount": 1000, "comment": planted})
	tool("api_write", e2e.Args{"operationId": "rename_wallet", "params": e2e.Args{"walletId": e.wallet.ID, "name": planted}})
	check("the notice", e.must("update_settings", e2e.Args{"notice": planted}).body)
	check("an invitation", e.cookie.rest("create_invitation", e2e.Args{"note": planted}).body)

	// In a wallet's errors, and in other servers' answers.
	for method, call := range map[string]func(){
		"get_balance":  func() { tool("wallet_get_balance", nil) },
		"make_invoice": func() { tool("request_address_invoice", e2e.Args{"username": e.username, "amount": 1000}) },
		"pay_invoice":  func() { tool("wallet_pay_invoice", e2e.Args{"bolt11": e.in.World.Invoice(1).Text}) },
	} {
		e.wallet.SetFaults(simnet.Faults{Method: method, Times: 1, ErrorCode: planted})
		call()
	}
	e.in.Shop.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		_ = json.NewEncoder(w).Encode(e2e.Args{"status": "ERROR", "reason": planted})
	})
	tool("l402_fetch", e2e.Args{"url": e.in.Shop.ForecastURL(), "maxSats": 1}).want(e.t, succeeded, "[redacted")
	tool("lightning_address_get_invoice", e2e.Args{"address": e.in.Shop.Address(), "amountSats": 1})

	// Pasted where it does not belong: as each argument of each operation, and as each name.
	for _, op := range registry.Operations() {
		for name, schema := range op.InputSchema().Properties {
			if schema.Type != "string" || op.Route == "" || name == "connectionString" {
				continue
			}
			args := e2e.Args{}
			for _, required := range op.InputSchema().Required {
				args[required] = map[string]any{"string": "x", "integer": 1, "boolean": false}[op.InputSchema().Properties[required].Type]
			}
			args[name] = planted
			caller := e.cookie
			if op.OverMCP() {
				caller = e.payer
			}
			check(op.ID+"."+name, caller.rest(op.ID, args).body)
		}
	}
	tool(planted, nil)
	tool("list_wallets", e2e.Args{planted: 1})
	tool("api_read", e2e.Args{"operationId": planted})
	for _, body := range []any{message(planted, nil), message("resources/read", e2e.Args{"uri": planted}), message("tools/call", e2e.Args{"name": []string{planted}}), e2e.Args{"jsonrpc": planted}} {
		check("a protocol error", e.payer.do("POST", "/api/mcp", body).Body)
	}
	check("a revision", e.payer.do("POST", "/api/mcp", message("ping", nil), "Mcp-Protocol-Version", "1"+planted).Body)
	e.in.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) })
}
