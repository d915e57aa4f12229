package web

import (
	"context"
	"encoding/json"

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
	Methods  signInMethods
	Account  *account.Account
	Obstacle *obstacle
	// DeniedLate is set when the owner has pressed Deny, and that changed nothing.
	DeniedLate bool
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
	refusal, err := s.Payments.Obstacle(ctx, req.caller, req.id())
	if err != nil {
		return err
	}
	return req.render(approvalPage, page.View{Title: "Approve a payment", Narrow: true, Data: approvalView{
		paymentView: details, Methods: methods, Account: req.account(),
		Obstacle: explainObstacle(refusal, details.Payment), DeniedLate: req.refused() && !details.Payment.Denied,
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
	if err != nil && receipt.Status != ledger.Failed && !s.approvalBlocked(ctx, req) {
		return err
	}
	return req.succeed(approvalPath(req.id()), "")
}

// approvalBlocked reports whether the page, if shown again, would say why it offers no approval.
func (s *Site) approvalBlocked(ctx context.Context, req *request) bool {
	refusal, _ := s.Payments.Obstacle(ctx, req.caller, req.id()) // The caller has an error to show already.
	return refusal != nil
}

// refusedPath is the page after Deny or Decline, which says so if that came too late.
func refusedPath(id string) string { return approvalPath(id) + "?refused" }

func (req *request) refused() bool { return req.r.URL.Query().Has("refused") }

func (s *Site) sendApprovalCode(ctx context.Context, req *request) error {
	return req.finish(s.Payments.SendCode(ctx, req.caller, req.id()), approvalPath(req.id()), "A new code is on its way.")
}

func (s *Site) denyPayment(ctx context.Context, req *request) error {
	_, err := s.Payments.Deny(ctx, req.caller, req.id())
	return req.finish(err, refusedPath(req.id()), "")
}
