package web

import (
	"context"
	"encoding/json"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var approvalPage = newPage("approve", "payment-parts", "proof")

func approvalPath(paymentID string) string { return "/approve/" + paymentID }

type approvalView struct {
	paymentView
	Methods    signInMethods
	Account    *account.Account
	Now        time.Time
	ProofEvent page.Verbatim
}

func (s *Site) showApproval(ctx context.Context, req *request) error {
	details, err := s.paymentDetails(ctx, req)
	if err != nil {
		return err
	}
	methods, err := req.accountSignInMethods()
	if err != nil {
		return err
	}
	return req.render(approvalPage, page.View{Title: "Approve a payment", Narrow: true, Data: approvalView{
		paymentView: details, Methods: methods, Account: req.account(), Now: s.Now(),
		ProofEvent: page.Verbatim(s.SignIns.ProofEvent(payment.ApprovalSubject(req.id()))),
	}})
}

func (s *Site) approvalOptions(ctx context.Context, req *request) error {
	return req.passkeyOptions(s.SignIns.PasskeyProofOptions(ctx, req.caller.AccountID, payment.ApprovalSubject(req.id())))
}

func (req *request) approvalProof() payment.ApprovalProof {
	return payment.ApprovalProof{
		Code:   req.field("code"),
		Signed: signin.Proof{NostrEvent: json.RawMessage(req.field("nostr")), Passkey: req.passkeyAnswer()},
	}
}

func (s *Site) approvePayment(ctx context.Context, req *request) error {
	receipt, err := s.Payments.Approve(ctx, req.caller, req.id(), req.approvalProof())
	// A failed payment is shown on the page as its outcome, not as an error in the form.
	if err != nil && receipt.Status != ledger.Failed {
		return err
	}
	return req.succeed(approvalPath(req.id()), "")
}

func (s *Site) sendApprovalCode(ctx context.Context, req *request) error {
	return req.finish(s.Payments.SendCode(ctx, req.caller, req.id()), approvalPath(req.id()), "A new code is on its way.")
}

func (s *Site) denyPayment(ctx context.Context, req *request) error {
	_, err := s.Payments.Deny(ctx, req.caller, req.id())
	return req.finish(err, approvalPath(req.id()), "")
}
