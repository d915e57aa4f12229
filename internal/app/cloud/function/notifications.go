package function

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/notify"
)

const (
	// An invocation stays for a delivery's first retry, and leaves the others to the schedule.
	deliveryLinger = 6 * time.Second
	handOffTime    = time.Second
)

// leftToSchedule are the events of every payment. Handing them off would add a
// call to each, and take an invocation.
var leftToSchedule = []notify.Type{notify.PaymentSucceeded, notify.PaymentFailed, notify.BudgetLow}

// deliverSoon has the reconcile function deliver an account's events.
func (h handOff) deliverSoon(ctx context.Context, accountID string, event notify.Type) {
	if slices.Contains(leftToSchedule, event) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), handOffTime)
	defer cancel()
	if err := h.invoke(ctx, reconcileEvent{Deliver: accountID}); err != nil {
		h.log.WarnContext(ctx, "a notification waits for the next scheduled run", "accountId", accountID, "error", err)
	}
}
