package e2e_test

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/server"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// useTools posts a form of the /sandbox page, and returns the page that follows.
func useTools(t *testing.T, in *e2e.Instance, action string, changes url.Values) *e2e.Response {
	t.Helper()
	_, fields, err := in.Do(http.MethodGet, "/sandbox", nil).Form(`form[action="` + action + `"]`)
	if err != nil {
		t.Fatal(err)
	}
	maps.Copy(fields, changes)
	answer := in.Do(http.MethodPost, action, fields)
	if answer.Status == http.StatusSeeOther {
		return in.Do(http.MethodGet, answer.Header.Get("Location"), nil)
	}
	return answer
}

// offered returns the value to copy that contains part.
func offered(page *e2e.Response, part string) string {
	return page.Find(`.copy code:contains("` + part + `")`).Last().Text()
}

func TestSandboxPageDrivesTheDemoWallet(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Binary, e2e.Sandbox)
	owner := in.OwnerWith(nil)
	agent := owner.Connect(e2e.Consent{})
	if info := agent.Must("get_instance_info", nil); !strings.Contains(info.JSON, `"sandbox":true`) {
		t.Errorf("instance: %s", info)
	}

	page := useTools(t, in, "/sandbox/invoice", url.Values{"amount_sats": {"40"}, "description": {"<b>Coffee</b>"}})
	if !strings.Contains(page.Text(), "<b>Coffee</b>") {
		t.Errorf("the description is not shown as text: %s", page)
	}
	coffee := offered(page, "lnbcrt")
	useTools(t, in, "/sandbox/behaviour", url.Values{"behaviour": {"failing"}})
	agent.Want("FAILED", agent.Pay(coffee))
	useTools(t, in, "/sandbox/behaviour", url.Values{"behaviour": {"fee"}})
	agent.Want("SUCCEEDED", agent.Pay(coffee))

	incoming := agent.Must("wallet_make_invoice", e2e.Args{"amountSats": 1000})
	for _, want := range []string{"The invoice is paid", "already paid"} {
		if page := useTools(t, in, "/sandbox/pay-in", url.Values{"bolt11": {" lightning:" + incoming.Bolt11}}); !strings.Contains(page.Text(), want) {
			t.Errorf("want %q: %s", want, page)
		}
	}

	// A crash loses neither the balance nor the record of what was paid.
	in.Crash()
	if got := agent.Must("wallet_get_balance", nil); got.BalanceSats != 1_000_000-43+1000 {
		t.Errorf("balance: %s", got)
	}
	if got := agent.Must("wallet_lookup_invoice", e2e.Args{"paymentHash": incoming.PaymentHash}); !got.Settled {
		t.Errorf("the invoice paid in: %s", got)
	}
}

func TestSandboxPageAlwaysOffersAPayableInvoice(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt, e2e.Sandbox)
	agent := in.OwnerWith(nil).Connect(e2e.Consent{})
	look := func() string { return offered(in.Do(http.MethodGet, "/sandbox", nil), "lnbcrt") }
	for range 2 {
		invoice := look()
		if again := look(); again != invoice {
			t.Errorf("a second look made another invoice: %s", again)
		}
		if paid := agent.Want("SUCCEEDED", agent.Pay(invoice)); paid.AlreadyPaid {
			t.Errorf("the page offered a paid invoice: %s", paid)
		}
	}
}

func TestSandboxShopSharesItsHostWithTheInstancesAddresses(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt, e2e.Sandbox)
	agent := in.OwnerWith(nil).Connect(e2e.Consent{})
	shop := offered(in.Do(http.MethodGet, "/sandbox", nil), "@")
	agent.Want("SUCCEEDED", agent.Pay(agent.Must("lightning_address_get_invoice", e2e.Args{"address": shop, "amountSats": 30}).Bolt11))

	agent.Must("create_lightning_address", e2e.Args{"username": "shop"})
	own := agent.Must("lightning_address_get_invoice", e2e.Args{"address": strings.TrimPrefix(shop, "_"), "amountSats": 100})
	useTools(t, in, "/sandbox/pay-in", url.Values{"bolt11": {own.Bolt11}})
	if got := agent.Must("wallet_get_balance", nil); got.BalanceSats != 1_000_000-30+100 {
		t.Errorf("balance: %s", got)
	}
}

func TestSandboxBehavioursEndAsThePageSays(t *testing.T) {
	t.Parallel()
	for _, behaviour := range []string{"slow", "silent"} {
		t.Run(behaviour, func(t *testing.T) {
			t.Parallel()
			in := e2e.Start(t, e2e.Bolt, e2e.Sandbox, e2e.Impatient)
			agent := in.OwnerWith(nil).Connect(e2e.Consent{DailyLimitSats: 100})
			page := useTools(t, in, "/sandbox/behaviour", url.Values{"behaviour": {behaviour}})
			if chosen := page.Find("[name=behaviour][checked]").AttrOr("value", ""); chosen != behaviour {
				t.Errorf("the page shows %q as chosen", chosen)
			}
			agent.Want("UNKNOWN", agent.Pay(offered(page, "lnbcrt")))
			world, err := in.Local().Sandbox.World(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			e2e.Eventually(t, "the wallet has the request", func() bool { return world.Wallets[0].Requests("pay_invoice") > 0 })
			in.Advance(time.Minute)
			e2e.Eventually(t, "the payment is charged", func() bool { return remainingSats(t, agent) == 100-21 })
		})
	}
}

func TestSandboxPageRefusesBadInputByCause(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt, e2e.Sandbox)
	for _, c := range []struct{ action, field, value, says string }{
		{"/sandbox/invoice", "amount_sats", "1.5", "whole number"},
		{"/sandbox/invoice", "description", strings.Repeat("é", 400), "description"},
		{"/sandbox/pay-in", "bolt11", "coffee", "invoice"},
		{"/sandbox/pay-in", "bolt11", in.World.Invoice(5).Text, "none of these wallets"},
		{"/sandbox/behaviour", "behaviour", "rude", "Choose one"},
	} {
		page := useTools(t, in, c.action, url.Values{c.field: {c.value}})
		if page.Status != http.StatusBadRequest || !strings.Contains(page.Find("[role=alert]").Text(), c.says) {
			t.Errorf("%+v: %s", c, page)
		}
		if field := page.Find("[name=" + c.field + "]:not([type=radio])"); field.Length() > 0 && field.AttrOr("value", field.Text()) != c.value {
			t.Errorf("%+v: what was typed is lost", c)
		}
	}
	for _, action := range []string{"/sandbox/sign-in", "/sandbox/behaviour"} {
		if got := in.Do(http.MethodPost, action, url.Values{"behaviour": {"offline"}}, "Origin", "https://elsewhere.example"); got.Status != http.StatusForbidden {
			t.Errorf("%s from another site: %s", action, got)
		}
	}
}

func TestSandboxTakesOnlyItsOwnWallets(t *testing.T) {
	t.Parallel()
	outside := e2e.Start(t, e2e.Bolt).World
	in := e2e.Start(t, e2e.Bolt, e2e.Sandbox, e2e.AllowHost(outside.Relay.Host))
	owner := in.Owner()

	refused := owner.Do(http.MethodPost, "/api/remote-wallets", e2e.Args{"name": "Real", "connectionString": outside.Wallet(simnet.Standard).URI})
	if refused.Status != http.StatusBadRequest || !strings.Contains(refused.Body, "sandbox") || outside.Relay.Stats().Connections != 0 {
		t.Errorf("%s, after %d connections", refused, outside.Relay.Stats().Connections)
	}

	listed := in.Do(http.MethodGet, "/sandbox", nil).Find(`.copy code:contains("walletconnect")`)
	var ids []string
	for _, wallet := range listed.EachIter() {
		ids = append(ids, owner.AddWallet("", wallet.Text()))
	}
	agent := owner.Connect(e2e.Consent{Wallets: []string{"all"}})
	for _, id := range ids {
		invoice := offered(useTools(t, in, "/sandbox/invoice", nil), "lnbcrt")
		if got := agent.Call("wallet_pay_invoice", e2e.Args{"bolt11": invoice, "walletId": id}); got.IsError {
			t.Errorf("wallet %s: %s", id, got)
		}
	}
	if len(ids) != 1+len(simnet.Personalities) {
		t.Errorf("the page lists %d wallets", len(ids))
	}
}

func TestLiveInstanceHasNoSandbox(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target)
		if got := in.Do(http.MethodPost, "/sandbox/sign-in", url.Values{}); got.Status < http.StatusBadRequest || got.Header.Get("Set-Cookie") != "" {
			t.Errorf("demo sign-in: %s", got)
		}
		if got := in.Do(http.MethodGet, "/sandbox", nil); got.Status != http.StatusNotFound {
			t.Errorf("/sandbox: %s", got)
		}
	})
}

func TestSandboxResumesOnAnotherPort(t *testing.T) {
	t.Parallel()
	config := app.DefaultConfig()
	config.Addr, config.DataDir = "127.0.0.1:0", t.TempDir()
	var invoice simnet.Invoice
	for _, alreadyPaid := range []bool{false, true} {
		running, err := server.Start(context.Background(), server.Options{Config: config, Adapters: app.Adapters{Log: slog.New(slog.DiscardHandler)}})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = running.Close() })
		world, err := running.Sandbox.World(t.Context())
		if err == nil && !alreadyPaid {
			invoice, err = world.Mint(simnet.Order{Amount: 21_000})
		}
		if err != nil {
			t.Fatal(err)
		}
		agent, err := script.Connect(t.Context(), &script.Owner{Browser: script.NewBrowser(running.URL), Now: time.Now}, "Agent", e2e.Consent{})
		if err != nil {
			t.Fatal(err)
		}

		if paid, err := agent.Call(t.Context(), "wallet_pay_invoice", e2e.Args{"bolt11": invoice.Text}); err != nil || paid.Status != "SUCCEEDED" || paid.AlreadyPaid != alreadyPaid {
			t.Errorf("payment: %s, %v", paid, err)
		}
		if got, err := agent.Call(t.Context(), "wallet_get_balance", nil); err != nil || got.BalanceSats != 1_000_000-21 {
			t.Errorf("balance: %s, %v", got, err)
		}
		if err := running.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
