package payment

import (
	"context"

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
	a.draft.Doubted = nil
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
	}
	if err := a.inheritDoubts(ctx, holder, ticket.vouchesFor); err != nil || a.earlier == nil {
		return err
	}
	return a.handBack(ctx)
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
		return store.Save(ctx, a.engine.Store, a.claimTicket(holder))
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
