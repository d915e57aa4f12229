package payment_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// tornIndexRead runs between once, in the middle of a batch read: after its related# records and before the rest.
type tornIndexRead struct {
	store.Store
	between func()
}

func (s *tornIndexRead) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	isIndex := func(k store.Key) bool { return strings.HasPrefix(k.Sort, "related#") }
	before, err := s.Store.Get(ctx, keys...)
	between := s.between
	if between == nil || err != nil || !slices.ContainsFunc(keys, isIndex) {
		return before, err
	}
	s.between = nil
	between()
	after, err := s.Store.Get(ctx, keys...)
	for i, key := range keys {
		if isIndex(key) {
			after[i] = before[i]
		}
	}
	return after, err
}

func TestATornReadDoesNotMissADenial(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(100)) })
		id := f.Pay(f.Invoice(500)).Is(ledger.AwaitingApproval).PaymentID
		f.Engine.Store = &tornIndexRead{Store: f.Store, between: func() {
			_, err := f.Engine.Deny(context.Background(), f.Owner(), id)
			f.OK(err)
		}}
		f.Pay(f.Invoice(100)).Is(ledger.AwaitingApproval)
	})
}

func TestACommitThatLandsDuringATornReadLeavesNoTwinBehind(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		torn := &tornIndexRead{Store: f.Store}
		f.Engine.Store = torn
		f.Store.Decide = func(writes []store.Write) storetest.Fault {
			f.Store.Decide = nil
			torn.between = func() { f.OK(f.Store.Store.Commit(context.Background(), writes...)) }
			return storetest.FailBefore
		}
		coffee := simnet.Order{Amount: 20 * msat.Sat, Description: "Coffee"}
		f.Pay(f.Mint(coffee)).Is(ledger.Succeeded)
		f.ReconcileAfter(40 * 24 * time.Hour)
		f.Pay(f.Mint(coffee)).Is(ledger.Succeeded)
	})
}

func TestATornReadDoesNotMissATwinThatBecameUnknown(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		coffee := simnet.Order{Amount: 20 * msat.Sat, Description: "Coffee"}
		f.Wallet.SetFaults(simnet.Faults{ErrorCode: "INTERNAL"})
		f.Pay(f.Mint(coffee)).Is(ledger.Unknown)
		f.Engine.Store = &staleIndexes{Store: f.Store}
		f.Pay(f.Mint(coffee)).Is(fault.PossibleDuplicate)
		f.WantRequests(1)
	})
}

func TestAnOrdinaryPaymentCommitsTwelveItemsAndNoIndexOfPayees(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
		f.Pay(f.Invoice(5)).Is(fault.PaymentFailed)
		time.Sleep(ledger.RepeatWindow)
		var items []string
		f.Store.Decide = func(writes []store.Write) (none storetest.Fault) {
			for _, write := range writes {
				items = append(items, write.Item.Key.Sort)
			}
			return none
		}
		f.Pay(f.Invoice(21)).Is(ledger.Succeeded)
		if len(items) != 12 {
			t.Errorf("its commits have %d items: %v", len(items), items)
		}
	})
}

// tornKeyRead reads one key before between, and the rest of its batch after.
type tornKeyRead struct {
	store.Store
	sort    string
	between func()
}

func (s *tornKeyRead) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	i := slices.IndexFunc(keys, func(k store.Key) bool { return k.Sort == s.sort })
	before, err := s.Store.Get(ctx, keys...)
	between := s.between
	if between == nil || err != nil || i < 0 {
		return before, err
	}
	s.between = nil
	between()
	after, err := s.Store.Get(ctx, keys...)
	after[i] = before[i]
	return after, err
}

func TestATornReadOfAnInheritedTallyPassesNoLimit(t *testing.T) {
	for _, torn := range []string{"budget#" + paymenttest.App, "budget#" + paymenttest.OtherApp} {
		t.Run(torn, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				f.EditApp(paymenttest.OtherApp, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
				waiting := f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: f.Invoice(900).Text}).Is(ledger.AwaitingApproval).PaymentID
				f.MergeApps()
				f.Engine.Store = &tornKeyRead{Store: f.Store, sort: torn, between: func() { f.Approve(waiting, f.LastCode()).Is(ledger.Succeeded) }}
				got := f.Pay(f.Invoice(901))
				if lost := f.Wallet.Spent().SatsUp(); lost > 1000 {
					t.Errorf("limit 1000: %s, lost %d", got.Outcome(), lost)
				}
			})
		})
	}
}
