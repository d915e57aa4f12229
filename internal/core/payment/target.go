package payment

import (
	"context"
	"maps"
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
	name   string
	record *store.Record[ledger.Order]
	// read is the record as SetTarget found it.
	read store.Record[ledger.Order]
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
	record := append(to.matching(), to.records[0])[0]
	o.target = &target{name: to.name, record: record, read: *record}
	for _, existing := range to.matching() {
		others = append(others, existing.Value.Via...)
	}
	if record.Exists() {
		others = append(others, to.name)
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(others))), func(name string) bool { return name == o.name }), nil
}

// Heed takes one of SetTarget's orders, with what Find gave for it. o's next attempt waits on
// its failures as on its own. Later purchases are told of it while one is watched, or owed is set.
func (o *Order) Heed(other *Order, standing Standing, owed bool) {
	failed := slices.DeleteFunc(slices.Clone(other.failed), func(p *ledger.Payment) bool {
		return standing.Answer != nil && (p.Hash == standing.Answer.Hash || p.ID < standing.Answer.ID)
	})
	o.othersFailed = append(o.othersFailed, idsOf(failed)...)
	maps.Copy(o.checks, other.checks)
	if owed || len(stillWatched(failed)) > 0 {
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
	if o.redirected() && len(t.open) >= maxOpenOrders && !slices.Contains(t.read.Value.Via, o.name) {
		return fault.New(fault.PossibleDuplicate, "Too many other URLs that lead to the same request have a payment that failed or was not delivered. Nothing was paid. Repeat one of those calls.")
	}
	if t == nil || t.record.Version == t.read.Version {
		return nil
	}
	if paid := append([]string{t.name}, t.record.Value.Via...); paid[len(paid)-1] != o.name {
		return fault.New(fault.PossibleDuplicate, "Another call has just paid for this under another URL, so this one paid nothing. Let that call finish, then repeat this one if it is still needed.")
	}
	return nil
}
