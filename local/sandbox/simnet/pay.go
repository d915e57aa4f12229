package simnet

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// receipt is the result of pay_invoice.
type receipt struct {
	Preimage *string      `json:"preimage,omitempty"`
	Fee      *msat.Amount `json:"fees_paid,omitempty"`
}

// PayFromOwnApp pays an invoice as the owner does in the wallet's own app: at
// once, with no NIP-47 request and under no faults.
func (w *Wallet) PayFromOwnApp(invoice string) error {
	now := w.network.lock()
	defer w.network.mu.Unlock()
	if reply := w.pay(params{Invoice: invoice, fromOwnApp: true}, Faults{}, now); reply.Error != nil {
		return errors.New(reply.Error.Message)
	}
	return nil
}

func (w *Wallet) pay(p params, faults Faults, now time.Time) Reply {
	n := w.network
	invoice := n.invoices[p.Invoice]
	if invoice == nil {
		return w.refuse(noRoute)
	}
	amount, fee := cmp.Or(invoice.Amount, p.Amount), faults.Fee+invoice.HintFee
	earlier := tally(w.byHash[invoice.PaymentHash])
	switch {
	case amount <= 0 || !amount.Valid():
		return w.refuse(badRequest)
	case earlier.Paid+earlier.InFlight > 0 && !faults.PayRepeats:
		return w.refuseRepeat(earlier)
	case !now.Before(invoice.ExpiresAt):
		return w.refuse(expired)
	case !p.fromOwnApp && w.overBudget(amount, now):
		return w.refuse(quotaExceeded)
	case amount+fee > w.balance:
		return w.refuse(insufficientBalance)
	}

	payment := *invoice
	payment.ID, payment.Wallet, payment.Outgoing, payment.State = n.nextID(), w.number, true, Pending
	payment.Internal = invoice.Wallet != 0 && n.wallets[invoice.Wallet].Personality == w.Personality
	payment.Amount, payment.Fee, payment.Received = amount, fee, 0
	payment.FromOwnApp, payment.ShownAs, payment.FeeKnownAfter = p.fromOwnApp, faults.ShownAs, faults.FeeKnownAfter
	payment.CreatedAt, payment.EndedAt, payment.Fate = now, time.Time{}, Settled
	// A payee that someone else has paid turns the payment away.
	if faults.Outcome == NoRoute || faults.Outcome == InFlightThenFailed || invoice.State == Settled && !faults.PayRepeats {
		payment.Fate = Failed
	}
	n.enter(&payment)

	final := w.finalReply(&payment, faults)
	final.ErrorsFirst = slices.Repeat([]Error{*w.refuse(timedOut).Error}, faults.ErrorsFirst)
	if faults.Outcome == Paid || faults.Outcome == NoRoute {
		n.land(&payment, payment.Fate, now)
		return final
	}
	if faults.FlightTime > 0 {
		payment.EndedAt = now.Add(faults.FlightTime)
	}
	n.config.Save(payment)
	switch {
	case faults.ShownAs == Failed:
		return w.refuse(timedOut)
	case faults.ShownAs == Settled:
		return succeed(receipt{})
	case w.Personality.whileInFlight != nil:
		return *w.Personality.whileInFlight
	}
	final.Delay, final.Silent = faults.FlightTime, faults.FlightTime == 0
	return final
}

// finalReply is what the wallet says once the payment has met its fate.
func (w *Wallet) finalReply(payment *Transaction, faults Faults) Reply {
	if payment.Fate == Failed {
		return w.refuse(noRoute)
	}
	r := receipt{Preimage: new(payment.Preimage), Fee: new(payment.Fee)}
	if faults.WrongPreimage {
		r.Preimage = new(payment.PaymentHash)
	}
	if faults.NoFeeInReply || faults.FeeKnownAfter > 0 {
		r.Fee = nil
	}
	if amend := w.Personality.amendReceipt; amend != nil {
		amend(&r, payment)
	}
	return succeed(r)
}

// refusal is a reason to say no, with the code that NIP-47 has for it.
type refusal Error

var (
	badRequest          = refusal{"OTHER", "The request is malformed."}
	alreadyPaid         = refusal{"OTHER", "This invoice is already paid or in flight."}
	expired             = refusal{"OTHER", "This invoice has expired."}
	noRoute             = refusal{"PAYMENT_FAILED", "No route to the payee was found."}
	timedOut            = refusal{"PAYMENT_FAILED", "The payment timed out."}
	insufficientBalance = refusal{"INSUFFICIENT_BALANCE", "The balance is too low."}
	notFound            = refusal{"NOT_FOUND", "There is no such transaction."}
	notImplemented      = refusal{"NOT_IMPLEMENTED", "This method is not supported."}
	unauthorized        = refusal{"UNAUTHORIZED", "This connection is not known."}
	rateLimited         = refusal{"RATE_LIMITED", "Too many requests."}
)

// refuseRepeat answers a request for a hash that is paid or in flight.
func (w *Wallet) refuseRepeat(earlier Truth) Reply {
	reply := w.refuse(alreadyPaid)
	if earlier.Paid > 0 {
		reply.Error.Message = cmp.Or(w.Personality.alreadyPaidMessage, reply.Error.Message)
	}
	return reply
}

func (w *Wallet) refuse(why refusal) Reply {
	return Reply{Error: &Error{Code: cmp.Or(w.Personality.codes[why], why.Code), Message: why.Message}}
}
