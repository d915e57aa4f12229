//go:build integration

package web_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/go-rod/rod/lib/input"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestBrowserSignInConsentAndApproveLandOnTheCallback(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		in := startForBrowser(t, target)
		owner := in.Owner()
		owner.NewWallet(simnet.AlbyHub)
		redirectURI, awaitCallback := listenForCallback(t)
		app := register(t, in, "Claude Code", redirectURI)

		b := openTab(t, in).withExtension(owner.Script.Key)
		b.open(app.authorizeURL())
		b.checkLayout("sign-in-to-connect")
		b.press("Extension")
		b.see("A program on this computer", "“Claude Code”", "signs you out")
		b.checkLayout("consent")

		b.press("Send payments")
		b.fill("daily_limit_sats", "2.500")
		b.fill("approve_above_sats", "1,000")
		b.press("Approve")
		b.see("The daily limit must be a whole number")
		b.wantValue("approve_above_sats", "1,000")
		b.checkLayout("consent-mistake")
		b.fill("daily_limit_sats", "2,500")
		b.press("Approve")
		app.redeem(awaitCallback(b))
		if paid := app.pay("SUCCEEDED", in.World.Invoice(21).Text); paid.Budget.LimitSats != 2500 {
			t.Errorf("paid under another limit: %s", paid)
		}

		b.open("/wallet/apps")
		b.press("Extension") // The answer to a local app signed the owner out.
		b.see("Claude Code", "21 of 2,500 sats")
		b.press("Revoke")
		b.see("No app is connected")
		expect(t, app.post("wallet_get_balance", nil), http.StatusUnauthorized)
	})
}

// openConsent leaves an owner who has just signed in at the consent page.
func openConsent(t *testing.T) (*tab, *e2e.Owner, *client, func(*tab) *url.URL) {
	t.Helper()
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	redirectURI, awaitCallback := listenForCallback(t)
	app := register(t, in, "Codex", redirectURI)
	b := openTab(t, in).signInAs(owner)
	b.open(app.authorizeURL())
	return b, owner, app, awaitCallback
}

func TestBrowserConsentByKeyboardSurvivesAStaleSignIn(t *testing.T) {
	b, owner, app, awaitCallback := openConsent(t)
	b.press("Deny")
	if answer := awaitCallback(b).Query(); answer.Get("error") != "access_denied" || answer.Has("code") {
		t.Fatalf("Deny answered %v", answer)
	}

	// An answer to a hosted app, even an error, ends a sign-in's freshness.
	b.signInAs(owner).open(register(t, b.in, "Chat", hostedCallback).config.AuthCodeURL(""))
	b.see("PKCE is required")
	b.open(app.authorizeURL())
	tabTo := func(selector string) {
		t.Helper()
		for range 20 {
			check(t, b.page.Keyboard.Type(input.Tab))
			if focused, err := b.page.Eval(`(s) => document.activeElement.matches(s)`, selector); err == nil && focused.Value.Bool() {
				return
			}
		}
		t.Fatalf("Tab never reaches %s", selector)
	}
	tabTo("[value=spend]")
	check(t, b.page.Keyboard.Type(input.Space, input.Tab, input.Digit7, input.Digit7, input.Enter))
	tabTo("[value=approve]")
	check(t, b.page.Keyboard.Type(input.Enter))
	b.see("Confirm that it is you")
	b.checkLayout("sign-in-again")
	tabTo("[data-nostr=extension]")
	check(t, b.page.Keyboard.Type(input.Enter))
	app.redeem(awaitCallback(b))
	if c := app.caller().Connection.Value; c.DailyLimitSats != 77 || !slices.Equal(c.Scopes, connection.AllScopes) {
		t.Errorf("got %+v", c)
	}
}

func TestBrowserConsentSurvivesBeingSignedOut(t *testing.T) {
	b, owner, app, awaitCallback := openConsent(t)
	b.press("Send payments")
	b.fill("max_payment_sats", "321")
	submit(t, owner, "/sign-out/everywhere")
	b.press("Approve")
	b.press("Extension")
	b.wantValue("max_payment_sats", "321")
	b.press("Approve")
	app.redeem(awaitCallback(b))
	if got := app.caller().Connection.Value.Rules.MaxPaymentSats; got != 321 {
		t.Errorf("the largest payment is %d", got)
	}
}

func TestBrowserFromNothingToAConnectedAgentOnAPhone(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt)
	hub := in.World.Wallet(simnet.AlbyHub)
	redirectURI, awaitCallback := listenForCallback(t)
	app := register(t, in, "Claude", redirectURI)
	b := openTab(t, in)
	b.withAuthenticator()

	b.open(app.authorizeURL())
	b.press("Create an account")
	b.see("First, add a wallet")
	b.press("Where do I find it?")
	b.checkLayout("consent-first-wallet")
	b.press("Send payments")
	b.fill("daily_limit_sats", "500")

	// Fetching the connection string from the wallet's app takes a while.
	in.Advance(sixMinutes)
	b.fill("connection_string", hub.URI[:40])
	b.press("Add wallet")
	b.press("Sign in with a passkey")
	b.find(".problem", "")
	b.wantValue("connection_string", hub.URI[:40])
	b.fill("connection_string", " "+hub.URI+" ")
	b.press("Approve") // Too early, so it adds the wallet and asks again.
	b.see("Default")
	b.wantValue("daily_limit_sats", "500")
	b.press("Approve")

	app.redeem(awaitCallback(b))
	invoice := in.World.Invoice(21)
	if paid := app.pay("SUCCEEDED", invoice.Text); paid.Preimage != invoice.Preimage || paid.Budget.LimitSats != 500 {
		t.Errorf("got %s", paid)
	}
}

func TestBrowserSandboxConnectsWithTheDemoAccount(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt, e2e.Sandbox)
	redirectURI, awaitCallback := listenForCallback(t)
	app := register(t, in, "Claude Code", redirectURI)
	b := openTab(t, in)

	b.open(app.authorizeURL())
	b.see("This is a sandbox")
	b.checkLayout("sign-in-sandbox")
	b.press("Use the demo account")
	b.see("wants to use your wallet")
	in.Advance(sixMinutes)
	b.press("Send payments")
	b.press("Approve")
	b.press("Use the demo account")
	app.redeem(awaitCallback(b))
	if balance := app.call("", "wallet_get_balance", nil); balance.BalanceSats == 0 {
		t.Errorf("got %s", balance)
	}
	b.open("/sandbox")
	b.checkLayout("sandbox")
}
