package payment

import (
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
)

// Standing is what the ledger has on an order.
type Standing struct {
	// Answer is the payment that succeeded or is unresolved. If it is nil, the
	// order may take a new attempt.
	Answer *ledger.Payment
	// Failed are the attempts that were sent and are FAILED, oldest first. Of many alike, it has the first and last.
	Failed []*ledger.Payment
	// atHash are all the attempts at the request's hash, also those that were not sent.
	atHash []*ledger.Payment
	// byOwnOrder means that Answer was found through the key or purchase, not the request's hash.
	byOwnOrder bool
}

func standingOf(attempts []*ledger.Payment) (s Standing) {
	rank := func(p *ledger.Payment) int {
		switch {
		case p == nil || p.Status == ledger.Failed:
			return 0
		case p.Status == ledger.AwaitingApproval:
			return 1
		case p.Status.InFlight():
			return 2
		case !p.Charged():
			return 3
		default:
			return 4
		}
	}
	for _, p := range attempts {
		if rank(p) >= max(1, rank(s.Answer)) {
			s.Answer = p
		} else if p.Status == ledger.Failed && p.Sent() {
			s.Failed = append(s.Failed, p)
		}
	}
	s.Failed = endsOfEachKind(s.Failed)
	return s
}

// InvoiceToRetry returns the last of the failed attempts whose invoice can still be paid. A retry
// should use that invoice, since a payee settles one only once. Both results are nil if there is none.
func InvoiceToRetry(failed []*ledger.Payment, now time.Time) (*ledger.Payment, *bolt11.Invoice) {
	for _, p := range slices.Backward(failed) {
		if invoice := payableInvoice(p, now.Add(callTime)); invoice != nil {
			return p, invoice
		}
	}
	return nil, nil
}

// payableInvoice is nil if p's invoice has expired by then.
func payableInvoice(p *ledger.Payment, at time.Time) *bolt11.Invoice {
	if invoice, err := bolt11.Decode(p.Invoice); err == nil && at.Before(invoice.ExpiresAt()) {
		return invoice
	}
	return nil
}
