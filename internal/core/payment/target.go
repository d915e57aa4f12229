package payment

import (
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// maxOpenOrders bounds the other orders that a purchase reads.
const maxOpenOrders = 8

// target is the order of the request that met a purchase's challenge, after any
// redirects. Every purchase that leads there writes it, so each sees the others.
type target struct {
	name  string
	order *Order
	// record is the one of its records that is written, and read has all of them as SetTarget found them.
	record *store.Record[ledger.Order]
	read   []store.Record[ledger.Order]
	// open names the other orders that are not done with the request.
	open []string
}

// SetTarget says that o, after Find, leads to the request that another order
// stands for, which may be o's own. It returns the names of the other orders
// that may have paid for that request. Pay refuses if one pays after this.
func (e *Engine) SetTarget(ctx context.Context, o, to *Order) (others []string, _ error) {
	if to.name == o.name {
		to = o
	} else if err := store.Load(ctx, e.Store, to.loadables()...); err != nil {
		return nil, err
	}
	o.target = &target{name: to.name, order: to, record: to.recordToWrite()}
	for _, record := range to.records {
		o.target.read = append(o.target.read, *record)
		if record.Exists() {
			others = append(append(others, record.Value.Via...), to.name)
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(others))), func(name string) bool { return name == o.name }), nil
}

// Heed takes one of SetTarget's orders, or o under another app ID, with what Find gave for it. o's next attempt waits on
// its failures as on its own. Later purchases are told of it while one is watched, or owed is set.
func (o *Order) Heed(other *Order, standing Standing, owed bool) {
	failed := slices.DeleteFunc(slices.Clone(other.failed), func(p *ledger.Payment) bool {
		return standing.Answer != nil && (p.Hash == standing.Answer.Hash || p.ID < standing.Answer.ID)
	})
	o.othersFailed = append(o.othersFailed, idsOf(failed)...)
	if (owed || len(stillWatched(failed)) > 0) && other.name != o.name && !slices.Contains(o.target.open, other.name) {
		o.target.open = append(o.target.open, other.name)
	}
}

// via is the target's Via once o has paid.
func (o *Order) via() []string {
	open := o.target.open
	if len(open) == 0 && !o.redirected() {
		return nil
	}
	return append(slices.Clone(open), o.name)
}

func (o *Order) redirected() bool { return o.target != nil && o.target.name != o.name }

func (o *Order) checkTarget() error {
	t := o.target
	if t == nil {
		return nil
	}
	listed := slices.ContainsFunc(t.read, func(r store.Record[ledger.Order]) bool { return slices.Contains(r.Value.Via, o.name) })
	if o.redirected() && len(t.open) >= maxOpenOrders && !listed {
		return fault.New(fault.PossibleDuplicate, "Too many other URLs that lead to the same request have a payment that failed or was not delivered. Nothing was paid. Repeat one of those calls.")
	}
	for i, record := range t.order.records {
		if paid := append([]string{t.name}, record.Value.Via...); record.Version != t.read[i].Version && paid[len(paid)-1] != o.name {
			return fault.New(fault.PossibleDuplicate, "Another call has just paid for this under another URL, so this one paid nothing. Let that call finish, then repeat this one if it is still needed.")
		}
	}
	return nil
}
