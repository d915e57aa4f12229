package payment_test

import (
	"context"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

// staleIndexes gives its first batch the indexes of payees as they were before
// any payment, as a batch that is not a snapshot can.
type staleIndexes struct {
	store.Store
	used bool
}

func (s *staleIndexes) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	items, err := s.Store.Get(ctx, keys...)
	for i, item := range items {
		if !s.used && strings.HasPrefix(item.Key.Sort, "related#") {
			items[i] = store.Item{Key: item.Key}
		}
	}
	s.used = true
	return items, err
}

func TestACostlyFeeRecordedDuringTheReadStillAsksForApproval(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Fee: 100 * msat.Sat})
		f.Pay(f.Invoice(1)).Is(ledger.Succeeded)
		f.Engine.Store = &staleIndexes{Store: f.Store}
		f.Pay(f.Invoice(2)).Is(ledger.AwaitingApproval)
		f.WantRequests(1)
	})
}
