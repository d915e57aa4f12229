package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
)

const (
	// longestApprovalWait leaves an L402 purchase time for its request.
	longestApprovalWait = 15 * time.Second
	approvalPollEvery   = 500 * time.Millisecond
)

// editReceipts returns a copy of a result after edit has seen each payment in it.
func editReceipts(result any, edit func(*payment.Receipt)) any {
	switch r := result.(type) {
	case payment.Receipt:
		edit(&r)
		return r
	case purchase.Result:
		if r.Payment != nil {
			r.Payment = new(*r.Payment)
			edit(r.Payment)
		}
		return r
	case payment.Listing:
		r.Payments = slices.Clone(r.Payments)
		for i := range r.Payments {
			edit(&r.Payments[i])
		}
		return r
	default:
		return result
	}
}

// Undecided is a payment or a request for budget that waits for the owner.
type Undecided struct {
	ID, ApprovalURL string
	// Prompt has no words of a payee's or an agent's, since a host shows it as Satchel's.
	Prompt string
}

// Awaiting returns what in the outcome carries an approval link, or nil.
func (o Outcome) Awaiting() (found *Undecided) {
	if r, ok := o.Result.(payment.BudgetRequest); ok && r.ApprovalURL != "" {
		return &Undecided{r.RequestID, r.ApprovalURL, fmt.Sprintf("A request to spend %d more sats waits for your answer in Satchel.", r.AmountSats)}
	}
	editReceipts(o.Result, func(r *payment.Receipt) {
		if r.ApprovalURL != "" {
			found = &Undecided{r.PaymentID, r.ApprovalURL, fmt.Sprintf("A payment of %s waits for your approval in Satchel. Nothing is sent until you approve it there.", price.Beside(r.AmountSats, r.Fiat))}
		}
	})
	return found
}

// WithoutApprovalLinks is the outcome for a host that shows links to its user itself.
func (op *Operation) WithoutApprovalLinks(o Outcome) Outcome {
	if o.Awaiting() == nil {
		return o
	}
	if request, ok := o.Result.(payment.BudgetRequest); ok {
		request.ApprovalURL = ""
		request.Message += " The owner finds it on the first page of Satchel's web app."
		return op.outcome(request, o.Cause)
	}
	return op.outcome(editReceipts(o.Result, func(receipt *payment.Receipt) {
		if receipt.ApprovalURL != "" {
			receipt.ApprovalURL = ""
			receipt.Message += " The owner finds it among the waiting payments in Satchel's web app."
		}
	}), o.Cause)
}

// Resume finishes a spend call that was left waiting for the owner. It
// reads that payment or request and starts none, so it may be replayed. With wait, it gives
// the owner some time to decide.
func (r *Registry) Resume(ctx context.Context, caller *access.Caller, op *Operation, arguments Arguments, paymentID string, wait bool) Outcome {
	return op.recoverPanic(func() Outcome {
		if err := caller.Authorize(op.Class, op.Role); err != nil {
			return op.internalFailure(err)
		}
		var patience time.Duration
		if wait {
			patience = min(r.Payments.PaymentWait, longestApprovalWait)
		}
		if op.ID == requestBudget {
			request, err := poll(ctx, patience, func() (payment.BudgetRequest, bool, error) {
				request, err := r.Payments.LatestBudgetRequest(ctx, caller)
				return request, request.Status != ledger.RequestOpen, err
			})
			if err != nil {
				return op.internalFailure(err)
			}
			return op.outcome(request, nil)
		}
		receipt, err := poll(ctx, patience, func() (payment.Receipt, bool, error) {
			receipt, err := r.Payments.Status(ctx, caller, paymentID)
			return receipt, receipt.Status != ledger.AwaitingApproval && receipt.Status != ledger.Pending, err
		})
		if err != nil {
			return op.internalFailure(err)
		}
		switch {
		case op.ID != fetchL402:
			return op.outcome(receipt, receipt.Failure())
		case receipt.Status != ledger.Succeeded:
			note := "Nothing was fetched. If the payment succeeds, repeat this call to fetch what it bought."
			return op.outcome(purchase.Result{HTTPStatus: http.StatusPaymentRequired, Note: note, Payment: &receipt}, receipt.Failure())
		default:
			return r.fetchBought(ctx, caller, op, arguments, &receipt)
		}
	})
}

// poll reads until the owner has decided, or patience has run out.
func poll[T any](ctx context.Context, patience time.Duration, read func() (_ T, decided bool, _ error)) (T, error) {
	waiting, stop := context.WithTimeout(ctx, patience)
	defer stop()
	for {
		result, decided, err := read()
		if err != nil || decided {
			return result, err
		}
		select {
		case <-waiting.Done():
			return result, nil
		case <-time.After(approvalPollEvery):
		}
	}
}

func (r *Registry) fetchBought(ctx context.Context, caller *access.Caller, op *Operation, arguments Arguments, paid *payment.Receipt) Outcome {
	in, err := bind[paidFetch](op.InputSchema(), arguments)
	if err != nil {
		return op.internalFailure(err)
	}
	request := in.request()
	request.BoughtOnly = true
	result, err := r.Purchases.Fetch(ctx, caller, request)
	result.Payment = cmp.Or(result.Payment, paid)
	return op.outcome(result, err)
}
