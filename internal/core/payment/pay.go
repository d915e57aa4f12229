package payment

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// PayRequest asks for an invoice to be paid.
type PayRequest struct {
	Bolt11 string
	// AmountSats is zero to pay what the invoice asks.
	AmountSats int64
	WalletID   string
	DryRun     bool
}

// PayInvoice pays an invoice, at most once.
//
// Like every way to spend, it may return a Receipt and an error together: the
// FAILED payment, or one that has only a Budget. A payment that may still
// succeed is never an error.
func (e *Engine) PayInvoice(ctx context.Context, caller *access.Caller, request PayRequest) (Receipt, error) {
	o, err := invoiceOrder(request.Bolt11, request.AmountSats)
	if err != nil {
		return Receipt{}, err
	}
	o.walletID, o.dryRun = request.WalletID, request.DryRun
	return e.spend(ctx, caller, o)
}

func invoiceOrder(pasted string, amountSats int64) (order, error) {
	invoice, err := bolt11.Decode(pasted)
	if err != nil {
		return order{}, err
	}
	amount, err := amountOf(amountSats)
	switch {
	case err != nil:
		return order{}, err
	case invoice.Amount == 0 && amount == 0:
		return order{}, fault.New(fault.InvalidArgument, "The invoice names no amount, so amountSats is required.")
	case invoice.Amount == 0:
		return order{invoice: invoice, amount: amount}, nil
	// An invoice for a fraction of a sat is shown, and so agreed to, rounded up.
	case amount != 0 && amountSats != invoice.Amount.SatsUp():
		return order{}, fault.New(fault.InvalidArgument,
			"amountSats is %d, but the invoice is for %d sats. Nothing was sent.", amountSats, invoice.Amount.SatsUp())
	default:
		return order{invoice: invoice, amount: invoice.Amount}, nil
	}
}

func amountOf(sats int64) (msat.Amount, error) {
	amount, err := msat.FromSats(sats)
	if err != nil {
		return 0, fault.New(fault.InvalidArgument, "The amount is out of range: %v.", err)
	}
	return amount, nil
}
