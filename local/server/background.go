package server

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/memory"
)

const (
	// firstRunAfter picks up soon what a crash left, but not while starting.
	firstRunAfter = time.Second
	longestRun    = time.Minute
	// Past maxListeners, a late reply is left to the reconciler's lookups.
	maxListeners = 250
	// deliveryGrace is how long a server that is stopping waits for what was paid for.
	deliveryGrace = 10 * time.Second
)

// runInBackground does what the reconcile function does on AWS: it runs on a
// schedule, listens for late replies and makes paid requests. It also hears wallets' notifications.
func (s *Server) runInBackground() {
	ctx, stop := context.WithCancel(context.Background())
	stopListening := s.App.Invoices.StartListening()
	// Deliveries are bounded by the room that each one takes.
	graceful, interrupt := context.WithCancel(context.Background())
	var deliveries sync.WaitGroup
	var workers errgroup.Group
	workers.SetLimit(1 + maxListeners)
	workers.Go(func() error {
		s.reconcileUntilDone(ctx)
		return nil
	})
	s.App.Payments.HandOff = func(_ context.Context, ref payment.Ref) {
		workers.TryGo(func() error {
			if err := s.App.Payments.Listen(ctx, ref); err != nil && ctx.Err() == nil {
				s.App.Log.Error("listening for a late reply failed", "paymentId", ref.PaymentID, "error", err)
			}
			return nil
		})
	}
	s.App.Purchases.HandOff = func(_ context.Context, job purchase.Job) {
		deliveries.Go(func() {
			if err := s.App.Purchases.Deliver(graceful, job); err != nil && !errors.Is(err, memory.ErrBusy) {
				s.App.Log.Error("delivering a purchase failed", "accountId", job.AccountID, "error", err)
			}
		})
	}
	s.onClose(func() error {
		stop()
		defer time.AfterFunc(deliveryGrace, interrupt).Stop()
		deliveries.Wait()
		stopListening()
		return workers.Wait()
	})
}

func (s *Server) reconcileUntilDone(ctx context.Context) {
	every := s.App.Config.ReconcileEvery
	next := time.NewTimer(min(firstRunAfter, every))
	for {
		select {
		case <-ctx.Done():
			return
		case <-next.C:
			next.Reset(every)
		}
		run, cancel := context.WithTimeout(ctx, longestRun)
		report, err := s.App.Reconcile(run)
		cancel()
		switch {
		case err != nil && ctx.Err() == nil:
			s.App.Log.Error("reconciling failed", "error", err)
		case report.Due > 0:
			s.App.Log.Info("reconciled", "due", report.Due, "checked", report.Checked, "resolved", report.Resolved, "overdue", report.Overdue)
		}
	}
}
