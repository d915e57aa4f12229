package payment

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// target is the order of the request that met a purchase's challenge, after any
// redirects. Every purchase that leads there writes it, so each sees the last.
type target struct {
	name   string
	record *store.Record[ledger.Order]
	// read is the record as SetTarget found it.
	read store.Record[ledger.Order]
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
		others = append(others, existing.Value.Via)
	}
	if record.Exists() {
		others = append(others, to.name)
	}
	return slices.DeleteFunc(others, func(name string) bool { return name == "" || name == o.name }), nil
}

// Heed makes o's next attempt wait on the failures of another order, after Find, as on its own.
func (o *Order) Heed(other *Order) {
	o.othersFailed = append(o.othersFailed, idsOf(other.failed)...)
	maps.Copy(o.checks, other.checks)
}

func (o *Order) redirected() bool { return o.target != nil && o.target.name != o.name }

func (o *Order) checkTarget() error {
	if t := o.target; t != nil && t.record.Version != t.read.Version && cmp.Or(t.record.Value.Via, t.name) != o.name {
		return fault.New(fault.PossibleDuplicate, "Another call has just paid for this under another URL, so this one paid nothing. Let that call finish, then repeat this one if it is still needed.")
	}
	return nil
}
