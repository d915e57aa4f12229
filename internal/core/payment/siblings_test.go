package payment_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

// unreadableOnce fails the next read of key, once key is set.
type unreadableOnce struct {
	store.Store
	key atomic.Pointer[store.Key]
}

func (s *unreadableOnce) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	if key := s.key.Load(); key != nil && slices.Contains(keys, *key) && s.key.CompareAndSwap(key, nil) {
		return nil, errors.New("the store is down")
	}
	return s.Store.Get(ctx, keys...)
}

func TestACheckChargesAnAttemptThatItCouldNotReadAtFirst(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		flaky := &unreadableOnce{Store: f.Engine.Store}
		f.Engine.Store = flaky
		invoice := f.Invoice(100)
		f.Wallet.SetFaults(noRouteOnce)
		first := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
		time.Sleep(5 * time.Second)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, FlightTime: 5 * time.Minute, Times: 1})
		second := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
		time.Sleep(6 * time.Minute)
		f.Stored(second).Is(ledger.Failed)

		flaky.key.Store(&ledger.HashOrderAt(f.Owner().AccountID, invoice.PaymentHash).Key)
		statusOf(t, f, first)
		if flaky.key.Load() != nil {
			t.Fatal("no read failed")
		}
		f.Stored(second).Is(ledger.Succeeded)
		f.WantSpent(100)
	})
}
