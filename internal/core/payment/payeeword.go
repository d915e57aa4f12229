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
		group.Go(func() { saysPaid[i] = a.engine.askPayee(asking, &a.payer.Account.Value, old) != nil })
	}
	group.Wait()
	// An invoice that another attempt has paid, or is paying, comes under the rules on that one.
	attempts, err := a.engine.attemptsAt(ctx, &a.draft, unasked)
	if err != nil {
		return false, err
	}
	for i, old := range unasked {
		a.payeeSaysPaid[old.Hash] = saysPaid[i] && standingOf(atHashesOf(attempts, old)).Answer == nil
	}
	return true, nil
}

// checkPayeesWord refuses another invoice of a bill that its payee says is paid, unless the request names that failure.
func (f facts) checkPayeesWord() error {
	paid := slices.DeleteFunc(slices.Clone(f.failed), func(old *ledger.Payment) bool {
		return !f.payeeSaysPaid[old.Hash] || !isCallersApp(f.payer, old.AppID()) || isRepeated(old.ID, recentSuccesses(f.payer, f.related))
	})
	if len(paid) == 0 || slices.Contains(idsOf(paid), f.draft.RepeatOf) {
		return nil
	}
	return fault.New(fault.PossibleDuplicate,
		"Payment %[1]s is FAILED, but its payee says that its invoice was paid, so this one was not sent. Ask the owner to check. "+
			"If the user wants to pay a second time, repeat this call with repeatOf: %[1]q.", paid[len(paid)-1].ID)
}
