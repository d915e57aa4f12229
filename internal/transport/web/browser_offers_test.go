//go:build integration

package web_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"
	"github.com/nbd-wtf/go-nostr"
	"github.com/ysmood/gson"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// lack fails if the page, which must have loaded, says any of the texts.
func (b *tab) lack(texts ...string) {
	b.t.Helper()
	shown := b.text()
	for _, text := range texts {
		if shown == "" || strings.Contains(shown, text) {
			b.t.Fatalf("the page is not loaded, or says %q", text)
		}
	}
}

func TestBrowserOpensOnlyWorkingLinksAndNamesTheInvited(t *testing.T) {
	t.Parallel()
	key := nostrkey.Generate()
	in := startForBrowser(t, e2e.Bolt, func(c *app.Config) { c.Admin, c.Registration = key.Public(), "closed" })
	admin := in.OwnerWith(key)
	invite := func(name string) string {
		var made struct{ Reveal string }
		check(t, admin.Do(http.MethodPost, "/admin/invitations", fields("note", name)).Decode(&made))
		return made.Reveal
	}
	withdrawn := invite("Nobody")
	var listed struct{ Invitations []struct{ ID string } }
	admin.Call(http.MethodGet, "/api/admin/invitations", nil, &listed)
	submit(t, admin, "/admin/invitations/"+listed.Invitations[0].ID+"/withdraw")
	link, claim := invite("Zoë Book-keeper"), signin.ClaimLink(in.Local().App.Keys, in.URL, in.Now())

	b := openTab(t, in)
	b.withAuthenticator()
	b.open(link)
	b.see("You are invited, Zoë Book-keeper")
	b.checkLayout("invited")
	b.find("button.primary", "Create an account")
	b.press("Create an account")
	b.press("Account")
	b.wantValue("account_name", "Zoë Book-keeper")
	b.fill("account_name", "Zoë Adler")
	b.press("Use name")
	b.see("Your name is saved")
	b.open(claim)
	b.press("Sign in with a passkey")
	b.press("Admin")
	b.fill("search", "zoe")
	check(t, b.input("search").Type(input.Enter))
	b.find("input[value=zoe]", "")
	b.see("Zoë Adler")
	b.lack("npub1")
	b.checkLayout("admin-search")
	b.press("Activity")
	b.see("You changed the account: name from “Zoë Book-keeper” to “Zoë Adler”.", "account of Zoë Adler", "An administrator withdrew an invitation for “Nobody”.")
	b.checkLayout("admin-activity")

	for dead, reason := range map[string]string{
		link: "was used already", withdrawn: "was withdrawn", link[:len(link)-9]: "incomplete or garbled",
		claim: "was used already", claim[:len(claim)-9]: "incomplete or garbled",
		signin.ClaimLink(in.Local().App.Keys, in.URL, in.Now().Add(-2*time.Hour)): "has expired",
	} {
		b.open(dead)
		b.see("This link does not work", reason)
		b.lack("You are invited", "Claim this instance", "Create an account")
	}
	b.checkLayout("dead-link")
}

func TestBrowserOffersApprovalOnlyWhenItCanWork(t *testing.T) {
	t.Parallel()
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	remote := owner.NewWallet(simnet.Standard)
	agent := connect(t, in, owner, "Shopper", hostedCallback, e2e.Consent{ApproveAboveSats: new(int64(0))})
	b := openTab(t, in).signInAs(owner)
	invoice := in.World.Invoice(500)
	waiting := agent.pay("AWAITING_APPROVAL", invoice.Text)
	grant, wallet := "/api/oauth/grants/"+agent.caller().ConnectionID, "/api/remote-wallets/"+remote.ID
	owner.SignIn()

	blocked := func(reason string) {
		t.Helper()
		b.open(waiting.ApprovalURL)
		b.see(reason, "Deny")
		b.lack("with your Nostr key")
	}
	for _, limit := range []struct{ method, path, field, reason string }{
		{http.MethodPatch, grant, "dailyLimitSats", "left of the app’s limits. Manage the app"},
		{http.MethodPatch, grant, "maxPaymentSats", "largest payment that you allow this app"},
		{http.MethodPatch, wallet + "/rules", "maxPaymentSats", "largest payment that you allow from this wallet"},
		{http.MethodPut, "/api/account/daily-limit", "dailyLimitSats", "left of your limits over all apps"},
	} {
		owner.Call(limit.method, limit.path, e2e.Args{limit.field: 100}, nil)
		blocked(limit.reason)
		owner.Call(limit.method, limit.path, e2e.Args{limit.field: 5000}, nil)
	}
	b.checkLayout("approve-blocked")
	owner.Call(http.MethodDelete, wallet, nil, nil)
	blocked("was removed")
	submit(t, owner, "/wallet/wallets/"+remote.ID+"/restore")

	// The page was opened before the pause, and another device then approves.
	b.open(waiting.ApprovalURL)
	submit(t, owner, "/wallet/pause")
	b.press("Extension")
	b.see("Spending is paused")
	b.lack("with your Nostr key")
	submit(t, owner, "/wallet/resume")
	other := openTab(t, in).signInAs(owner)
	other.open(waiting.ApprovalURL)
	other.press("Extension")
	other.see("Paid")
	b.press("Deny")
	b.see("Your Deny came too late: this payment had already been approved")
	b.checkLayout("deny-too-late")
	if requests := remote.Truth(invoice.PaymentHash).Requests; requests != 1 {
		t.Errorf("%d requests reached the wallet", requests)
	}

	waiting = agent.pay("AWAITING_APPROVAL", in.World.Invoice(7).Text)
	owner.Call(http.MethodDelete, grant, nil, nil)
	blocked("connection has ended")
	b.press("Deny")
	b.see("You can go back to the app")
	b.lack("too late")
}

func TestBrowserStopsOfferingALockedCode(t *testing.T) {
	t.Parallel()
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	agent := connect(t, in, owner, "Shopper", hostedCallback, e2e.Consent{ApproveAboveSats: new(int64(0))})
	owner.SignIn()
	submit(t, owner, "/wallet/account/email", "email", "owner@example.com")
	submit(t, owner, "/wallet/account/email/confirm", "code", mailedCode(t, in, "Your code"))
	waiting := agent.pay("AWAITING_APPROVAL", in.World.Invoice(5).Text)
	code := mailedCode(t, in, waiting.ApprovalURL)
	wrong := string('0'+(code[0]-'0'+1)%10) + code[1:]
	for range 4 {
		expect(t, owner.Do(http.MethodPost, "/approve/"+waiting.PaymentID, fields("code", wrong)), http.StatusForbidden, "Tries left")
	}
	b := openTab(t, in).signInAs(owner)
	b.open(waiting.ApprovalURL)
	b.fill("code", wrong)
	b.press("Approve and pay")
	b.see("wrong five times")
	b.lack("Approve and pay")
}

func TestBrowserConfirmsOnlyAsTheSameAccount(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt, e2e.Sandbox, e2e.OnLocalhost)
	owner := in.Owner()
	b := openTab(t, in).signInAs(owner)
	submit(t, owner, "/wallet/account/limit", "daily_limit_sats", "100")
	in.Advance(sixMinutes)

	// The extension now holds a key that has no account.
	stranger := nostrkey.Generate()
	_, err := b.page.Expose("signAsStranger", signerOf(stranger, in))
	check(t, err)
	_, err = b.page.Expose("signAsOwner", signerOf(owner.Script.Key, in))
	check(t, err)
	signWith := func(function string) {
		_, err := b.page.Eval(`(name) => { window.nostr = {signEvent: (event) => window[name](event)} }`, function)
		check(t, err)
		b.press("Extension")
	}
	b.open("/wallet/account")
	b.fill("daily_limit_sats", "777")
	b.press("Save")
	b.see("Confirm that it is you")
	b.lack("Use the demo account", "Create an account")
	signWith("signAsStranger")
	b.see("not a way to sign in to this account")
	b.checkLayout("confirm-other-key")
	signWith("signAsOwner")
	b.see("The limits are saved")
	b.wantValue("daily_limit_sats", "777")
	if made := account.PubkeyOwnerAt(stranger.Public()); store.Load(t.Context(), in.Local().App.Store, made) != nil || made.Exists() {
		t.Error("the other key was given an account")
	}

	submit(t, owner, "/sign-out/everywhere")
	b.press("Sign out")
	b.see("You are signed out", "Sign in to Satchel")
}

// signerOf signs as an extension does, by the instance's clock.
func signerOf(key *nostrkey.Secret, in *e2e.Instance) func(gson.JSON) (any, error) {
	return func(unsigned gson.JSON) (any, error) {
		var event nostr.Event
		err := json.Unmarshal([]byte(unsigned.JSON("", "")), &event)
		event.CreatedAt = nostr.Timestamp(in.Now().Unix())
		key.Sign(&event)
		return event, err
	}
}

func TestBrowserCannotBreakTheDemoAccount(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt, e2e.Sandbox, e2e.OnLocalhost)
	b := openTab(t, in)
	b.withAuthenticator()
	b.open("/wallet/account")
	b.press("Use the demo account")
	b.wantValue("account_name", "Demo account")
	b.lack("Remove")
	b.press("Add passkey")
	b.see("The passkey was added")
	b.checkLayout("account-demo")
	for _, path := range []string{"/wallet/account/nostr/remove", "/wallet/account/email/remove"} {
		answer, err := b.page.Eval(`async (path) => (await fetch(path, {method: "POST", headers: {Accept: "application/json"}})).text()`, path)
		if err != nil || !strings.Contains(answer.Value.Str(), "The demo account keeps") {
			t.Errorf("%s answers %v (%v)", path, answer, err)
		}
	}
}

func TestBrowserRefusesWalletsAndAppsThatCouldNotWork(t *testing.T) {
	t.Parallel()
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	b := openTab(t, in).signInAs(owner)
	b.open(register(t, in, "Chat", hostedCallback).authorizeURL())
	b.press("Approve")
	b.see("With no wallet the app could do nothing")
	b.checkLayout("consent-no-wallet")

	remote := owner.NewWallet(simnet.Standard)
	b.open("/wallet/wallets/new")
	b.fill("connection_string", " "+remote.URI+"&lud16=a@b.example")
	b.press("Add wallet")
	b.see("This connection is already in use")

	// An earlier version took the copy, and the wallet has since lost a permission.
	submit(t, owner, "/wallet/addresses", "username", "tips")
	running := in.Local().App
	check(t, account.Update(t.Context(), running.Store, accountIDOf(owner), func(a *account.Account) ([]store.Change, error) {
		a.Wallets[0].Cannot = []string{string(wallet.Receive)}
		second := a.Wallets[0]
		second.ID += "2"
		second.Sealed = running.Keys.Seal([]byte(remote.URI), "wallet", a.ID, second.ID)
		a.Wallets = append(a.Wallets, second)
		return account.Actor{}.Audit(in.Now(), a.ID, "wallet.added", "added a wallet"), nil
	}))
	b.open("/wallet")
	b.see("1,000,000", "Duplicate")
	if shown := strings.Count(b.text(), "1,000,000"); shown != 1 {
		t.Errorf("the balance is shown %d times", shown)
	}
	b.checkLayout("home-duplicate")
	b.open("/wallet/addresses/tips")
	b.see("Cannot be paid", "makes no invoices")
	b.lack("Paid into")
	b.checkLayout("address-cannot-receive")
	b.open("/wallet/activity")
	b.see("You created the address tips@")
	b.checkLayout("activity")
}
