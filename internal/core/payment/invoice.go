package payment

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// InvoiceRequest asks for an invoice to be paid.
type InvoiceRequest struct {
	Options
	Bolt11 string
	// AmountSats is zero to pay what the invoice asks.
	AmountSats int64
}

// PayInvoice pays an invoice, at most once. Its results are those of Pay.
func (e *Engine) PayInvoice(ctx context.Context, caller *access.Caller, asked InvoiceRequest) (Receipt, error) {
	request, err := requestForInvoice(asked.Bolt11, asked.AmountSats)
	if err != nil {
		return Receipt{}, err
	}
	request.Options = asked.Options
	return e.Pay(ctx, caller, request)
}

func requestForInvoice(pasted string, amountSats int64) (Request, error) {
	invoice, err := bolt11.Decode(pasted)
	if err != nil {
		return Request{}, err
	}
	amount, err := msat.FromSats(amountSats)
	switch {
	case err != nil:
		return Request{}, fault.New(fault.InvalidArgument, "The amount is out of range: %v.", err)
	case invoice.Amount == 0 && amount == 0:
		return Request{}, fault.New(fault.InvalidArgument, "The invoice names no amount, so amountSats is required.")
	case invoice.Amount == 0:
		return Request{Invoice: invoice, Amount: amount}, nil
	// An invoice for a fraction of a sat is shown, and so agreed to, rounded up.
	case amount != 0 && amountSats != invoice.Amount.SatsUp():
		return Request{}, fault.New(fault.InvalidArgument,
			"amountSats is %d, but the invoice is for %d sats. Nothing was sent.", amountSats, invoice.Amount.SatsUp())
	default:
		return Request{Invoice: invoice, Amount: invoice.Amount}, nil
	}
}

// These two bound what remembering invoices stores for an account.
const longestSourceMemory = 24 * time.Hour

var sourceLimit = ratelimit.Limit{Count: 600, Per: time.Hour}

// FetchedInvoice is an invoice that Satchel got from an address for a caller.
type FetchedInvoice struct {
	Address, Bolt11, VerifyURL, Comment string
	SuccessAction                       *lnurl.SuccessAction
	FixedPrice                          bool
}

// RememberSource notes which address gave an invoice to an app,
// so that any app's paying the bare invoice counts as a send to that address.
func (e *Engine) RememberSource(ctx context.Context, caller *access.Caller, fetched FetchedInvoice) error {
	if caller.ConnectionID == "" {
		return nil
	}
	target, err := lnurl.Parse(fetched.Address)
	if err != nil {
		return err
	}
	invoice, err := bolt11.Decode(fetched.Bolt11)
	if err != nil {
		return err
	}
	comment, err := wallet.CheckText("comment", fetched.Comment)
	if err != nil {
		return err
	}
	// Apps that cannot spend have a share of their own, so that they cannot use up the others'.
	share := fmt.Sprintf("invoice-source#%s#%t", caller.AccountID, caller.Connection.Value.Has(connection.Spend))
	if err := e.Limiter.Take(ctx, share, 1, sourceLimit); err != nil {
		return err
	}

	now, minted := e.now(), lnurl.Minted{VerifyURL: fetched.VerifyURL, SuccessAction: fetched.SuccessAction, FixedPrice: fetched.FixedPrice}
	source := &ledger.Source{
		Invoice: ledger.Digest(invoice.Text), Payee: payeeAt(target, minted), Comment: comment,
		KeepUntil: now.Add(min(invoice.ExpiresAt().Sub(now), longestSourceMemory)),
	}
	source.Payee.NodeKey, source.Payee.Remembered = invoice.Payee, true
	order := ledger.HashOrderAt(caller.AccountID, invoice.PaymentHash)
	return store.Retry(ctx, func() error {
		if err := store.Load(ctx, e.Store, order); err != nil || order.Exists() {
			return err
		}
		order.Value.Source = source
		return store.Save(ctx, e.Store, order.Put())
	})
}

// adoptPayee makes a bare invoice a send, if the app's own failed send had that invoice.
func (a *admission) adoptPayee(failed []*ledger.Payment) (adopted bool) {
	i := slices.IndexFunc(failed, func(p *ledger.Payment) bool {
		return p.Invoice == a.draft.Invoice && p.Payee.Name != "" && !p.Purchase && isCallersApp(&a.payer, p.AppID())
	})
	if i < 0 || a.draft.Payee.Name != "" || a.approving || a.commitUncertain {
		return false
	}
	a.draft.Ordered = cmp.Or(a.draft.Ordered, failed[i].Ordered)
	a.countAsSend(failed[i].Payee, failed[i].Comment)
	return true
}

// countAsSend gives the draft other indexes, so the books must be read again.
func (a *admission) countAsSend(to ledger.Payee, comment string) {
	to.Remembered = true
	a.draft.Payee, a.draft.Comment = to, comment
	a.books = ledger.BooksOf(&a.payer.Account.Value, &a.draft, a.payer.Connection.Value.AppIDs()...)
}
