package payment

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const approvalTime = 15 * time.Minute

var (
	lapse         = ledger.Finding{Basis: ledger.NeverSent, Code: fault.PaymentFailed, Reason: "The owner did not approve it in time"}
	denial        = ledger.Finding{Basis: ledger.OwnerDenied, Code: fault.PaymentFailed, Reason: "The owner denied it"}
	errNotWaiting = fault.New(fault.Conflict, "This payment no longer waits for approval.")
	errLocked     = fault.New(fault.Conflict, "Its code was wrong five times, so this payment can no longer be approved.")
	errJoined     = fault.New(fault.Conflict,
		"Since it asked, this app has been joined with another, which may have paid the same. Nothing was sent. The app can ask again once this request has lapsed.")
	errLapsed = fault.New(fault.Conflict, "The time to approve this payment has passed, so nothing was sent. The app can ask again.")
)

// awaitingApproval returns the draft as it waits for the owner.
func (a *admission) awaitingApproval(ctx context.Context, failed []*ledger.Payment) ledger.Payment {
	e, p, now := a.engine, a.draft, a.engine.now()
	p.Status, p.CheckAt = ledger.AwaitingApproval, now.Add(min(approvalTime, a.request.Invoice.ExpiresAt().Sub(now)))
	p.Approval = &ledger.Approval{ExpiresAt: p.CheckAt, Because: a.decision.approvalBecause}
	// The owner may answer after these have left the indexes.
	for _, old := range failed {
		if old.Hash != p.Hash && (sameBill(old, &p) || slices.Contains(a.heeded(), old.ID)) {
			p.Approval.Heeded = append(p.Approval.Heeded, old.ID)
		}
	}
	e.addFirstCode(ctx, &a.payer.Account.Value, p.ID, p.Approval, &a.approvalCode)
	return p
}

// ApprovalProof is the second proof that approving takes: the mailed Code if
// Details says ByCode, else a signature over ApprovalSubject.
type ApprovalProof struct {
	Code   string
	Signed signin.Proof
}

// ApprovalSubject is what a passkey or Nostr proof for a payment or a request for budget is bound to.
func ApprovalSubject(id string) string {
	if IsBudgetRequest(id) {
		return "approve budget request " + id
	}
	return "approve payment " + id
}

// Approve pays a waiting payment, once, if its connection, the policies and the
// budget still allow it. If they do not it goes on waiting, so that the owner can
// change them and try again. A payment that no longer waits is just returned.
func (e *Engine) Approve(ctx context.Context, caller *access.Caller, paymentID string, proof ApprovalProof) (Receipt, error) {
	p, err := e.loadForOwner(ctx, caller, paymentID)
	if err != nil {
		return Receipt{}, err
	}
	if p.Status != ledger.AwaitingApproval || p.Lapsed(e.now()) {
		return e.result(e.recheck(ctx, &caller.Account.Value, p), nil)
	}
	if e.mailsCodes(&caller.Account.Value) {
		err = e.checkCode(ctx, &caller.Account.Value, p, proof.Code)
	} else {
		err = e.SignIns.Confirm(ctx, p.AccountID, ApprovalSubject(p.ID), proof.Signed)
	}
	if errors.Is(err, errNotWaiting) {
		return e.Approve(ctx, caller, paymentID, proof) // Another click came first: answer with what it did.
	}
	if err != nil {
		return Receipt{}, err
	}

	a, err := e.admissionOfApproved(ctx, caller, p)
	if err != nil {
		return Receipt{}, err
	}
	return e.pay(ctx, a)
}

// Obstacle returns the refusal that Approve would now meet after a good proof, or nil. It
// asks no wallet, so a wallet can still refuse.
func (e *Engine) Obstacle(ctx context.Context, caller *access.Caller, paymentID string) (*fault.Error, error) {
	p, err := e.loadForOwner(ctx, caller, paymentID)
	switch {
	case err != nil:
		return nil, err
	case p.Status != ledger.AwaitingApproval:
		return errNotWaiting, nil
	case p.Approval.WrongCodes >= maxWrongCodes:
		return errLocked, nil
	}
	a, err := e.admissionOfApproved(ctx, caller, p)
	for again := true; again && err == nil; {
		again, err = a.read(ctx)
	}
	if err != nil {
		return nil, err
	}
	if refusal := a.decide(nil); refusal != nil {
		return fault.From(refusal), nil
	}
	return nil, nil //nolint:nilnil // Nothing is in the way.
}

func (e *Engine) admissionOfApproved(ctx context.Context, owner *access.Caller, p *ledger.Payment) (*admission, error) {
	request, err := requestForInvoice(p.Invoice, p.Amount.SatsUp())
	if err != nil {
		return nil, err
	}
	payer, err := e.payerOf(ctx, owner, p.ConnectionID)
	if err != nil {
		return nil, err
	}
	if p.Order != "" {
		request.Order = &Order{records: []*store.Record[ledger.Order]{ledger.OrderAt(p.AccountID, p.Order)}, anyArguments: true, checks: checks{}}
	}
	draft, joined := *p, false
	draft.Reserve, draft.HintFee = reserveFor(request.Invoice, p.Amount), request.Invoice.DearestHintFee(p.Amount)
	if payer.ConnectionID != p.ConnectionID {
		draft.ConnectionID, draft.InheritedAppID = payer.ConnectionID, p.AppID()
		asker := connection.At(p.AccountID, p.ConnectionID)
		if err := store.Load(ctx, e.Store, asker); err != nil {
			return nil, err
		}
		joined = slices.ContainsFunc(payer.Connection.Value.AppIDs(), func(id string) bool { return !slices.Contains(asker.Value.AppIDs(), id) })
	}
	a := e.newAdmission(payer, request, draft)
	a.approving, a.joined = true, joined
	return a, nil
}

// payerOf returns the caller under whose rules an approval takes effect: the
// connection that asked, or the one that has replaced that.
func (e *Engine) payerOf(ctx context.Context, owner *access.Caller, connectionID string) (*access.Caller, error) {
	payer := &access.Caller{Actor: account.Actor{AccountID: owner.AccountID}, Via: access.OAuth, Account: owner.Account}
	for id := connectionID; id != ""; id = payer.Connection.Value.ReplacedBy {
		payer.ConnectionID, payer.Connection = id, *connection.At(owner.AccountID, id)
		if err := store.Load(ctx, e.Store, &payer.Connection); err != nil {
			return nil, err
		}
	}
	return payer, nil
}

// Deny ends a waiting payment. One that no longer waits is just returned.
func (e *Engine) Deny(ctx context.Context, caller *access.Caller, paymentID string) (Receipt, error) {
	p, err := e.loadForOwner(ctx, caller, paymentID)
	if err != nil {
		return Receipt{}, err
	}
	books := ledger.BooksOf(&caller.Account.Value, p)
	if err := e.recordFinding(ctx, books, "", denial); err != nil {
		return Receipt{}, err
	}
	return e.receipt(&books.Payment.Value, nil), nil
}

// updateApproval changes a payment's approval for as long as it still waits.
func (e *Engine) updateApproval(ctx context.Context, owner *account.Account, p *ledger.Payment, change func(*ledger.Books) []store.Change) error {
	books := ledger.BooksOf(owner, p)
	return store.Retry(ctx, func() error {
		if err := books.Load(ctx, e.Store); err != nil {
			return err
		}
		if stored := &books.Payment.Value; stored.Status != ledger.AwaitingApproval || stored.Lapsed(e.now()) {
			return errNotWaiting
		}
		return books.Commit(ctx, e.Store, change(books)...)
	})
}
