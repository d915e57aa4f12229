package payment

import (
	"cmp"
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// findEarlier looks for a payment that already answers the order.
func (a *attempt) findEarlier(ctx context.Context) error {
	if own := a.ledger.payment; own.Exists() {
		if own.Value.Status != AwaitingApproval {
			a.earlier = &own.Value
		}
		return nil
	}

	ticket := a.order.ticket
	if ticket != nil {
		holder, err := ticket.holder()
		if err != nil {
			return err
		}
		for _, id := range append([]string{holder}, ticket.record.Value.Doubted...) {
			if _, err := a.weigh(ctx, id); err != nil || a.earlier != nil {
				return err
			}
		}
	}

	holder, err := a.weigh(ctx, a.ledger.hash.Value.PaymentID)
	switch {
	case err != nil || holder == nil:
		return err
	case holder.Status == Failed && holder.EventID == "":
		a.draft.Previous = holder.Previous
	case holder.Status == Failed:
		a.draft.Previous = holder.ID
	case holder.Invoice != a.draft.Invoice:
		return fault.New(fault.Conflict,
			"This account has a payment of a different invoice with the same payment hash. Paying this one could lose the money, so nothing was sent.")
	case ticket != nil && !a.order.dryRun && holder.ConnectionID == a.draft.ConnectionID && holder.Payee.Name == a.draft.Payee.Name:
		// The ticket must keep giving this answer, not go on to a new invoice.
		return store.Save(ctx, a.engine.Store, ticket.claimFor(holder.ID, a.superseded))
	}
	return nil
}

// weigh reads the payment that holds a claim. It answers the order unless it is
// FAILED, and then the commit depends on its staying so.
func (a *attempt) weigh(ctx context.Context, id string) (*payment, error) {
	if id == "" {
		return nil, nil //nolint:nilnil // Nobody holds the claim.
	}
	if id == a.draft.ID {
		return nil, store.ErrConflict // This call's own commit landed in the middle of the read.
	}
	record, err := a.engine.load(ctx, a.draft.AccountID, id)
	if err != nil {
		return nil, err
	}
	if record.Value.Status == Failed {
		if a.superseded == nil {
			a.superseded = map[string]*store.Record[payment]{}
		}
		// Two reads of one payment: the commit must check the first.
		a.superseded[id] = cmp.Or(a.superseded[id], record)
	} else {
		a.earlier = &record.Value
	}
	return &record.Value, nil
}

// lookBack asks the wallet about a hash that was tried before. The failed
// attempt may have been paid after all; and if not, its record must never be
// taken for the failure of the new one.
func (a *attempt) lookBack(ctx context.Context) error {
	e := a.engine
	record, err := e.load(ctx, a.draft.AccountID, a.draft.Previous)
	if err != nil {
		return err
	}
	previous := &record.Value

	// Wallets date records to the second, so the new one must fall in a later one.
	time.Sleep(min(time.Second, previous.ResolvedAt.Add(time.Second).Sub(e.now())))
	asking, cancel := leaving(ctx, 0, recheckTime)
	defer cancel()
	asked := inquire(asking, a.wallet, previous)
	v := asked.found.verdict(previous)
	if v.status != Succeeded && previous.ByOwner && previous.WalletID != a.draft.WalletID {
		itsWallet, _ := e.openWalletOf(&a.payer.Account.Value, previous) // Without it, the owner's word stands.
		v, _ = e.investigate(asking, itsWallet, previous)
	}
	if v.status == Succeeded {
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
