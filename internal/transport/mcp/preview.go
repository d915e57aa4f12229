package mcp

import (
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/transport/api"
)

// Offer is what an instance of this version shows to a user's connection with every scope.
type Offer struct {
	Instructions string
	Tools        []*sdk.Tool
	Templates    []*sdk.ResourceTemplate
	// Spends says of every operation, listed or not, whether it moves money.
	Spends map[string]bool
}

// Preview is for the stdio bridge, which lists tools before anyone has signed in.
func Preview() Offer {
	offer := Offer{Instructions: instructions, Templates: templates(walletViews), Spends: map[string]bool{}}
	for _, op := range api.New(api.Services{}).Operations() {
		if op.Tool && op.OnlyFor != api.Strangers {
			offer.Tools = append(offer.Tools, describe(op))
		}
		offer.Spends[op.ID] = op.Pays()
	}
	return offer
}
