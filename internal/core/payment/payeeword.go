package payment

import (
	"context"
	"slices"
	"sync"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// A wallet may never correct a false failure, and its records outrank the payee's word. That
// word is still reason enough not to pay the same bill by another invoice.

// askPayees asks, once in a call, about the failures of the request's bill that had other invoices.
// It reports whether it asked, since the ledger may then have changed.
func (a *admission) askPayees(ctx context.Context, failed []*ledger.Payment) (asked bool, _ error) {
	unasked := slices.DeleteFunc(slices.Clone(failed), func(old *ledger.Payment) bool {
		_, known := a.payeeSaysPaid[old.Hash]
		canAsk := old.Payee.VerifyURL != "" || old.Payee.OwnWallet()
		return known || !canAsk || old.Hash == a.draft.Hash || !isCallersApp(&a.payer, old.AppID()) || !sameBill(old, &a.draft)
	})
	if unasked = newestOfEach(unasked, hashOf); len(unasked) == 0 {
		return false, nil
	}
	asking, cancel := context.WithTimeout(ctx, confirmTime)
	defer cancel()
	saysPaid := make([]bool, len(unasked))
	var group sync.WaitGroup
	for i, old := range unasked {
		group.Go(func() {
			saysPaid[i] = old.PayeeSaidPaid || a.engine.askPayee(asking, &a.payer.Account.Value, old) != nil
		})
	}
	group.Wait()
	// An invoice that another attempt has paid, or is paying, comes under the rules on that one.
	attempts, err := a.engine.attemptsAt(ctx, &a.draft, unasked)
	if err != nil {
		return false, err
	}
	for i, old := range unasked {
		atHash := atHashesOf(attempts, old)
		said := saysPaid[i] || slices.ContainsFunc(atHash, func(p *ledger.Payment) bool { return p.PayeeSaidPaid })
		paid := said && standingOf(atHash).Answer == nil
		if paid && !old.PayeeSaidPaid { // The payee may not answer the next call.
			if err := a.engine.recordFinding(ctx, ledger.BooksOf(&a.payer.Account.Value, old), old.RequestID, ledger.Finding{PayeeSaidPaid: true}); err != nil {
				return false, err
			}
		}
		a.payeeSaysPaid[old.Hash] = paid
	}
	return true, nil
}

// checkPayeesWord refuses another invoice of a bill that its payee says is paid, unless the request names that failure.
func (f facts) checkPayeesWord() error {
	paid := slices.DeleteFunc(slices.Clone(f.failed), func(old *ledger.Payment) bool {
		return !f.payeeSaysPaid[old.Hash] || !isCallersApp(f.payer, old.AppID()) || isRepeated(old.ID, recentSuccesses(f.payer, f.related))
	})
	// One that another of them repeats has been named already.
	all := slices.Clone(paid)
	paid = slices.DeleteFunc(paid, func(old *ledger.Payment) bool {
		return slices.ContainsFunc(all, func(later *ledger.Payment) bool {
			return later.ID > old.ID && later.Hash != old.Hash && slices.Contains(idsOf(atHashesOf(all, old)), later.RepeatOf)
		})
	})
	if len(paid) == 0 || slices.Contains(idsOf(paid), f.draft.RepeatOf) {
		return nil
	}
	return fault.New(fault.PossibleDuplicate,
		"Payment %[1]s is FAILED, but its payee says that its invoice was paid, so this one was not sent. Ask the owner to check. "+
			"If the user wants to pay a second time, repeat this call with repeatOf: %[1]q.", paid[len(paid)-1].ID).
		Plainly("The payee says that an earlier payment of this bill went through, though your wallet shows it as failed. Nothing was sent. Deny this one, and check with the payee.")
}

// repeatedByNamedFailure gives the payment that the failure named by RepeatOf was to repeat, if its payee says that it did.
func (f facts) repeatedByNamedFailure() []string {
	i := slices.IndexFunc(f.failed, func(old *ledger.Payment) bool { return old.ID == f.draft.RepeatOf && f.payeeSaysPaid[old.Hash] })
	if i < 0 {
		return nil
	}
	return []string{f.failed[i].RepeatOf}
}
