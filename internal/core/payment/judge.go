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
	// siblings are as they were then. The report covers their records too.
	siblings []*ledger.Payment
	// payeeProof is set if the payee says that it was paid.
	payeeProof *ledger.Proof
}

// judge is the one place that says what evidence shows of a payment. others are
// the other attempts at its hash. The ledger's table says what may follow.
func (ev evidence) judge(p *ledger.Payment, others []*ledger.Payment) ledger.Finding {
	ev.report.Records = withoutDoubtfulFees(p, ev.report.Records)
	switch {
	case ev.notSent:
		return neverSent("No relay took the request")
	case ev.proven() && debitMayBeCharged(p, others):
		return ledger.Finding{} // The next check counts the wallet's records.
	case ev.proven():
		proof, recorded := ledger.Proof{Preimage: ev.reply.Preimage, Fee: ev.reply.Fee}, proofIn(p, inState(ev.report.Records, wallet.Settled))
		if doubtfulFee(p, ev.reply.Fee) && recorded.Fee == nil {
			proof.Fee = nil
		}
		return ledger.Finding{Basis: ledger.Preimage, Proof: proof.With(recorded)}
	}

	records := recordsOf(p, p.ErrorReply.With(ev.errorReply), others, ev.report.Records)
	records.unsettled = slices.DeleteFunc(records.unsettled, func(record wallet.Record) bool {
		return record.State == wallet.Failed && ev.tooSoonToFail(records, record)
	})
	f := ev.weigh(p, records, others)
	// The wallet may have moved on while this answer was on its way.
	if f.Basis.Releases() && p.Basis != ev.askedOn && (p.Basis == ledger.PendingRecord || p.Basis == ledger.SettledRecord) {
		return ledger.Finding{}
	}
	f.ErrorReply, f.NewestRecordAt, f.PayeeSaidPaid = ev.errorReply, newestOf(ev.report.Records), ev.payeeProof != nil
	if p.Retry && records.inFlight() {
		f.SoleRecordAt = ev.soleRecordAt(p, records.siblings)
	}
	if records.inFlight() || ev.report.Answered {
		f.WalletPending = new(records.inFlight())
	}
	if f.Quiet = ev.report.Answered && records.quiet(); f.Quiet || f.Basis == ledger.FailedRecord {
		f.FailedUpTo = newestOf(inState(ev.report.Records, wallet.Failed))
	}
	// A wallet drops an expired request by its own clock.
	expired := !ev.askedAt.Add(min(ev.report.ClockAhead, 0)).Before(p.StartedAt.Add(ledger.RequestLifetime + relayRefusalGrace))
	f.RequestExpired = expired && ev.report.Complete && !records.inFlight() && !records.unclear() && !records.awaitsSibling()
	return f
}

// ofSibling is judge for another attempt than the one that was asked about. It finds only what that one owes.
func (ev evidence) ofSibling(p *ledger.Payment, others []*ledger.Payment) ledger.Finding {
	switch {
	// The record that it was charged from may be of the request that this reply answers.
	case p.ByRecord && ev.proven() && p.Proof.Preimage == "":
		proof := ledger.Proof{Preimage: ev.reply.Preimage}
		if !doubtfulFee(p, ev.reply.Fee) {
			proof.Fee = ev.reply.Fee
		}
		return ledger.Finding{Basis: ledger.Preimage, Proof: proof, ByRecord: true}
	case p.ByRecord && ev.proven() && ev.reply.Fee != nil && p.Amount.Plus(*ev.reply.Fee) > p.Cost():
		return ledger.Finding{Basis: p.Basis, Proof: ledger.Proof{Fee: ev.reply.Fee}, ByRecord: true}
	// A PENDING one is held, and its own call judges it.
	case chargedByWallet(p) || p.Status == ledger.Pending:
		return ledger.Finding{}
	}
	if f := ev.reportOnly().judge(p, others); f.ByRecord {
		return f
	}
	return ledger.Finding{}
}

// reportOnly drops what belongs to one request. The wallet's records bear on every attempt.
func (ev evidence) reportOnly() evidence { return evidence{report: ev.report, askedAt: ev.askedAt} }

// weigh goes from the strongest evidence to the weakest.
func (ev evidence) weigh(p *ledger.Payment, records attemptRecords, others []*ledger.Payment) ledger.Finding {
	paid := proofIn(p, records.settled)
	switch {
	case records.paidByThisAttempt() && records.provenForThisAttempt():
		return ledger.Finding{Basis: ledger.Preimage, Proof: paid, ByRecord: true}
	case records.paidByThisAttempt():
		return ledger.Finding{Basis: ledger.SettledRecord, Proof: paid.With(*cmp.Or(ev.payeeProof, &paid)), ByRecord: true}
	case records.inFlight() && (len(records.settled)+len(records.settledOutside) > 0 || !ev.payeeVouchesFor(p, others)):
		return ledger.Finding{Basis: ledger.PendingRecord, Reason: ev.because("The wallet shows it as still in flight")}
	case len(records.settled)+len(records.settledOutside) > 0:
		return ev.weighOthersDebit(p, records)
	case ev.refused() && !records.unclear() && !records.errorReply.SaysAlreadyPaid():
		basis := ledger.WalletRefusal
		if records.failed() && !ev.mayLackRecordOf(p) {
			basis = ledger.FailedRecord
		}
		return ledger.Finding{Basis: basis, Code: ev.reply.Refusal, Reason: ev.replyInWords()}
	case records.failed() && ev.mayLackRecordOf(p):
		return ledger.Finding{}
	case records.failed():
		return ledger.Finding{Basis: ledger.FailedRecord, Code: fault.PaymentFailed, Reason: ev.because("The wallet's records show that it failed")}
	case ev.payeeMeantAnother(p, records, others):
		return ledger.Finding{Basis: ledger.PaidByOtherAttempt}
	case ev.payeeVouchesFor(p, others):
		return ledger.Finding{Basis: ledger.PayeeSaysPaid, Proof: *ev.payeeProof}
	case ev.reply != nil:
		return ledger.Finding{Basis: ledger.UnclearReply, Reason: ev.replyInWords()}
	case records.unclear():
		return ledger.Finding{Basis: ledger.UnclearRecord, Reason: "The wallet's records do not show how it ended"}
	case ev.relayRefusal == "" && p.Basis != ledger.RelayRefusal && p.Basis != ledger.NoRecord:
		return ledger.Finding{Basis: ledger.Silence, Reason: "The wallet has not replied"}
	case ev.report.Complete && records.none() && !ev.askedAt.Before(p.StartedAt.Add(relayRefusalGrace)):
		return ledger.Finding{Basis: ledger.NoRecord, Code: fault.WalletUnavailable, Reason: cmp.Or(ev.relayRefusal, p.Reason) + ". The wallet has no record of it"}
	default:
		return ledger.Finding{Basis: ledger.RelayRefusal, Reason: ev.relayRefusal}
	}
}

// weighOthersDebit is weigh for an invoice that the wallet paid, but not for this attempt.
func (ev evidence) weighOthersDebit(p *ledger.Payment, records attemptRecords) ledger.Finding {
	// A search can miss a record, so a debit is taken back only if a whole one shows a failure in its place.
	stillCharged := p.Basis == ledger.SettledRecord && (!ev.report.Complete || len(inState(records.unsettled, wallet.Failed)) == 0)
	switch undecided := stillCharged || !ev.report.Answered || records.awaitsSibling(); {
	case undecided && p.Status == ledger.Failed && !records.unclear():
		return ledger.Finding{}
	case undecided || records.unclear():
		return ledger.Finding{Basis: ledger.UnclearRecord, Reason: ev.because("The wallet has paid this invoice, perhaps at another request")}
	case len(records.settled) == 0:
		return ledger.Finding{Basis: ledger.PaidOutside}
	case records.paidByOtherApp():
		return ledger.Finding{Basis: ledger.PaidByOtherAttempt}
	default:
		return ledger.Finding{Basis: ledger.PaidByOtherAttempt, Proof: proofIn(p, records.settled)}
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

// payeeMeantAnother reports whether p rests on the payee's word, though another attempt has proved
// that it paid, and p's wallet shows no debit or had failed it before its connection ended.
func (ev evidence) payeeMeantAnother(p *ledger.Payment, records attemptRecords, others []*ledger.Payment) bool {
	return p.Basis == ledger.PayeeSaysPaid && !records.unclear() && (ev.report.Complete || ev.report.Ended != nil && p.WasFailed) &&
		slices.ContainsFunc(others, func(other *ledger.Payment) bool { return other.Basis == ledger.Preimage })
}

func (ev evidence) proven() bool { return ev.reply != nil && ev.reply.Preimage != "" }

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

func neverSent(why string) ledger.Finding {
	return ledger.Finding{Basis: ledger.NeverSent, Code: fault.WalletUnavailable, Reason: why + ", so it never reached the wallet"}
}
