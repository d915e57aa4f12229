//go:build integration

package web_test

import (
	"testing"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestBrowserLinksTheSandboxsHub(t *testing.T) {
	t.Parallel()
	in := startForBrowser(t, e2e.Bolt, e2e.Sandbox)
	b := openTab(t, in).signInAs(in.Owner())
	b.open("/wallet/wallets/new")
	b.fill("hub_budget_sats", "2.500")
	b.press("Connect Alby Hub")
	b.see("The budget must be a whole number")
	b.fill("hub_budget_sats", "2,500")
	b.choose("hub_renewal", "Weekly")
	b.press("Connect Alby Hub")
	b.see("Connect to Satchel", "2,500 sats", "pay_invoice")
	b.checkLayout("hub")
	b.press("Connect")
	b.see("Simulated Alby Hub", "1,000,000", "2,500 of 2,500 sats left, renewed weekly", "Just now")
	b.checkLayout("wallet-linked")
	b.open("/wallet/wallets/linked?state=spent")
	b.see("was used already")
	b.checkLayout("wallet-not-linked")
}

func TestBrowserConsentOutlastsLinkingAFirstWallet(t *testing.T) {
	t.Parallel()
	in := startForBrowser(t, e2e.Bolt, e2e.Sandbox)
	redirectURI, awaitCallback := listenForCallback(t)
	app := register(t, in, "Codex", redirectURI)
	b := openTab(t, in).signInAs(in.Owner())
	b.open(app.authorizeURL())
	b.checkLayout("consent-link")
	b.press("Send payments")
	b.fill("daily_limit_sats", "777")
	b.press("Connect Alby Hub")
	b.see("Connect to Satchel")
	b.press("Connect")
	b.see("Simulated Alby Hub", "Daily limit")
	b.wantValue("daily_limit_sats", "777")
	b.press("Approve")
	app.redeem(awaitCallback(b))
	if c := app.caller(); c.Connection.Value.DailyLimitSats != 777 || len(c.Wallets()) != 1 {
		t.Errorf("got %+v", c.Connection.Value)
	}
}

func TestBrowserSaysWhatAWalletCannotDoAndThatItWasRevoked(t *testing.T) {
	t.Parallel()
	in := startForBrowser(t, e2e.Bolt)
	wallet := in.World.Wallet(simnet.Standard)
	wallet.SetPermissions(simnet.Permissions{Methods: []string{"pay_invoice"}})
	b := openTab(t, in).signInAs(in.Owner())
	b.open("/wallet/wallets/new")
	b.press("I run the hub myself")
	b.checkLayout("wallet-new-own-hub")
	b.fill("connection_string", wallet.URI)
	b.press("Add wallet")
	b.see("This connection cannot", "Say how a payment ended", "may not see the balance")
	b.checkLayout("wallet-pay-only")
	wallet.SetFaults(simnet.Faults{Revoked: true})
	b.open("/wallet")
	b.see("Revoked")
}
