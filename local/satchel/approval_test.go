//go:build unix

package main

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

var approveEverything = e2e.Consent{ApproveAboveSats: new(int64(0))}

func approve(t *testing.T, owner *e2e.Owner, page string) {
	t.Helper()
	form, err := owner.Script.SignApproval(t.Context(), page)
	check(t, err)
	if answer := owner.Do(http.MethodPost, page, form); answer.Status != http.StatusSeeOther {
		t.Fatalf("approving: %s", answer)
	}
}

func spendCalls(in *e2e.Instance, tool string) int {
	return strings.Count(in.Log(), `"tool":"`+tool+`"`)
}

// eliciting is a host that shows links itself, and gives the same answer to each.
func eliciting(revision, action string, shown chan<- string) hostKind {
	return hostKind{name: "Visual Studio Code", revision: revision, options: &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			shown <- r.Params.URL
			return &mcp.ElicitResult{Action: action}, nil
		},
	}}
}

func TestOneCallGoesThroughConsentAndApprovalToAReceipt(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"browser", "2026-07-28", "2025-11-25"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			in, owner, wallet := fundedOwner(t)
			c, shown := newComputer(t), make(chan string, 1)
			kind, nextLink, pages := eliciting(way, "accept", shown), func() string { return <-shown }, 0
			if way == "browser" {
				kind, nextLink, pages = claude, c.nextPage, 2
			}
			h, invoice := c.launch(kind, "--url", in.URL), in.World.Invoice(21)

			paying := h.start("wallet_pay_invoice", e2e.Args{"bolt11": invoice.Text})
			consent(t, owner.Script, nextLink(), approveEverything)
			page := nextLink()
			if sent := wallet.Truth(invoice.PaymentHash).Requests; sent != 0 {
				t.Fatalf("%d requests before approval", sent)
			}
			approve(t, owner, page)

			if receipt := <-paying; receipt.Status != "SUCCEEDED" || receipt.Preimage != invoice.Preimage {
				t.Errorf("got %s", receipt)
			}
			// The first of the two was the public endpoint's refusal.
			if calls := spendCalls(in, "wallet_pay_invoice"); calls != 2 || len(c.pages()) != pages {
				t.Errorf("%d spend calls; the browser opened %v", calls, c.pages())
			}
		})
	}
}

func TestAnUnansweredOrDeclinedApprovalPaysNothing(t *testing.T) {
	t.Parallel()
	in, owner, wallet := fundedOwner(t)
	c := newComputer(t)
	pay := func(h *host) <-chan e2e.Result {
		return h.start("wallet_pay_invoice", e2e.Args{"bolt11": in.World.Invoice(21).Text})
	}

	h := c.connected(claude, owner.Script, approveEverything)
	denied := pay(h)
	owner.Do(http.MethodPost, c.nextPage()+"/deny", "")
	denial := <-denied
	h.want(`"status":"FAILED"`, denial)
	h.want(`"code":"PAYMENT_FAILED"`, denial)

	for _, flag := range []string{"--no-browser", "--approval-wait=1ms"} {
		if waiting := <-pay(c.launch(claude, flag, "--url", in.URL)); waiting.IsError || waiting.Status != "AWAITING_APPROVAL" || !strings.HasPrefix(waiting.ApprovalURL, in.URL) {
			t.Errorf("%s: %s", flag, waiting)
		}
	}
	c.nextPage()

	for _, revision := range []string{"2026-07-28", "2025-11-25"} {
		declining := eliciting(revision, "decline", make(chan string, 1))
		declining.name = claude.name
		if waiting := <-pay(c.launch(declining, "--url", in.URL)); waiting.Status != "AWAITING_APPROVAL" || waiting.PaymentID == "" || strings.Contains(waiting.JSON, "/approve/") {
			t.Errorf("declined on %s: %s", revision, waiting)
		}
	}

	cutOff := pay(h)
	c.nextPage()
	owner.Call(http.MethodDelete, "/api/oauth/grants/"+grantsOf(owner)[0].ID, nil, nil)
	h.want("Do not pay it again", <-cutOff)
	if spent := wallet.Spent(); spent != 0 {
		t.Errorf("%d msat left the wallet", spent)
	}
}

func TestAnApprovedPaymentThatFailsKeepsItsCode(t *testing.T) {
	t.Parallel()
	in, owner, wallet := fundedOwner(t)
	c := newComputer(t)
	h := c.connected(claude, owner.Script, approveEverything)
	wallet.SetFaults(simnet.Faults{ErrorCode: "INSUFFICIENT_BALANCE"})
	result := h.start("wallet_pay_invoice", e2e.Args{"bolt11": in.World.Invoice(21).Text})
	approve(t, owner, c.nextPage())
	h.want(`"code":"INSUFFICIENT_FUNDS"`, <-result)
}

func TestAnApprovedL402PaymentSaysHowToGetTheContent(t *testing.T) {
	t.Parallel()
	in, owner, _ := fundedOwner(t)
	c := newComputer(t)
	h := c.connected(claude, owner.Script, approveEverything)
	args := e2e.Args{"url": in.Shop.ForecastURL(), "maxSats": 100}
	fetching := h.start("l402_fetch", args)
	approve(t, owner, c.nextPage())
	paid := h.want("call l402_fetch again", <-fetching)
	if content := h.call("l402_fetch", args); paid.Payment.Status != "SUCCEEDED" || content.HTTPStatus != http.StatusOK || content.Payment.PaymentID != paid.Payment.PaymentID {
		t.Errorf("first %s, then %s", paid, content)
	}
}
