package app

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/payment"
)

// Reconcile is one scheduled run: it checks unresolved payments, open invoices and silent wallets,
// ends idle connections, and carries on a key rotation. They run side by side, so a
// backlog in one starves no other. What is left at ctx's deadline stays due.
func (a *App) Reconcile(ctx context.Context) (report payment.Report, err error) {
	if err := a.Keys.Refresh(ctx); err != nil {
		return report, err
	}
	var invoiceErr, healthErr, sweepErr, resealErr error
	var chores sync.WaitGroup
	chores.Go(func() { invoiceErr = a.Invoices.Reconcile(ctx) })
	chores.Go(func() { healthErr = a.Wallets.CheckHealth(ctx) })
	if a.sweepIsDue() {
		a.resealedTo.Store(nil) // A restore may have brought older secrets.
		chores.Go(func() { sweepErr = a.Connections.Sweep(ctx) })
	}
	chores.Go(func() {
		if err := a.reseal(ctx); ctx.Err() == nil {
			resealErr = err
		}
	})
	report, err = a.Payments.Reconcile(ctx)
	chores.Wait()
	return report, errors.Join(err, invoiceErr, healthErr, sweepErr, resealErr)
}

// runsPerSweep spares an idle instance the sweep's three queries, and the read of
// its identity, on most runs. A connection stops working on time without
// the sweep, which only records that.
const runsPerSweep = 10

func (a *App) sweepIsDue() bool {
	now, last := a.Now(), a.sweptAt.Load()
	return now.Sub(time.Unix(0, last)).Abs() >= runsPerSweep*a.Config.ReconcileEvery && a.sweptAt.CompareAndSwap(last, now.UnixNano())
}
