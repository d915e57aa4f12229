package payment

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// lookBack asks the wallet about a hash that was tried before. The failed
// attempt may have been paid after all; and if not, its record must never be
// taken for the failure of the new one.
func (a *attempt) lookBack(ctx context.Context) error {
	e := a.engine
	previous, err := a.consult(ctx, a.draft.Previous)
	if err != nil {
		return err
	}

	// Wallets date records to the second, so the new one must fall in a later one.
	time.Sleep(min(time.Second, previous.ResolvedAt.Add(time.Second).Sub(e.now())))
	asked, done := a.rechecked[previous.ID]
	if !done || previous.WalletID != a.draft.WalletID {
		asking, cancel := leaving(ctx, 0, recheckTime)
		defer cancel()
		asked = inquire(asking, a.wallet, previous)
	}
	if v := asked.found.verdict(previous); v.status == Succeeded {
		if err := e.conclude(ctx, ledgerOf(previous), previous.EventID, v); err != nil {
			return err
		}
		return store.ErrConflict // Decide again, from the ledger as it is now.
	}

	a.lookedBackAt, a.draft.OldRecordAt = previous.ID, asked.found.newest()
	if !asked.conclusive() {
		// There may be a record, and the wallet's clock may be ahead.
		a.draft.OldRecordAt = previous.ResolvedAt.Add(historyMargin)
	}
	return nil
}
