package api

import (
	"context"
	"encoding/json"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/signin"
)

const requestBudget = "wallet_request_budget"

type budgetWanted struct {
	AmountSats int64  `json:"amountSats" minimum:"1" doc:"Beyond what is left, fee reserves included"`
	Reason     string `json:"reason" minLength:"1" maxLength:"500" doc:"The owner reads this"`
}

// OfBudgetRequest names a request for budget.
type OfBudgetRequest struct {
	RequestID string `json:"requestId"`
}

type budgetAnswer struct {
	OfBudgetRequest
	Answer      payment.BudgetChoice `json:"answer" enum:"once,raise,decline,withdraw" doc:"raise adds the amount to each of the connection's limits. withdraw takes back an unspent grant"`
	OverAccount bool                 `json:"overAccountLimits,omitempty" doc:"With once: the grant passes the account's limits too"`
	Code        string               `json:"code,omitempty" doc:"The mailed code, for an account with a mail address"`
	NostrEvent  json.RawMessage      `json:"nostrEvent,omitempty" doc:"Without an address: a signed event bound to this request"`
}

type budgetRequestList struct {
	Requests []payment.BudgetEntry `json:"requests"`
}

func (r *Registry) budgetOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: requestBudget, Title: "Ask for more budget", Tag: "payments",
			Description: "Ask the owner for more budget after BUDGET_EXCEEDED. It pays nothing.",
			Class:       access.Spend, Route: "POST /api/wallet/budget-requests", Tool: true,
		}, func(ctx context.Context, caller *access.Caller, in budgetWanted) (payment.BudgetRequest, error) {
			return r.Payments.RequestBudget(ctx, caller, in.AmountSats, in.Reason)
		}),
		operation(Operation{
			ID: "list_budget_requests", Title: "List requests for budget", Tag: "payments",
			Description: "List the requests that are open, or whose grant has not lapsed.",
			Class:       access.Owner, Route: "GET /api/account/budget-requests",
		}, func(ctx context.Context, caller *access.Caller, _ none) (budgetRequestList, error) {
			requests, err := r.Payments.BudgetRequests(ctx, caller)
			return budgetRequestList{requests}, err
		}),
		operation(Operation{
			ID: "send_budget_code", Title: "Mail a code for a request for budget", Tag: "payments",
			Description: "Mail a new code for an open request.",
			Class:       access.Owner, Route: "POST /api/account/budget-requests/{requestId}/code",
		}, func(ctx context.Context, caller *access.Caller, in OfBudgetRequest) (done, error) {
			return ok(r.Payments.SendBudgetCode(ctx, caller, in.RequestID))
		}),
		operation(Operation{
			ID: "answer_budget_request", Title: "Answer a request for budget", Tag: "payments",
			Description: "Grant it once or raise the limits, with a second proof bound to it, or decline it. Raising, and passing the account's limits, also need a fresh sign-in.",
			Class:       access.Owner, Route: "POST /api/account/budget-requests/{requestId}/answer",
		}, func(ctx context.Context, caller *access.Caller, in budgetAnswer) (payment.BudgetEntry, error) {
			return r.Payments.AnswerBudgetRequest(ctx, caller, in.RequestID, payment.BudgetAnswer{
				Choice: in.Answer, OverAccount: in.OverAccount, Proof: payment.ApprovalProof{Code: in.Code, Signed: signin.Proof{NostrEvent: in.NostrEvent}},
			})
		}),
	}
}
