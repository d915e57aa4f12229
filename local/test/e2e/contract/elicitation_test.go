package contract_test

import (
	"context"
	"maps"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

var (
	opensLinks   = e2e.Args{"elicitation": e2e.Args{"url": e2e.Args{}}}
	formsOnly    = e2e.Args{"elicitation": e2e.Args{}}
	alwaysAsking = e2e.Consent{ApproveAboveSats: new(int64(0))}
)

// approve gives the owner's Nostr proof for a payment.
func (h *household) approve(paymentID string) reply {
	h.t.Helper()
	var event nostr.Event
	reply{body: string(h.in.Local().App.SignIns.ProofEvent(payment.ApprovalSubject(paymentID)))}.decode(h.t, &event)
	event.CreatedAt = nostr.Timestamp(h.in.Now().Unix())
	h.owner.Script.Key.Sign(&event)
	return h.cookie.rest("approve_payment", e2e.Args{"paymentId": paymentID, "nostrEvent": event})
}

// modern calls a tool in the 2026-07-28 revision, with more params if it is a retry.
func (c client) modern(capabilities e2e.Args, tool string, args, retry e2e.Args) rpcAnswer {
	c.t.Helper()
	params := e2e.Args{"name": tool, "arguments": args, "_meta": e2e.Args{
		mcp.MetaKeyProtocolVersion: "2026-07-28", mcp.MetaKeyClientCapabilities: capabilities,
		mcp.MetaKeyClientInfo: e2e.Args{"name": "test", "version": "1"},
	}}
	maps.Copy(params, retry)
	return c.rpc("tools/call", params, "Mcp-Protocol-Version", "2026-07-28", "Mcp-Method", "tools/call", "Mcp-Name", tool)
}

// elicited is a call that was answered with a link for the user.
type elicited struct {
	client
	tool, paymentID, state string
	args                   e2e.Args
}

func (c client) elicited(tool string, args e2e.Args) elicited {
	c.t.Helper()
	var result struct {
		ResultType, RequestState string
		InputRequests            map[string]struct{ Params struct{ Mode, URL string } }
	}
	answer := c.modern(opensLinks, tool, args, nil)
	reply{body: string(answer.Result)}.decode(c.t, &result)
	link := result.InputRequests["approval"].Params
	if result.ResultType != "input_required" || link.Mode != "url" || !strings.HasPrefix(link.URL, c.in.URL+"/approve/") {
		c.t.Fatalf("got %s", answer.Result)
	}
	return elicited{c, tool, path.Base(link.URL), result.RequestState, args}
}

func (e elicited) retry(action string) reply {
	e.t.Helper()
	answer := e.modern(opensLinks, e.tool, e.args, e2e.Args{"requestState": e.state, "inputResponses": e2e.Args{"approval": e2e.Args{"action": action}}}).reply(e.t)
	return withoutLink(e.t, answer)
}

func withoutLink(t *testing.T, answer reply) reply {
	t.Helper()
	if strings.Contains(answer.body, "/approve/") {
		t.Errorf("the model was given the link: %s", answer.body)
	}
	return answer
}

func TestAnElicitedApprovalPaysOnceHoweverOftenItIsReplayed(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		h := start(t, target)
		h.in.AddServer()
		agent, _ := h.connect(alwaysAsking)
		for i, call := range []elicited{
			agent.elicited("wallet_pay_invoice", e2e.Args{"bolt11": h.in.World.Invoice(21).Text}),
			agent.elicited("wallet_send", e2e.Args{"to": h.in.Shop.Address(), "amountSats": 5, "idempotencyKey": "k", "yes": true}),
			agent.elicited("l402_fetch", e2e.Args{"url": h.in.Shop.ForecastURL(), "maxSats": 20}),
		} {
			call.retry("cancel").want(t, succeeded, "AWAITING_APPROVAL", call.paymentID)
			withoutLink(t, agent.modern(opensLinks, "wallet_list_payments", nil, nil).reply(t))
			h.approve(call.paymentID).want(t, succeeded, "SUCCEEDED")
			for _, replayed := range e2e.Together(4, func(int) reply { return call.retry("accept") }) {
				replayed.want(t, succeeded, "SUCCEEDED", call.paymentID)
				if call.tool == "l402_fetch" {
					replayed.want(t, succeeded, `"httpStatus":200`, "scattered lightning")
				}
			}
			if requests := h.wallet.Requests("pay_invoice"); requests != i+1 {
				t.Fatalf("after %s the wallet has had %d requests to pay", call.tool, requests)
			}
		}
	})
}

func TestARequestForBudgetHasAnApprovalsLinkAndAReplayAsksNothing(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent, _ := h.connect(e2e.Consent{})
	asked := agent.elicited("wallet_request_budget", e2e.Args{"amountSats": 500, "reason": "More data"})
	asked.retry("cancel").want(t, succeeded, "AWAITING_APPROVAL", asked.paymentID)
	withoutLink(t, agent.modern(opensLinks, "wallet_get_policies", nil, nil).reply(t)).want(t, succeeded, asked.paymentID)
	h.must("answer_budget_request", e2e.Args{"requestId": asked.paymentID, "answer": "decline"})
	asked.retry("accept").want(t, succeeded, "DECLINED", asked.paymentID)
}

func TestAReplayNeverStartsAnotherPayment(t *testing.T) {
	t.Parallel()
	h := start(t, memory, e2e.Impatient)
	agent, id := h.connect(alwaysAsking)
	denied := agent.elicited("wallet_pay_invoice", e2e.Args{"bolt11": h.in.World.Invoice(21).Text})
	denied.retry("accept").want(t, succeeded, "AWAITING_APPROVAL") // Opening the link approves nothing.
	h.must("deny_payment", e2e.Args{"paymentId": denied.paymentID})

	bought := agent.elicited("l402_fetch", e2e.Args{"url": h.in.Shop.ForecastURL(), "maxSats": 20})
	h.approve(bought.paymentID)
	e2e.Eventually(t, "the purchase is paid", func() bool { return strings.Contains(bought.retry("accept").body, "SUCCEEDED") })

	// From here on a new call would pay at once, and the shop wants paying again.
	h.must("update_grant", e2e.Args{"id": id, "remove": []string{"approveAboveSats"}})
	h.in.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Header.Del("Authorization")
		next.ServeHTTP(w, r)
	})
	denied.retry("accept").want(t, "PAYMENT_FAILED", `"status":"FAILED"`, "denied")
	bought.retry("accept").want(t, succeeded, `"httpStatus":402`)
	if requests := h.wallet.Requests("pay_invoice"); requests != 1 {
		t.Errorf("the wallet has had %d requests to pay", requests)
	}

	h.must("update_settings", e2e.Args{"maintenance": true})
	bought.retry("accept").want(t, "MAINTENANCE", `"retryable":false`, "Do not pay again")
}

func TestAResumedCallKeepsTheFailuresCode(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent, _ := h.connect(alwaysAsking)
	call := agent.elicited("wallet_pay_invoice", e2e.Args{"bolt11": h.in.World.Invoice(21).Text})
	h.wallet.SetFaults(simnet.Faults{ErrorCode: "INSUFFICIENT_BALANCE"})
	h.approve(call.paymentID)
	call.retry("accept").want(t, "INSUFFICIENT_FUNDS")
}

func TestRequestStateHoldsOnlyForItsOwnCall(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent, _ := h.connect(alwaysAsking)
	invoice := func() e2e.Args { return e2e.Args{"bolt11": h.in.World.Invoice(21).Text} }
	genuine, second, unrestricted := agent.elicited("wallet_pay_invoice", invoice()), agent.elicited("wallet_pay_invoice", invoice()), h.agent()
	for _, change := range []func(*elicited){
		func(e *elicited) { e.client = unrestricted },
		func(e *elicited) { e.args = second.args },
		func(e *elicited) { e.tool = "decode_invoice" },
		func(e *elicited) { e.state = strings.Replace(e.state, e.paymentID, second.paymentID, 1) },
		func(e *elicited) { e.state = strings.Replace(e.state, ".", ".9", 1) },
		func(e *elicited) { e.state += "A" },
		func(*elicited) { h.in.Advance(31 * time.Minute) },
	} {
		genuine.retry("cancel").want(t, succeeded)
		changed := genuine
		change(&changed)
		changed.retry("cancel").want(t, "-32602", "requestState")
	}
	if requests := h.wallet.Requests("pay_invoice"); requests != 0 {
		t.Errorf("the wallet has had %d requests to pay", requests)
	}
}

func TestTheLinkIsInTheResultUnlessTheHostOpensLinks(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		h := start(t, target)
		agent, _ := h.connect(alwaysAsking)
		invoice := e2e.Args{"bolt11": h.in.World.Invoice(21).Text}
		legacy := func(revision string, capabilities e2e.Args) rpcAnswer {
			agent.rpc("initialize", e2e.Args{"protocolVersion": revision, "capabilities": capabilities, "clientInfo": e2e.Args{"name": "test", "version": "1"}})
			return agent.rpc("tools/call", e2e.Args{"name": "wallet_pay_invoice", "arguments": invoice}, "Mcp-Protocol-Version", revision)
		}
		inResult := func(answer rpcAnswer) string {
			return answer.reply(t).want(t, succeeded, "AWAITING_APPROVAL").field(t, "approvalUrl")
		}
		link := inResult(agent.modern(formsOnly, "wallet_pay_invoice", invoice, nil))
		inResult(legacy("2025-06-18", opensLinks))

		if again := inResult(legacy("2025-11-25", opensLinks)); again != link {
			t.Errorf("a 2025-11-25 host got the link %s, want %s", again, link)
		}

		h.approve(path.Base(link)).want(t, succeeded)
		legacy("2025-11-25", opensLinks).reply(t).want(t, succeeded, `"alreadyPaid":true`)
		if requests := h.wallet.Requests("pay_invoice"); requests != 1 {
			t.Errorf("the wallet has had %d requests to pay", requests)
		}
	})
}

type bearerTransport string

func (token bearerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return script.Transport.RoundTrip(r)
}

func TestTheSDKsClientWaitsWhileItsUserApproves(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent, _ := h.connect(alwaysAsking)
	opened := make(chan string, 1)
	host := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
		ElicitationHandler: func(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			opened <- request.Params.URL
			return &mcp.ElicitResult{Action: "accept"}, nil
		},
	})
	session, err := host.Connect(t.Context(), &mcp.StreamableClientTransport{
		Endpoint: h.in.URL + "/api/mcp", HTTPClient: &http.Client{Transport: bearerTransport(agent.token)},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()

	go func() { h.approve(path.Base(<-opened)) }()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "wallet_pay_invoice", Arguments: e2e.Args{"bolt11": h.in.World.Invoice(21).Text}})
	if err != nil {
		t.Fatal(err)
	}
	if paid, _ := result.StructuredContent.(map[string]any); paid["status"] != "SUCCEEDED" {
		t.Errorf("got %v", paid)
	}
}
