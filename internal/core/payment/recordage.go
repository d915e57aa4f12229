package payment

import (
	"cmp"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
)

// A wallet may show an earlier request's failure, and no record yet of a later one. This file tells the judge when that may be so.

// mayLackRecordOf reports whether a search may have missed a record that p
// was seen to have, so that the failure which it shows is another request's.
func (ev evidence) mayLackRecordOf(p *ledger.Payment) bool {
	datedAsOld := p.Basis == ledger.PendingRecord && p.NewestRecordAt.Equal(p.OldRecordAt)
	lacksNewest := newestOf(ev.report.Records).Before(p.NewestRecordAt)
	if ev.report.Complete {
		return lacksNewest && (p.Basis == ledger.SettledRecord || p.Basis == ledger.PendingRecord) // A copy that came late can be buried.
	}
	return lacksNewest || (p.Basis == ledger.SettledRecord || datedAsOld) && !ev.report.NoList
}

// tooSoonToFail reports whether a failed record may be of another request, while
// this one could still take the money, or has taken it.
func (ev evidence) tooSoonToFail(records attemptRecords, failure wallet.Record) bool {
	p := records.attempt
	saidToHaveFailed := records.errorReply != nil && !records.errorReply.AlreadyPaid
	mayLackRecord := len(records.dates) <= len(records.siblings)
	switch {
	// Zeus keeps one record of an invoice, and dates an old failure at the time of asking.
	case mayLackRecord && !saidToHaveFailed && (!p.Basis.Releases() || p.Basis.ByOwner()) && ev.datedSince(failure, ev.askedAt):
		return true
	// An earlier request's failure says nothing against word that the invoice is paid.
	case mayLackRecord && (p.Charged() || records.errorReply.SaysSettled()) && (ev.isOfEarlierRequest(records, failure) || ev.datedSince(failure, ev.askedAt)):
		return true
	case !ev.askedAt.Before(cmp.Or(p.ResolvedAt, p.StartedAt).Add(ledger.RepeatWindow)):
		return false
	case records.errorReply != nil:
		return records.errorReply.AlreadyPaid
	case !ev.datedSince(failure, p.StartedAt):
		return true
	}
	// A relay may still hold this request if it refused it, or if it passed a sibling's on late.
	refused := ev.relayRefusal != "" || p.Basis == ledger.RelayRefusal || p.Basis == ledger.NoRecord
	return slices.ContainsFunc(records.siblings, func(other *ledger.Payment) bool {
		return refused || p.Status.InFlight() && (mayLackRecord || p.WasFailed || other.Basis != ledger.FailedRecord || other.WasFailed)
	})
}

// isOfEarlierRequest allows for a record that was not seen before the retry. Servers' clocks differ,
// so the retry's start dates it only if the owner declared failed an attempt that may have left it.
func (ev evidence) isOfEarlierRequest(records attemptRecords, failure wallet.Record) bool {
	p := records.attempt
	declared := slices.ContainsFunc(records.siblings, func(other *ledger.Payment) bool { return other.Basis.ByOwner() && other.Number < p.Number })
	return !isNewFor(p)(failure) || records.errorReply.SaysSettled() && failure.CreatedAt.Before(records.errorReply.NoRecordBefore) ||
		declared && !chargedByWallet(p) && !ev.datedSince(failure, p.StartedAt)
}

// soleRecordAt dates the wallet's only record of the hash, if that is no older than p. A lookup
// alone does not show that there is no other of the same second, which an attempt just before could have left.
func (ev evidence) soleRecordAt(p *ledger.Payment, siblings []*ledger.Payment) time.Time {
	justFailed := slices.ContainsFunc(siblings, func(other *ledger.Payment) bool {
		return other.Basis != ledger.FailedRecord || p.StartedAt.Sub(other.ResolvedAt) <= 2*narrowClockMargin
	})
	all := ev.report.Records
	if len(all) == 1 && ev.datedSince(all[0], p.StartedAt) && (ev.report.Complete || ev.report.NoList && (isNewFor(p)(all[0]) || !justFailed)) {
		return all[0].CreatedAt.UTC()
	}
	return time.Time{}
}

// datedSince compares a record's date with a time by this process's clock.
func (ev evidence) datedSince(record wallet.Record, at time.Time) bool {
	return !record.CreatedAt.Before(at.Add(ev.report.ClockAhead - narrowClockMargin))
}
