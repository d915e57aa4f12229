//go:build integration

package web_test

import (
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// mailedCode reads the newest mail, which must go to the owner and mention the text.
func mailedCode(t *testing.T, in *e2e.Instance, text string) string {
	t.Helper()
	messages := in.CodeMail()
	if len(messages) == 0 || !strings.Contains(messages[0].To, "owner@example.com") || !strings.Contains(messages[0].Text, text) {
		t.Fatalf("want %q in the first of %q", text, messages)
	}
	return script.Code(messages[0].Text)
}

func TestBrowserApprovesWithAMailedCodeOnAPhone(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		in := startForBrowser(t, e2e.WithSMTP(target))
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.AlbyHub)
		agent := connect(t, in, owner, "Claude", "https://claude.ai/api/mcp/auth_callback", e2e.Consent{ApproveAboveSats: new(int64(1000))})
		b := openTab(t, in).signInAs(owner)

		b.press("Account")
		b.fill("email", "owner@example.com")
		b.press("Send code")
		b.see("A code is on its way")
		b.fill("code", mailedCode(t, in, ""))
		b.checkLayout("account-verify-mail")
		b.press("Verify")
		b.see("The address is verified")

		invoice := in.World.Order(simnet.Order{Amount: 4200 * msat.Sat, Description: "Market data, one month of access"})
		waiting := agent.pay("AWAITING_APPROVAL", invoice.Text)
		first := mailedCode(t, in, waiting.ApprovalURL)
		b.open("/wallet")
		b.see("Waiting for your approval")
		b.press("Market data")
		b.see("Approve this payment?", "4,200", "claude.ai", "The payee’s own words")
		b.checkLayout("approve")

		b.fill("code", string('0'+(first[0]-'0'+1)%10)+first[1:])
		b.press("Approve and pay")
		b.see("Tries left: 4")
		b.press("Mail a new code")
		b.see("A new code is on its way")
		if requests := wallet.Truth(invoice.PaymentHash).Requests; requests != 0 {
			t.Fatalf("%d requests reached the wallet before approval", requests)
		}
		b.fill("code", mailedCode(t, in, waiting.ApprovalURL))
		b.press("Approve and pay")
		b.see("Paid", "You can go back to the app")
		b.checkLayout("approved")
		paid := agent.call("SUCCEEDED", "wallet_payment_status", e2e.Args{"paymentId": waiting.PaymentID})
		if requests := wallet.Truth(invoice.PaymentHash).Requests; requests != 1 || paid.Preimage != invoice.Preimage {
			t.Errorf("%d requests, and %s", requests, paid)
		}
	})
}

func TestBrowserApprovesWithAKeyOrAPasskeyAndDenies(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	agent := connect(t, in, owner, "Shopper", hostedCallback, e2e.Consent{ApproveAboveSats: new(int64(0))})
	b := openTab(t, in).signInAs(owner)
	b.withAuthenticator()
	b.press("Account")
	b.press("Add passkey")
	b.see("The passkey was added")

	for button, requests := range map[string]int{"Extension": 1, "Approve with a passkey": 1, "Deny": 0} {
		invoice := in.World.Invoice(50)
		b.open(agent.pay("AWAITING_APPROVAL", invoice.Text).ApprovalURL)
		if button == "Deny" {
			b.checkLayout("approve-by-key")
		}
		b.press(button)
		b.see("You can go back to the app", []string{"You denied it", "Paid"}[requests])
		if got := wallet.Truth(invoice.PaymentHash).Requests; got != requests {
			t.Errorf("%s put %d requests on the wallet", button, got)
		}
	}
}
