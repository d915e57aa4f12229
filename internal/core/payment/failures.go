package payment

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// A FAILED payment may have paid after all. This file says which ones a request must wait on, and for what.

const (
	// maxLookalikes bounds the failed invoices that one call asks about though nothing shows them to be its bill.
	maxLookalikes = 4
	// maxHashAttempts bounds the failed attempts that the order of a hash keeps.
	maxHashAttempts = 16
)

// withFailedTwins adds to failed the twins that are FAILED but may have paid, and the
// other failures of its bill that the request heeds. changed is one of those that is no longer FAILED.
func (a *admission) withFailedTwins(ctx context.Context, failed []*ledger.Payment) (all []*ledger.Payment, changed *ledger.Payment, _ error) {
	heeded, err := a.heededBefore(ctx)
	if err != nil {
		return nil, nil, err
	}
	heeded, a.repeated = append(heeded, a.heeded()...), nil
	twins, err := a.engine.loadFailures(ctx, a.draft.AccountID, a.books.Related(a.engine.now()), heeded...)
	if i := slices.IndexFunc(twins, func(p *ledger.Payment) bool { return p.Status != ledger.Failed && slices.Contains(heeded, p.ID) }); i >= 0 {
		return nil, twins[i], nil
	}
	var lookalikes []string
	slices.Reverse(twins)
	twins = slices.DeleteFunc(twins, func(twin *ledger.Payment) bool {
		if len(atHashesOf(failed, twin)) > 0 {
			return true
		}
		if sameBill(twin, &a.draft) || twin.WalletPending || slices.Contains(heeded, twin.ID) {
			return false
		}
		if len(lookalikes) < maxLookalikes && !slices.Contains(lookalikes, twin.Hash) {
			lookalikes = append(lookalikes, twin.Hash)
		}
		return !slices.Contains(lookalikes, twin.Hash)
	})
	if err != nil || len(twins) == 0 {
		return failed, nil, err
	}
	// Any attempt at their invoices may be the one that paid.
	attempts, err := a.engine.attemptsAt(ctx, &a.draft, twins)
	for _, p := range attempts {
		isHeeded := slices.ContainsFunc(atHashesOf(twins, p), func(twin *ledger.Payment) bool { return slices.Contains(heeded, twin.ID) })
		if a.approving && isHeeded && p.Status != ledger.Failed && p.ID != a.draft.RepeatOf && (p.Status != ledger.Succeeded || p.ResolvedAt.After(a.draft.CreatedAt)) {
			return nil, p, nil
		}
		if err := a.checkPaidByOtherApp(p, atHashesOf(twins, p)); err != nil {
			return nil, nil, err
		}
	}
	return slices.Concat(failed, endsOfEachKind(append(twins, standingOf(attempts).Failed...))), nil, err
}

// checkPaidByOtherApp refuses another invoice of a bill that the app failed to pay, if p,
// another app's attempt at the failed invoice, has paid or may yet. That app may since have been joined with this one.
func (a *admission) checkPaidByOtherApp(p *ledger.Payment, failedAtHash []*ledger.Payment) error {
	d := &a.draft
	failed := slices.DeleteFunc(failedAtHash, func(old *ledger.Payment) bool {
		return !isCallersApp(&a.payer, old.AppID()) || old.AppID() == p.AppID() || !sameBill(old, d)
	})
	own := idsOf(failed)
	if len(own) == 0 || d.Purchase || p.Status == ledger.Failed {
		return nil
	}
	if p.Status.Unresolved() {
		return errUnresolvedTwin(&a.payer, p.AppID(), p.ID)
	}
	if isCallersApp(&a.payer, p.AppID()) {
		own = append([]string{p.ID}, own...)
	}
	// Once it has been repeated, checkTwins asks for the ID of the repeat.
	paid := recentSuccesses(&a.payer, a.books.Related(a.engine.now()))
	for _, old := range failed {
		if slices.Contains(own, d.RepeatOf) || isRepeated(old.ID, paid) {
			a.repeated = append(a.repeated, old.RepeatOf)
		}
	}
	if slices.ContainsFunc(own, func(id string) bool { return id == d.RepeatOf || isRepeated(id, paid) }) {
		return nil
	}
	return errPaidSinceFailure(own[0])
}

func errPaidSinceFailure(paymentID string) error {
	return fault.New(fault.PossibleDuplicate,
		"The invoice of payment %[1]s, for the same amount and payee, has been paid since it failed, so this one was not sent. "+
			"If the user wants to pay a second time, repeat this call with repeatOf: %[1]q.", paymentID)
}

// heededBefore gives the app's failures that the key's earlier approvals were to make good, if those
// ended unsent. It refuses the request if one has since paid, or may yet.
func (a *admission) heededBefore(ctx context.Context) (failed []string, _ error) {
	if a.request.Order == nil || a.approving {
		return nil, nil
	}
	var heeded []string
	for _, p := range a.request.Order.tried {
		if p.Approval != nil && !p.Sent() {
			heeded = append(heeded, p.Approval.Heeded...)
		}
	}
	earlier, err := a.engine.loadFailures(ctx, a.draft.AccountID, nil, heeded...)
	paid := recentSuccesses(&a.payer, a.books.Related(a.engine.now()))
	for _, p := range earlier {
		switch {
		case !isCallersApp(&a.payer, p.AppID()):
		case p.Status == ledger.Failed:
			failed = append(failed, p.ID)
		case p.Status.Unresolved():
			return nil, errUnresolvedTwin(&a.payer, p.AppID(), p.ID)
		case p.ID != a.draft.RepeatOf && !isRepeated(p.ID, paid):
			return nil, errPaidSinceFailure(p.ID)
		}
	}
	return failed, err
}

func (a *admission) heeded() []string {
	switch {
	case a.approving:
		return a.draft.Approval.Heeded
	case a.request.Order != nil:
		return a.request.Order.othersFailed
	default:
		return nil
	}
}

// loadFailures reads the provisional failures among related payments, and any more, oldest first.
func (e *Engine) loadFailures(ctx context.Context, accountID string, related []ledger.Related, more ...string) ([]*ledger.Payment, error) {
	var paymentIDs []string
	for _, r := range related {
		if r.Bearing == ledger.ProvisionalFailure {
			paymentIDs = append(paymentIDs, r.PaymentID)
		}
	}
	return ledger.LoadAll(ctx, e.Store, accountID, slices.Compact(slices.Sorted(slices.Values(append(paymentIDs, more...)))))
}

// attemptsToKeep picks the failed attempts at a hash that stay in its order, to be
// checked before a retry. The others are still watched, and come back if they paid.
func attemptsToKeep(failed []*ledger.Payment) []*ledger.Payment {
	kept := endsOfEachKind(stillWatched(failed))
	return kept[max(0, len(kept)-maxHashAttempts):]
}

// handledByWallet reports whether the wallet itself said that the payment failed.
func handledByWallet(p *ledger.Payment) bool {
	return p.Basis == ledger.FailedRecord || p.Basis == ledger.WalletRefusal
}

// checkFailed refuses a request while an earlier attempt or a twin, though
// FAILED, could still take the money.
func (f facts) checkFailed(walletID string) error {
	p := f.draft
	for _, old := range f.failed {
		sameRequest := old.WalletID == walletID && old.Invoice == p.Invoice
		switch {
		case old.WalletPending:
			return fault.New(fault.PossibleDuplicate,
				"%s was declared failed, but its wallet still shows it in flight, so this one was not sent. Do not pay another way meanwhile.",
				describeTwin(f.payer, old.AppID(), old.ID))
		// The wallet's records name only the hash, so another amount could not be charged rightly.
		case old.Hash == p.Hash && !handledByWallet(old) && (old.Invoice != p.Invoice || old.Amount != p.Amount):
			return fault.New(fault.Conflict,
				"An earlier payment of this hash may yet go through. Until its wallet confirms the failure, it can be tried again only with the same invoice and amount.")
		case sameRequest || old.Basis.ByOwner():
		case old.Basis == ledger.NoRecord && sameBill(old, p) && f.now.Before(otherWaysOpenAt(old)):
			return fault.New(fault.WalletUnavailable,
				"%s was refused by the relay, which could still deliver it. Nothing was sent. Repeat that call unchanged, or try this one again in ten minutes.",
				describeTwin(f.payer, old.AppID(), old.ID)).After(otherWaysOpenAt(old).Sub(f.now))
		case !f.checks[old.ID] && f.now.Before(old.ResolvedAt.Add(ledger.RepeatWindow)):
			return fault.New(fault.WalletUnavailable,
				"%s failed just now, and its wallet does not answer whether it went through after all. Nothing was sent.",
				describeTwin(f.payer, old.AppID(), old.ID))
		// A payee takes one invoice once, but would take a second.
		case !f.checks[old.ID] && old.Hash != p.Hash && f.stillAsked(old):
			return fault.New(fault.WalletUnavailable,
				"%s failed, and its wallet does not answer whether it went through after all. Nothing was sent. Tell the owner if that wallet stays silent.",
				describeTwin(f.payer, old.AppID(), old.ID))
		}
	}
	return nil
}

// stillAsked reports whether a failure is watched, in a wallet that the owner has not removed.
// A wallet's own refusal leaves no record, so an answer about it is not awaited for long.
func (f facts) stillAsked(failed *ledger.Payment) bool {
	w := f.payer.Account.Value.Wallet(failed.WalletID)
	return !failed.CheckAt.IsZero() && (failed.WithinWatch(f.now) || failed.Basis != ledger.WalletRefusal) && w != nil && !w.Removed()
}

// sameBill reports whether two payments of one amount may be for one thing. Bare
// invoices with no description say too little, since many payees share a node.
func sameBill(a, b *ledger.Payment) bool {
	same := func(x, y string) bool { return x != "" && x == y }
	sameNode := a.Payee.NodeKey == b.Payee.NodeKey || a.Payee.NodeKey == "" || b.Payee.NodeKey == ""
	return a.Hash == b.Hash || same(a.Payee.UntaggedName(), b.Payee.UntaggedName()) ||
		sameNode && (same(a.Description, b.Description) || same(a.DescriptionHash, b.DescriptionHash))
}

// otherWaysOpenAt is when a payment that a relay refused may be retried by
// another invoice or wallet. Not all wallets drop an expired request, so that
// waits until its invoice expires, or a retry would count as a new order.
func otherWaysOpenAt(refused *ledger.Payment) time.Time {
	at := refused.ResolvedAt.Add(ledger.RepeatWindow)
	if invoice, err := bolt11.Decode(refused.Invoice); err == nil && invoice.ExpiresAt().Before(at) {
		return invoice.ExpiresAt()
	}
	return at
}
