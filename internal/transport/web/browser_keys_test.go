//go:build integration

package web_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// shownKey reads a revealed key, and checks that each ready line has it.
func (b *tab) shownKey() string {
	b.t.Helper()
	b.see("It is not shown again")
	shown, err := b.page.Eval(`() => [...document.querySelectorAll("[data-reveal] .copy code")].map((e) => e.textContent)`)
	check(b.t, err)
	lines := shown.Value.Arr()
	if len(lines) != 5 {
		b.t.Fatalf("shown: %v", lines)
	}
	key := lines[0].Str()
	for _, line := range lines[1:] {
		if text := line.Str(); !strings.Contains(text, key) || !strings.Contains(text, b.in.URL) || text[0] == '{' && !json.Valid([]byte(text)) {
			b.t.Errorf("not ready to use: %s", text)
		}
	}
	return key
}

func TestBrowserOwnerMakesRenamesAndReplacesAKey(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	b := openTab(t, in).signInAs(owner)
	pay := func(key string, status int) {
		t.Helper()
		invoice := in.World.Invoice(21)
		expect(t, in.Do(http.MethodPost, "/api/payments", e2e.Args{"bolt11": invoice.Text}, "Authorization", "Bearer "+key), status)
		if asked := wallet.Truth(invoice.PaymentHash).Requests > 0; asked != (status == http.StatusOK) {
			t.Fatalf("after a %d, the wallet was asked: %v", status, asked)
		}
	}

	b.press("Apps")
	b.press("Create an agent key")
	b.wantValue("ends", "quarter")
	b.fill("name", "Nightly <build>")
	b.press("Send payments")
	b.fill("daily_limit_sats", "0")
	b.fill("max_payment_sats", "50")
	b.press("Create key")
	b.see("must be at least 1")
	b.fill("daily_limit_sats", "1,000")
	b.checkLayout("key-new")
	in.Advance(sixMinutes)
	b.press("Create key")
	b.see("Confirm that it is you")
	in.Advance(-sixMinutes) // The browser signs by its own clock.
	b.press("Extension")
	key := b.shownKey()
	b.checkLayout("key-shown")
	if strings.Contains(b.text(), "Create key") {
		t.Error("a second tap could make a second key")
	}
	pay(key, http.StatusOK)

	b.press("Done")
	b.see("Nightly <build>", "an agent key", "Largest payment 50 sats")
	b.checkLayout("apps-with-key")
	_, err := b.page.Eval(`() => history.back()`)
	check(t, err)
	b.see("Create key")
	b.open("/wallet/apps")
	b.press("Manage")
	b.checkLayout("key-manage")
	b.press("Replace key")
	next := b.shownKey()
	b.checkLayout("key-replaced")
	pay(key, http.StatusUnauthorized)
	pay(next, http.StatusOK)

	b.fill("name", "Deploy job")
	b.press("Save changes")
	b.see("The changes are saved")
	b.press("Payments")
	b.see("Deploy job 2 payments")
	b.press("Apps")
	b.press("Revoke")
	b.see("No app is connected")
	b.press("Ended apps")
	b.see("Deploy job")
	b.checkLayout("apps-ended")
	pay(next, http.StatusUnauthorized)
}
