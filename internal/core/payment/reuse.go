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
	recent, err := e.failuresIn(ctx, caller, o, o.sends[0])
	if err != nil {
		return Request{}, err
	}
	var inDoubt []*ledger.Payment
	for _, failed := range stillWatched(o.failedAtInvoices) {
		inDoubt = append(inDoubt, atHashesOf(o.tried, failed)...)
	}
	reusable := slices.DeleteFunc(slices.Clone(recent), func(p *ledger.Payment) bool { return p.Amount != to.amount && (to.amount != 0 || !to.ordered.Known()) })
	chosen, found := e.retryOf(o, slices.Concat(o.tried, reusable, inDoubt))
	if !found {
		if chosen, err = to.fetch(ctx); err != nil {
			return Request{}, err
		}
	}
	if to.amount == 0 && !to.ordered.Known() {
		recent = nil // Only the link's price tells which are this bill's.
	}

	// Only now are the sats of a send in fiat known, or a link's price.
	if chosen.Payee.FixedPrice || to.ordered.Known() {
		atPrice, err := e.failuresAtPrice(ctx, caller, to, comment, o, chosen)
		if err != nil {
			return Request{}, err
		}
		recent = slices.Concat(atPrice, recent)
		atPrice = slices.DeleteFunc(atPrice, func(p *ledger.Payment) bool {
			return to.amount != 0 && p.Amount > to.amount || o.fixedAmount() != 0 && p.Amount.SatsUp() != o.fixedAmount().SatsUp()
		})
		if retry, found := e.retryOf(o, slices.Concat(atPrice, reusable, inDoubt)); found {
			chosen = retry
		}
	}

	// A key that cannot take another key's invoice waits, since that one might settle too.
	recent = slices.DeleteFunc(recent, func(p *ledger.Payment) bool {
		return p.Hash == chosen.Invoice.PaymentHash || len(atHashesOf(o.tried, p)) > 0
	})
	if len(o.tried) > 0 {
		o.waitsFor, _ = InvoiceToRetry(recent, e.now())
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
	failed, err := e.failuresIn(ctx, caller, o, sends)
	return slices.DeleteFunc(failed, func(p *ledger.Payment) bool {
		return max(p.Amount-priced.Amount, priced.Amount-p.Amount) > max(msat.Sat, priced.Amount/100*priceDriftPercent)
	}), err
}

// failuresIn reads the app's recent failures of a send, oldest first. A call that means
// to pay again gets none whose invoice has since been paid.
func (e *Engine) failuresIn(ctx context.Context, caller *access.Caller, o *Order, sends ledger.SendIndex) ([]*ledger.Payment, error) {
	related := slices.DeleteFunc(sends.Related(e.now()), func(r ledger.Related) bool { return !isCallersApp(caller, r.AppID) })
	if i := slices.IndexFunc(related, func(r ledger.Related) bool { return r.Bearing == ledger.RecentSuccess }); i >= 0 {
		// A success may have paid an invoice that failed before it. A repeat that none has made came after them, whatever the dates.
		paid := recentSuccesses(caller, related)
		related = slices.Concat(related[:i], slices.DeleteFunc(related[i:], func(r ledger.Related) bool {
			return !o.repeats || r.RepeatOf == "" || isRepeated(r.RepeatOf, paid)
		}))
	}
	failed, err := e.loadFailures(ctx, caller.AccountID, related)
	if err != nil || !o.repeats || len(failed) == 0 {
		return failed, err
	}
	attempts, err := e.attemptsAt(ctx, &ledger.Payment{AccountID: caller.AccountID}, failed)
	paid := slices.DeleteFunc(attempts, func(p *ledger.Payment) bool { return p.Status != ledger.Succeeded })
	return slices.DeleteFunc(failed, func(p *ledger.Payment) bool { return p.Status == ledger.Failed && len(atHashesOf(paid, p)) > 0 }), err
}

// checkOtherKeys refuses a key's retry while another key's invoice for the same send is in doubt.
func (f facts) checkOtherKeys() error {
	if f.waitsFor == nil || !slices.ContainsFunc(f.related, func(r ledger.Related) bool {
		return r.PaymentID == f.waitsFor.ID && r.Bearing == ledger.ProvisionalFailure
	}) {
		return nil
	}
	return fault.New(fault.PossibleDuplicate,
		"Payment %s, the same send under another idempotencyKey, has just failed, and its invoice could yet be paid. Nothing was sent. "+
			"Check it with wallet_payment_status, and repeat this call in ten minutes if it is still FAILED.", f.waitsFor.ID).After(f.waitsFor.ResolvedAt.Add(ledger.RepeatWindow).Sub(f.now))
}

// retryOf repeats the last of the failures whose invoice can still be paid.
func (e *Engine) retryOf(o *Order, failures []*ledger.Payment) (_ Request, found bool) {
	failed, invoice := InvoiceToRetry(failures, e.now())
	if invoice == nil {
		return Request{}, false
	}
	payee, madeElsewhere := o.payees[failed.ID]
	if !madeElsewhere {
		payee = failed.Payee
	}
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
