package purchase

import (
	"cmp"
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// loaded is a call with the order and the delivery of one of the connection's app IDs.
type loaded struct {
	call
	standing payment.Standing
}

// load reads the order and its delivery. If several of the connection's app IDs
// have one, the call goes on from the one that has most left to do.
func (c *call) load(ctx context.Context, name string) (payment.Standing, error) {
	first, deliveries, err := c.loadOfApp(ctx, name, 0)
	var all []loaded
	for i := 0; i < len(deliveries) && err == nil; i++ {
		if !first.order.StoredForApp(i) && !deliveries[i].Exists() {
			continue
		}
		next := first
		if i > 0 {
			next, _, err = c.loadOfApp(ctx, name, i)
		}
		all = append(all, next)
	}
	if err != nil {
		return payment.Standing{}, err
	}
	chosen := first
	if len(all) > 0 {
		chosen = slices.MaxFunc(all, func(a, b loaded) int { return cmp.Compare(a.urgency(), b.urgency()) })
	}
	for _, other := range append(all, first) {
		if other.order != chosen.order {
			err = cmp.Or(err, chosen.order.HeedApp(other.order, other.standing))
		}
	}
	c.order, c.delivery = chosen.order, chosen.delivery
	return chosen.standing, err
}

// loadOfApp also reads the deliveries of all the app IDs.
func (c *call) loadOfApp(ctx context.Context, name string, i int) (l loaded, deliveries []*store.Record[delivery], err error) {
	others := []store.Loadable{c.allowance}
	for _, appID := range c.appIDs() {
		record := store.At[delivery](keyOf(c.caller.AccountID, deliveryPrefix+appID+"#"+name))
		deliveries, others = append(deliveries, record), append(others, record)
	}
	l.call = *c
	l.order, l.delivery = payment.OrderOfApp(c.caller, orderKind, name, i), deliveries[i]
	l.standing, err = c.Payments.Find(ctx, c.caller, l.order, others...)
	return l, deliveries, err
}

// urgency is higher the more surely a new purchase would repeat this one.
func (l loaded) urgency() int {
	paid := l.standing.Answer
	owed := paid != nil && paid.Hash != l.delivery.Value.Delivered
	retry, _, _ := l.offerToRetry(l.standing) // One that cannot be read is not retried.
	switch {
	case paid != nil && paid.Status.Unresolved():
		return 6
	case l.delivery.Value.Latest.collectable(l.Now()):
		return 5
	case owed && paid.ID == l.request.RepeatOf:
		return 4
	case owed:
		return 3
	case retry != nil:
		return 2
	case paid != nil:
		return 1
	default:
		return 0
	}
}
