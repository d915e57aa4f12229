package web

import (
	"cmp"
	"context"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var budgetRequestPage = newPage("budget-request", "app-parts", "payment-parts", "proof")

// orBudget sends a request for budget, which has an approval's links, to its own handler.
func orBudget(forPayment, forBudget handler) handler {
	return func(ctx context.Context, req *request) error {
		if payment.IsBudgetRequest(req.id()) {
			return forBudget(ctx, req)
		}
		return forPayment(ctx, req)
	}
}

type budgetRequestView struct {
	Request payment.BudgetDetails
	// CanSpend is false once the connection has ended or lost the permission.
	CanSpend bool
	// DeclinedLate is set when the owner has pressed Decline, and that changed nothing.
	DeclinedLate bool
	Raises       []raise
	Methods      signInMethods
	Account      *account.Account
	ProofEvent   page.Verbatim
}

type raise struct {
	Period   string
	From, To int64
}

func (s *Site) showBudgetRequest(ctx context.Context, req *request) error {
	details, err := s.Payments.BudgetRequestDetails(ctx, req.caller, req.id())
	if err != nil {
		return err
	}
	methods, err := req.accountSignInMethods()
	if err != nil {
		return err
	}
	view := budgetRequestView{
		Request: details, CanSpend: details.Connection.Live(s.Now()) && details.Connection.Has(connection.Spend),
		DeclinedLate: req.refused() && details.Status != ledger.RequestDeclined,
		Methods:      methods, Account: req.account(), ProofEvent: page.Verbatim(s.SignIns.ProofEvent(payment.ApprovalSubject(req.id()))),
	}
	for _, p := range policy.Periods {
		if limit := details.Connection.Limits()[p]; details.Raised[p] > limit {
			view.Raises = append(view.Raises, raise{p.String(), limit, details.Raised[p]})
		}
	}
	return req.render(budgetRequestPage, page.View{Title: "A request for more budget", Narrow: true, Data: view})
}

// onceOverAccount is the form's answer for a grant that passes the account's limits too.
const onceOverAccount = "once-over-account"

func (s *Site) answerBudgetRequest(ctx context.Context, req *request) error {
	answer := payment.BudgetAnswer{Choice: cmp.Or(payment.BudgetChoice(req.field("answer")), payment.GrantOnce), Proof: req.approvalProof()}
	if answer.Choice == onceOverAccount {
		answer.Choice, answer.OverAccount = payment.GrantOnce, true
	}
	if answer.Choice == payment.RaiseLimits {
		// The form said what each limit would become.
		if details, err := s.Payments.BudgetRequestDetails(ctx, req.caller, req.id()); err != nil {
			return err
		} else if err := req.caller.CheckRevision(details.Connection.Limits(), nil); err != nil && details.Approval != nil {
			return err
		}
	}
	_, err := s.Payments.AnswerBudgetRequest(ctx, req.caller, req.id(), answer)
	if fault.Is(err, fault.Forbidden) {
		// The last wrong code declines the request, and the form must then go.
		if details, readErr := s.Payments.BudgetRequestDetails(ctx, req.caller, req.id()); readErr == nil && details.Approval == nil {
			return req.succeed(approvalPath(req.id()), fault.From(err).ForPerson())
		}
	}
	return req.finish(err, approvalPath(req.id()), "")
}

func (s *Site) declineBudgetRequest(ctx context.Context, req *request) error {
	_, err := s.Payments.AnswerBudgetRequest(ctx, req.caller, req.id(), payment.BudgetAnswer{Choice: payment.Decline})
	return req.finish(err, refusedPath(req.id()), "")
}

func (s *Site) sendBudgetCode(ctx context.Context, req *request) error {
	return req.finish(s.Payments.SendBudgetCode(ctx, req.caller, req.id()), approvalPath(req.id()), "A new code is on its way.")
}
