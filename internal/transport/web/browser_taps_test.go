//go:build integration

package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func (b *tab) delayNetwork(millis float64) {
	b.t.Helper()
	check(b.t, proto.NetworkEnable{}.Call(b.page))
	check(b.t, proto.NetworkEmulateNetworkConditions{Latency: millis, DownloadThroughput: -1, UploadThroughput: -1}.Call(b.page))
}

// doubleTap presses a control, and then the same spot, whatever is there by then.
func (b *tab) doubleTap(text string) {
	b.t.Helper()
	b.press(text)
	time.Sleep(250 * time.Millisecond)
	check(b.t, b.page.Mouse.Click(proto.InputMouseButtonLeft, 1))
}

func TestBrowserCountsADoubleTapOnce(t *testing.T) {
	t.Parallel()
	key := nostrkey.Generate()
	in := startForBrowser(t, e2e.Bolt, func(c *app.Config) { c.Admin = key.Public() })
	owner := in.OwnerWith(key)
	owner.NewWallet(simnet.Standard)
	b := openTab(t, in).signInAs(owner)

	b.open("/admin/invitations")
	b.fill("note", "A friend")
	b.doubleTap("Create a link")
	b.see("Copy it now", "A friend Made")
	b.checkLayout("invitation-made")
	if listed := getPage(t, owner, "/admin/invitations").Find("[data-refresh] form").Length(); listed != 1 {
		t.Errorf("%d invitations were made", listed)
	}

	redirectURI, awaitCallback := listenForCallback(t)
	asker := register(t, in, "Codex", redirectURI)
	b.open(asker.authorizeURL())
	b.delayNetwork(1500) // Longer than a double tap, so that the form must stay busy.
	b.press("Approve")
	time.Sleep(800 * time.Millisecond)
	check(t, b.page.Mouse.Click(proto.InputMouseButtonLeft, 1))
	asker.redeem(awaitCallback(b))
}

func TestBrowserPausesAtOnceWhileWalletsAreSilent(t *testing.T) {
	t.Parallel()
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	var silent []*e2e.Wallet
	for range 6 {
		silent = append(silent, owner.NewWallet(simnet.Standard))
	}
	owner.NewWallet(simnet.Standard)
	for _, w := range silent {
		w.SetFaults(simnet.Faults{Silent: true})
	}
	b := openTab(t, in)
	_, err := b.page.EvalOnNewDocument(`{
		const plainFetch = fetch;
		let open = 0;
		window.fetch = (url, init) => {
			if (!url.includes("/balance")) return plainFetch(url, init);
			sessionStorage.mostOpen = Math.max(sessionStorage.mostOpen ?? 0, ++open);
			return plainFetch(url, init).finally(() => open--);
		};
	}`)
	check(t, err)
	b.signInAs(owner).press("Pause")
	var account struct{ Paused bool }
	e2e.Eventually(t, "spending is paused", func() bool {
		owner.Call(http.MethodGet, "/api/account", nil, &account)
		return account.Paused
	})
	b.see("Spending is paused", "1,000,000")
	if most, err := b.page.Eval(`() => Number(sessionStorage.mostOpen)`); err != nil || most.Value.Int() < 1 || most.Value.Int() > 3 {
		t.Errorf("balances took %v of the browser's six connections (%v)", most, err)
	}

	b.press("Apps")
	b.see("You have paused spending")
	b.checkLayout("paused-elsewhere")
	owner.SignIn()
	submit(t, owner, "/wallet/resume")
	e2e.Eventually(t, "the page follows the other device", func() bool {
		return strings.Contains(b.text(), "Connected apps") && !strings.Contains(b.text(), "paused")
	})
}

func TestBrowserReconnectsFromThePresentTermsOrCancels(t *testing.T) {
	t.Parallel()
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	redirectURI, awaitCallback := listenForCallback(t)
	asker := connect(t, in, owner, "Codex", redirectURI, e2e.Consent{DailyLimitSats: 30, MaxPaymentSats: 20})
	owner.Call(http.MethodDelete, "/api/oauth/grants/"+asker.caller().ConnectionID, nil, nil)
	asker.redeem(owner.Answer(asker.authorizeURL(), e2e.Consent{}))
	tighten(owner, asker, e2e.Args{"expiresAt": in.Now().Add(48 * time.Hour)})

	b := openTab(t, in)
	b.open(asker.authorizeURL())
	b.checkLayout("consent-sign-in-cancel")
	b.press("Cancel")
	if answer := awaitCallback(b).Query().Get("error"); answer != "access_denied" {
		t.Errorf("Cancel answers %q", answer)
	}

	b.signInAs(owner).open(asker.authorizeURL())
	b.wantValue("daily_limit_sats", "30")
	b.wantValue("max_payment_sats", "20")
	b.checkLayout("consent-again")
	b.fill("max_payment_sats", " ")
	b.press("Approve")
	asker.redeem(awaitCallback(b))
	if got := asker.terms(); got.DailyLimitSats != 30 || got.Rules.MaxPaymentSats != 0 || got.ExpiresAt.IsZero() {
		t.Errorf("got %+v", got)
	}
}

func TestBrowserShowsItsOwnDaysAndOffersToReloadAnOutdatedForm(t *testing.T) {
	t.Parallel()
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	b := openTab(t, in).signInAs(owner)
	check(t, proto.EmulationSetTimezoneOverride{TimezoneID: "Pacific/Auckland"}.Call(b.page))
	check(t, b.page.Navigate(in.URL+"/wallet/activity"))
	b.see("Days are in Pacific/Auckland")

	b.open("/wallet/account")
	submit(t, owner, "/wallet/account/limit", "daily_limit_sats", "50")
	b.fill("weekly_limit_sats", "900")
	b.press("Save")
	b.see("nothing was saved")
	b.checkLayout("outdated-form")
	b.press("See what holds now")
	e2e.Eventually(t, "the page is loaded again", func() bool {
		return strings.Contains(b.text(), "Account") && !strings.Contains(b.text(), "nothing was saved")
	})
	b.wantValue("daily_limit_sats", "50")
}
