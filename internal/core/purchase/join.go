package purchase

import (
	"cmp"
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
)

// buyOrJoin buys, unless the order of another URL has led to the same request
// and is not done with it. Then the call is a repeat of that one. A call that
// repeats an undelivered purchase on purpose joins only one that is
// unresolved, since RepeatOf can name only one. isRetry means that offer is of the order's own failure.
func (c *call) buyOrJoin(ctx context.Context, offer *credential, invoice *bolt11.Invoice, isRetry bool) (Result, error) {
	target := offer.Request.target()
	others, err := c.loadOthers(ctx, target)
	if err != nil {
		return Result{}, err
	}
	var owed, open []loaded
	var owedIDs []string
	for _, other := range others {
		if by := other.delivery.Value.DeliveredBy; other.sharesDelivery() && by.Target == c.nameOf(target) && c.order.SealOwed == nil {
			return other.conclude(ctx, by, nil)
		}
		undelivered, err := other.owedFor(other.standing)
		if err != nil {
			return Result{}, err
		}
		retry, _, err := other.offerToRetry(other.standing)
		if err != nil {
			return Result{}, err
		}
		c.order.Heed(other.order, other.standing, undelivered != nil)
		switch {
		case undelivered != nil && undelivered.Request.target() == target:
			owed, owedIDs = append(owed, other), append(owedIDs, other.standing.Answer.ID)
		// Of two failed challenges, every call must retry the same one.
		case undelivered == nil && retry != nil && retry.Request.target() == target && (!isRetry || other.lastPaymentID() > c.lastPaymentID()):
			open = append(open, other)
		// RepeatOf has bought already, and that credential may still work.
		case !isRetry && c.request.RepeatOf != "" && other.delivered(target) && other.standing.Answer.RepeatOf == c.request.RepeatOf:
			open = append(open, other)
		}
	}
	if c.joined && slices.ContainsFunc(owedIDs, func(id string) bool { return !slices.Contains(c.owedAtJoin, id) }) {
		return Result{}, payment.ErrOrderChanged
	}
	var join loaded
	switch unresolved := slices.IndexFunc(owed, func(other loaded) bool { return other.standing.Answer.Status.Unresolved() }); {
	case unresolved >= 0:
		join = owed[unresolved]
	case c.joined || c.order.SealOwed != nil || len(owed)+len(open) == 0:
		return c.buy(ctx, offer, invoice)
	case len(owed) > 0:
		join = slices.MinFunc(owed, byUrgency)
	default:
		join = slices.MaxFunc(open, func(a, b loaded) int { return cmp.Compare(a.lastPaymentID(), b.lastPaymentID()) })
	}
	join.joined, join.owedAtJoin = true, owedIDs
	return join.resume(ctx, join.standing)
}

// loadOthers makes target that of the call's order. It reads the other orders that have led there, and this call's own under any other app ID.
func (c *call) loadOthers(ctx context.Context, target webRequest) (others []loaded, _ error) {
	names, err := c.Payments.SetTarget(ctx, c.order, payment.OrderNamed(c.caller, orderKind, c.nameOf(target)))
	if err != nil {
		return nil, err
	}
	if len(c.appIDs()) > 1 {
		names = append(names, c.name)
	}
	for _, name := range names {
		all, err := c.load(ctx, name)
		if err != nil {
			return nil, err
		}
		others = append(others, all...)
	}
	return slices.DeleteFunc(others, func(other loaded) bool { return other.delivery.Key == c.delivery.Key }), nil
}

// delivered reports whether the order's last purchase was of that request, and has been delivered.
func (l loaded) delivered(target webRequest) bool {
	var bought credential
	return l.standing.Answer != nil && l.standing.Answer.Hash == l.delivery.Value.Delivered &&
		l.open(l.order.Record.Key, l.order.Challenge, &bought) == nil && bought.Request.target() == target
}

// sharesDelivery reports whether a purchase of the order was first delivered after this call began, which makes them concurrent repeats.
func (c *call) sharesDelivery() bool {
	by := c.delivery.Value.DeliveredBy
	return by.Until.Add(-briefTime).After(c.startedAt) && by.PaymentID != c.request.RepeatOf && !c.request.DryRun
}

// namesOwedElsewhere reports whether RepeatOf names an undelivered purchase of that request, under another URL or app ID.
func (c *call) namesOwedElsewhere(ctx context.Context, target webRequest) (bool, error) {
	if c.request.RepeatOf == "" {
		return false, nil
	}
	owed, err := c.owedElsewhere(ctx, target)
	return slices.Contains(owed, c.request.RepeatOf), err
}

// unlessOwed gives no passes if one is of such a purchase, which the call is to join, since it may have links to try.
func (c *call) unlessOwed(ctx context.Context, passes []pass, target webRequest) ([]pass, error) {
	forTarget := slices.DeleteFunc(slices.Clone(passes), func(p pass) bool { return p.Name != c.nameOf(target) })
	if len(forTarget) == 0 {
		return passes, nil
	}
	owed, err := c.owedElsewhere(ctx, target)
	if err != nil || slices.ContainsFunc(forTarget, func(p pass) bool { return slices.Contains(owed, p.PaymentID) }) {
		return nil, err
	}
	return passes, nil
}

// owedElsewhere gives the IDs of the undelivered payments of the other orders that have led to a request.
func (c *call) owedElsewhere(ctx context.Context, target webRequest) (paymentIDs []string, _ error) {
	others, err := c.loadOthers(ctx, target)
	for _, other := range others {
		if paid := other.standing.Answer; paid != nil && paid.Hash != other.delivery.Value.Delivered {
			paymentIDs = append(paymentIDs, paid.ID)
		}
	}
	return paymentIDs, err
}
