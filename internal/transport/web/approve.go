package web

import (
	"context"
	"encoding/json"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var approvalPage = newPage("approve", "payment-parts")

func approvalPath(paymentID string) string { return "/approve/" + paymentID }

func (s *Site) showApproval(ctx context.Context, v *visit) error {
	d, err := s.paymentDetails(ctx, v)
	if err != nil {
		return err
	}
	if d["Methods"], err = v.ownMethods(); err != nil {
		return err
	}
	d["Account"], d["Now"] = v.account(), s.Now()
	d["ProofEvent"] = page.Verbatim(s.SignIns.ProofEvent(payment.ApprovalSubject(v.id())))
	return v.render(approvalPage, page.View{Title: "Approve a payment", Narrow: true, Data: d})
}

func (s *Site) approvalOptions(ctx context.Context, v *visit) error {
	return v.passkeyOptions(s.SignIns.PasskeyProofOptions(ctx, v.caller.AccountID, payment.ApprovalSubject(v.id())))
}

func (s *Site) approvePayment(ctx context.Context, v *visit) error {
	receipt, err := s.Payments.Approve(ctx, v.caller, v.id(), payment.ApprovalProof{
		Code:   v.field("code"),
		Signed: signin.Proof{NostrEvent: json.RawMessage(v.field("nostr")), Passkey: v.passkeyAnswer()},
	})
	// A payment that has failed is an outcome to show, and no mistake in the form.
	if err != nil && receipt.Status != payment.Failed {
		return err
	}
	return v.done(approvalPath(v.id()), "")
}

func (s *Site) sendApprovalCode(ctx context.Context, v *visit) error {
	return v.doneUnless(s.Payments.SendCode(ctx, v.caller, v.id()), approvalPath(v.id()), "A new code is on its way.")
}

func (s *Site) denyPayment(ctx context.Context, v *visit) error {
	_, err := s.Payments.Deny(ctx, v.caller, v.id())
	return v.doneUnless(err, approvalPath(v.id()), "")
}
