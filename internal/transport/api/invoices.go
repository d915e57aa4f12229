package api

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
)

const (
	// MakeInvoice is the ID of the operation that creates an invoice.
	MakeInvoice = "wallet_make_invoice"
	// maxWaitSeconds keeps a call within API Gateway's 30 seconds.
	maxWaitSeconds = 25
)

// Waiting is the argument of operations that can wait for news.
type Waiting struct {
	WaitSeconds int `json:"waitSeconds,omitempty" minimum:"0" doc:"Wait for news, 25 at most"`
}

func (w Waiting) duration() time.Duration {
	return time.Duration(min(w.WaitSeconds, maxWaitSeconds)) * time.Second
}

type newInvoice struct {
	AmountSats int64 `json:"amountSats,omitempty" minimum:"1"`
	InFiat
	Description      string `json:"description,omitempty" maxLength:"500" doc:"Shown to the payer"`
	Reference        string `json:"reference,omitempty" maxLength:"200" doc:"Your own, such as an order number"`
	ExpiresInSeconds int64  `json:"expiresInSeconds,omitempty" minimum:"1" doc:"A week at most"`
	InWallet
}

type invoiceLookup struct {
	PaymentHash string `json:"paymentHash"`
	Waiting
	InWallet
}

type invoiceFilter struct {
	Status    invoice.Status `json:"status,omitempty" enum:"OPEN,PAID,EXPIRED,UNKNOWN"`
	Reference string         `json:"reference,omitempty" maxLength:"200"`
	WalletID  string         `json:"walletId,omitempty" doc:"Omit for all wallets"`
	Period
	Paging
}

type invoiceList struct {
	Invoices   []invoice.Invoice `json:"invoices"`
	NextCursor string            `json:"nextCursor,omitempty"`
}

func (r *Registry) invoiceOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: MakeInvoice, Title: "Create an invoice", Tag: "wallets",
			Description: "Create a Lightning invoice that pays into the wallet. Give the payer its bolt11, and keep its paymentHash for wallet_lookup_invoice.",
			Class:       access.Write, Route: "POST /api/wallet/invoices", Created: true, Tool: true,
		}, func(ctx context.Context, caller *access.Caller, in newInvoice) (invoice.Invoice, error) {
			return r.Invoices.Make(ctx, caller, invoice.Request{
				WalletID: in.WalletID, AmountSats: in.AmountSats, Fiat: in.asked(), Description: in.Description,
				Reference: in.Reference, ExpiresInSeconds: in.ExpiresInSeconds,
			})
		}),
		operation(Operation{
			ID: "wallet_lookup_invoice", Title: "Check an incoming invoice", Tag: "wallets",
			Description: "Check an incoming invoice. Only status PAID means paid. Stop asking at EXPIRED. For a payment that you sent, use wallet_payment_status.",
			Class:       access.Read, Route: "GET /api/wallet/invoices/{paymentHash}", Tool: true,
		}, func(ctx context.Context, caller *access.Caller, in invoiceLookup) (invoice.Invoice, error) {
			return r.Invoices.Lookup(ctx, caller, in.WalletID, in.PaymentHash, in.duration())
		}),
		operation(Operation{
			ID: "wallet_list_invoices", Title: "List incoming invoices", Tag: "wallets",
			Description: "List invoices made here or by the user's addresses, newest first. A paid one is dated by its payment.",
			Class:       access.Read, Route: "GET /api/wallet/invoices", Tool: true, OnlyFor: Writers,
		}, func(ctx context.Context, caller *access.Caller, in invoiceFilter) (invoiceList, error) {
			filter := invoice.Filter{WalletID: in.WalletID, Reference: in.Reference, Status: in.Status, From: in.From, Until: in.Until}
			page, err := r.Invoices.List(ctx, caller, filter, in.bounded())
			return invoiceList{items(page), page.Next}, err
		}),
	}
}
