package api

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/address"
	"github.com/satchel-mcp/satchel/internal/core/payment"
)

// OfAddress names one of this instance's lightning addresses.
type OfAddress struct {
	Username string `json:"username" doc:"The part before the @"`
}

type addressQuote struct {
	Address    string `json:"address" doc:"name@domain"`
	AmountSats int64  `json:"amountSats,omitempty" minimum:"1" doc:"Required unless the link fixes it"`
	Comment    string `json:"comment,omitempty" maxLength:"500" doc:"For the payee"`
}

type addressInWallet struct {
	OfAddress
	InWallet
}

type addressWallet struct {
	OfAddress
	OfWallet
}

type addressPage struct {
	OfAddress
	Paging
}

type addressList struct {
	Addresses []address.Address `json:"addresses"`
}

func (r *Registry) addressOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "lightning_address_get_invoice", Title: "Get an invoice from an address", Tag: "addresses",
			Description: "Get a new invoice from a lightning address at any domain. It pays nothing. To pay an address, use wallet_send.",
			Class:       access.Read, Route: "POST /api/invoices/request", OpenWorld: true,
		}, func(ctx context.Context, caller *access.Caller, in addressQuote) (address.Quote, error) {
			quote, err := r.Addresses.GetInvoice(ctx, in.Address, in.AmountSats, in.Comment)
			if err != nil {
				return quote, err
			}
			return quote, r.Payments.RememberSource(ctx, caller, payment.FetchedInvoice{
				Address: in.Address, Bolt11: quote.Bolt11, VerifyURL: quote.VerifyURL, Comment: in.Comment, SuccessAction: quote.SuccessAction,
				FixedPrice: quote.FixedPrice,
			})
		}),
		operation(Operation{
			ID: "list_lightning_addresses", Title: "List lightning addresses", Tag: "addresses",
			Description: "List the user's lightning addresses, at which anyone can pay them.",
			Class:       access.Read, Route: "GET /api/lightning-addresses", Tool: true,
		}, func(ctx context.Context, caller *access.Caller, _ none) (addressList, error) {
			addresses, err := r.Addresses.List(ctx, caller)
			return addressList{addresses}, err
		}),
		operation(Operation{
			ID: "get_lightning_address", Title: "Get a lightning address", Tag: "addresses",
			Description: "Get one of the user's lightning addresses, with its wallet and status.",
			Class:       access.Read, Route: "GET /api/lightning-addresses/{username}",
		}, func(ctx context.Context, caller *access.Caller, in OfAddress) (address.Address, error) {
			return r.Addresses.Get(ctx, caller, in.Username)
		}),
		operation(Operation{
			ID: "list_address_invoices", Title: "List an address's invoices", Tag: "addresses",
			Description: "List the invoices that one of the user's addresses gave to payers, newest first. Only settled: true means paid.",
			Class:       access.Read, Route: "GET /api/lightning-addresses/{username}/invoices",
		}, func(ctx context.Context, caller *access.Caller, in addressPage) (address.InvoicePage, error) {
			return r.Addresses.Invoices(ctx, caller, in.Username, in.bounded())
		}),
		operation(Operation{
			ID: "create_lightning_address", Title: "Create a lightning address", Tag: "addresses",
			Description: "Create a public address, username@ this instance's domain, that pays into the wallet. Only the owner can delete it.",
			Class:       access.Write, Route: "POST /api/lightning-addresses", Created: true, Tool: true,
		}, func(ctx context.Context, caller *access.Caller, in addressInWallet) (address.Address, error) {
			return r.Addresses.Create(ctx, caller, in.Username, in.WalletID)
		}),
		operation(Operation{
			ID: "set_address_wallet", Title: "Move an address", Tag: "addresses",
			Description: "Make an address pay into another wallet. Needs a fresh sign-in.",
			Class:       access.Owner, Route: "PATCH /api/lightning-addresses/{username}",
		}, func(ctx context.Context, caller *access.Caller, in addressWallet) (address.Address, error) {
			return r.Addresses.SetWallet(ctx, caller, in.Username, in.WalletID)
		}),
		operation(Operation{
			ID: "set_primary_address", Title: "Choose the primary address", Tag: "addresses",
			Description: "Make an address the account's primary one.",
			Class:       access.Owner, Route: "POST /api/lightning-addresses/{username}/primary",
		}, func(ctx context.Context, caller *access.Caller, in OfAddress) (address.Address, error) {
			return r.Addresses.SetPrimary(ctx, caller, in.Username)
		}),
		operation(Operation{
			ID: "delete_lightning_address", Title: "Delete an address", Tag: "addresses",
			Description: "Stop an address. Its name is never given to another account.",
			Class:       access.Owner, Route: "DELETE /api/lightning-addresses/{username}",
		}, func(ctx context.Context, caller *access.Caller, in OfAddress) (done, error) {
			return ok(r.Addresses.Delete(ctx, caller, in.Username))
		}),
	}
}
