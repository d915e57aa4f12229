package payment

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
)

// Status returns a payment, rechecked. An app sees only its own.
func (e *Engine) Status(ctx context.Context, caller *access.Caller, paymentID string) (Receipt, error) {
	return e.AwaitStatus(ctx, caller, paymentID, 0)
}

// AwaitStatus is Status that waits up to wait for news of an unresolved payment.
func (e *Engine) AwaitStatus(ctx context.Context, caller *access.Caller, paymentID string, wait time.Duration) (Receipt, error) {
	p, err := ledger.Load(ctx, e.Store, caller.AccountID, cleanID(paymentID))
	if err != nil {
		return Receipt{}, err
	}
	if caller.Via == access.OAuth && !isCallersApp(caller, p.AppID()) {
		return Receipt{}, ledger.ErrNoSuchPayment
	}
	if wait == 0 {
		p = e.recheck(ctx, &caller.Account.Value, p)
	} else if p, err = e.awaitNews(ctx, &caller.Account.Value, p, wait); err != nil {
		return Receipt{}, err
	}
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
	Totals     Totals         `json:"totals" doc:"Of the whole range, not this page: what was paid, or else the payments of the status asked for"`
	Budget     *ledger.Budget `json:"budget,omitempty"`
	NextCursor string         `json:"nextCursor,omitempty"`
}

// Totals sum payments in millisats, and round up once.
type Totals struct {
	Count      int   `json:"count"`
	AmountSats int64 `json:"amountSats"`
	FeesSats   int64 `json:"feesSats"`
}

func (e *Engine) totals(ctx context.Context, accountID string, query ledger.Query) (Totals, error) {
	query.Status = cmp.Or(query.Status, ledger.Succeeded)
	groups, err := ledger.Totals(ctx, e.Store, accountID, query, time.UTC, e.now())
	var sum ledger.Total
	for _, group := range groups {
		sum = sum.Plus(group.Total)
	}
	return Totals{Count: sum.Payments, AmountSats: sum.Amount.SatsUp(), FeesSats: sum.Fees.SatsUp()}, err
}

// List returns an app's payments, or the account's for any other caller, whatever the filter's ConnectionID.
// It rechecks those that are unresolved or have just failed, as far as its time allows.
func (e *Engine) List(ctx context.Context, caller *access.Caller, filter Filter) (Listing, error) {
	if err := filter.check(); err != nil {
		return Listing{}, err
	}
	query := ledger.Query{Status: filter.Status, From: filter.From, Until: filter.Until, Paging: filter.Paging}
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
	page.Items = slices.DeleteFunc(page.Items, func(p *ledger.Payment) bool { return query.Status != "" && p.Status != query.Status })

	var apps connection.Apps
	if caller.Via != access.OAuth {
		if apps, err = connection.LoadApps(ctx, e.Store, caller.AccountID); err != nil {
			return Listing{}, err
		}
	}
	listing := Listing{Payments: make([]Receipt, len(page.Items)), NextCursor: page.Next}
	for i, p := range page.Items {
		if listing.Payments[i] = e.receipt(p, nil); caller.Via != access.OAuth {
			listing.Payments[i].AppName = apps.Name(p.AppID(), p.AppName)
		}
	}
	if listing.Totals, err = e.totals(ctx, caller.AccountID, query); err != nil {
		return Listing{}, err
	}
	listing.Budget, err = e.Budget(ctx, caller)
	return listing, err
}
