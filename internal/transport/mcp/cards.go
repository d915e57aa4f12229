package mcp

import (
	"context"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/transport/api"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

// Cards are views of the MCP Apps extension. Without sessions there is no telling
// whether a host has it, so they add nothing to a result or to the lists of
// resources: a host finds a card by its tool's _meta, and the card asks for the rest.
const (
	// CardURIPrefix starts the URI of every resource that is for cards.
	CardURIPrefix = "ui://satchel/"
	// CardCallKey is in the _meta of a call that a card makes by itself. It proves nothing.
	CardCallKey = "satchel/card"

	cardType    = "text/html;profile=mcp-app"
	invoiceCard = "invoice"
	paymentCard = "payment"
	qrPrefix    = CardURIPrefix + "qr/"
)

// cardMeta names a tool's card, and has hosts keep every card from a tool that
// changes anything. The tools that check a status have no card, or each check would add one.
func cardMeta(op *api.Operation) sdk.Meta {
	if op.ReadOnly() {
		return nil
	}
	ui := map[string]any{"visibility": []string{"model"}}
	if op.Pays() {
		ui["resourceUri"] = CardURIPrefix + paymentCard
	} else if op.ID == api.MakeInvoice {
		ui["resourceUri"] = CardURIPrefix + invoiceCard
	}
	return sdk.Meta{"ui": ui}
}

// cards returns what renders each card on first use, by its URI.
func (s *Server) cards() map[string]func() (string, error) {
	cards := map[string]func() (string, error){}
	for _, name := range []string{invoiceCard, paymentCard} {
		card := page.Card{Name: name, Origin: s.API.Endpoint, Version: s.API.Version, Sandbox: s.API.Sandbox}
		cards[CardURIPrefix+name] = sync.OnceValues(card.HTML)
	}
	return cards
}

// cardTemplate routes reads to readForCard. adjustLists leaves it out of the list.
var cardTemplate = &sdk.ResourceTemplate{URITemplate: CardURIPrefix + "{+path}", Name: "cards"}

func (e *endpoint) readForCard(_ context.Context, request *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
	uri := request.Params.URI
	if bolt11, isQR := strings.CutPrefix(uri, qrPrefix); isQR && !e.public {
		return e.readQR(uri, bolt11)
	}
	render, found := e.cards[uri]
	if !found {
		return nil, sdk.ResourceNotFoundError(uri)
	}
	html, err := render()
	if err != nil {
		return nil, err
	}
	// With no csp, the host allows no network.
	ui := map[string]any{"prefersBorder": false}
	if uri == CardURIPrefix+invoiceCard {
		ui["permissions"] = map[string]any{"clipboardWrite": struct{}{}}
	}
	return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{MIMEType: cardType, Text: html, Meta: sdk.Meta{"ui": ui}}}}, nil
}

// readQR draws invoices and nothing else.
func (e *endpoint) readQR(uri, bolt11 string) (*sdk.ReadResourceResult, error) {
	if _, err := e.API.Wallets.DecodeInvoice(bolt11); err != nil {
		return nil, sdk.ResourceNotFoundError(uri)
	}
	svg, err := page.QR("lightning:" + bolt11)
	if err != nil {
		return nil, sdk.ResourceNotFoundError(uri) // The invoice is longer than a QR code holds.
	}
	return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{MIMEType: "image/svg+xml", Text: string(svg)}}}, nil
}
