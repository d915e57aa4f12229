package payment

import (
	"cmp"
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// A send in fiat is named by its fiat amount. Its first attempt fixes the sats,
// which the order then keeps.

// destinationAsOrdered is destination for a send that may be in fiat. Such a one
// has no amount and no fetch until its order has been read.
func (e *Engine) destinationAsOrdered(caller *access.Caller, request SendRequest) (destination, error) {
	fiat, err := request.Fiat.Parse(request.AmountSats)
	if err != nil {
		return destination{}, nothingSent(err)
	}
	if !fiat.Known() {
		return e.destination(caller, request)
	}
	text, _ := pasted.Destination(request.To)
	if invoice, err := bolt11.Decode(text); err == nil && invoice.Amount != 0 {
		return destination{}, fault.New(fault.InvalidArgument,
			"The invoice names its own amount, %d sats. Leave out fiatAmount and currency. Nothing was sent.", invoice.Amount.SatsUp())
	}
	request.AmountSats = 1 // The name is the same at any amount.
	to, err := e.destination(caller, request)
	return destination{name: to.name, isInvoice: to.isInvoice, ordered: fiat}, err
}

// amountAsOrdered is the amount that every repeat of a key must give.
func (d destination) amountAsOrdered() any {
	if d.ordered.Known() {
		return d.ordered
	}
	return int64(d.amount)
}

// fetchInSats gets the invoice of a send in fiat: for the order's sats, or else at today's price.
func (e *Engine) fetchInSats(ctx context.Context, caller *access.Caller, request SendRequest, fiat price.Money, order *Order) (_ Request, err error) {
	if request.AmountSats = order.fixedAmount().SatsUp(); request.AmountSats == 0 {
		request.AmountSats, err = e.Prices.Sats(ctx, caller.AccountID, fiat)
	}
	if err != nil {
		return Request{}, err
	}
	to, err := e.destination(caller, request)
	if err != nil {
		return Request{}, err
	}
	return to.fetch(ctx)
}

// checkWithoutPrice looks for an earlier payment of a send that found no price.
// That comes first, since PRICE_UNAVAILABLE suggests paying in sats.
func (e *Engine) checkWithoutPrice(ctx context.Context, caller *access.Caller, to destination, request SendRequest, order *Order) error {
	a := e.newAdmission(caller, Request{Order: order}, ledger.Payment{
		AccountID: caller.AccountID, ConnectionID: caller.ConnectionID,
		Payee: ledger.Payee{Name: to.name}, Ordered: to.ordered, Comment: request.Comment, RepeatOf: cleanID(request.RepeatOf),
	})
	f := facts{payer: caller, draft: &a.draft, checks: a.checks}
	for asked := true; asked; {
		err := a.books.LoadForNew(ctx, e.Store, order.loadables()...)
		if err != nil {
			return notRecorded(err)
		}
		if len(order.matching()) > 0 {
			return ErrOrderChanged // It was made while this call waited.
		}
		if f.failed, _, err = a.withFailedTwins(ctx, nil); err != nil {
			return notRecorded(err)
		}
		if asked, err = e.checkFailures(ctx, &caller.Account.Value, a.checks, f.failed); err != nil {
			return notRecorded(err)
		}
	}
	f.now, f.related, f.repeated = e.now(), a.books.Related(e.now()), a.repeated
	if twin := f.find(ledger.Sending, anyApp); twin != nil {
		return errUnresolvedTwin(caller, twin.AppID, twin.PaymentID)
	}
	return cmp.Or(f.checkFailed(""), f.checkTwins())
}

// fixedAmount is zero unless the order is in fiat and has had an attempt.
func (o *Order) fixedAmount() msat.Amount { return o.Record.Value.Amount }
