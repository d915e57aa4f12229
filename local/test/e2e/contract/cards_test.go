package contract_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/test/e2e"
)

type resource struct{ MIMEType, Text string }

// read returns the zero resource for one that is refused.
func (c client) read(uri string) resource {
	c.t.Helper()
	answer := c.rpc("resources/read", e2e.Args{"uri": uri})
	if answer.Error != nil {
		return resource{}
	}
	var result struct{ Contents []resource }
	reply{body: string(answer.Result)}.decode(c.t, &result)
	return result.Contents[0]
}

func TestCardsAreNamedByTheirToolsAndKeptFromAllThatChange(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		h := start(t, target)
		agent := h.agent()
		var withCards []string
		for _, tool := range agent.listTools() {
			ui := tool.Meta.UI
			if !*tool.Annotations.ReadOnlyHint && !slices.Equal(ui.Visibility, []string{"model"}) {
				t.Errorf("a card may call %s", tool.Name)
			}
			if ui.ResourceURI == "" {
				continue
			}
			withCards = append(withCards, tool.Name+" "+ui.ResourceURI)
			card := agent.read(ui.ResourceURI)
			if card.MIMEType != "text/html;profile=mcp-app" || !strings.Contains(card.Text, `data-origin="`+h.in.URL+`"`) {
				t.Errorf("%s is %s: %.200s", ui.ResourceURI, card.MIMEType, card.Text)
			}
			if link := regexp.MustCompile(`(src|href)="|@import|url\(`).FindString(card.Text); link != "" {
				t.Errorf("%s loads something with %s", ui.ResourceURI, link)
			}
			if card != h.nobody().read(ui.ResourceURI) {
				t.Errorf("%s depends on who reads it, though hosts cache it", ui.ResourceURI)
			}
		}
		sameNames(t, "cards", []string{
			"wallet_make_invoice ui://satchel/invoice", "wallet_pay_invoice ui://satchel/payment",
			"wallet_send ui://satchel/payment", "l402_fetch ui://satchel/payment",
		}, withCards)
	})
}

func TestAHostWithoutCardsSeesNothingOfThem(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent := h.agent()
	for _, answer := range []rpcAnswer{
		agent.rpc("resources/list", nil), agent.rpc("resources/templates/list", nil),
		agent.rpc("tools/call", e2e.Args{"name": "wallet_make_invoice", "arguments": e2e.Args{"amountSats": 21}}),
		agent.rpc("tools/call", e2e.Args{"name": "wallet_pay_invoice", "arguments": e2e.Args{"bolt11": h.in.World.Invoice(21).Text}}),
	} {
		if answer.Error != nil || regexp.MustCompile(`ui://|_meta|<svg`).Match(answer.Result) {
			t.Errorf("got %s %v", answer.Result, answer.Error)
		}
	}
}

func TestOnlyAConnectionGetsAQRCodeAndOnlyOfAnInvoice(t *testing.T) {
	t.Parallel()
	h := start(t, memory)
	agent, uri := h.agent("read"), "ui://satchel/qr/"+h.in.World.Invoice(21).Text
	if code := agent.read(uri); code.MIMEType != "image/svg+xml" || !strings.HasPrefix(code.Text, "<svg") {
		t.Errorf("got %.200v", code)
	}
	for _, refused := range []resource{
		h.nobody().read(uri), agent.read(uri + "q"), agent.read("ui://satchel/qr/"), agent.read("ui://satchel/qr/https://example.com"), agent.read("ui://satchel/other"),
	} {
		if refused.Text != "" {
			t.Errorf("got %.200v", refused)
		}
	}
}
