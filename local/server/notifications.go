package server

import (
	"context"
	"time"
)

// deliverInBackground sends notifications as their events are committed. Its
// schedule is apart from the reconciler's, which a silent wallet can hold up.
func (s *Server) deliverInBackground() {
	ctx, stop := context.WithCancel(context.Background())
	courier, stopped := s.App.Notify.NewCourier(ctx, time.Minute), make(chan struct{})
	s.App.Notify.HandOff = courier.HandOff
	go func() {
		defer close(stopped)
		every := min(s.App.Config.ReconcileEvery, time.Minute)
		for wait := min(firstRunAfter, every); ; wait = every {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
			}
			if err := courier.StartDue(); err != nil && ctx.Err() == nil {
				s.App.Log.Error("the outbox could not be read", "error", err)
			}
		}
	}()
	s.onClose(func() error {
		stop()
		<-stopped
		courier.Wait()
		s.App.Wallets.Monitor.Wait()
		return nil
	})
}
