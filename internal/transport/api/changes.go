package api

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
)

// leastChangesPerDay keeps a tight limit on requests from stopping a day's ordinary work.
const leastChangesPerDay = 300

// limitChanges gives an account's tokens a daily allowance of the write
// operations that leave an activity entry, which is kept for good.
func (r *Registry) limitChanges(op *Operation) {
	if op.Class != access.Write || op.ID == gatewayWrite || op.ID == "wallet_make_invoice" {
		return
	}
	handle := op.handle
	op.handle = func(ctx context.Context, caller *access.Caller, arguments Arguments) (any, error) {
		if caller.Via == access.Cookie {
			return handle(ctx, caller, arguments)
		}
		limit := max(r.RateLimit, leastChangesPerDay)
		err := r.Limiter.Take(ctx, "changes:"+caller.AccountID, 1, ratelimit.PerDay(limit))
		if fault.Is(err, fault.RateLimited) {
			err = fault.New(fault.RateLimited, "This account's apps have used today's %d changes to wallets and addresses. The owner can still make them in Satchel's web app.", limit).After(fault.From(err).RetryAfter)
		}
		if err != nil {
			return nil, err
		}
		return handle(ctx, caller, arguments)
	}
}
