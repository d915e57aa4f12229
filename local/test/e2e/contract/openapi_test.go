package contract_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

type openAPI struct {
	OpenAPI    string
	Paths      map[string]map[string]openAPIEntry
	Components struct{ Schemas map[string]*jsonschema.Schema }
	// resolved is keyed by operation ID, or is the schema of every error under "".
	resolved map[string]*jsonschema.Resolved
}

type openAPIEntry struct {
	OperationID string
	Parameters  []struct {
		Name, In string
		Required bool
	}
	Responses map[string]struct {
		Content map[string]struct{ Schema *jsonschema.Schema }
	}
}

func readOpenAPI(t *testing.T, in *e2e.Instance) *openAPI {
	t.Helper()
	document := &openAPI{resolved: map[string]*jsonschema.Resolved{}}
	text := strings.ReplaceAll(in.Do(http.MethodGet, "/api/openapi.json", nil).Body, "#/components/schemas/", "#/$defs/")
	reply{body: text}.decode(t, document)
	return document
}

// check validates an answer against the schema that the document gives for it.
func (d *openAPI) check(t *testing.T, operationID string, answer reply) {
	t.Helper()
	key := operationID
	if answer.code != succeeded {
		key = ""
	}
	if d.resolved[key] == nil {
		method, path, _ := strings.Cut(registry.Operation(operationID).Route, " ")
		for status, response := range d.Paths[path][strings.ToLower(method)].Responses {
			if (status == "default") == (key == "") {
				root := &jsonschema.Schema{Ref: response.Content["application/json"].Schema.Ref, Defs: d.Components.Schemas}
				var err error
				if d.resolved[key], err = root.Resolve(nil); err != nil {
					t.Fatalf("%s: %v", operationID, err)
				}
			}
		}
	}
	var value any
	answer.decode(t, &value)
	if err := d.resolved[key].Validate(value); err != nil {
		t.Errorf("%s: %s misses its schema: %v", operationID, answer.body, err)
	}
}

func TestOpenAPIDescribesEveryRoute(t *testing.T) {
	t.Parallel()
	document := readOpenAPI(t, e2e.Start(t, memory))
	var want, got []string
	for _, op := range registry.Operations() {
		if op.Route != "" {
			want = append(want, op.Route+" "+op.ID)
		}
	}
	for path, entries := range document.Paths {
		for method, entry := range entries {
			got = append(got, strings.ToUpper(method)+" "+path+" "+entry.OperationID)
			unfilled := path
			for _, param := range entry.Parameters {
				if param.In == "path" && param.Required {
					unfilled = strings.Replace(unfilled, "{"+param.Name+"}", "", 1)
				}
			}
			if strings.Contains(unfilled, "{") {
				t.Errorf("%s: no required parameter for a wildcard of %s", entry.OperationID, path)
			}
		}
	}
	sameNames(t, "routes", want, got)
	if document.OpenAPI != "3.1.0" {
		t.Errorf("openapi is %q", document.OpenAPI)
	}
}

// Tools declare no output schema, so OpenAPI's are the ones to meet.
func TestEveryPaymentOutcomeMeetsItsSchema(t *testing.T) {
	t.Parallel()
	h := start(t, memory, e2e.Impatient)
	document := readOpenAPI(t, h.in)
	agent, _ := h.connect(e2e.Consent{DailyLimitSats: 500, MaxPaymentSats: 600, ApproveAboveSats: new(int64(100))})
	other := h.agent()
	var seen []string
	call := func(c client, tool string, args e2e.Args) reply {
		answer := c.tool(tool, args)
		document.check(t, tool, answer)
		var payment struct{ Status string }
		answer.decode(t, &payment)
		seen = append(seen, answer.code, payment.Status)
		return answer
	}
	pay := func(sats int64, faults simnet.Faults) {
		h.wallet.SetFaults(faults)
		invoice := e2e.Args{"bolt11": h.in.World.Invoice(sats).Text}
		call(agent, "wallet_pay_invoice", invoice)
		if faults == (simnet.Faults{}) && sats < 100 {
			call(agent, "wallet_pay_invoice", invoice)
			call(other, "wallet_pay_invoice", invoice)
		}
	}
	pay(1, simnet.Faults{})
	pay(2, simnet.Faults{ErrorCode: "INSUFFICIENT_BALANCE"})
	pay(3, simnet.Faults{Outcome: simnet.InFlightThenPaid})
	for _, sats := range []int64{101, 501, 601} {
		pay(sats, simnet.Faults{})
	}
	call(agent, "wallet_pay_invoice", e2e.Args{"bolt11": h.in.World.Order(simnet.Order{Amount: 1000, Age: 2 * time.Hour}).Text})
	for _, dryRun := range []bool{true, false} {
		call(agent, "wallet_send", e2e.Args{"to": h.in.Shop.Address(), "amountSats": 4, "idempotencyKey": unique(), "dryRun": dryRun})
		call(agent, "l402_fetch", e2e.Args{"url": h.in.Shop.ForecastURL(), "maxSats": 20, "dryRun": dryRun})
	}
	var listed struct {
		Payments []struct{ PaymentID json.RawMessage }
	}
	call(agent, "wallet_list_payments", nil).decode(t, &listed)
	for _, payment := range listed.Payments {
		call(agent, "wallet_payment_status", e2e.Args{"paymentId": payment.PaymentID})
	}
	document.check(t, "list_account_payments", h.must("list_account_payments", nil))

	for _, outcome := range []string{
		"SUCCEEDED", "FAILED", "UNKNOWN", "AWAITING_APPROVAL", "DRY_RUN",
		"BUDGET_EXCEEDED", "POLICY_DENIED", "INVOICE_EXPIRED", "CONFIRMATION_REQUIRED",
	} {
		if !slices.Contains(seen, outcome) {
			t.Errorf("no call ended in %s: %v", outcome, seen)
		}
	}
}
