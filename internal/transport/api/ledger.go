package api

import (
	"context"
	"encoding/json"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/signin"
)

// PaymentSelection selects payments by status and by when they were made.
type PaymentSelection struct {
	Status ledger.Status `json:"status,omitempty" enum:"SUCCEEDED,FAILED,UNKNOWN,PENDING,AWAITING_APPROVAL"`
	Period
	Paging
}

func (s PaymentSelection) filter() payment.Filter {
	return payment.Filter{Status: s.Status, From: s.From, Until: s.Until, Paging: s.bounded()}
}

type paymentFilter struct {
	ConnectionID string `json:"connectionId,omitempty"`
	PaymentSelection
}

type paymentHistory struct {
	Payments   []payment.Entry `json:"payments"`
	NextCursor string          `json:"nextCursor,omitempty"`
}

type verdict struct {
	OfPayment
	Paid bool `json:"paid" doc:"What the wallet's own history shows"`
}

type approvalProof struct {
	OfPayment
	Code       string          `json:"code,omitempty" doc:"The mailed code, for an account with a mail address"`
	NostrEvent json.RawMessage `json:"nostrEvent,omitempty" doc:"Without an address: a signed event bound to this payment"`
}

// ledgerOperations are the owner's, over the payments of all connections.
func (r *Registry) ledgerOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "list_account_payments", Title: "List the account's payments", Tag: "payments",
			Description: "List the payments of all connections, ended ones too, newest first.",
			Class:       access.Owner, Route: "GET /api/account/payments",
		}, func(ctx context.Context, caller *access.Caller, in paymentFilter) (paymentHistory, error) {
			filter := in.filter()
			filter.ConnectionID = in.ConnectionID
			page, err := r.Payments.History(ctx, caller, filter)
			return paymentHistory{items(page), page.Next}, err
		}),
		operation(Operation{
			ID: "resolve_payment", Title: "Settle an unknown payment", Tag: "payments",
			Description: "Give the owner's word on an UNKNOWN payment, or change that word. Declaring it failed lets it be paid again, and needs a fresh sign-in.",
			Class:       access.Owner, Route: "POST /api/account/payments/{paymentId}/resolve",
		}, func(ctx context.Context, caller *access.Caller, in verdict) (payment.Entry, error) {
			return r.Payments.Resolve(ctx, caller, in.PaymentID, in.Paid)
		}),
		operation(Operation{
			ID: "send_approval_code", Title: "Mail an approval code", Tag: "payments",
			Description: "Mail a new code for a payment that waits for approval.",
			Class:       access.Owner, Route: "POST /api/account/payments/{paymentId}/code",
		}, func(ctx context.Context, caller *access.Caller, in OfPayment) (done, error) {
			return ok(r.Payments.SendCode(ctx, caller, in.PaymentID))
		}),
		operation(Operation{
			ID: "approve_payment", Title: "Approve a payment", Tag: "payments",
			Description: "Pay a payment that waits for approval, once, with a second proof bound to it.",
			Class:       access.Owner, Route: "POST /api/account/payments/{paymentId}/approve",
		}, func(ctx context.Context, caller *access.Caller, in approvalProof) (payment.Receipt, error) {
			return r.Payments.Approve(ctx, caller, in.PaymentID, payment.ApprovalProof{Code: in.Code, Signed: signin.Proof{NostrEvent: in.NostrEvent}})
		}),
		operation(Operation{
			ID: "deny_payment", Title: "Deny a payment", Tag: "payments",
			Description: "End a payment that waits for approval.",
			Class:       access.Owner, Route: "POST /api/account/payments/{paymentId}/deny",
		}, func(ctx context.Context, caller *access.Caller, in OfPayment) (payment.Receipt, error) {
			return r.Payments.Deny(ctx, caller, in.PaymentID)
		}),
	}
}
