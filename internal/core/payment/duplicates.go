package payment

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
)

// A request can repeat an earlier one in two ways: as an attempt of the same
// order, or as a twin, which is another invoice of one amount to one payee.

const (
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
		if err := cmp.Or(o.checkNoOtherArguments(), o.checkOtherApps(), o.checkTarget()); err != nil {
			return Standing{}, err
		}
		if fixed := o.fixedAmount(); fixed != 0 && fixed.SatsUp() != a.draft.Amount.SatsUp() && len(atHashesOf(o.tried, &a.draft)) == 0 {
			return Standing{}, ErrOrderChanged // Another call made the order first, at another price.
		}
	}
	attempts, err := ledger.OtherAttempts(ctx, e.Store, &a.draft, a.books.Hash)
	atHash := atHashesOf(attempts, &a.draft)
	ofHash := standingOf(atHash)
	return Standing{Answer: ofHash.Answer, Failed: newestOfEach(append(standing.Failed, ofHash.Failed...), idOf), atHash: atHash}, err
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
	case o == nil || a.request.DryRun && (o.oneInvoice || a.draft.Purchase):
		return result, nil
	// A buyer gets nothing for what another app paid, or another seller was paid.
	case a.draft.Purchase && (!isCallersApp(&a.payer, answer.AppID()) || answer.Payee.Name != a.draft.Payee.Name):
		return result, nil
	}

	// The order must keep giving this answer, and not go on to a new invoice.
	switch err := e.Limiter.Take(ctx, "order-without-payment#"+a.draft.AppID(), 1, ordersWithoutPaymentLimit); {
	case err == nil:
		return result, a.books.Commit(ctx, e.Store, o.addAttempt(answer.ID, &a.draft, standing.Failed)...)
	case !fault.Is(err, fault.RateLimited):
		return admitResult{}, err
	case o.oneInvoice:
		return result, nil
	default:
		return admitResult{kind: refused, refusal: fault.New(fault.PossibleDuplicate,
			"The invoice for this has a payment already, which is %s, so nothing was sent. Do not repeat this call or pay another way: tell the owner.", answer.Status)}, nil
	}
}

// waitForTwin lets a twin that is being sent finish first, for as long as this call can wait.
func (a *admission) waitForTwin(ctx context.Context, twin ledger.Related) (admitResult, error) {
	age := a.engine.now().Sub(twin.At)
	if age >= a.engine.longestCall() || time.Until(deadlineOf(ctx)) < time.Second {
		return a.refuse(ctx, errUnresolvedTwin(&a.payer, twin.AppID, twin.PaymentID))
	}
	return admitResult{kind: retry, wait: min(max(age/2, shortestTwinWait), longestTwinWait)}, nil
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
	paid := recentSuccesses(f.payer, f.related)
	for _, r := range paid {
		if !slices.Contains(f.repeated, r.PaymentID) && !isRepeated(r.PaymentID, paid) {
			return &r
		}
	}
	return nil
}

func recentSuccesses(caller *access.Caller, related []ledger.Related) []ledger.Related {
	return slices.DeleteFunc(slices.Clone(related), func(r ledger.Related) bool {
		return r.Bearing != ledger.RecentSuccess || !isCallersApp(caller, r.AppID)
	})
}

func isRepeated(paymentID string, by []ledger.Related) bool {
	return slices.ContainsFunc(by, func(r ledger.Related) bool { return r.RepeatOf == paymentID })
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
