package ledger

import (
	"cmp"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// Status is what Satchel knows of a payment.
//
//	Status             Budget            A repeat of its order
//	AWAITING_APPROVAL  not held          gives the same approval
//	PENDING            amount + reserve  gives the stored result
//	UNKNOWN            amount + reserve  looks it up
//	SUCCEEDED          amount + fee      gives the stored result
//	FAILED             released          looks it up, and then is a new attempt
type Status string

// The statuses of a stored payment.
const (
	AwaitingApproval Status = "AWAITING_APPROVAL"
	Pending          Status = "PENDING"
	Unknown          Status = "UNKNOWN"
	Succeeded        Status = "SUCCEEDED"
	Failed           Status = "FAILED"
)

// Statuses lists the statuses of a stored payment.
var Statuses = []Status{Succeeded, Failed, Unknown, Pending, AwaitingApproval}

// InFlight reports whether money may be on its way, so that the budget is held.
func (s Status) InFlight() bool { return s == Pending || s == Unknown }

// Unresolved reports whether the payment has neither succeeded nor failed.
func (s Status) Unresolved() bool { return s.InFlight() || s == AwaitingApproval }

// Basis is the evidence that a status rests on. A payment that is PENDING or
// AWAITING_APPROVAL has none.
type Basis string

// The kinds of evidence. The table of outcomes says what follows from each.
const (
	NoBasis Basis = ""

	Silence       Basis = "silence"       // Nothing has been heard.
	RelayRefusal  Basis = "relayRefusal"  // The relay says that it dropped the request.
	UnclearRecord Basis = "unclearRecord" // The wallet has a record that shows no state.
	UnclearReply  Basis = "unclearReply"  // The wallet replied with neither a preimage nor a refusal.
	PendingRecord Basis = "pendingRecord" // The wallet shows it in flight.

	NeverSent       Basis = "neverSent"       // No request left Satchel.
	OwnerDenied     Basis = "ownerDenied"     // The owner denied its approval.
	WalletRefusal   Basis = "walletRefusal"   // The wallet replied that it will not try.
	NoRecord        Basis = "noRecord"        // After a relay's refusal, the wallet has no record.
	FailedRecord    Basis = "failedRecord"    // The wallet shows it failed, and nothing in flight.
	OwnerSaysFailed Basis = "ownerSaysFailed" // The owner's word.

	OwnerSaysPaid      Basis = "ownerSaysPaid"      // The owner's word.
	PayeeSaysPaid      Basis = "payeeSaysPaid"      // LUD-21, or the record of the own wallet that it went to.
	SettledRecord      Basis = "settledRecord"      // The wallet shows it settled, with no preimage.
	Preimage           Basis = "preimage"           // The wallet gave the preimage.
	PaidByOtherAttempt Basis = "paidByOtherAttempt" // The wallet paid the invoice once, and another attempt is charged.
	PaidOutside        Basis = "paidOutside"        // The wallet paid the invoice, but not at Satchel's request.
)

// outcome is one row of the truth table.
type outcome struct {
	status Status
	// watch is how long after its start the reconciler checks the payment. It
	// goes on, up to longestWatch, until the wallet has answered once more. An
	// outcome with no watch is proven. Any other is provisional: it is also
	// checked whenever someone asks, and before any retry of its order.
	watch time.Duration
	// replaces lists the evidence that this outranks.
	replaces []Basis
}

const (
	// longestWatch is about the longest that Lightning keeps a payment in flight.
	longestWatch = 14 * 24 * time.Hour
	// lateDeliveryWatch allows for Alby Hub, which acts on a request for six hours past its expiration.
	lateDeliveryWatch = 7 * time.Hour
	// RequestLifetime lets a wallet drop a request that reaches it very late.
	// Not all wallets do, so its passing proves nothing.
	RequestLifetime = 2 * time.Minute
)

var (
	unknowns   = []Basis{Silence, RelayRefusal, UnclearRecord, UnclearReply, PendingRecord}
	inFlight   = with(unknowns, NoBasis)
	ownersWord = []Basis{OwnerSaysFailed, OwnerSaysPaid}
	// unconfirmed is all that does not come from the wallet's own books.
	unconfirmed = slices.Concat(inFlight, ownersWord, []Basis{NoRecord, WalletRefusal, PayeeSaysPaid})
)

// outcomes is the truth table. New evidence changes a payment only as it says.
var outcomes = map[Basis]outcome{
	Silence:       {Unknown, longestWatch, []Basis{NoBasis}},
	RelayRefusal:  {Unknown, longestWatch, []Basis{NoBasis, Silence}},
	UnclearRecord: {Unknown, longestWatch, []Basis{NoBasis, Silence, RelayRefusal, NoRecord, PendingRecord, WalletRefusal}},
	UnclearReply:  {Unknown, longestWatch, []Basis{NoBasis, Silence, RelayRefusal, NoRecord, UnclearRecord, WalletRefusal}},
	PendingRecord: {Unknown, longestWatch, with(inFlight, NoRecord, WalletRefusal, FailedRecord, PaidByOtherAttempt, PaidOutside)},

	NeverSent: {Failed, 0, inFlight},
	// A denial bears on later payments, so it counts even if the approval has just lapsed.
	OwnerDenied: {Failed, 0, []Basis{NoBasis, NeverSent}},
	// A relay can deliver a request twice, and the refusal may be of either copy.
	WalletRefusal: {Failed, lateDeliveryWatch, with(ownersWord, NoBasis, Silence, RelayRefusal, NoRecord)},
	NoRecord:      {Failed, lateDeliveryWatch, []Basis{NoBasis, Silence, RelayRefusal}},
	// Wallets record a failure at their own timeout, and settle later.
	FailedRecord:    {Failed, longestWatch, with(unconfirmed, SettledRecord, PaidByOtherAttempt)},
	OwnerSaysFailed: {Failed, longestWatch, with(unknowns, OwnerSaysPaid)},

	OwnerSaysPaid:      {Succeeded, longestWatch, with(unknowns, OwnerSaysFailed)},
	PayeeSaysPaid:      {Succeeded, longestWatch, with(unconfirmed, FailedRecord)},
	SettledRecord:      {Succeeded, longestWatch, with(unconfirmed, FailedRecord, PaidByOtherAttempt, PaidOutside)},
	Preimage:           {Succeeded, 0, with(unconfirmed, FailedRecord, PaidByOtherAttempt, SettledRecord, PaidOutside)},
	PaidByOtherAttempt: {Succeeded, longestWatch, with(inFlight, OwnerSaysPaid, PayeeSaysPaid, SettledRecord)},
	// Some wallets pay a hash again, so Satchel's own request may yet be paid too.
	PaidOutside: {Succeeded, lateDeliveryWatch, with(unconfirmed, FailedRecord)},
}

func with(some []Basis, more ...Basis) []Basis { return slices.Concat(some, more) }

// Status is the status that rests on b.
func (b Basis) Status() Status { return outcomes[b].status }

// ByOwner reports whether b is only the owner's word.
func (b Basis) ByOwner() bool { return slices.Contains(ownersWord, b) }

// Replaces reports whether b outranks old.
func (b Basis) Replaces(old Basis) bool {
	return b != old && slices.Contains(outcomes[b].replaces, old)
}

// Releases reports whether a payment that rests on b counts for nothing against limits.
func (b Basis) Releases() bool {
	return b.Status() == Failed || b == PaidByOtherAttempt || b == PaidOutside
}

// Charged reports whether the payment succeeded and took money of its own.
func (p *Payment) Charged() bool { return p.Status == Succeeded && !p.Basis.Releases() }

// Provisional reports whether the payment is SUCCEEDED or FAILED on evidence that may be corrected.
func (p *Payment) Provisional() bool { return !p.Status.Unresolved() && outcomes[p.Basis].watch > 0 }

// watch is how long the wallet is asked about the payment: for its outcome, or for its fee.
func (p *Payment) watch() time.Duration {
	if p.Charged() && p.Proof.Fee == nil {
		return longestWatch
	}
	return outcomes[p.Basis].watch
}

// MayChange reports whether the wallet could still tell something new of a payment that has an outcome.
func (p *Payment) MayChange() bool { return p.watch() > 0 }

// WithinWatch reports whether the time for which the payment's outcome is watched has yet to pass.
func (p *Payment) WithinWatch(now time.Time) bool { return now.Sub(p.StartedAt) < p.watch() }

// NextCheck is when the reconciler is to look after now, or zero once the watch
// is over. Checks thin out from the latest outcome on, and are at least every apart.
func (p *Payment) NextCheck(now time.Time, every time.Duration) time.Time {
	age := now.Sub(cmp.Or(p.ResolvedAt, p.StartedAt))
	switch {
	case p.Basis == NoBasis:
		return now.Add(every)
	case now.Sub(p.StartedAt) >= longestWatch || !p.MayChange():
		return time.Time{}
	case p.Status == Unknown:
		return now.Add(max(every, min(age/4, time.Hour)))
	case p.Status == Failed && age < RepeatWindow-every:
		// A retry asks about it only within RepeatWindow, so one check falls just before that ends.
		return now.Add(max(every, min(age/2, RepeatWindow-every-age)))
	case p.Status == Failed:
		return now.Add(max(every, age/2))
	default:
		return now.Add(max(every, age))
	}
}

// Finding is what some evidence shows of one payment.
type Finding struct {
	// Basis is NoBasis if the evidence shows no outcome.
	Basis Basis
	Proof Proof
	// ByRecord is as in Payment.
	ByRecord bool
	// Reason is a sentence without its full stop. Code is set for a failure.
	Reason string
	Code   fault.Code
	// Quiet means that the wallet answered, and showed nothing that would keep a watch from ending.
	Quiet bool

	// The rest is kept on the payment, whatever becomes of its status.
	// WalletPending is nil if the wallet did not answer.
	WalletPending  *bool
	ErrorReply     *ErrorReply
	NewestRecordAt time.Time
	FailedUpTo     time.Time
	RequestExpired bool
	PayeeSaidPaid  bool
	// SoleRecordAt dates a retry's pending record that has taken the place of all earlier ones, whose dates then mean nothing.
	SoleRecordAt time.Time
}

// After returns the payment as a finding leaves it. If it is then watched, its
// first check is due within every.
func (p Payment) After(f Finding, now time.Time, every time.Duration) Payment {
	switch {
	case f.Basis.Replaces(p.Basis):
		p.takeOutcome(f, now, every)
	case p.Charged() && f.Basis.Status() == Succeeded && f.Basis != PaidByOtherAttempt:
		p.Proof = p.Proof.With(f.Proof)
		p.ByRecord = p.ByRecord && (f.ByRecord || f.Basis != Preimage)
	}
	watchedEnough := f.Quiet && p.Cost() == 0 && !p.WithinWatch(now) && !p.Basis.ByOwner()
	if watchedEnough || !p.MayChange() && p.Basis != NoBasis {
		p.CheckAt = time.Time{}
	}
	p.ErrorReply, p.RequestExpired = p.ErrorReply.With(f.ErrorReply), p.RequestExpired || f.RequestExpired && p.Basis == NoRecord
	if f.FailedUpTo.After(p.FailedUpTo) {
		p.FailedUpTo = f.FailedUpTo
	}
	if f.NewestRecordAt.After(p.NewestRecordAt) {
		p.NewestRecordAt = f.NewestRecordAt
	}
	if at := f.SoleRecordAt; !at.IsZero() {
		if p.NewestRecordAt = at; !p.OldRecordAt.Before(at) {
			p.OldRecordAt = at.Add(-time.Second)
		}
	}
	p.PayeeSaidPaid = p.PayeeSaidPaid || f.PayeeSaidPaid
	p.WalletPending = p.Status != Succeeded && *cmp.Or(f.WalletPending, &p.WalletPending)
	return p
}

func (p *Payment) takeOutcome(f Finding, now time.Time, every time.Duration) {
	was := p.Status
	if p.Basis.Releases() && !f.Basis.Releases() {
		p.RevivedAt = now
	}
	if p.Charged() && f.Basis.Status() == Succeeded {
		// A fee that was named before the payment had ended must not end the watch for the real one.
		if f.Proof.Fee == nil && p.Cost() < p.Amount.Plus(p.Reserve) {
			p.Proof.Fee = nil
		}
		f.Proof = p.Proof.With(f.Proof)
	}
	if p.Basis == WalletRefusal && f.Basis == FailedRecord {
		f.Reason, f.Code = p.Reason, p.Code // The refusal says why.
	}
	p.Status, p.Basis, p.Proof, p.Reason, p.Code = f.Basis.Status(), f.Basis, f.Proof, f.Reason, f.Code
	if p.ByRecord = f.ByRecord; !p.Charged() {
		p.Proof.Fee = nil
	}
	p.WasFailed = p.WasFailed || was == Failed && p.Status != Failed
	if p.Status == Unknown {
		p.ResolvedAt = time.Time{}
	} else if p.Status != was || p.Basis == OwnerDenied {
		p.ResolvedAt = now
	}

	first := now.Add(every)
	if was == Pending {
		first = p.StartedAt.Add(every)
	}
	if p.CheckAt.IsZero() || first.Before(p.CheckAt) {
		p.CheckAt = first
	}
}
