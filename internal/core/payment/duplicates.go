package payment

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
)

// A request can repeat an earlier one in two ways: as an attempt of the same
// order, or as a twin, which is another invoice of one amount to one payee.

const (
	// maxHashAttempts bounds the failed attempts that the order of a hash keeps.
	maxHashAttempts = 16

	shortestTwinWait = 5 * time.Millisecond
	longestTwinWait  = 250 * time.Millisecond
)

// ordersWithoutPaymentLimit bounds the keys that an app can store for invoices that are paid already.
var ordersWithoutPaymentLimit = ratelimit.Limit{Count: 1000, Per: 24 * time.Hour}

// earlierAttempts returns the standing of the request's own order and of its hash together.
func (a *admission) earlierAttempts(ctx context.Context) (standing Standing, err error) {
	e := a.engine
	if o := a.request.Order; o != nil {
		if err := o.checkArguments(); err != nil {
			return Standing{}, err
		}
		if standing, err = e.orderStanding(ctx, o, &a.draft); err != nil || standing.Answer != nil {
			standing.byOwnOrder = true
			return standing, err
		}
		if err := cmp.Or(o.checkNoOtherArguments(), o.checkTarget()); err != nil {
			return Standing{}, err
		}
		if fixed := o.fixedAmount(); fixed != 0 && fixed.SatsUp() != a.draft.Amount.SatsUp() && len(atHashesOf(o.failed, &a.draft)) == 0 {
			return Standing{}, ErrOrderChanged // Another call made the order first, at another price.
		}
	}
	attempts, err := ledger.OtherAttempts(ctx, e.Store, &a.draft, a.books.Hash)
	ofHash := standingOf(atHashesOf(attempts, &a.draft))
	return Standing{Answer: ofHash.Answer, Failed: newestOfEach(append(standing.Failed, ofHash.Failed...), idOf)}, err
}

// answerFrom ends an admission whose order has a payment already.
func (a *admission) answerFrom(ctx context.Context, standing Standing) (admitResult, error) {
	e, answer, o := a.engine, standing.Answer, a.request.Order
	result := admitResult{kind: existing, payment: answer}
	switch {
	case a.approving:
		err := e.recordFinding(ctx, a.books, "", ledger.Finding{
			Basis: ledger.NeverSent, Code: fault.Conflict, Reason: "An earlier attempt turned out to have paid this, or may yet",
		})
		return admitResult{kind: existing, payment: &a.books.Payment.Value}, err
	case standing.byOwnOrder:
		return result, nil
	case answer.Invoice != a.draft.Invoice:
		return admitResult{kind: refused, refusal: fault.New(fault.Conflict,
			"This account has a payment of a different invoice with the same payment hash. Paying this one could lose the money, so nothing was sent.")}, nil
	case o != nil && !a.request.DryRun && isCallersApp(&a.payer, answer.AppID()) && (answer.Payee.Name == a.draft.Payee.Name || !a.draft.Purchase):
		// The order must keep giving this answer, and not go on to a new invoice.
		if err := e.Limiter.Take(ctx, "order-without-payment#"+a.draft.AppID(), 1, ordersWithoutPaymentLimit); err != nil {
			return result, nil //nolint:nilerr // The answer is true all the same.
		}
		return result, a.books.Commit(ctx, e.Store, o.addAttempt(answer, standing.Failed)...)
	default:
		return result, nil
	}
}

// withFailedTwins adds to failed the twins that are FAILED but may have paid, and the
// other failures of its bill that the request heeds. changed is one of those that is no longer FAILED.
func (a *admission) withFailedTwins(ctx context.Context, failed []*ledger.Payment) (all []*ledger.Payment, changed *ledger.Payment, _ error) {
	heeded := a.heeded()
	twins, err := a.engine.loadFailures(ctx, a.draft.AccountID, a.books.Related(a.engine.now()), heeded...)
	if i := slices.IndexFunc(twins, func(p *ledger.Payment) bool { return p.Status != ledger.Failed && slices.Contains(heeded, p.ID) }); i >= 0 {
		return nil, twins[i], nil
	}
	twins = slices.DeleteFunc(twins, func(twin *ledger.Payment) bool { return len(atHashesOf(failed, twin)) > 0 })
	if err != nil || len(twins) == 0 {
		return failed, nil, err
	}
	// Any attempt at their invoices may be the one that paid.
	attempts, err := a.engine.attemptsAt(ctx, &a.draft, twins)
	for _, p := range attempts {
		isHeeded := slices.ContainsFunc(atHashesOf(twins, p), func(twin *ledger.Payment) bool { return slices.Contains(heeded, twin.ID) })
		if a.approving && isHeeded && p.Status != ledger.Failed && p.ID != a.draft.RepeatOf && (p.Status != ledger.Succeeded || p.ResolvedAt.After(a.draft.CreatedAt)) {
			return nil, p, nil
		}
	}
	return slices.Concat(failed, newestOfEach(append(twins, standingOf(attempts).Failed...), idOf)), nil, err
}

func (a *admission) heeded() []string {
	switch {
	case a.approving:
		return a.draft.Approval.Heeded
	case a.request.Order != nil:
		return a.request.Order.othersFailed
	default:
		return nil
	}
}

// loadFailures reads the provisional failures among related payments, and any more, oldest first.
func (e *Engine) loadFailures(ctx context.Context, accountID string, related []ledger.Related, more ...string) ([]*ledger.Payment, error) {
	var paymentIDs []string
	for _, r := range related {
		if r.Bearing == ledger.ProvisionalFailure {
			paymentIDs = append(paymentIDs, r.PaymentID)
		}
	}
	return ledger.LoadAll(ctx, e.Store, accountID, slices.Compact(slices.Sorted(slices.Values(append(paymentIDs, more...)))))
}

// attemptsToKeep picks the failed attempts at a hash that stay in its order, to
// be checked before a retry: the newest of each kind, since one answer from a
// wallet covers them all. The others are still watched, and come back if they paid.
func attemptsToKeep(failed []*ledger.Payment) []*ledger.Payment {
	kept := newestOfEach(stillWatched(failed), func(p *ledger.Payment) string { return ledger.Digest(p.WalletID, int64(p.Amount), p.Basis) })
	return kept[max(0, len(kept)-maxHashAttempts):]
}

// handledByWallet reports whether the wallet itself said that the payment failed.
func handledByWallet(p *ledger.Payment) bool {
	return p.Basis == ledger.FailedRecord || p.Basis == ledger.WalletRefusal
}

// waitForTwin lets a twin that is being sent finish first, for as long as this call can wait.
func (a *admission) waitForTwin(ctx context.Context, twin ledger.Related) (admitResult, error) {
	age := a.engine.now().Sub(twin.At)
	if age >= a.engine.longestCall() || time.Until(deadlineOf(ctx)) < time.Second {
		return a.refuse(ctx, errUnresolvedTwin(&a.payer, twin.AppID, twin.PaymentID))
	}
	return admitResult{kind: retry, wait: min(max(age/2, shortestTwinWait), longestTwinWait)}, nil
}

// checkFailed refuses a request while an earlier attempt or a twin, though
// FAILED, could still take the money.
func (f facts) checkFailed(walletID string) error {
	p := f.draft
	for _, old := range f.failed {
		sameRequest := old.WalletID == walletID && old.Invoice == p.Invoice
		switch {
		case old.WalletPending:
			return fault.New(fault.PossibleDuplicate,
				"%s was declared failed, but its wallet still shows it in flight, so this one was not sent. Do not pay another way meanwhile.",
				describeTwin(f.payer, old.AppID(), old.ID))
		// The wallet's records name only the hash, so another amount could not be charged rightly.
		case old.Hash == p.Hash && !handledByWallet(old) && (old.Invoice != p.Invoice || old.Amount != p.Amount):
			return fault.New(fault.Conflict,
				"An earlier payment of this hash may yet go through. Until its wallet confirms the failure, it can be tried again only with the same invoice and amount.")
		case sameRequest || old.Basis.ByOwner():
		case old.Basis == ledger.NoRecord && sameBill(old, p) && f.now.Before(otherWaysOpenAt(old)):
			return fault.New(fault.WalletUnavailable,
				"%s was refused by the relay, which could still deliver it. Nothing was sent. Repeat that call unchanged, or try this one again in ten minutes.",
				describeTwin(f.payer, old.AppID(), old.ID)).After(otherWaysOpenAt(old).Sub(f.now))
		case !f.checks[old.ID] && f.now.Before(old.ResolvedAt.Add(ledger.RepeatWindow)):
			return fault.New(fault.WalletUnavailable,
				"%s failed just now, and its wallet does not answer whether it went through after all. Nothing was sent.",
				describeTwin(f.payer, old.AppID(), old.ID))
		// A payee takes one invoice once, but would take a second.
		case !f.checks[old.ID] && old.Hash != p.Hash && f.stillAsked(old):
			return fault.New(fault.WalletUnavailable,
				"%s failed, and its wallet does not answer whether it went through after all. Nothing was sent. Tell the owner if that wallet stays silent.",
				describeTwin(f.payer, old.AppID(), old.ID))
		}
	}
	return nil
}

// stillAsked reports whether a failure is watched, in a wallet that the owner has not removed.
func (f facts) stillAsked(failed *ledger.Payment) bool {
	w := f.payer.Account.Value.Wallet(failed.WalletID)
	return !failed.CheckAt.IsZero() && w != nil && !w.Removed()
}

// sameBill reports whether two payments of one amount may be for one thing. Bare
// invoices with no description say too little, since many payees share a node.
func sameBill(a, b *ledger.Payment) bool {
	same := func(x, y string) bool { return x != "" && x == y }
	sameNode := a.Payee.NodeKey == b.Payee.NodeKey || a.Payee.NodeKey == "" || b.Payee.NodeKey == ""
	return a.Hash == b.Hash || same(a.Payee.UntaggedName(), b.Payee.UntaggedName()) ||
		sameNode && (same(a.Description, b.Description) || same(a.DescriptionHash, b.DescriptionHash))
}

// otherWaysOpenAt is when a payment that a relay refused may be retried by
// another invoice or wallet. Not all wallets drop an expired request, so that
// waits until its invoice expires, or a retry would count as a new order.
func otherWaysOpenAt(refused *ledger.Payment) time.Time {
	at := refused.ResolvedAt.Add(ledger.RepeatWindow)
	if invoice, err := bolt11.Decode(refused.Invoice); err == nil && invoice.ExpiresAt().Before(at) {
		return invoice.ExpiresAt()
	}
	return at
}

// checkTwins refuses the twin of an unresolved payment of any app, and the
// repeat of the app's own latest success unless the request names it.
func (f facts) checkTwins() error {
	if open := f.find(ledger.Open, anyApp); open != nil {
		return errUnresolvedTwin(f.payer, open.AppID, open.PaymentID)
	}
	if paid := f.latestSuccess(); paid != nil && paid.PaymentID != f.draft.RepeatOf {
		return fault.New(fault.PossibleDuplicate,
			"Payment %[1]s paid the same amount to the same payee in the last 10 minutes, so this one was not sent. "+
				"If the user wants to pay a second time, repeat this call with repeatOf: %[1]q.", paid.PaymentID)
	}
	return nil
}

// latestSuccess is the app's newest recent success that no other one repeats.
// Dates alone cannot tell, since clocks differ and outcomes are learnt late.
func (f facts) latestSuccess() *ledger.Related {
	paid := slices.DeleteFunc(slices.Clone(f.related), func(r ledger.Related) bool {
		return r.Bearing != ledger.RecentSuccess || !isCallersApp(f.payer, r.AppID)
	})
	for _, r := range paid {
		if !slices.ContainsFunc(paid, func(later ledger.Related) bool { return later.RepeatOf == r.PaymentID }) {
			return &r
		}
	}
	return nil
}

func errUnresolvedTwin(payer *access.Caller, appID, paymentID string) error {
	remedy := "Ask the owner"
	if isCallersApp(payer, appID) {
		remedy = "Check that one with wallet_payment_status"
	}
	return fault.New(fault.PossibleDuplicate, "%s is not resolved yet, so this one was not sent. %s, and do not pay another way meanwhile.",
		describeTwin(payer, appID, paymentID), remedy)
}

// describeTwin starts a sentence. It names a payment only to its own app.
func describeTwin(payer *access.Caller, appID, paymentID string) string {
	if isCallersApp(payer, appID) {
		return "Payment " + paymentID + ", of the same amount to the same payee,"
	}
	return "Another app's payment of the same amount to the same payee"
}

func idOf(p *ledger.Payment) string { return p.ID }

func idsOf(payments []*ledger.Payment) []string {
	paymentIDs := make([]string, len(payments))
	for i, p := range payments {
		paymentIDs[i] = p.ID
	}
	return paymentIDs
}
