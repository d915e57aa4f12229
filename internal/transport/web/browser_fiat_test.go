//go:build integration

package web_test

import (
	"net/http"
	"testing"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/pricetest"
)

func TestBrowserShowsTheOwnersCurrency(t *testing.T) {
	market := pricetest.New("2000000.50")
	in := startForBrowser(t, e2e.Bolt, market.Serve(t))
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	agent := connect(t, in, owner, "Shopper", hostedCallback, e2e.Consent{DailyLimitSats: 3000, ApproveAboveSats: new(int64(200))})
	b := openTab(t, in).signInAs(owner)
	b.press("Account")
	b.fill("daily_limit_sats", "5000")
	if market.Requests() != 0 {
		t.Error("a source was called before a currency was chosen")
	}
	b.choose("currency", "EUR")
	b.press("Use currency")
	b.see("The currency is saved")
	b.fill("daily_limit_sats", "61,728")
	b.see("≈ €1,234.56")
	b.checkLayout("fiat-account")

	paid := agent.pay("SUCCEEDED", in.World.Invoice(125).Text)
	waiting := agent.call("AWAITING_APPROVAL", "wallet_send",
		e2e.Args{"to": in.Shop.Address(), "fiatAmount": "5", "currency": "USD", "idempotencyKey": "tip", "yes": true})
	b.open(waiting.ApprovalURL)
	b.see("250", "Asked for as $5.00", "Worth €5.00")
	b.checkLayout("fiat-approve")
	b.open("/wallet")
	b.see("≈ €60.00", "≈ €57.50", "€2.50", "≈ €19,997.50")
	b.checkLayout("fiat-home")
	b.open("/wallet/payments")
	b.see("≈ €2.50 at today’s price")
	b.checkLayout("fiat-payments")
	b.open("/wallet/payments/" + paid.PaymentID)
	b.see("€2.50 at the time")

	owner.Call(http.MethodPut, "/api/account/currency", e2e.Args{"currency": "MNT"}, nil)
	b.open("/wallet")
	b.see("There is no price in MNT just now")
}
