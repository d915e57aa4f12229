//go:build integration

package web_test

import (
	"testing"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestBrowserSetsLongLimitsAndAnswersRequestsForBudget(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	agent := connect(t, in, owner, "Researcher", hostedCallback, e2e.Consent{ApproveAboveSats: new(int64(5000))})
	agent.call("SUCCEEDED", "wallet_send", e2e.Args{
		"to": in.Shop.Address(), "amountSats": 400, "idempotencyKey": "one", "yes": true, "memo": "=Tide tables", "comment": "For <b>Brest</b>",
	})
	b := openTab(t, in).signInAs(owner)
	b.open("/wallet/apps/" + agent.caller().ConnectionID)
	b.fill("weekly_limit_sats", "1,000")
	b.checkLayout("manage-limits")
	b.press("Save changes")
	b.see("400 of 1,000 sats in 7 days", "600 left under the weekly limit")
	b.press("Account")
	b.fill("monthly_limit_sats", "500")
	b.checkLayout("account-limits")
	b.press("Save")
	b.see("The limits are saved")

	ask := func(outcome string, sats int) string {
		return agent.call(outcome, "wallet_request_budget", e2e.Args{"amountSats": sats, "reason": "The <i>archive</i> costs more than is left"}).ApprovalURL
	}
	ask("AWAITING_APPROVAL", 2000)
	b.open("/wallet")
	b.see("100 left under your limits over all apps", "=Tide tables", "For <b>Brest</b>")
	b.checkLayout("home-budget-request")
	b.press("Researcher")
	b.see("The agent’s own words", "The <i>archive</i> costs", "leave 100 sats")
	b.checkLayout("budget-request")
	b.press("Once, and past my limits")
	b.press("Extension")
	b.see("Granted once", "2,100 left")
	b.checkLayout("budget-granted")
	agent.pay("SUCCEEDED", in.World.Invoice(1500).Text)
	b.press("Withdraw the unspent grant")
	b.see("Declined")
	agent.pay("BUDGET_EXCEEDED", in.World.Invoice(1).Text)
	ask("RATE_LIMITED", 300)

	agent = connect(t, in, owner, "Writer", "https://writer.example/callback", e2e.Consent{})
	b.signInAs(owner).open(ask("AWAITING_APPROVAL", 300))
	b.press("Raise its limits")
	b.press("Extension")
	b.see("Limits raised", "of 10,300 sats in 24 hours")
	b.open(ask("AWAITING_APPROVAL", 400))
	b.press("Decline")
	b.see("Declined")

	agent = connect(t, in, owner, "Editor", "https://editor.example/callback", e2e.Consent{})
	b.signInAs(owner).open(ask("AWAITING_APPROVAL", 700))
	b.press("Extension")
	b.see("Granted once")
	b.open(ask("AWAITING_APPROVAL", 1))
	b.press("Decline")
	b.see("Declined", "Withdraw the unspent grant")
	b.open("/wallet")
	b.see("Left of an earlier grant", "700 sats")
	b.checkLayout("home-earlier-grant")

	getPage(t, owner, "/wallet/payments.csv", "memo,comment", "'=Tide tables,For <b>Brest</b>")
}
