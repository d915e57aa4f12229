package payment

import (
	"context"
	"errors"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// A payee settles an invoice only once. So a retry after a failure that may yet
// be corrected pays the same invoice, and not a new one.

const (
	maxOrderRuns = 4
	// priceDriftPercent is how far a link's fixed price may move for one bill.
	priceDriftPercent = 2
)

// ErrOrderChanged means that another call has changed what Find told of the
// order. Nothing was sent, and the caller is to start again from Find.
var ErrOrderChanged = fault.New(fault.Conflict, "Another call has just tried to pay this. Nothing was sent. Repeat the call.")

func sendsTo(caller *access.Caller, to destination, comment string) ledger.SendIndex {
	return ledger.SendIndexOf(&ledger.Payment{AccountID: caller.AccountID, Payee: ledger.Payee{Name: to.name}, Amount: to.amount, Ordered: to.ordered, Comment: comment})
}

// RestartIfChanged runs a call that starts with Find again, a few times at most, while it gives ErrOrderChanged.
func RestartIfChanged[T any](call func() (T, error)) (result T, err error) {
	for range maxOrderRuns {
		if result, err = call(); !errors.Is(err, ErrOrderChanged) {
			break
		}
	}
	return result, err
}

// invoiceFor fetches an invoice, unless the same send has failed: under this key, or just now under another.
func (e *Engine) invoiceFor(ctx context.Context, caller *access.Caller, to destination, comment string, o *Order, standing Standing) (Request, error) {
	if to.isInvoice {
		return to.fetch(ctx)
	}
	sameAmount := func(p *ledger.Payment) bool { return p.Amount == to.amount || to.amount == 0 && to.ordered.Known() }
	if retry, err := e.retryOf(ctx, caller, o.sends[0], standing, sameAmount); err != nil || retry.Invoice != nil {
		return retry, err
	}
	fetched, err := to.fetch(ctx)
	if err != nil || !fetched.Payee.FixedPrice && !to.ordered.Known() {
		return fetched, err
	}

	// Only now are the sats of a send in fiat known, or a link's price. If that has moved far, it is for another bill.
	inSats := destination{name: to.name}
	if !fetched.Payee.FixedPrice {
		inSats.amount = fetched.Amount
	}
	sends := sendsTo(caller, inSats, comment)
	if err := store.Load(ctx, e.Store, sends); err != nil {
		return Request{}, err
	}
	o.sends = append(o.sends, sends)
	samePrice := func(p *ledger.Payment) bool {
		if fixed := o.fixedAmount(); fixed != 0 {
			return p.Amount.SatsUp() == fixed.SatsUp()
		}
		moved := max(p.Amount-fetched.Amount, fetched.Amount-p.Amount)
		return moved <= max(msat.Sat, fetched.Amount/100*priceDriftPercent) && (to.amount == 0 || p.Amount <= to.amount)
	}
	if retry, err := e.retryOf(ctx, caller, sends, Standing{}, samePrice); err != nil || retry.Invoice != nil {
		return retry, err
	}
	return fetched, nil
}

// retryOf repeats a failure that can still be paid: one of standing that was sent, else one of the
// app's in sends that fits, else one that was not sent. The result has no Invoice if there is none.
func (e *Engine) retryOf(ctx context.Context, caller *access.Caller, sends ledger.SendIndex, standing Standing, fits func(*ledger.Payment) bool) (Request, error) {
	related := slices.DeleteFunc(sends.Related(e.now()), func(r ledger.Related) bool { return !isCallersApp(caller, r.AppID) })
	if i := slices.IndexFunc(related, func(r ledger.Related) bool { return r.Bearing == ledger.RecentSuccess }); i >= 0 {
		related = related[:i] // The success may have paid an invoice that failed before it.
	}
	underOtherKeys, err := e.loadFailures(ctx, caller.AccountID, related)
	underOtherKeys = slices.DeleteFunc(underOtherKeys, func(p *ledger.Payment) bool { return !fits(p) })
	unsent := slices.DeleteFunc(slices.Clone(standing.Failed), (*ledger.Payment).Sent)
	sent := slices.DeleteFunc(slices.Clone(standing.Failed), func(p *ledger.Payment) bool { return !p.Sent() })
	standing.Failed = slices.Concat(unsent, underOtherKeys, sent)
	failed, invoice := standing.InvoiceToRetry(e.now())
	if err != nil || invoice == nil {
		return Request{}, err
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
	changed := !slices.Equal(o.versions(), o.foundVersions) || slices.ContainsFunc(o.sends, a.books.ChangedSince)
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
