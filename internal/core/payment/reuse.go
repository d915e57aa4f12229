package payment

import (
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// A payee settles an invoice only once. So a retry after a failure that may yet
// be corrected pays the same invoice, and not a new one.

// ErrOrderChanged means that another call has changed what Find told of the
// order. Nothing was sent, and the caller is to start again from Find.
var ErrOrderChanged = fault.New(fault.Conflict, "Another call has just tried to pay this. Nothing was sent. Repeat the call.")

func sendsTo(caller *access.Caller, to destination, comment string) ledger.SendIndex {
	return ledger.SendIndexOf(&ledger.Payment{AccountID: caller.AccountID, Payee: ledger.Payee{Name: to.name}, Amount: to.amount, Ordered: to.ordered, Comment: comment})
}

// invoiceFor fetches an invoice, unless the same send has failed: under this key, or just now under another.
func (e *Engine) invoiceFor(ctx context.Context, caller *access.Caller, to destination, standing Standing, sends ledger.SendIndex) (Request, error) {
	if to.isInvoice {
		return to.fetch(ctx)
	}
	related := slices.DeleteFunc(sends.Related(e.now()), func(r ledger.Related) bool { return !isCallersApp(caller, r.AppID) })
	if i := slices.IndexFunc(related, func(r ledger.Related) bool { return r.Bearing == ledger.RecentSuccess }); i >= 0 {
		related = related[:i] // The success may have paid an invoice that failed before it.
	}
	underOtherKeys, err := e.loadFailures(ctx, caller.AccountID, related)
	if err != nil {
		return Request{}, err
	}
	underOtherKeys = slices.DeleteFunc(underOtherKeys, func(p *ledger.Payment) bool { return to.amount != 0 && p.Amount != to.amount })
	standing.Failed = append(underOtherKeys, standing.Failed...)
	failed, invoice := standing.InvoiceToRetry(e.now())
	if invoice == nil {
		return to.fetch(ctx)
	}
	payee := failed.Payee
	payee.Remembered = false
	return Request{Invoice: invoice, Amount: failed.Amount, Payee: payee}, nil
}

// checkInvoiceChoice refuses a request whose invoice was chosen before an attempt
// with another invoice failed, as when two calls overlap.
func (a *admission) checkInvoiceChoice(failed []*ledger.Payment) error {
	o := a.request.Order
	if o == nil || o.foundVersions == nil {
		return nil
	}
	changed := !slices.Equal(o.versions(), o.foundVersions) || o.sends != nil && a.books.ChangedSince(*o.sends)
	if changed && len(atHashesOf(failed, &a.draft)) < len(failed) {
		return ErrOrderChanged
	}
	return nil
}

func (o *Order) versions() (versions []store.Version) {
	for _, record := range o.records {
		versions = append(versions, record.Version)
	}
	return versions
}
