package payment

import (
	"context"
	"strings"
	"sync"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Status returns a payment, rechecked. An app sees only its own.
func (e *Engine) Status(ctx context.Context, caller *access.Caller, paymentID string) (Receipt, error) {
	p, err := ledger.Load(ctx, e.Store, caller.AccountID, cleanID(paymentID))
	if err != nil {
		return Receipt{}, err
	}
	if caller.Via == access.OAuth && !isCallersApp(caller, p.AppID()) {
		return Receipt{}, ledger.ErrNoSuchPayment
	}
	p = e.recheck(ctx, &caller.Account.Value, p)
	budget, err := e.Budget(ctx, caller)
	if err != nil {
		return Receipt{}, err
	}
	return e.receipt(p, budget), nil
}

func cleanID(pasted string) string { return strings.ToLower(strings.TrimSpace(pasted)) }

// Listing is a page of payments, newest first.
type Listing struct {
	Payments   []Receipt      `json:"payments"`
	Budget     *ledger.Budget `json:"budget,omitempty"`
	NextCursor string         `json:"nextCursor,omitempty"`
}

// List returns an app's payments, or the account's for any other caller.
// It rechecks those that are unresolved or have just failed, as far as its time allows.
func (e *Engine) List(ctx context.Context, caller *access.Caller, paging store.Paging) (Listing, error) {
	query := ledger.Query{Paging: paging}
	if caller.Via == access.OAuth {
		query.AppIDs = caller.Connection.Value.AppIDs()
	}
	page, err := ledger.Find(ctx, e.Store, caller.AccountID, query)
	if err != nil {
		return Listing{}, err
	}

	var checks sync.WaitGroup
	started := 0
	for i, p := range page.Items {
		justFailed := p.Status == ledger.Failed && e.now().Before(p.ResolvedAt.Add(ledger.RepeatWindow))
		if (p.Status.Unresolved() || p.Basis.ByOwner() || justFailed) && e.worthChecking(p) && started < maxUnresolved {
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
