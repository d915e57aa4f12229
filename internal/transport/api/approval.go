package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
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

// Awaiting returns a payment of the outcome that carries an approval link, or nil.
func (o Outcome) Awaiting() (found *payment.Receipt) {
	editReceipts(o.Result, func(receipt *payment.Receipt) {
		if receipt.ApprovalURL != "" {
			found = receipt
		}
	})
	return found
}

// WithoutApprovalLinks is the outcome for a host that shows links to its user itself.
func (op *Operation) WithoutApprovalLinks(o Outcome) Outcome {
	if o.Awaiting() == nil {
		return o
	}
	return op.outcome(editReceipts(o.Result, func(receipt *payment.Receipt) {
		if receipt.ApprovalURL != "" {
			receipt.ApprovalURL = ""
			receipt.Message += " The owner finds it among the waiting payments in Satchel's web app."
		}
	}), o.Cause)
}

// Resume finishes a spend call whose payment was left waiting for approval. It
// reads that payment and starts none, so it may be replayed. With wait, it gives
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
		receipt, err := r.awaitDecision(ctx, caller, paymentID, patience)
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

func (r *Registry) awaitDecision(ctx context.Context, caller *access.Caller, paymentID string, patience time.Duration) (payment.Receipt, error) {
	waiting, stop := context.WithTimeout(ctx, patience)
	defer stop()
	for {
		receipt, err := r.Payments.Status(ctx, caller, paymentID)
		if err != nil || receipt.Status != ledger.AwaitingApproval && receipt.Status != ledger.Pending {
			return receipt, err
		}
		select {
		case <-waiting.Done():
			return receipt, nil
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
