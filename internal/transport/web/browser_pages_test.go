//go:build integration

package web_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// spendForAMonth leaves three apps with a month of payments behind them.
func spendForAMonth(t *testing.T, in *e2e.Instance, owner *e2e.Owner) (*e2e.Wallet, []*client) {
	t.Helper()
	const days = 30
	in.Advance(-days * 24 * time.Hour)
	wallet := owner.NewWallet(simnet.AlbyHub)
	wallet.SetFaults(simnet.Faults{Fee: 2 * msat.Sat})
	apps := []*client{
		connect(t, in, owner, "Claude", "https://claude.ai/api/mcp/auth_callback", e2e.Consent{ApproveAboveSats: new(int64(4000))}),
		connect(t, in, owner, "Claude Code", "http://localhost/callback", e2e.Consent{DailyLimitSats: 2500}),
		connect(t, in, owner, "Cursor", "cursor://anysphere.cursor-mcp/oauth/callback", e2e.Consent{DailyLimitSats: 1000}),
	}
	purchases := []string{"Web search, 200 queries", "Speech to text, 40 minutes", "Image generation", "Weather forecast", "Article: grid storage"}
	for day := range days {
		for i, buyer := range apps {
			in.Advance([]time.Duration{17*time.Hour + 13*time.Minute, 4*time.Hour + 21*time.Minute, 2*time.Hour + 26*time.Minute}[i])
			if (day+1)%(i+2) != 1 || day == days-1 {
				buyer.refresh()
				sats := (30 + (day*37+i*53)%90) * []int{24, 9, 4}[i]
				buyer.pay("SUCCEEDED", in.World.Order(simnet.Order{Amount: msat.Amount(sats) * msat.Sat, Description: purchases[(day+i)%len(purchases)]}).Text)
			}
		}
	}
	for _, buyer := range apps {
		buyer.refresh()
	}
	return wallet, apps
}

func TestBrowserOwnerControlsSpending(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	wallet, apps := spendForAMonth(t, in, owner)
	claude := apps[0]
	b := openTab(t, in).signInAs(owner)

	b.open(register(t, in, "Claude", "https://claude.ai/api/mcp/auth_callback").authorizeURL())
	b.see("You have connected it before")
	b.checkLayout("consent-again")
	b.open(register(t, in, "ChatGPT", "https://chatgpt.com/connector_platform_oauth_redirect").authorizeURL())
	b.press("Send payments")
	b.fill("approve_above_sats", "2,000")
	b.checkLayout("consent-hosted")
	claude.pay("AWAITING_APPROVAL", in.World.Order(simnet.Order{Amount: 4200 * msat.Sat, Description: "Market data"}).Text)
	b.open("/wallet")
	b.find("[data-balance] .amount", "9")
	b.checkLayout("home")
	b.press("Pause")
	b.see("No app can start a payment")
	b.checkLayout("home-paused")
	claude.pay("POLICY_DENIED", in.World.Invoice(5).Text)
	b.press("Resume")
	b.see("Spending is on")

	b.press("Apps")
	b.press("Claude Code")
	b.checkLayout("apps")
	b.open("/wallet/apps/" + claude.caller().ConnectionID)
	b.fill("max_payments_per_hour", "30")
	b.fill("allowed_payees", "not a payee!")
	b.choose("ends", "In 7 days")
	b.press("Save changes")
	b.find(".problem", "")
	b.fill("allowed_payees", "Tips@Example.com\nexample.org")
	b.checkLayout("manage")
	b.press("Save changes")
	b.see("The changes are saved", "Ends by itself")
	if rules := claude.caller().Connection.Value.Rules; rules.MaxPaymentsPerHour != 30 || !slices.Contains(rules.AllowedPayees, "tips@example.com") || *rules.ApproveAboveSats != 4000 {
		t.Errorf("the rules are %+v", rules)
	}

	b.press("Payments")
	b.see("Paid so far")
	b.checkLayout("payments")
	b.press("Filter by")
	b.choose("app", "Cursor")
	b.choose("status", "Paid")
	b.press("Apply")
	b.find("a", "Clear")
	b.checkLayout("payments-filtered")
	b.press("Image generation")
	b.see("Proof of payment", "Fee 2 sats")
	b.checkLayout("payment")

	wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Method: "*", ErrorCode: "INTERNAL"})
	unknown := apps[1].pay("UNKNOWN", in.World.Invoice(77).Text)
	b.open("/wallet/payments/" + unknown.PaymentID)
	b.checkLayout("payment-unknown")
	b.press("It failed")
	b.see("You settled this payment by hand", "Not paid")

	b.press("Account")
	b.fill("daily_limit_sats", "20 000")
	b.press("Save")
	b.see("The limits are saved")
	b.press("Activity")
	b.see("daily limit set to 20,000 sats")
	b.checkLayout("activity")
}

func TestBrowserOwnerManagesWalletsAndAddresses(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	b := openTab(t, in).signInAs(owner)
	b.checkLayout("home-empty")

	for _, name := range []string{"Savings", "Pocket money"} {
		b.open("/wallet/wallets/new")
		b.checkLayout("wallet-new")
		b.fill("connection_string", in.World.Wallet(simnet.Standard).URI)
		b.fill("name", name)
		b.press("Add wallet")
		b.see("The wallet was added", "1,000,000")
	}
	b.press("Pocket money")
	b.press("Make it the default")
	b.see("This is now your default wallet")
	b.fill("name", "Spending")
	b.press("Rename")
	b.see("The wallet was renamed", "Spending")
	b.fill("max_payment_sats", "5000")
	b.press("Save rules")
	b.see("The rules are saved")
	b.wantValue("max_payment_sats", "5,000")
	b.press("Replace the connection")
	b.fill("connection_string", in.World.Wallet(simnet.Standard).URI)
	b.checkLayout("wallet")
	check(t, b.input("connection_string").Type('\r'))
	b.see("The connection string was replaced")
	b.press("Remove")
	b.press("Restore this wallet")
	b.see("The wallet was restored")

	for _, username := range []string{"Tips", "shop"} {
		b.open("/wallet/addresses")
		b.fill("username", username)
		b.press("Create address")
		b.see("The address is ready", strings.ToLower(username)+"@localhost")
	}
	expect(t, in.Do(http.MethodGet, "/api/lud16/shop/cb?amount=21000&comment=Thank+you", nil), http.StatusOK)
	b.press("Make primary")
	b.see("This is now your primary address", "Thank you")
	b.find("svg.qr", "")
	b.checkLayout("address")
	b.press("Addresses")
	b.checkLayout("addresses")
	b.press("tips@")
	b.press("Delete")
	b.see("The address was deleted")

	b.press("Account")
	b.press("Create token")
	b.see("Copy it now")
	token, err := b.find("[data-reveal] code", "").Text()
	check(t, err)
	b.checkLayout("account")
	expect(t, in.Do(http.MethodGet, "/api/remote-wallets", nil, "Authorization", "Bearer "+token), http.StatusOK, "Savings", "Spending")
}

func TestBrowserAdministratorChangesUsersAndSettings(t *testing.T) {
	key := nostrkey.Generate()
	in := startForBrowser(t, e2e.Bolt, func(c *app.Config) { c.Admin = key.Public() })
	user := in.Owner()
	user.NewWallet(simnet.Standard)
	submit(t, user, "/wallet/addresses", "username", "offers")
	b := openTab(t, in).signInAs(in.OwnerWith(key))

	b.press("Admin")
	b.see("Find an account")
	b.checkLayout("admin-users")
	b.open("/admin?search=" + user.Script.Key.Public())
	b.press("npub")
	b.choose("role", "VIEWER")
	b.press("Change role")
	b.see("The role was changed", "offers@")
	b.checkLayout("admin-user")
	getPage(t, user, "/admin/activity", "role from USER to")
	b.press("Disable")
	b.see("The account was disabled")
	expect(t, user.Do(http.MethodGet, "/wallet", nil), http.StatusSeeOther)
	b.press("See all")
	b.see("You disabled the account")
	b.checkLayout("admin-activity")

	b.press("Settings")
	b.press("Maintenance mode")
	b.fill("notice", "Back at noon.")
	b.press("Save settings")
	b.see("under maintenance", "Back at noon.")
	b.checkLayout("admin-settings")

	b.open("/nowhere")
	b.see("Nothing here")
	b.checkLayout("not-found")
	b.open("/oauth/authorize?client_id=unknown")
	b.see("This app cannot be connected")
	b.checkLayout("cannot-connect")
}
