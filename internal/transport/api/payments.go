package api

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/payment"
)

// Spending is the arguments that every spend operation has.
type Spending struct {
	InWallet
	Memo   string `json:"memo,omitempty" maxLength:"500" doc:"Why you pay. Only the owner sees it"`
	DryRun bool   `json:"dryRun,omitempty" doc:"Only estimate"`
}

// Repeating lets a call make a payment again on purpose.
type Repeating struct {
	RepeatOf string `json:"repeatOf,omitempty" doc:"The paymentId from POSSIBLE_DUPLICATE, only if the user wants to pay twice"`
}

func (s Spending) options(repeating Repeating) payment.Options {
	return payment.Options{WalletID: s.WalletID, DryRun: s.DryRun, Memo: s.Memo, RepeatOf: repeating.RepeatOf}
}

type invoicePayment struct {
	Bolt11     string `json:"bolt11" doc:"The invoice, unchanged"`
	AmountSats int64  `json:"amountSats,omitempty" minimum:"1" doc:"Only if the invoice names none"`
	Spending
	Repeating
}

func (r *Registry) payInvoiceOperation() *Operation {
	return operation(Operation{
		ID: "wallet_pay_invoice", Title: "Pay an invoice", Tag: "payments",
		Description: "Pay a Lightning invoice now. This cannot be undone. The same invoice is never paid twice, so repeating the call is safe. " +
			"Only status SUCCEEDED means paid. After PENDING, UNKNOWN or AWAITING_APPROVAL, do not pay another way: use wallet_payment_status.",
		Class: access.Spend, Route: "POST /api/payments", Tool: true, OpenWorld: true,
	}, func(ctx context.Context, caller *access.Caller, in invoicePayment) (payment.Receipt, error) {
		return r.Payments.PayInvoice(ctx, caller, payment.InvoiceRequest{Options: in.options(in.Repeating), Bolt11: in.Bolt11, AmountSats: in.AmountSats})
	})
}

type sending struct {
	To             string `json:"to" doc:"A lightning address, invoice, LNURL or bitcoin: URI, or the ID of another of the user's wallets"`
	IdempotencyKey string `json:"idempotencyKey" minLength:"1" doc:"New and random for each payment that the user wants. Keep it for any retry: after no answer, or FAILED"`
	AmountSats     int64  `json:"amountSats,omitempty" minimum:"1" doc:"Required unless fiatAmount, the invoice or the link gives it"`
	InFiat
	Comment string `json:"comment,omitempty" maxLength:"500" doc:"For the payee of an address"`
	Yes     bool   `json:"yes,omitempty" doc:"True to pay. Set it only if the user asked for this payee and amount"`
	Spending
	Repeating
}

func (r *Registry) sendOperation() *Operation {
	return operation(Operation{
		ID: "wallet_send", Title: "Send sats", Tag: "payments",
		Description: "Send sats, or an amount in dollars or another currency. This cannot be undone. Without yes: true it only estimates. " +
			"Only status SUCCEEDED means paid. After PENDING, UNKNOWN or AWAITING_APPROVAL, do not send with a new key: use wallet_payment_status.",
		Class: access.Spend, Route: "POST /api/payments/send", Tool: true, OpenWorld: true,
	}, func(ctx context.Context, caller *access.Caller, in sending) (payment.Receipt, error) {
		return r.Payments.Send(ctx, caller, payment.SendRequest{
			To: in.To, IdempotencyKey: in.IdempotencyKey, AmountSats: in.AmountSats, Fiat: in.asked(), Comment: in.Comment,
			Options: in.options(in.Repeating), Yes: in.Yes,
		})
	})
}

// OfPayment names a payment.
type OfPayment struct {
	PaymentID string `json:"paymentId"`
}

type paymentLookup struct {
	OfPayment
	Waiting
}

func (r *Registry) paymentOperations() []*Operation {
	return append([]*Operation{
		operation(Operation{
			ID: "wallet_payment_status", Title: "Check a payment", Tag: "payments",
			Description: "Get a payment that you made, checked again with the wallet. It sends nothing, so it is safe to repeat.",
			Class:       access.Read, Route: "GET /api/payments/{paymentId}", Tool: true,
		}, func(ctx context.Context, caller *access.Caller, in paymentLookup) (payment.Receipt, error) {
			return r.Payments.AwaitStatus(ctx, caller, in.PaymentID, in.duration())
		}),
		operation(Operation{
			ID: "wallet_list_payments", Title: "List payments", Tag: "payments",
			Description: "List this connection's payments, newest first, with totals and your budget. Look here if you may have paid already.",
			Class:       access.Read, Route: "GET /api/payments", Tool: true,
		}, func(ctx context.Context, caller *access.Caller, in PaymentSelection) (payment.Listing, error) {
			return r.Payments.List(ctx, caller, in.filter())
		}),
		operation(Operation{
			ID: "wallet_get_policies", Title: "Get the spending rules", Tag: "payments",
			Description: "Get your budget and every rule that binds your payments. Only the owner can change them. Never split or reroute a refused payment.",
			Class:       access.Read, Route: "GET /api/wallet/policies", Tool: true,
		}, func(ctx context.Context, caller *access.Caller, _ none) (payment.Policies, error) {
			return r.Payments.Policies(ctx, caller)
		}),
		r.fetchOperation(),
	}, r.ledgerOperations()...)
}
