package payment

import (
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
)

// attemptRecords are a wallet's records of one hash, as they bear on one
// attempt. A record does not name its request, and may be that of another
// attempt from the same wallet, or of a payment that the owner made.
type attemptRecords struct {
	attempt    *ledger.Payment
	errorReply *ledger.ErrorReply
	// siblings are the other attempts that were sent to this wallet for this amount.
	siblings []*ledger.Payment

	// settled could be from a request of Satchel's, and settledOutside cannot.
	settled, settledOutside []wallet.Record
	unsettled               []wallet.Record
	// complete means that the search covered the time of this attempt.
	complete bool
}

func recordsOf(p *ledger.Payment, errorReply *ledger.ErrorReply, others []*ledger.Payment, report wallet.PaymentReport) attemptRecords {
	r := attemptRecords{attempt: p, errorReply: errorReply, complete: report.Complete}
	records := slices.Clone(report.Records)
	for _, other := range others {
		switch {
		case !other.Sent() || other.WalletID != p.WalletID:
		case other.Amount == p.Amount:
			r.siblings = append(r.siblings, other)
		default:
			records = slices.DeleteFunc(records, func(record wallet.Record) bool { return record.Amount == other.Amount })
		}
	}
	r.unsettled = slices.DeleteFunc(slices.Clone(records), func(record wallet.Record) bool { return record.State == wallet.Settled })
	for _, record := range inState(records, wallet.Settled) {
		if r.madeBefore(record) {
			r.settledOutside = append(r.settledOutside, record)
		} else {
			r.settled = append(r.settled, record)
		}
	}
	return r
}

// madeBefore reports whether the wallet had a record before its only request
// from Satchel. Any later one could come from a copy of that request.
func (r attemptRecords) madeBefore(record wallet.Record) bool {
	return len(r.siblings) == 0 && r.errorReply != nil && !record.CreatedAt.IsZero() && record.CreatedAt.Before(r.errorReply.NoRecordBefore)
}

// paidByThisAttempt reports whether the wallet shows more debits than other attempts account for.
func (r attemptRecords) paidByThisAttempt() bool {
	return len(r.settled) > count(r.siblings, r.yieldsTo) || len(r.settled) > 0 && chargedByWallet(r.attempt) && !r.withdrawn()
}

// withdrawn reports whether the settled record that this attempt rests on has since failed. A search
// can miss a sibling's record, so it takes a failed record that no sibling accounts for.
func (r attemptRecords) withdrawn() bool {
	failedSiblings := count(r.siblings, func(other *ledger.Payment) bool {
		return other.Basis == ledger.FailedRecord || other.Basis == ledger.PaidByOtherAttempt
	})
	return r.attempt.Basis == ledger.SettledRecord && r.complete && len(r.settled) <= r.provenSiblings() &&
		len(inState(r.unsettled, wallet.Failed)) > failedSiblings
}

// provenForThisAttempt reports whether more records show the preimage than other
// attempts rest on it. A settled record without one may yet be withdrawn.
func (r attemptRecords) provenForThisAttempt() bool {
	return count(r.settled, func(record wallet.Record) bool { return record.Preimage != "" }) > r.provenSiblings()
}

func (r attemptRecords) provenSiblings() int {
	return count(r.siblings, func(other *ledger.Payment) bool { return other.Basis == ledger.Preimage })
}

// yieldsTo reports whether a debit goes to a sibling before this attempt. One
// that the wallet said it did not try comes last, and before that one that is
// neither charged nor held.
func (r attemptRecords) yieldsTo(other *ledger.Payment) bool {
	declined := func(p *ledger.Payment, reply *ledger.ErrorReply) bool {
		// Within one app it makes no difference which attempt is charged.
		return p.Basis == ledger.WalletRefusal || reply != nil && reply.Declined && other.AppID() != r.attempt.AppID()
	}
	switch own := declined(r.attempt, r.errorReply); {
	case chargedByWallet(other):
		return true
	case own != declined(other, other.ErrorReply):
		return own && !other.CheckAt.IsZero()
	default:
		return r.attempt.Cost() == 0 && other.Cost() > 0
	}
}

// debitMayBeCharged reports whether a debit for p, which is watched and not
// charged, may already have been put down to another attempt from its wallet.
// Only a record can be, since a reply names its request.
func debitMayBeCharged(p *ledger.Payment, others []*ledger.Payment) bool {
	return p.Status != ledger.Pending && !p.Charged() && !p.CheckAt.IsZero() && slices.ContainsFunc(others, func(other *ledger.Payment) bool {
		return other.WalletID == p.WalletID && other.Amount == p.Amount && other.ByRecord
	})
}

func chargedByWallet(p *ledger.Payment) bool {
	return p.Basis == ledger.Preimage || p.Basis == ledger.SettledRecord
}

func (r attemptRecords) paidByOtherAttempt() bool {
	return len(r.settled) > 0 && slices.ContainsFunc(r.siblings, chargedByWallet) && !r.inFlight()
}

// paidByOtherApp reports whether the attempt that is charged is another app's.
func (r attemptRecords) paidByOtherApp() bool {
	return slices.ContainsFunc(r.siblings, func(other *ledger.Payment) bool { return chargedByWallet(other) && other.AppID() != r.attempt.AppID() })
}

func (r attemptRecords) paidOutside() bool { return len(r.settledOutside) > 0 && !r.inFlight() }

// inFlight reports whether a record is pending. For a FAILED attempt that is
// taken to be a sibling's, if one is not FAILED.
func (r attemptRecords) inFlight() bool {
	return len(inState(r.unsettled, wallet.Pending)) > 0 && !r.siblingComesFirst()
}

func (r attemptRecords) siblingComesFirst() bool {
	return r.attempt.Status == ledger.Failed && slices.ContainsFunc(r.siblings, func(other *ledger.Payment) bool { return other.Status != ledger.Failed })
}

// recent are the unsettled records that the wallet did not have before this attempt.
func (r attemptRecords) recent() []wallet.Record {
	return slices.DeleteFunc(slices.Clone(r.unsettled), func(record wallet.Record) bool {
		return !r.attempt.OldRecordAt.IsZero() && !record.CreatedAt.After(r.attempt.OldRecordAt)
	})
}

// failed needs a failed record, and none that could be in flight. An old one is
// enough once the wallet has answered this request with an error. So a first
// attempt needs no clock, and a retry compares the wallet's only with itself.
func (r attemptRecords) failed() bool {
	candidates := r.recent()
	if r.errorReply != nil {
		candidates = r.unsettled
	}
	return len(inState(candidates, wallet.Failed)) > 0 && len(inState(r.unsettled, wallet.Pending)) == 0 &&
		!r.unclear() && !r.siblingComesFirst()
}

func (r attemptRecords) unclear() bool {
	return len(inState(r.recent(), wallet.Unknown)) > 0 && !r.siblingComesFirst()
}

func (r attemptRecords) none() bool { return len(r.settled)+len(r.recent()) == 0 }

func inState(records []wallet.Record, state wallet.State) []wallet.Record {
	return slices.DeleteFunc(slices.Clone(records), func(record wallet.Record) bool { return record.State != state })
}

func count[T any](items []T, matches func(T) bool) (n int) {
	for _, item := range items {
		if matches(item) {
			n++
		}
	}
	return n
}

// proofIn gathers the preimage and the highest fee of settled records.
func proofIn(settled []wallet.Record) (proof ledger.Proof) {
	for _, record := range settled {
		proof = proof.With(ledger.Proof{Preimage: record.Preimage, Fee: record.Fee})
	}
	return proof
}

// newestOf is zero only if there is no record, so that undated ones count as old afterwards.
func newestOf(records []wallet.Record) (newest time.Time) {
	for _, record := range records {
		newest = slices.MaxFunc([]time.Time{newest, record.CreatedAt.UTC(), time.Unix(0, 0).UTC()}, time.Time.Compare)
	}
	return newest
}
