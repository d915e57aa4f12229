//go:build integration

package web_test

import (
	"testing"

	"github.com/go-rod/rod/lib/proto"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestBrowserOwnerMakesAnInvoiceAndSeesItPaid(t *testing.T) {
	in := startForBrowser(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.AlbyHub)
	submit(t, owner, "/wallet/addresses", "username", "tips")
	tip(t, in, "tips", 21_500, "Thanks for the article")
	b := openTab(t, in)
	check(t, proto.EmulationSetTimezoneOverride{TimezoneID: "Pacific/Auckland"}.Call(b.page))
	b.signInAs(owner).press("Receive")
	b.fill("amount_sats", "2,500")
	b.press("Description, wallet")
	b.fill("description", "Lunch on Friday")
	b.checkLayout("receive")
	b.press("Create invoice")
	b.see("Waiting to be paid", "2,500 sats", "Lunch on Friday")
	b.checkLayout("invoice")

	text, err := b.find(".qr + .copy code", "lnbc").Text()
	check(t, err)
	_, err = in.World.PayIn(text)
	check(t, err)
	b.find("h1", "Paid")
	b.press("Receive")
	b.press("This week")
	b.see("Received since")
	b.press("Filter")
	b.see("2,521.5 sats", "Days are in Pacific/Auckland", "To your address tips")
	b.checkLayout("receive-filtered")
	b.open("/wallet")
	b.see("2,521.5 sats this month")
	b.checkLayout("home-received")
}
