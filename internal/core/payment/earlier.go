package payment

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// findEarlier looks for a payment that already answers the order.
func (a *attempt) findEarlier(ctx context.Context) error {
	if own := a.ledger.payment; own.Exists() {
		if own.Value.Status == AwaitingApproval {
			return a.cancelIfNeedless(ctx)
		}
		a.earlier = &own.Value
		return nil
	}
	if err := a.findByTicket(ctx); err != nil || a.earlier != nil {
		return err
	}
	return a.findByHash(ctx)
}

func (a *attempt) findByTicket(ctx context.Context) error {
	ticket := a.order.ticket
	if ticket == nil {
		return nil
	}
	id, err := ticket.holder()
	if err != nil || id == "" {
		return err
	}
	holder, err := a.consult(ctx, id)
	switch {
	case err != nil:
		return err
	case holder.Status != Failed:
		a.earlier = holder
		return nil
	default:
		// A purchase keeps one challenge, so an earlier payment could not answer for it.
		return a.inheritDoubts(ctx, holder, func(*payment) bool { return ticket.claim.Sealed == nil })
	}
}

func (a *attempt) findByHash(ctx context.Context) error {
	if !a.ledger.hash.Exists() {
		return nil
	}
	holder, err := a.consult(ctx, a.ledger.hash.Value.PaymentID)
	switch {
	case err != nil:
		return err
	case holder.Status == Failed:
		a.draft.Previous = holder.ID
		if holder.EventID == "" {
			a.draft.Previous = holder.Previous
		}
		return a.inheritDoubts(ctx, holder, func(p *payment) bool { return p.Hash == a.draft.Hash })
	case holder.Invoice != a.draft.Invoice:
		return fault.New(fault.Conflict,
			"This account has a payment of a different invoice with the same payment hash. Paying this one could lose the money, so nothing was sent.")
	}
	a.earlier = holder
	if ticket := a.order.ticket; ticket != nil && !a.order.dryRun &&
		holder.ConnectionID == a.draft.ConnectionID && holder.Payee.Name == a.draft.Payee.Name {
		// The ticket must keep giving this answer, not go on to a new invoice.
		return store.Save(ctx, a.engine.Store, ticket.claimFor(holder.ID))
	}
	return nil
}

// consult reads another payment, once in a try. The commit depends on its
// staying as it was read.
func (a *attempt) consult(ctx context.Context, id string) (*payment, error) {
	if id == a.draft.ID {
		return nil, store.ErrConflict // This call's own commit landed in the middle of the read.
	}
	if a.consulted[id] == nil {
		record, err := a.engine.load(ctx, a.draft.AccountID, id)
		if err != nil {
			return nil, err
		}
		a.consulted[id] = record
	}
	return &a.consulted[id].Value, nil
}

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
	asking, cancel := leaving(ctx, 0, recheckTime)
	defer cancel()
	asked := inquire(asking, a.wallet, previous)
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
