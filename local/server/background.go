package server

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel-mcp/satchel/internal/core/payment"
)

const (
	// firstRunAfter picks up soon what a crash left, but not while starting.
	firstRunAfter = time.Second
	longestRun    = time.Minute
	// Past maxListeners, a late reply is left to the reconciler's lookups.
	maxListeners = 250
)

// runInBackground does what the reconcile function does on AWS: it runs on a
// schedule, and listens for late replies. It also hears wallets' notifications.
func (s *Server) runInBackground() {
	ctx, stop := context.WithCancel(context.Background())
	stopListening := s.App.Invoices.StartListening()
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
	s.onClose(func() error {
		stop()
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
