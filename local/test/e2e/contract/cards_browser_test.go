//go:build integration

package contract_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// The cases take turns, since only the tab in front is on screen.
func TestCardsInAChat(t *testing.T) {
	t.Parallel()
	browser := startChats(t)
	for name, test := range map[string]func(*testing.T, *household, chats){
		"an invoice turns to paid":               invoiceTurnsToPaid,
		"a payment waits for approval":           paymentWaitsForApproval,
		"a host opens approval links itself":     hostOpensLinksItself,
		"others' text stays text":                othersTextStaysText,
		"what cannot change is not asked about":  finalCardsAskNothing,
		"many cards keep to the rate limit":      manyCardsAskLittle,
		"a card that is refused stops and waits": refusedCardStops,
	} {
		t.Run(name, func(t *testing.T) { test(t, start(t, memory, e2e.Impatient), browser) })
	}
}

func invoiceTurnsToPaid(t *testing.T, h *household, browser chats) {
	c := browser.open(h.agent())
	card := c.call("wallet_make_invoice", e2e.Args{"amountSats": 2100, "description": "Lunch on Friday"}).see("Waiting to be paid", "2,100 sats", "Lunch on Friday")
	bolt11 := card.result.field(t, "bolt11")
	for _, theme := range []string{"dark", "light"} {
		c.run(`(theme) => chat.setTheme(theme)`, theme)
		e2e.Eventually(t, "the QR code scans", func() bool {
			return c.run(`(png) => chat.scan(png)`, base64.StdEncoding.EncodeToString(c.screenshot())).Str() == "lightning:"+bolt11
		})
	}
	card.look("invoice")

	card.press("Copy")
	card.see("Copied")
	must(t, proto.BrowserGrantPermissions{Permissions: []proto.BrowserPermissionType{proto.BrowserPermissionTypeClipboardReadWrite}}.Call(browser.browser))
	if copied := c.run(`() => navigator.clipboard.readText()`).Str(); copied != bolt11 {
		t.Errorf("copied %q", copied)
	}
	c.run(`() => { chat.opensLinks = false }`)
	card.press("Open in wallet")
	c.wantLink("lightning:" + bolt11)
	card.see("did not open your wallet")

	_, err := h.in.World.PayIn(bolt11)
	must(t, err)
	if text := card.see("Paid").text(); strings.Contains(text, "lnbc") || strings.Contains(text, "wallet") {
		t.Errorf("a paid invoice is still offered: %s", text)
	}
	card.look("invoice-paid")
}

func paymentWaitsForApproval(t *testing.T, h *household, browser chats) {
	agent, _ := h.connect(e2e.Consent{DailyLimitSats: 10_000, ApproveAboveSats: new(int64(1000))})
	c := browser.open(agent)
	card := c.call("wallet_send", e2e.Args{"to": h.in.Shop.Address(), "amountSats": 2500, "memo": "A month of weather data", "idempotencyKey": "k", "yes": true})
	card.see("Needs approval", "2,500 sats", h.in.Shop.Address(), "A month of weather data", "Left to spend").look("approval")
	card.press("Review in Satchel")
	c.wantLink(card.result.field(t, "approvalUrl"))
	if requests := h.wallet.Requests("pay_invoice"); requests != 0 {
		t.Fatalf("the wallet got %d requests to pay", requests)
	}
	h.approve(card.result.field(t, "paymentId")).want(t, succeeded)
	if text := card.see("Paid", "Left to spend 7,").text(); strings.Contains(text, "Review") {
		t.Errorf("a payment that was made still has its button: %s", text)
	}
	card.look("paid")
	for _, call := range c.calls() {
		if call.Name != "wallet_payment_status" {
			t.Errorf("the card called %s", call.Name)
		}
	}
}

func hostOpensLinksItself(t *testing.T, h *household, browser chats) {
	agent, _ := h.connect(alwaysAsking)
	c, asked := browser.open(agent), agent.elicited("l402_fetch", e2e.Args{"url": h.in.Shop.ForecastURL(), "maxSats": 20})
	card := c.show(asked.tool, agent.modern(opensLinks, asked.tool, asked.args, e2e.Args{"requestState": asked.state}))
	withoutLink(t, card.result)
	c.run(`() => { chat.opensLinks = false }`)
	card.press("Review in Satchel")
	link := h.in.URL + "/approve/" + asked.paymentID
	c.wantLink(link)
	card.see(link)
	h.must("deny_payment", e2e.Args{"paymentId": asked.paymentID})
	if text := card.see("Failed").text(); strings.Contains(text, link) {
		t.Errorf("a payment that was denied still has its link: %s", text)
	}
	card.look("denied")
}

func othersTextStaysText(t *testing.T, h *household, browser chats) {
	const markup = `<img src=x onerror=alert(1)></script><b>Paid</b>`
	c, text := browser.open(h.agent()), markup+"\u202e"+strings.Repeat("W", 300)
	for _, card := range []card{
		c.call("wallet_pay_invoice", e2e.Args{"bolt11": h.in.World.Order(simnet.Order{Amount: 21_000, Description: text}).Text, "memo": text}),
		c.call("wallet_make_invoice", e2e.Args{"amountSats": 1, "description": text, "reference": markup}),
	} {
		card.see(markup).look("text")
		if strings.Contains(card.text(), "\u202e") || card.inside(`() => document.querySelectorAll("b, img:not(.qr)").length`).Int() > 0 {
			t.Error("the text was taken for more than text")
		}
	}
}

func finalCardsAskNothing(t *testing.T, h *household, browser chats) {
	agent, _ := h.connect(e2e.Consent{DailyLimitSats: 1000})
	c, invoice := browser.open(agent), h.in.World.Invoice(21).Text
	c.run(`() => { chat.speed = 200; document.body.style.zoom = .4 }`) // All are on screen.
	c.call("wallet_pay_invoice", e2e.Args{"bolt11": invoice}).see("Paid", "21 sats", "Node ")
	c.call("wallet_pay_invoice", e2e.Args{"bolt11": invoice}).see("Already paid", "Nothing more was sent")
	c.call("wallet_send", e2e.Args{"to": h.in.Shop.Address(), "amountSats": 5, "idempotencyKey": "k"}).see("Estimate", "Nothing was sent")
	c.call("wallet_pay_invoice", e2e.Args{"bolt11": h.in.World.Invoice(5000).Text}).see("Not sent", "more than your limits leave", "Left to spend")
	c.show("wallet_send", rpcAnswer{}).see("No result", "whether anything was sent")
	c.call("wallet_make_invoice", e2e.Args{"amountSats": -1}).see("No invoice")
	free := c.call("l402_fetch", e2e.Args{"url": h.in.Shop.ForecastURL() + "-none", "maxSats": 1})
	e2e.Eventually(t, "a fetch that paid nothing takes no room", func() bool { return free.inside(`() => document.body.hidden`).Bool() })
	if c.pass(60); len(c.calls()) > 0 {
		t.Errorf("the cards called %v", c.calls())
	}

	expiring := c.call("wallet_make_invoice", e2e.Args{"amountSats": 1, "expiresInSeconds": 60}).see("Waiting to be paid")
	h.in.Advance(2 * time.Minute)
	expiring.see("Expired")
	before := len(c.calls())
	if c.pass(120); len(c.calls()) > before {
		t.Errorf("an expired invoice was asked about: %v", c.calls()[before:])
	}
}

func manyCardsAskLittle(t *testing.T, h *household, browser chats) {
	agent, _ := h.connect(alwaysAsking)
	c := browser.open(agent)
	c.run(`() => { chat.speed = 200 }`)
	var last card
	for i := range 8 {
		last = c.call("wallet_pay_invoice", e2e.Args{"bolt11": h.in.World.Invoice(int64(i + 1)).Text}).see("Needs approval")
	}
	var byCard map[string][]cardCall
	e2e.Eventually(t, "a card has stopped holding requests open", func() bool {
		calls := c.calls()
		byCard = map[string][]cardCall{}
		for _, call := range calls {
			byCard[call.PaymentID] = append(byCard[call.PaymentID], call)
		}
		if len(calls) == 0 {
			return false
		}
		first := byCard[calls[0].PaymentID]
		return len(first) > 2 && first[1].WaitSeconds == 20 && first[len(first)-1].WaitSeconds == 1
	})
	for _, calls := range byCard {
		if minutes := (calls[len(calls)-1].At - calls[0].At) / 60; float64(len(calls)) > 5+3.5*minutes {
			t.Errorf("a card called %d times in %.1f minutes", len(calls), minutes)
		}
	}
	id := last.result.field(t, "paymentId")
	if len(byCard[id]) > 0 {
		t.Errorf("a card that is off screen called %v", byCard[id])
	}
	h.must("deny_payment", e2e.Args{"paymentId": id})
	c.run(`() => scrollTo(0, document.body.scrollHeight)`)
	last.see("Failed")

	c.run(`() => chat.tearDown()`)
	before := len(c.calls())
	if c.pass(120); len(c.calls()) > before {
		t.Errorf("cards that were removed called %v", c.calls()[before:])
	}
}

func refusedCardStops(t *testing.T, h *household, browser chats) {
	agent := h.agent()
	c := browser.open(agent)
	c.run(`() => { chat.speed = 200 }`)
	h.wallet.SetFaults(simnet.Faults{Silent: true})
	unknown := agent.rpc("tools/call", e2e.Args{"name": "wallet_pay_invoice", "arguments": e2e.Args{"bolt11": h.in.World.Invoice(21).Text}})
	c.run(`() => { chat.refusesCalls = true }`)
	card := c.show("wallet_pay_invoice", unknown).see("Unknown", "Do not pay it again", "may be out of date")
	card.look("unknown")
	c.pass(120)
	if calls := c.calls(); len(calls) != 5 || calls[4].At-calls[3].At < 120 {
		t.Errorf("want five calls, ever further apart, got %v", calls)
	}
	c.run(`() => { chat.refusesCalls = false }`)
	card.press("Check again")
	if text := card.see("Paid").text(); strings.Contains(text, "out of date") {
		t.Errorf("the card still says: %s", text)
	}
}
