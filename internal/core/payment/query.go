package payment

import (
	"context"
	"strings"
	"sync"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Status returns a payment, rechecked. A connection sees only its own.
func (e *Engine) Status(ctx context.Context, caller *access.Caller, paymentID string) (Receipt, error) {
	record, err := e.load(ctx, caller.AccountID, strings.ToLower(strings.TrimSpace(paymentID)))
	if err != nil {
		return Receipt{}, err
	}
	if caller.Via == access.OAuth && record.Value.ConnectionID != caller.ConnectionID {
		return Receipt{}, errNoSuchPayment
	}
	p := e.recheck(ctx, &caller.Account.Value, &record.Value)
	budget, err := e.Budget(ctx, caller)
	if err != nil {
		return Receipt{}, err
	}
	return e.receipt(p, budget), nil
}

// Listing is a page of payments, newest first.
type Listing struct {
	Payments   []Receipt `json:"payments"`
	Budget     *Budget   `json:"budget,omitempty"`
	NextCursor string    `json:"nextCursor,omitempty"`
}

// List returns a connection's payments, or the account's for any other caller.
// It rechecks those that are unresolved, as far as its time allows.
func (e *Engine) List(ctx context.Context, caller *access.Caller, paging store.Paging) (Listing, error) {
	page, err := e.find(ctx, caller.AccountID, Filter{ConnectionID: caller.ConnectionID, Paging: paging})
	if err != nil {
		return Listing{}, err
	}

	var checks sync.WaitGroup
	started := 0
	for i, p := range page.Items {
		// Some wallets never give a preimage, so a list does not ask for one.
		if p.Status != Succeeded && e.worthChecking(p) && started < maxUnresolved {
			started++
			checks.Go(func() { page.Items[i] = e.recheck(ctx, &caller.Account.Value, p) })
		}
	}
	checks.Wait()

	listing := Listing{Payments: make([]Receipt, len(page.Items)), NextCursor: page.Next}
	for i, p := range page.Items {
		listing.Payments[i] = e.receipt(p, nil)
	}
	listing.Budget, err = e.Budget(ctx, caller)
	return listing, err
}
