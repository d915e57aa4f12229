package web_test

import (
	"maps"
	"net/http"
	"net/url"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/notifytest"
)

func TestEveryEditFormRefusesToUndoAChangeThatItDidNotShow(t *testing.T) {
	t.Parallel()
	key := nostrkey.Generate()
	receiver := notifytest.NewReceiver(t)
	in := e2e.Start(t, e2e.Bolt, e2e.AllowHost(receiver.Host), func(c *app.Config) { c.Admin = key.Public() })
	owner := in.OwnerWith(key)
	first, second, third := owner.NewWallet(simnet.Standard), owner.NewWallet(simnet.Standard), owner.NewWallet(simnet.Standard)
	var user struct{ ID string }
	in.Owner().Call(http.MethodGet, "/api/account", nil, &user)
	job := "/wallet/apps/" + owner.CreateKey(e2e.Args{"name": "Job", "scopes": []string{"spend"}, "dailyLimitSats": 5000}).ConnectionID
	submit(t, owner, "/wallet/addresses", "username", "tips", "wallet", first.ID)
	expect(t, owner.Do(http.MethodPost, "/wallet/notifications/webhooks", fields("url", receiver.URL)), http.StatusOK)
	hook := getPage(t, owner, "/wallet/notifications").Find("[data-refresh] a").AttrOr("href", "")
	wallet := "/wallet/wallets/" + first.ID

	for _, c := range []struct {
		page, action   string
		here, outdated url.Values
	}{
		{job, job, fields("max_payment_sats", "5"), fields("name", "Other")},
		{wallet, wallet + "/rules", fields("max_payment_sats", "5"), fields("approve_above_sats", "9")},
		{wallet, wallet + "/name", fields("name", "One"), fields("name", "Two")},
		{"/wallet/account", "/wallet/account/limit", fields("daily_limit_sats", "5"), fields("weekly_limit_sats", "9")},
		{"/wallet/account", "/wallet/account/currency", fields("currency", "EUR"), fields("currency", "USD")},
		{"/wallet/account", "/wallet/account/name", fields("account_name", "One"), fields("account_name", "Two")},
		{"/wallet/addresses/tips", "/wallet/addresses/tips/wallet", fields("wallet", second.ID), fields("wallet", third.ID)},
		{hook, hook + "/events", fields("event", "payment.failed"), fields("event", "payment.unknown")},
		{"/admin/users/" + user.ID, "/admin/users/" + user.ID + "/role", fields("role", "VIEWER"), fields("role", "OPERATOR")},
		{"/admin/settings", "/admin/settings", fields("maintenance", "on"), fields("notice", "Hello")},
	} {
		open := func() func(url.Values) *e2e.Response {
			_, shown, err := getPage(t, owner, c.page).Form(`form[action="` + c.action + `"]`)
			check(t, err)
			return func(edits url.Values) *e2e.Response {
				sent := maps.Clone(shown)
				maps.Copy(sent, edits)
				return owner.Do(http.MethodPost, c.action, sent)
			}
		}
		save := open()
		for range 2 { // The second is a double tap.
			expect(t, save(c.here), http.StatusSeeOther)
		}
		expect(t, save(c.outdated), http.StatusConflict, "nothing was saved")
		expect(t, open()(c.outdated), http.StatusSeeOther)
	}
}

func TestAWalletsPageSaysWhoUsesItAndWhoseSpendingWouldMove(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	first := owner.AddWallet("Pocket", in.World.Wallet(simnet.Standard).URI)
	second := owner.AddWallet("Savings", in.World.Wallet(simnet.Standard).URI)
	connect(t, in, owner, "Both", hostedCallback, e2e.Consent{Wallets: []string{"all"}})
	connect(t, in, owner, "Single", hostedCallback, e2e.Consent{Wallets: []string{first}})

	const moved = "“Both” will then pay from “Savings”, where the rules of “Pocket” do not apply."
	action, removal, err := getPage(t, owner, "/wallet/wallets/"+first, moved, "“Single” will have no wallet left.").Form(`form[action$="/remove"]`)
	check(t, err)
	other := getPage(t, owner, "/wallet/wallets/"+second)
	if asked := other.Find(`[action$="/default"] button`).AttrOr("data-confirm", ""); asked != "Make this the default wallet? "+moved || other.Find(`.list a[href^="/wallet/apps/"]`).Length() != 1 {
		t.Errorf("the other wallet’s page asks %q: %s", asked, other)
	}
	submit(t, owner, "/wallet/wallets/"+second+"/default")
	expect(t, owner.Do(http.MethodPost, action, removal), http.StatusConflict, "nothing was saved")
}

func TestARequestForBudgetRaisesOnlyTheLimitsThatItsPageShowed(t *testing.T) {
	t.Parallel()
	_, owner, chat := strictApp(t)
	asked := chat.call("AWAITING_APPROVAL", "wallet_request_budget", e2e.Args{"amountSats": 50, "reason": "More"})
	action, form, err := getPage(t, owner, asked.ApprovalURL, "from 30 to 80 sats").Form(`form:has([value=raise])`)
	check(t, err)
	form.Set("answer", "raise")
	owner.SignIn()
	tighten(owner, chat, e2e.Args{"dailyLimitSats": 900})
	expect(t, owner.Do(http.MethodPost, action, form), http.StatusConflict, "nothing was saved")
}
