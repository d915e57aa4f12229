package contract_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

type listedTool struct {
	Name, Description string
	InputSchema       map[string]any
	OutputSchema      json.RawMessage
	Meta              struct {
		UI struct {
			ResourceURI string
			Visibility  []string
		}
	} `json:"_meta"`
	Annotations struct {
		Title                                        string
		ReadOnlyHint, DestructiveHint, OpenWorldHint *bool
	}
}

func (c client) listTools() []listedTool {
	c.t.Helper()
	var list struct{ Tools []listedTool }
	reply{body: string(c.rpc("tools/list", nil).Result)}.decode(c.t, &list)
	return list.Tools
}

func TestEveryToolHasAShapeThatModelAPIsTake(t *testing.T) {
	t.Parallel()
	everything, _ := start(t, memory).connect(e2e.Consent{UseRole: true})
	// Cursor drops a tool at 60 characters with the server's name, which its user chooses.
	name := regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)
	var names, destructive []string
	for _, tool := range everything.listTools() {
		names = append(names, tool.Name)
		hints := tool.Annotations
		if !name.MatchString(tool.Name) || hints.Title == "" || tool.Description == "" || len(tool.Description) > 1024 || tool.OutputSchema != nil {
			t.Errorf("%s: bad name, title or description, or an output schema", tool.Name)
		}
		if hints.ReadOnlyHint == nil || hints.DestructiveHint == nil || hints.OpenWorldHint == nil {
			t.Fatalf("%s leaves a hint to its default", tool.Name)
		}
		if *hints.DestructiveHint {
			destructive = append(destructive, tool.Name)
		}
		if changes := *hints.DestructiveHint || tool.Name == "wallet_make_invoice" || tool.Name == "create_lightning_address" || tool.Name == "wallet_request_budget"; changes == *hints.ReadOnlyHint {
			t.Errorf("%s: readOnlyHint is %v", tool.Name, changes)
		}
		if tool.InputSchema["type"] != "object" || tool.InputSchema["additionalProperties"] != false {
			t.Errorf("%s: the root is not a closed object", tool.Name)
		}
		checkShape(t, tool.Name, tool.InputSchema)
	}
	sameNames(t, "destructive tools", []string{"wallet_pay_invoice", "wallet_send", "l402_fetch", "api_write"}, destructive)
	if first := []string{"get_instance_info", "wallet_get_balance", "wallet_pay_invoice", "wallet_send"}; !slices.Equal(names[:len(first)], first) {
		t.Errorf("the list starts %v", names[:len(first)])
	}
}

// checkShape allows only the keywords that every model API takes: no $ref, no
// combinator, no type array, and nothing nested.
func checkShape(t *testing.T, at string, schema map[string]any) {
	t.Helper()
	for keyword, value := range schema {
		plain := slices.Contains(strings.Fields("type description properties required additionalProperties items enum minimum minLength maxLength"), keyword)
		if !plain && (keyword != "format" || value != "date-time") {
			t.Errorf("%s has %s: %v", at, keyword, value)
		}
	}
	properties, hasProperties := schema["properties"].(map[string]any)
	switch schema["type"] {
	case "string", "integer", "boolean":
	case "array":
		if items, _ := schema["items"].(map[string]any); len(items) != 1 || items["type"] != "string" {
			t.Errorf("%s is not a list of strings", at)
		}
	case "object":
		if !hasProperties || strings.Contains(at, ".") && len(properties) > 0 {
			t.Errorf("%s lacks properties, or is nested", at)
		}
	default:
		t.Errorf("%s has the type %v", at, schema["type"])
	}
	for name, property := range properties {
		checkShape(t, at+"."+name, property.(map[string]any))
	}
}

func TestAMisspeltDryRunPaysNeitherOverMCPNorREST(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent, invoice := h.agent(), h.in.World.Invoice(21).Text
	for tool, args := range map[string]e2e.Args{
		"wallet_pay_invoice": {"bolt11": invoice},
		"wallet_send":        {"to": invoice, "idempotencyKey": "k", "yes": true},
		"l402_fetch":         {"url": h.in.Shop.ForecastURL(), "maxSats": "100"},
	} {
		_, path, _ := strings.Cut(registry.Operation(tool).Route, " ")
		replyOf(t, agent.do("POST", path+"?dry_run=true", args).Body, true).want(t, "INVALID_ARGUMENT", "dry_run")
		replyOf(t, agent.do("POST", path+"?dryRun=true", args).Body, false).want(t, succeeded, "DRY_RUN")
		args["dryRun"] = false
		replyOf(t, agent.do("POST", path+"?dryRun=true", args).Body, true).want(t, "INVALID_ARGUMENT", "more than once")
		args["dryRun"] = "true"
		agent.tool(tool, args).want(t, succeeded, "DRY_RUN")
		delete(args, "dryRun")
		args["dry_run"] = true
		agent.tool(tool, args).want(t, "INVALID_ARGUMENT", "dry_run", "dryRun")
		agent.rest(tool, args).want(t, "INVALID_ARGUMENT", "dry_run")
	}
	if requests := h.wallet.Requests("pay_invoice"); requests != 0 {
		t.Errorf("the wallet got %d requests to pay", requests)
	}
}

func TestTheListFollowsAChangeOfScopesAtOnce(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent, id := h.connect(e2e.Consent{})
	canPay := func() bool {
		return slices.ContainsFunc(agent.listTools(), func(tool listedTool) bool { return tool.Name == "wallet_pay_invoice" })
	}
	before := canPay()
	h.must("update_grant", e2e.Args{"id": id, "scopes": []string{"read"}})
	if after := canPay(); !before || after {
		t.Errorf("wallet_pay_invoice is listed before: %v, after: %v", before, after)
	}
	if answer := agent.rpc("tools/list", nil, "Mcp-Protocol-Version", "2026-07-28"); answer.Error == nil {
		t.Error("a request without that revision's _meta got the answer to an earlier one")
	}
}

func TestAPaymentIsAnsweredThoughItsRequestsContextHasEnded(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	token, invoice, instance := h.agent().token, h.in.World.Invoice(21), h.in.Local().App
	ctx, end := context.WithCancel(t.Context())
	defer end()
	h.in.Local().Store.Decide = func([]store.Write) storetest.Fault {
		if h.wallet.Truth(invoice.PaymentHash).Requests > 0 {
			end() // The money has left, and its outcome is being recorded.
		}
		return storetest.NoFault
	}
	body, _ := json.Marshal(message("tools/call", e2e.Args{"name": "wallet_pay_invoice", "arguments": e2e.Args{"bolt11": invoice.Text}}))
	request, response := httptest.NewRequestWithContext(ctx, "POST", "/api/mcp", bytes.NewReader(body)), httptest.NewRecorder()
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + token}}
	instance.Handler(instance.MCP).ServeHTTP(response, request)
	if ctx.Err() == nil || !strings.Contains(response.Body.String(), invoice.Preimage) {
		t.Errorf("with the context at %v, got %d %s", ctx.Err(), response.Code, response.Body)
	}
}

func TestAHiddenToolSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	reader := h.agent("read")
	reader.tool("wallet_pay_invoice", e2e.Args{"nonsense": 1}).want(t, "SCOPE_REQUIRED", "spend")
	reader.tool("list_users", nil).want(t, "FORBIDDEN", "VIEWER")
	h.nobody().tool("wallet_get_balance", nil).want(t, "UNAUTHENTICATED", "sign-in")
}

func TestTheGatewayFindsAndRunsOperations(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent := h.agent()
	agent.tool("api_list_operations", e2e.Args{"query": "Rename WALLET", "access": "write", "tag": "wallets"}).
		want(t, succeeded, `"total":1,`, `"operationId":"rename_wallet"`, `"required":["name","walletId"]`)
	var page struct {
		Total      int
		Operations []any
	}
	if agent.tool("api_list_operations", e2e.Args{"limit": 2}).decode(t, &page); len(page.Operations) != 2 || page.Total < 20 {
		t.Errorf("got %d of %d operations", len(page.Operations), page.Total)
	}
	agent.tool("api_write", e2e.Args{"operationId": "rename_wallet", "params": `{"walletId":"` + h.wallet.ID + `","name":"Pocket"}`}).want(t, succeeded)
	agent.tool("api_read", e2e.Args{"operationId": "list_wallets"}).want(t, succeeded, "Pocket")
	agent.tool("api_write", e2e.Args{"operationId": "wallet_make_invoice", "params": e2e.Args{"amountSats": 1.5}}).want(t, "INVALID_ARGUMENT", "amountSats")
	agent.tool("api_read", e2e.Args{"operationId": "api_write"}).want(t, "NOT_FOUND")
}

func TestResourcesAreTheCallersWallets(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent, foreign := h.agent("read"), h.neighbour().wallet.ID
	read := func(c client, uri string) rpcAnswer { return c.rpc("resources/read", e2e.Args{"uri": uri}) }

	var list struct{ Resources []struct{ URI string } }
	reply{body: string(agent.rpc("resources/list", nil).Result)}.decode(t, &list)
	if len(list.Resources) != 2 {
		t.Fatalf("listed %v", list.Resources)
	}
	for i, want := range []string{`\"balanceSats\":1000000`, `\"transactions\":[`} {
		uri := list.Resources[i].URI
		if answer := read(agent, uri); !strings.Contains(string(answer.Result), want) {
			t.Errorf("%s gave %s %v", uri, answer.Result, answer.Error)
		}
		for _, refused := range []rpcAnswer{
			read(h.nobody(), uri), read(agent, uri+"/"),
			read(agent, strings.Replace(uri, h.wallet.ID, foreign, 1)), read(agent, strings.Replace(uri, h.wallet.ID, "", 1)),
		} {
			if refused.Error == nil {
				t.Errorf("a variant of %s gave %s", uri, refused.Result)
			}
		}
	}
}

func TestAToolCallIsOneLogLineWithoutItsArguments(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent, id := h.connect(e2e.Consent{})
	agent.tool("wallet_make_invoice", e2e.Args{"amountSats": 1, "description": "a private matter"}).want(t, succeeded)
	agent.tool("wallet_make_invoice", e2e.Args{"a private matter": 1}).want(t, "INVALID_ARGUMENT")
	log := h.in.Log()
	lines := regexp.MustCompile(`"msg":"tool call","tool":"wallet_make_invoice","outcome":"(OK|INVALID_ARGUMENT)".*"connectionId":"`+id+`".*"requestId"`).FindAllString(log, -1)
	if len(lines) != 2 || strings.Contains(log, "private") || strings.Contains(log, agent.token) {
		t.Errorf("got the lines %q", lines)
	}
}

func TestAPaymentsLogLineHasItsStatusAndID(t *testing.T) {
	t.Parallel()
	h := start(t, memory, e2e.Impatient)
	asking, _ := h.connect(alwaysAsking)
	h.wallet.SetFaults(simnet.Faults{Silent: true})
	for status, agent := range map[string]client{"AWAITING_APPROVAL": asking, "UNKNOWN": h.agent()} {
		id := agent.tool("wallet_pay_invoice", e2e.Args{"bolt11": h.in.World.Invoice(21).Text}).want(t, succeeded, status).field(t, "paymentId")
		if !regexp.MustCompile(`"tool":"wallet_pay_invoice","outcome":"` + status + `".*"paymentId":"` + id + `"`).MatchString(h.in.Log()) {
			t.Errorf("no line says that %s is %s", id, status)
		}
	}
}
