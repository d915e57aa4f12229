package e2e_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestALinkAddsOneWalletForItsOwnerOnly(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target)
		owner, stranger := in.Owner(), in.Owner()
		comeBack := func(who *e2e.Owner, path string, status int) *e2e.Response {
			t.Helper()
			response := who.Do(http.MethodGet, path, nil, "Accept", "text/html")
			if response.Status != status {
				t.Fatalf("got %s, want %d", response, status)
			}
			return response
		}

		replaced := owner.ApproveInHub()
		page := owner.BeginLink(url.Values{"hub_url": {"hub.test"}, "hub_budget_sats": {"5,000"}, "hub_renewal": {"weekly"}, "next": {"//elsewhere.test"}})
		if asked := page.Query(); page.Host+page.Path != "hub.test/apps/new" || asked.Get("max_amount") != "5000000" || asked.Get("budget_renewal") != "weekly" {
			t.Errorf("sent to %s", page)
		}
		path, hub := in.ServeHub(page)
		stranger.ApproveInHub()
		comeBack(stranger, path, http.StatusNotFound)
		comeBack(owner, replaced, http.StatusNotFound)
		comeBack(owner, strings.Replace(path, "state=", "state=A", 1), http.StatusNotFound)
		comeBack(owner, strings.Replace(path, "pubkey=", "pubkey=0", 1), http.StatusBadRequest)
		if to := comeBack(owner, path, http.StatusSeeOther).Header.Get("Location"); to != "/wallet" {
			t.Errorf("led to %s", to)
		}
		comeBack(owner, path, http.StatusNotFound)
		another, _ := in.ServeHub(page)
		comeBack(owner, another, http.StatusNotFound)

		agent := owner.Connect(e2e.Consent{DailyLimitSats: 1000})
		agent.Want("SUCCEEDED", agent.Must("wallet_pay_invoice", e2e.Args{"bolt11": in.World.Invoice(21).Text}))
		if hub.Spent() != 21*msat.Sat {
			t.Errorf("the hub spent %d", hub.Spent())
		}
	})
}
