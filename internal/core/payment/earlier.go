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
		id, err := ticket.holder()
		if err == nil {
			_, err = a.weigh(ctx, id)
		}
		if err != nil || a.earlier != nil {
			return err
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
	case ticket != nil && !a.order.dryRun && holder.ConnectionID == a.draft.ConnectionID && holder.Payee.Domain == a.draft.Payee.Domain:
		// The ticket must keep giving this answer, not go on to a new invoice.
		return store.Save(ctx, a.engine.Store, ticket.claimFor(holder.ID))
	}
	return nil
}

// weigh reads the payment that holds a claim. It answers the order unless it is
// FAILED, and then the commit depends on its staying so.
func (a *attempt) weigh(ctx context.Context, id string) (*payment, error) {
	if id == "" {
		return nil, nil //nolint:nilnil // Nobody holds the claim.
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
	found, err := inquire(asking, a.wallet, previous)
	if err != nil {
		return nothingSent(err)
	}
	if v := found.verdict(previous); v.status == Succeeded && previous.WalletID == a.draft.WalletID {
		if err := e.conclude(ctx, ledgerOf(previous), previous.EventID, v); err != nil {
			return err
		}
		return store.ErrConflict // Decide again, from the ledger as it is now.
	}
	a.draft.OldRecordAt = found.newest()
	return nil
}
