package api

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
)

// These keep a tight limit on requests from stopping a day's ordinary work.
const (
	leastChangesPerDay  = 300
	leastInvoicesPerDay = 1000
)

// limitChanges gives an account's tokens a daily allowance of the write
// operations, since each stores an invoice or an activity entry.
func (r *Registry) limitChanges(op *Operation) {
	if op.Class != access.Write || op.ID == gatewayWrite {
		return
	}
	counter, least, what := "changes:", leastChangesPerDay, "changes to wallets and addresses"
	if op.ID == MakeInvoice {
		counter, least, what = "invoices:", leastInvoicesPerDay, "invoices"
	}
	handle := op.handle
	op.handle = func(ctx context.Context, caller *access.Caller, arguments Arguments) (any, error) {
		if caller.Via == access.Cookie {
			return handle(ctx, caller, arguments)
		}
		limit := max(r.RateLimit, least)
		err := r.Limiter.Take(ctx, counter+caller.AccountID, 1, ratelimit.PerDay(limit))
		if fault.Is(err, fault.RateLimited) {
			err = fault.New(fault.RateLimited, "This account's apps have used today's %d %s. The owner can still make them in Satchel's web app.", limit, what).After(fault.From(err).RetryAfter)
		}
		if err != nil {
			return nil, err
		}
		return handle(ctx, caller, arguments)
	}
}
