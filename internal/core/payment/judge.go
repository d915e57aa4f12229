package payment

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// evidence is all that one process has just heard of a payment. Any part may be missing.
type evidence struct {
	notSent      bool
	relayRefusal string
	reply        *wallet.Reply
	errorReply   *ledger.ErrorReply

	// report is the wallet's answer, asked for at askedAt while the payment rested on askedOn.
	report  wallet.PaymentReport
	askedAt time.Time
	askedOn ledger.Basis
	// payeeProof is set if the payee says that it was paid.
	payeeProof *ledger.Proof
}

// judge is the one place that says what evidence shows of a payment. others are
// the other attempts at its hash. The ledger's table says what may follow.
func (ev evidence) judge(p *ledger.Payment, others []*ledger.Payment) ledger.Finding {
	switch {
	case ev.notSent:
		return neverSent("No relay took the request")
	case ev.reply != nil && ev.reply.Preimage != "" && debitMayBeCharged(p, others):
		return ledger.Finding{} // The next check counts the wallet's records.
	case ev.reply != nil && ev.reply.Preimage != "":
		proof := ledger.Proof{Preimage: ev.reply.Preimage, Fee: ev.reply.Fee}
		if needsFeeConfirmed(p, ev.reply) && !ev.report.Answered {
			proof.Fee = nil
		}
		return ledger.Finding{Basis: ledger.Preimage, Proof: proof.With(proofIn(inState(ev.report.Records, wallet.Settled)))}
	}

	records := recordsOf(p, cmp.Or(p.ErrorReply, ev.errorReply), others, ev.report)
	// A failed record may be of another attempt's request, so it cannot show that the relay no longer holds this one.
	if len(records.siblings) > 0 && ev.relayMayHold(p, records.siblings) {
		records.unsettled = slices.DeleteFunc(records.unsettled, func(record wallet.Record) bool { return record.State == wallet.Failed })
	}
	f := ev.weigh(p, records, others)
	// The wallet may have moved on while this answer was on its way.
	releases := f.Basis.Status() == ledger.Failed || f.Basis == ledger.PaidByOtherAttempt && p.Basis == ledger.SettledRecord
	if releases && p.Basis != ev.askedOn && (p.Basis == ledger.PendingRecord || p.Basis == ledger.SettledRecord) {
		return ledger.Finding{}
	}
	f.ErrorReply, f.NewestRecordAt = ev.errorReply, newestOf(ev.report.Records)
	if ev.report.Answered {
		f.WalletPending = new(records.inFlight())
	}
	return f
}

// weigh goes from the strongest evidence to the weakest.
func (ev evidence) weigh(p *ledger.Payment, records attemptRecords, others []*ledger.Payment) ledger.Finding {
	paid := proofIn(records.settled)
	switch {
	case records.paidByThisAttempt() && records.provenForThisAttempt():
		return ledger.Finding{Basis: ledger.Preimage, Proof: paid, ByRecord: true}
	case records.paidByThisAttempt():
		return ledger.Finding{Basis: ledger.SettledRecord, Proof: paid.With(*cmp.Or(ev.payeeProof, &paid)), ByRecord: true}
	case records.inFlight() && !ev.payeeVouchesFor(p, others):
		return ledger.Finding{Basis: ledger.PendingRecord, Reason: ev.because("The wallet shows it as still in flight")}
	case records.paidByOtherAttempt() && records.paidByOtherApp():
		return ledger.Finding{Basis: ledger.PaidByOtherAttempt}
	case records.paidByOtherAttempt():
		return ledger.Finding{Basis: ledger.PaidByOtherAttempt, Proof: paid}
	case records.paidOutside():
		return ledger.Finding{Basis: ledger.PaidOutside}
	case ev.refused() && !records.unclear() && len(records.settled) == 0:
		basis := ledger.WalletRefusal
		if records.failed() {
			basis = ledger.FailedRecord
		}
		return ledger.Finding{Basis: basis, Code: ev.reply.Refusal, Reason: ev.replyInWords()}
	case records.failed():
		return ledger.Finding{Basis: ledger.FailedRecord, Code: fault.PaymentFailed, Reason: ev.because("The wallet's records show that it failed")}
	case ev.payeeVouchesFor(p, others):
		return ledger.Finding{Basis: ledger.PayeeSaysPaid, Proof: *ev.payeeProof}
	case ev.reply != nil:
		return ledger.Finding{Basis: ledger.UnclearReply, Reason: ev.replyInWords()}
	case records.unclear():
		return ledger.Finding{Basis: ledger.UnclearRecord, Reason: "The wallet's records do not show how it ended"}
	case ev.relayRefusal == "" && p.Basis != ledger.RelayRefusal:
		return ledger.Finding{Basis: ledger.Silence, Reason: "The wallet has not replied"}
	case ev.report.Complete && records.none() && !ev.askedAt.Before(p.StartedAt.Add(relayRefusalGrace)):
		return ledger.Finding{Basis: ledger.NoRecord, Code: fault.WalletUnavailable, Reason: cmp.Or(ev.relayRefusal, p.Reason) + ". The wallet has no record of it"}
	default:
		return ledger.Finding{Basis: ledger.RelayRefusal, Reason: ev.relayRefusal}
	}
}

// payeeVouchesFor reports whether the payee's word is about this attempt. It
// says only that the invoice was paid, so it counts if no other can have paid it.
// Attempts in flight from one wallet for one amount make the same debit, so the oldest takes it.
func (ev evidence) payeeVouchesFor(p *ledger.Payment, others []*ledger.Payment) bool {
	return ev.payeeProof != nil && !slices.ContainsFunc(others, func(other *ledger.Payment) bool {
		yields := p.Status.InFlight() && other.Status.InFlight() && other.WalletID == p.WalletID && other.Amount == p.Amount && p.ID < other.ID
		return other.Cost() > 0 && !yields
	})
}

// relayMayHold reports whether a relay may still hold a recent request, to which the wallet has
// not replied. It may if it refused this one, or if a sibling's may have reached the wallet late.
func (ev evidence) relayMayHold(p *ledger.Payment, siblings []*ledger.Payment) bool {
	refused := ev.relayRefusal != "" || p.Basis == ledger.RelayRefusal || p.Basis == ledger.NoRecord
	recordMayBeLate := func(other *ledger.Payment) bool { return other.Basis != ledger.FailedRecord || other.WasFailed }
	inDoubt := refused || p.Status.InFlight() && (p.WasFailed || slices.ContainsFunc(siblings, recordMayBeLate))
	return inDoubt && ev.reply == nil && p.ErrorReply == nil && ev.askedAt.Before(cmp.Or(p.ResolvedAt, p.StartedAt).Add(ledger.RepeatWindow))
}

func (ev evidence) refused() bool { return ev.reply != nil && ev.reply.Refusal != "" }

func (ev evidence) replyInWords() string {
	if ev.reply.Error == "" {
		return "The wallet replied without proof of payment"
	}
	return fmt.Sprintf("The wallet said %q", ev.reply.Error)
}

// because puts the wallet's own words, if there are any, before a reason.
func (ev evidence) because(reason string) string {
	if ev.reply == nil {
		return reason
	}
	return ev.replyInWords() + ". " + reason
}

// needsFeeConfirmed reports whether the wallet's records must be asked for the
// fee: the reply names none, or less than a costly route hint could have taken.
func needsFeeConfirmed(p *ledger.Payment, reply *wallet.Reply) bool {
	return reply.Fee == nil || p.Reserve > usualReserve(p.Amount) && *reply.Fee < p.Reserve
}

func neverSent(why string) ledger.Finding {
	return ledger.Finding{Basis: ledger.NeverSent, Code: fault.WalletUnavailable, Reason: why + ", so it never reached the wallet"}
}

// Whether the process that hears a reply is the one that dated the payment's start.
const (
	sameClock  = true
	otherClock = false
)

// errorReplyOf dates the request by the wallet's clock, from the time on its
// reply. That bounds the request's own record tightly only if the wallet also
// says that it did not try, since its records may have a clock of their own.
func errorReplyOf(p *ledger.Payment, reply wallet.Reply, now time.Time, clockIsSame bool) *ledger.ErrorReply {
	if reply.Error == "" {
		return nil
	}
	sentAt := reply.At.Add(-now.Sub(p.StartedAt)).Truncate(time.Second).UTC()
	declined, margin := reply.AlreadyPaid || reply.Refusal != "", wideClockMargin
	if declined && clockIsSame {
		margin = narrowClockMargin
	}
	return &ledger.ErrorReply{NoRecordBefore: sentAt.Add(-margin), Declined: declined}
}
