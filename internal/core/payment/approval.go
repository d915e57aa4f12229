package payment

import (
	"context"
	"errors"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const approvalTime = 15 * time.Minute

// approval is the state of a payment that is frozen for the owner to decide.
type approval struct {
	ExpiresAt time.Time `json:"expiresAt"`
	// CodeMAC is a keyed hash of the code last mailed, if any was.
	CodeMAC    []byte `json:"codeMac,omitempty"`
	WrongCodes int    `json:"wrongCodes,omitempty"`
}

var (
	lapse         = failed(fault.PaymentFailed, "The owner did not approve it in time")
	denial        = failed(fault.PaymentFailed, "The owner denied it")
	errNotWaiting = fault.New(fault.Conflict, "This payment no longer waits for approval.")
	errLapsed     = fault.New(fault.Conflict, "The time to approve this payment has passed, so nothing was sent. The app can ask again.")
)

func (p *payment) lapsed(now time.Time) bool {
	return p.Status == AwaitingApproval && !now.Before(p.Approval.ExpiresAt)
}

// frozen returns the draft as it waits for the owner.
func (a *attempt) frozen(ctx context.Context, now time.Time) payment {
	p := a.draft
	p.Status, p.CheckAt = AwaitingApproval, now.Add(min(approvalTime, a.order.invoice.ExpiresAt().Sub(now)))
	p.Approval = &approval{ExpiresAt: p.CheckAt}
	if e := a.engine; a.code == "" && e.mailsCodes(&a.payer.Account.Value) && e.Limiter.Take(ctx, "approval-mail#"+p.AccountID, 1, unaskedMailLimit) == nil {
		a.code = token.NewCode()
	}
	if a.code != "" {
		p.Approval.CodeMAC = a.engine.Keys.MAC(codePurpose, p.AccountID, p.ID, a.code)
	}
	return p
}

// ApprovalProof is the second proof that approving takes: the mailed Code if
// Details says ByCode, else a signature over ApprovalSubject.
type ApprovalProof struct {
	Code   string
	Signed signin.Proof
}

// ApprovalSubject is what a passkey or Nostr proof for a payment is bound to.
func ApprovalSubject(paymentID string) string { return "approve payment " + paymentID }

// Approve pays a frozen payment, once, if its connection, the policies and the
// budget still allow it. If they do not it stays frozen, so that the owner can
// change them and try again. A payment that no longer waits is just returned.
func (e *Engine) Approve(ctx context.Context, caller *access.Caller, paymentID string, proof ApprovalProof) (Receipt, error) {
	p, err := e.loadForOwner(ctx, caller, paymentID)
	if err != nil {
		return Receipt{}, err
	}
	if p.Status != AwaitingApproval || p.lapsed(e.now()) {
		return e.result(e.recheck(ctx, &caller.Account.Value, p), nil)
	}
	if e.mailsCodes(&caller.Account.Value) {
		err = e.checkCode(ctx, p, proof.Code)
	} else {
		err = e.Accounts.Confirm(ctx, p.AccountID, ApprovalSubject(p.ID), proof.Signed)
	}
	if errors.Is(err, errNotWaiting) {
		return e.Approve(ctx, caller, paymentID, proof) // Another click came first: answer with what it did.
	}
	if err != nil {
		return Receipt{}, err
	}

	o, err := invoiceOrder(p.Invoice, p.Amount.SatsUp())
	if err != nil {
		return Receipt{}, err
	}
	o.approved = p
	// The payment is the connection's, under its rules, whoever approves it.
	payer := &access.Caller{
		Actor:      account.Actor{AccountID: p.AccountID, ConnectionID: p.ConnectionID},
		Via:        access.OAuth,
		Account:    caller.Account,
		Connection: *connection.At(p.AccountID, p.ConnectionID),
	}
	return e.spend(ctx, payer, o)
}

// Deny ends a frozen payment. One that no longer waits is just returned.
func (e *Engine) Deny(ctx context.Context, caller *access.Caller, paymentID string) (Receipt, error) {
	p, err := e.loadForOwner(ctx, caller, paymentID)
	if err != nil {
		return Receipt{}, err
	}
	l := ledgerOf(p)
	if err := e.conclude(ctx, l, "", denial); err != nil {
		return Receipt{}, err
	}
	return e.receipt(&l.payment.Value, nil), nil
}

// updateApproval changes a payment's approval for as long as it still waits.
func (e *Engine) updateApproval(ctx context.Context, p *payment, change func(*ledger) []store.Change) error {
	l := ledgerOf(p)
	return store.Retry(ctx, func() error {
		if err := store.Load(ctx, e.Store, l.all()...); err != nil {
			return err
		}
		if stored := &l.payment.Value; stored.Status != AwaitingApproval || stored.lapsed(e.now()) {
			return errNotWaiting
		}
		return store.Save(ctx, e.Store, change(l)...)
	})
}
