package payment

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// admission is one call's work of getting a request into the ledger.
type admission struct {
	engine  *Engine
	request Request
	payer   access.Caller
	// keyDigest is that of the agent key that the call came with, if any.
	keyDigest string
	// draft is the payment that this call would store.
	draft ledger.Payment
	// approving means that the draft is stored already, and its owner has approved it.
	approving bool
	// joined means that its app has been joined with another since it asked.
	joined bool

	books    *ledger.Books
	reads    int
	migrated bool
	checks   checks
	// payeeSaysPaid has the payees' answers, by the hashes of failed payments.
	payeeSaysPaid map[string]bool
	// repeated are successes whose repeat failed, was paid by another app, and is repeated in turn.
	repeated []string
	decision decision

	// prepared is the request to the wallet, signed once however often the commit is tried.
	prepared     wallet.PreparedPayment
	remote       wallet.Remote
	sealedWallet []byte
	// approvalCode is to be mailed once the payment is stored as AWAITING_APPROVAL.
	approvalCode string
	// commitUncertain means that a commit failed without saying whether it was applied.
	commitUncertain bool
}

// admitKind is how one try at admission ended.
type admitKind int

const (
	// admitted: the draft is stored as PENDING or AWAITING_APPROVAL, or passed a dry run.
	admitted admitKind = iota
	// existing: an earlier payment answers the request.
	existing
	// refused: the request breaks a rule.
	refused
	// retry: the ledger has changed or is about to, so read it again.
	retry
)

type admitResult struct {
	kind    admitKind
	payment *ledger.Payment
	refusal error
	// wait comes before a retry.
	wait time.Duration
}

func (e *Engine) newAdmission(caller *access.Caller, request Request, draft ledger.Payment) *admission {
	a := &admission{engine: e, request: request, payer: *caller, keyDigest: caller.Connection.Value.KeyDigest, draft: draft, checks: checks{}, payeeSaysPaid: map[string]bool{}}
	if request.Order != nil {
		a.checks = request.Order.checks
	}
	a.books = ledger.BooksOf(&a.payer.Account.Value, &a.draft, caller.Connection.Value.AppIDs()...)
	return a
}

func (a *admission) close() {
	if a.prepared != nil {
		a.prepared.Close()
	}
}

// run tries until the result is something other than retry. An error is the store's.
func (a *admission) run(ctx context.Context) (result admitResult, err error) {
	ctx, cancel := withTimeReserve(ctx, minTimeToStart, callTime)
	defer cancel()
	for {
		err = a.engine.persist(ctx, a.draft.AccountID, maxAdmitFailures, func() (err error) {
			result, err = a.try(ctx)
			return err
		})
		if err != nil || result.kind != retry {
			return result, err
		}
		if err := sleep(ctx, result.wait); err != nil {
			return result, err
		}
	}
}

// try reads the ledger, decides, and commits if nothing that it read has changed.
func (a *admission) try(ctx context.Context) (admitResult, error) {
	e, own := a.engine, &a.books.Payment.Value
	if readAgain, err := a.read(ctx); err != nil || readAgain {
		return admitResult{kind: retry}, err
	}
	if a.committed() {
		// An earlier try may have read the order from before the commit.
		if o := a.request.Order; o != nil && o.SealChallenge != nil {
			o.Challenge = o.SealChallenge(o.Record.Key)
		}
		return admitResult{kind: admitted, payment: own}, nil
	}
	if a.books.Payment.Exists() && own.Status != ledger.AwaitingApproval {
		return admitResult{kind: existing, payment: own}, nil
	}

	standing, err := a.earlierAttempts(ctx)
	if err != nil {
		return admitResult{}, err
	}
	if standing.Answer != nil {
		return a.answerFrom(ctx, standing)
	}
	if a.adoptPayee(slices.Concat(standing.Failed, standing.atHash)) {
		return admitResult{kind: retry}, nil
	}
	failed, changed, err := a.withFailedTwins(ctx, standing.Failed)
	switch {
	case err != nil:
		return admitResult{}, err
	case changed != nil && a.approving:
		return a.answerFrom(ctx, Standing{Answer: changed})
	case changed != nil:
		return admitResult{}, ErrOrderChanged
	}
	if err := a.checkInvoiceChoice(failed); err != nil {
		return admitResult{}, err
	}
	// This comes before any refusal, which would suggest paying another way.
	if asked, err := e.checkFailures(ctx, &a.payer.Account.Value, a.checks, failed); err != nil || asked {
		return admitResult{kind: retry}, err
	}
	if asked, err := a.askPayees(ctx, failed); err != nil || asked {
		return admitResult{kind: retry}, err
	}

	if refusal := a.decide(failed); refusal != nil {
		return a.refuse(ctx, refusal)
	}
	if twin := a.decision.sendingTwin; twin != nil {
		return a.waitForTwin(ctx, *twin)
	}
	switch {
	case a.request.DryRun:
		return admitResult{kind: admitted}, nil
	case a.decision.needsApproval && !a.approving:
		return a.commit(ctx, a.awaitingApproval(ctx, failed), standing.Failed)
	default:
		return a.start(ctx, standing.Failed, failed)
	}
}

// read loads all that the decision rests on, and reports whether it must be
// read again. The first time, authentication has just read the payer, and a new
// payment has no records of its own.
func (a *admission) read(ctx context.Context) (again bool, err error) {
	e := a.engine
	var others []store.Loadable
	if a.request.Order != nil {
		others = a.request.Order.loadables()
	}
	if a.reads++; a.reads == 1 && !a.approving {
		err = a.books.LoadForNew(ctx, e.Store, others...)
	} else {
		err = a.books.Load(ctx, e.Store, append(others, &a.payer.Account, &a.payer.Connection)...)
	}
	switch source := a.books.Hash.Value.Source; {
	case err != nil:
		return false, err
	case a.books.NeedMigration(e.now()) && !a.migrated:
		err := ledger.Migrate(ctx, e.Store, a.draft.AccountID, e.now())
		a.migrated = err == nil
		return true, err
	case a.books.Payment.Exists():
		return false, nil
	case source != nil && a.draft.Payee.Name == "" && source.Invoice == ledger.Digest(a.draft.Invoice) && !a.commitUncertain:
		a.countAsSend(source.Payee, source.Comment)
		return true, nil
	default:
		// This call's own commit may have landed in the middle of the read.
		return slices.Contains(a.books.Hash.Value.Attempts, a.draft.ID), nil
	}
}

// committed reports whether the payment as read is this call's own work, from
// a commit whose answer was lost.
func (a *admission) committed() bool {
	stored := &a.books.Payment.Value
	if stored.Status == ledger.AwaitingApproval {
		return !a.approving
	}
	return stored.Status.InFlight() && a.prepared != nil && stored.RequestID == a.prepared.RequestID()
}

// start reaches the wallet, and then commits the draft as PENDING.
func (a *admission) start(ctx context.Context, earlier, failed []*ledger.Payment) (admitResult, error) {
	e := a.engine
	if refusal := a.prepare(ctx); refusal != nil {
		return admitResult{kind: refused, refusal: refusal}, nil
	}
	// Reaching the wallet takes time, in which things expire.
	if refusal := a.decide(failed); refusal != nil {
		return a.refuse(ctx, refusal)
	}
	p := a.draft
	p.Status, p.RequestID, p.StartedAt = ledger.Pending, a.prepared.RequestID(), e.now()
	p.Grant = a.decision.grant
	p.CheckAt = p.StartedAt.Add(max(e.longestCall(), e.ReconcileEvery))
	for _, old := range atHashesOf(earlier, &p) {
		if old.WalletID == p.WalletID {
			p.Retry = true
			p.OldRecordAt = slices.MaxFunc([]time.Time{p.OldRecordAt, old.OldRecordAt, old.NewestRecordAt}, time.Time.Compare)
		}
	}
	return a.commit(ctx, p, earlier)
}

// prepare proves the way to the wallet open and signs the request, once.
func (a *admission) prepare(ctx context.Context) (err error) {
	e, chosen := a.engine, a.decision.wallet
	if a.prepared != nil {
		if !bytes.Equal(a.sealedWallet, chosen.Sealed) {
			return fault.New(fault.WalletUnavailable, "The wallet's connection was changed just now. Nothing was sent.")
		}
		return nil
	}
	if a.remote, err = e.Wallets.Open(a.draft.AccountID, chosen); err != nil {
		return nothingSent(err)
	}
	request := wallet.PaymentRequest{Invoice: a.draft.Invoice, PaymentHash: a.draft.Hash, ExpiresAt: e.now().Add(ledger.RequestLifetime)}
	if a.request.Invoice.Amount == 0 {
		request.Amount = a.draft.Amount
	}
	// A wallet that is slow to wake must leave time for the commit.
	ctx, cancel := withTimeReserve(ctx, min(admitTime, time.Until(deadlineOf(ctx))/2), callTime)
	defer cancel()
	if a.prepared, err = a.remote.PreparePayment(ctx, request); err != nil {
		return nothingSent(err)
	}
	a.sealedWallet = chosen.Sealed
	return nil
}

// commit stores p, as the latest attempt of its orders, if no record that the
// decision read has changed.
func (a *admission) commit(ctx context.Context, p ledger.Payment, earlier []*ledger.Payment) (admitResult, error) {
	if err := ctx.Err(); err != nil {
		return admitResult{}, err
	}
	changes := []store.Change{a.payer.Account.Unchanged(), a.payer.Connection.Unchanged()}
	changes = append(changes, a.budgetLowEvent(&p)...)
	if !a.approving {
		p.Number = a.books.Hash.Value.Made
		a.books.Hash.Value.Made++
		a.books.Hash.Value.Attempts = append(idsOf(attemptsToKeep(atHashesOf(earlier, &p))), p.ID)
		changes = append(changes, a.books.Hash.Put())
		if o := a.request.Order; o != nil {
			changes = append(changes, o.addAttempt(p.ID, &p, earlier)...)
			p.Order = o.Record.Key.Sort
		}
	}
	err := a.books.Commit(ctx, a.engine.Store, append(a.books.Move(a.withValue(p), a.engine.now()), changes...)...)
	a.commitUncertain = a.commitUncertain || err != nil && !errors.Is(err, store.ErrConflict)
	return admitResult{kind: admitted, payment: &a.books.Payment.Value}, err
}

// refuse checks the orders again, since no commit does. A read is not a
// snapshot, so the budget may have shown an attempt of this very order that the
// order did not, and then that payment is the answer.
func (a *admission) refuse(ctx context.Context, refusal error) (admitResult, error) {
	orders := []*store.Record[ledger.Order]{a.books.Hash}
	if a.request.Order != nil {
		orders = append(orders, a.request.Order.records...)
	}
	keys := make([]store.Key, len(orders))
	for i, order := range orders {
		keys[i] = order.Key
	}
	items, err := a.engine.Store.Get(ctx, keys...)
	for i, item := range items {
		if item.Version != orders[i].Version {
			return admitResult{kind: retry}, nil
		}
	}
	return admitResult{kind: refused, refusal: refusal}, err
}

// withdraw undoes a commit that may have been applied, or may yet be. If it
// cannot, the payment ends up UNKNOWN, which is safe.
func (a *admission) withdraw(ctx context.Context) {
	e := a.engine
	err := e.persist(ctx, a.draft.AccountID, maxAdmitFailures, func() error {
		if err := a.books.Load(ctx, e.Store); err != nil || a.committed() {
			return err
		}
		return a.books.Commit(ctx, e.Store, a.books.Fence())
	})
	if err == nil && a.committed() {
		err = e.recordFinding(ctx, a.books, a.books.Payment.Value.RequestID, neverSent("Satchel could not confirm its own record in time"))
	}
	if err != nil {
		e.Log.ErrorContext(ctx, "uncertain commit was not withdrawn", "paymentId", a.draft.ID, "error", err)
	}
}
