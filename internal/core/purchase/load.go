package purchase

import (
	"cmp"
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// loaded is a call with the order and the delivery that one of the connection's app IDs has under a name.
type loaded struct {
	*call
	standing payment.Standing
}

// load reads what each app ID has under that name, with the one to go on from first. It gives at least one.
func (c *call) load(ctx context.Context, name string) (all []loaded, _ error) {
	first, deliveries, err := c.loadOfApp(ctx, name, 0)
	if err != nil {
		return nil, err
	}
	for i, d := range deliveries {
		if !first.order.StoredForApp(i) && !d.Exists() {
			continue
		}
		next := first
		if i > 0 {
			if next, _, err = first.loadOfApp(ctx, name, i); err != nil {
				return nil, err
			}
		}
		all = append(all, next)
	}
	if len(all) == 0 {
		return []loaded{first}, nil
	}
	slices.SortStableFunc(all, byUrgency)
	return all, nil
}

// loadOfApp also reads the deliveries of all the app IDs.
func (c *call) loadOfApp(ctx context.Context, name string, i int) (l loaded, deliveries []*store.Record[delivery], err error) {
	others := []store.Loadable{c.allowance}
	for _, appID := range c.appIDs() {
		record := store.At[delivery](keyOf(c.caller.AccountID, deliveryPrefix+appID+"#"+name))
		deliveries, others = append(deliveries, record), append(others, record)
	}
	l.call = &call{
		Service: c.Service, caller: c.caller, request: c.request, asked: c.asked, header: c.header, startedAt: c.startedAt,
		allowance: c.allowance, name: name, order: payment.OrderOfApp(c.caller, orderKind, name, i, c.order), delivery: deliveries[i],
	}
	l.standing, err = c.Payments.Find(ctx, c.caller, l.order, others...)
	return l, deliveries, err
}

// byUrgency takes purchases that are owed alike in turn, since the seller may honour only one.
func byUrgency(a, b loaded) int {
	lastTried := func(l loaded) string {
		if paid := l.standing.Answer; paid == nil || paid.Hash == l.delivery.Value.Delivered {
			return ""
		}
		return l.delivery.Value.Latest.ID
	}
	return cmp.Or(cmp.Compare(b.urgency(), a.urgency()), cmp.Compare(lastTried(a), lastTried(b)), cmp.Compare(b.lastPaymentID(), a.lastPaymentID()))
}

// urgency puts what is paid for and undelivered first, since going on from anything else could buy it again.
func (l loaded) urgency() int {
	paid, collectable := l.standing.Answer, l.delivery.Value.Latest.collectable(l.Now())
	owed := paid != nil && paid.Hash != l.delivery.Value.Delivered
	switch {
	case owed && collectable:
		return 6
	case owed && paid.ID == l.request.RepeatOf:
		return 5
	case owed && !paid.Status.Unresolved() && l.delivery.Value.Latest.State != refused:
		return 4
	case owed && !paid.Status.Unresolved():
		return 3
	case owed:
		return 2
	case collectable:
		return 1
	default:
		return 0
	}
}

func (c *call) lastPaymentID() string {
	if attempts := c.order.Record.Value.Attempts; len(attempts) > 0 {
		return attempts[len(attempts)-1]
	}
	return ""
}
