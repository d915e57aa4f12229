package payment

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// WaitingForApproval returns the IDs of up to a page of payments that the owner
// can still approve. With none, it costs one query.
func (e *Engine) WaitingForApproval(ctx context.Context, caller *access.Caller) (paymentIDs []string, err error) {
	if err := requireOwner(caller); err != nil {
		return nil, err
	}
	page, err := ledger.Find(ctx, e.Store, caller.AccountID, ledger.Query{Status: ledger.AwaitingApproval, Paging: store.Paging{Limit: store.MaxPageSize}})
	for _, p := range page.Items {
		if !p.Lapsed(e.now()) {
			paymentIDs = append(paymentIDs, p.ID)
		}
	}
	return paymentIDs, err
}
