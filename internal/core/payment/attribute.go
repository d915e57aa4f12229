package payment

import (
	"cmp"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
)

// attemptRecords are a wallet's records of one hash, as they bear on one
// attempt. A record does not name its request, and may be that of another
// attempt from the same wallet, or of a payment that the owner made.
//
// So debits are counted: the attempts are put in one order, and as many of the
// first are charged as there are settled records. Dates affect only that order.
type attemptRecords struct {
	attempt    *ledger.Payment
	errorReply *ledger.ErrorReply
	siblings   []*ledger.Payment

	// settled could be from a request of Satchel's, and settledOutside cannot.
	settled, settledOutside []wallet.Record
	unsettled               []wallet.Record
	// dates are those of all the records, one for each.
	dates []time.Time
}

// siblingsOf keeps the attempts at p's hash that were sent to its wallet for its amount.
func siblingsOf(p *ledger.Payment, others []*ledger.Payment) []*ledger.Payment {
	return slices.DeleteFunc(slices.Clone(others), func(other *ledger.Payment) bool {
		return !other.Sent() || other.WalletID != p.WalletID || other.Amount != p.Amount
	})
}

func recordsOf(p *ledger.Payment, errorReply *ledger.ErrorReply, others []*ledger.Payment, records []wallet.Record) attemptRecords {
	r := attemptRecords{attempt: p, errorReply: errorReply, siblings: siblingsOf(p, others)}
	for _, record := range records {
		ofOtherAmount := func(other *ledger.Payment) bool {
			return other.Sent() && other.WalletID == p.WalletID && other.Amount != p.Amount && other.Amount == record.Amount
		}
		switch {
		case slices.ContainsFunc(others, ofOtherAmount):
			continue
		case record.State != wallet.Settled:
			r.unsettled = append(r.unsettled, record)
		case r.madeBefore(record):
			r.settledOutside = append(r.settledOutside, record)
		default:
			r.settled = append(r.settled, record)
		}
		r.dates = append(r.dates, record.CreatedAt)
	}
	return r
}

// madeBefore reports whether the wallet had paid before its only request from
// Satchel. Any later record could come from a copy of that request.
func (r attemptRecords) madeBefore(record wallet.Record) bool {
	return len(r.siblings) == 0 && r.errorReply != nil && !record.CreatedAt.IsZero() &&
		record.CreatedAt.Before(r.errorReply.NoRecordBefore) && record.SettledAt.Before(r.errorReply.NoRecordBefore)
}

// place is how many siblings come before this attempt for a debit. Those that are
// charged keep theirs. Any further one goes to a PENDING attempt, whose reply may
// yet prove it, and else to the latest that can have made it.
func (r attemptRecords) place() int {
	claim := func(p *ledger.Payment) int {
		switch {
		case p.Basis == ledger.Preimage:
			return 4
		case p.Basis == ledger.SettledRecord:
			return 3
		case p.Status == ledger.Pending:
			return 2
		case slices.ContainsFunc(r.settled, r.mayBeOf(p)):
			return 1
		default:
			return 0
		}
	}
	p := r.attempt
	return count(r.siblings, func(other *ledger.Payment) bool {
		return cmp.Or(cmp.Compare(claim(other), claim(p)), cmp.Compare(other.Number, p.Number), cmp.Compare(other.ID, p.ID)) > 0
	})
}

// isNewFor tests that the wallet did not have a record before p was sent.
func isNewFor(p *ledger.Payment) func(wallet.Record) bool {
	return func(record wallet.Record) bool {
		return p.OldRecordAt.IsZero() || record.CreatedAt.After(p.OldRecordAt)
	}
}

// mayBeOf is isNewFor, with the doubt that two records of one second leave.
func (r attemptRecords) mayBeOf(p *ledger.Payment) func(wallet.Record) bool {
	return func(record wallet.Record) bool {
		notOlder := record.CreatedAt.IsZero() || record.CreatedAt.Equal(p.OldRecordAt)
		return isNewFor(p)(record) || notOlder && count(r.dates, record.CreatedAt.Equal) > 1
	}
}

func (r attemptRecords) paidByThisAttempt() bool {
	return r.place() < len(r.settled) || len(r.settled) > 0 && r.attempt.Basis == ledger.Preimage
}

// provenForThisAttempt counts only the records with the preimage, since any other may yet be withdrawn.
func (r attemptRecords) provenForThisAttempt() bool {
	return r.place() < count(r.settled, func(record wallet.Record) bool { return record.Preimage != "" })
}

// awaitsSibling reports whether a debit is due to a sibling that is not charged for it yet.
func (r attemptRecords) awaitsSibling() bool {
	return !r.paidByThisAttempt() && count(r.siblings, chargedByWallet) < len(r.settled)
}

// debitMayBeCharged reports whether a debit for p, which is watched and not
// charged, may already have been put down to another attempt from its wallet.
// Only a record can be, since a reply names its request.
func debitMayBeCharged(p *ledger.Payment, others []*ledger.Payment) bool {
	return p.Status != ledger.Pending && !p.Charged() && !p.CheckAt.IsZero() &&
		slices.ContainsFunc(siblingsOf(p, others), func(other *ledger.Payment) bool { return other.ByRecord })
}

func chargedByWallet(p *ledger.Payment) bool {
	return p.Basis == ledger.Preimage || p.Basis == ledger.SettledRecord
}

// paidByOtherApp reports whether the attempt that is charged is another app's.
func (r attemptRecords) paidByOtherApp() bool {
	return slices.ContainsFunc(r.siblings, func(other *ledger.Payment) bool { return chargedByWallet(other) && other.AppID() != r.attempt.AppID() })
}

// inFlight reports whether a record is pending. For a FAILED attempt that is
// taken to be a sibling's, if one that is held or charged lacks a settled record.
func (r attemptRecords) inFlight() bool {
	return len(inState(r.unsettled, wallet.Pending)) > 0 && !r.siblingComesFirst()
}

func (r attemptRecords) siblingComesFirst() bool {
	return r.attempt.Status == ledger.Failed && count(r.siblings, func(other *ledger.Payment) bool { return !other.Basis.Releases() }) > len(r.settled)
}

// failed needs a failed record, and none that could be in flight. An old one is
// enough once the wallet has answered this request with an error. So a first
// attempt needs no clock, and a retry compares the wallet's only with itself.
func (r attemptRecords) failed() bool {
	failures := inState(r.unsettled, wallet.Failed)
	return (r.errorReply != nil && len(failures) > 0 || slices.ContainsFunc(failures, isNewFor(r.attempt))) &&
		len(inState(r.unsettled, wallet.Pending)) == 0 && !r.unclear() && !r.siblingComesFirst()
}

// unclear reports whether a record that shows no state may be this attempt's. Some
// wallets later show a failure so, which must not revive an attempt that left no record.
func (r attemptRecords) unclear() bool {
	return !r.siblingComesFirst() && slices.ContainsFunc(inState(r.unsettled, wallet.Unknown), func(record wallet.Record) bool {
		sawItFail := func(p *ledger.Payment) bool {
			return !record.CreatedAt.IsZero() && !record.CreatedAt.After(p.FailedUpTo)
		}
		needsNoHold := r.attempt.Status == ledger.Failed || r.attempt.Status == ledger.Succeeded && len(r.settled) > 0
		seenFailed := needsNoHold && (sawItFail(r.attempt) || slices.ContainsFunc(r.siblings, sawItFail))
		return r.mayBeOf(r.attempt)(record) && !seenFailed
	})
}

func (r attemptRecords) none() bool { return !slices.ContainsFunc(r.unsettled, isNewFor(r.attempt)) }

// quiet reports whether nothing can be in flight, and every debit has its attempt.
func (r attemptRecords) quiet() bool {
	return len(inState(r.unsettled, wallet.Failed)) == len(r.unsettled) && !r.awaitsSibling()
}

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

// newestOf is zero only if there is no record, so that undated ones count as old afterwards.
func newestOf(records []wallet.Record) (newest time.Time) {
	for _, record := range records {
		newest = slices.MaxFunc([]time.Time{newest, record.CreatedAt.UTC(), time.Unix(0, 0).UTC()}, time.Time.Compare)
	}
	return newest
}
