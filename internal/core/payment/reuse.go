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
func (e *Engine) invoiceFor(ctx context.Context, caller *access.Caller, to destination, comment string, o *Order) (Request, error) {
	if to.isInvoice {
		return to.fetch(ctx)
	}
	sameAmount := func(p *ledger.Payment) bool { return p.Amount == to.amount || to.amount == 0 && to.ordered.Known() }
	others, err := e.failuresIn(ctx, caller, o.sends[0], sameAmount)
	if err != nil {
		return Request{}, err
	}
	inDoubt := atHashesOf(o.tried, stillWatched(o.failedAtInvoices)...)
	chosen, found := e.retryOf(slices.Concat(o.tried, others, inDoubt))
	if !found {
		if chosen, err = to.fetch(ctx); err != nil {
			return Request{}, err
		}
	}

	// Only now are the sats of a send in fiat known, or a link's price.
	if chosen.Payee.FixedPrice || to.ordered.Known() {
		more, err := e.failuresAtPrice(ctx, caller, to, comment, o, chosen)
		if err != nil {
			return Request{}, err
		}
		others = append(more, others...)
		if retry, found := e.retryOf(slices.Concat(others, inDoubt)); found {
			chosen = retry
		}
	}

	// Whichever of two such invoices were paid, the other might settle too.
	_, ownInDoubt := e.retryOf(inDoubt)
	others = slices.DeleteFunc(others, func(p *ledger.Payment) bool { return len(atHashesOf(inDoubt, p)) > 0 })
	if _, otherInDoubt := e.retryOf(others); ownInDoubt && otherInDoubt {
		return Request{}, fault.New(fault.PossibleDuplicate,
			"The same send has just failed under another idempotencyKey, by another invoice that could yet be paid. Repeat that call, or this one in ten minutes.").After(ledger.RepeatWindow)
	}
	return chosen, nil
}

// failuresAtPrice is failuresIn for the sats of an invoice. A fixed price that has moved far is another bill's.
func (e *Engine) failuresAtPrice(ctx context.Context, caller *access.Caller, to destination, comment string, o *Order, priced Request) ([]*ledger.Payment, error) {
	inSats := destination{name: to.name}
	if !priced.Payee.FixedPrice {
		inSats.amount = priced.Amount
	}
	sends := sendsTo(caller, inSats, comment)
	if err := store.Load(ctx, e.Store, sends); err != nil {
		return nil, err
	}
	o.sends = append(o.sends, sends)
	return e.failuresIn(ctx, caller, sends, func(p *ledger.Payment) bool {
		if fixed := o.fixedAmount(); fixed != 0 {
			return p.Amount.SatsUp() == fixed.SatsUp()
		}
		moved := max(p.Amount-priced.Amount, priced.Amount-p.Amount)
		return moved <= max(msat.Sat, priced.Amount/100*priceDriftPercent) && (to.amount == 0 || p.Amount <= to.amount)
	})
}

// failuresIn reads the app's recent failures of a send that fit, oldest first.
func (e *Engine) failuresIn(ctx context.Context, caller *access.Caller, sends ledger.SendIndex, fits func(*ledger.Payment) bool) ([]*ledger.Payment, error) {
	related := slices.DeleteFunc(sends.Related(e.now()), func(r ledger.Related) bool { return !isCallersApp(caller, r.AppID) })
	if i := slices.IndexFunc(related, func(r ledger.Related) bool { return r.Bearing == ledger.RecentSuccess }); i >= 0 {
		related = related[:i] // The success may have paid an invoice that failed before it.
	}
	failed, err := e.loadFailures(ctx, caller.AccountID, related)
	return slices.DeleteFunc(failed, func(p *ledger.Payment) bool { return !fits(p) }), err
}

// retryOf repeats the last of the failures whose invoice can still be paid.
func (e *Engine) retryOf(failures []*ledger.Payment) (_ Request, found bool) {
	failed, invoice := Standing{Failed: failures}.InvoiceToRetry(e.now())
	if invoice == nil {
		return Request{}, false
	}
	payee := failed.Payee
	payee.Remembered = false
	return Request{Invoice: invoice, Amount: failed.Amount, Payee: payee}, true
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
