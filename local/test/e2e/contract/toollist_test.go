package contract_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// newest sends a request of revision 2026-07-28, and returns the body of the answer.
func (c client) newest(method, name string, params e2e.Args) string {
	c.t.Helper()
	params["_meta"] = e2e.Args{"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": e2e.Args{}}
	return c.do(http.MethodPost, c.mcpPath(), message(method, params), "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", method, "Mcp-Name", name).Body
}

func TestTheToolListIsShort(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	spender, _ := h.connect(e2e.Consent{Scopes: []string{"read", "spend"}, UseRole: true})
	for revision, body := range map[string]string{
		"2025-03-26": spender.do(http.MethodPost, spender.mcpPath(), message("tools/list", nil)).Body,
		"2026-07-28": spender.newest("tools/list", "", e2e.Args{}),
	} {
		var answer struct{ Result struct{ Tools []listedTool } }
		reply{body: body}.decode(t, &answer)
		count := len(answer.Result.Tools)
		t.Logf("%s: %d tools in %d bytes", revision, count, len(body))
		if count == 0 || count > 16 || len(body) > 11_000 {
			t.Errorf("%s: want 1 to 16 tools in 11,000 bytes", revision)
		}
	}
	if everything, _ := h.connect(e2e.Consent{UseRole: true}); len(everything.listTools()) > 22 {
		t.Errorf("%d tools with every scope, want 22 at most", len(everything.listTools()))
	}
}

// The tools of version 0.1.0.
const releasedTools = `get_instance_info wallet_get_balance wallet_pay_invoice wallet_send wallet_make_invoice
	wallet_lookup_invoice wallet_payment_status wallet_list_payments wallet_get_policies l402_fetch
	wallet_list_transactions decode_invoice list_wallets lightning_address_get_invoice list_lightning_addresses
	get_lightning_address list_address_invoices create_lightning_address get_my_account get_settings list_users
	list_activity resolve_lightning_address check_address_availability request_address_invoice
	verify_address_payment api_list_operations api_read api_write`

func TestEveryReleasedToolRunsByName(t *testing.T) {
	t.Parallel()
	e := furnish(start(t, memory), e2e.Consent{UseRole: true})
	e.other = furnish(e.neighbour(), e2e.Consent{})
	gateway := map[string]e2e.Args{
		"api_list_operations": {},
		"api_read":            {"operationId": "get_settings"},
		"api_write":           {"operationId": "wallet_make_invoice", "params": e2e.Args{"amountSats": 1}},
	}
	for name := range strings.FieldsSeq(releasedTools) {
		args, isGateway := gateway[name]
		if !isGateway {
			args = e.argumentsFor(name)
		}
		var answer rpcAnswer
		reply{body: e.payer.newest("tools/call", name, e2e.Args{"name": name, "arguments": args})}.decode(t, &answer)
		answer.reply(t).want(t, succeeded)
		var result struct{ ResultType string }
		if err := json.Unmarshal(answer.Result, &result); err != nil || result.ResultType != "complete" {
			t.Errorf("%s has the resultType %q", name, result.ResultType)
		}
	}
}
