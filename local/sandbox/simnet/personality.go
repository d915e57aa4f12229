package simnet

import (
	"fmt"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// Personality is how one make of wallet departs from NIP-47, as read in its
// public source. Where releases differ, it takes the more misleading one.
type Personality struct {
	Name string
	// NIP04Only neither offers nor understands NIP-44.
	NIP04Only bool
	// NoInfoEvent leaves no record of its methods and ciphers on the relay.
	NoInfoEvent bool
	// ExpirationGrace is how long past a request's expiration it still acts.
	ExpirationGrace time.Duration
	// Notifies sends payment_received notifications.
	Notifies bool
	// RawRelays leaves the relay URLs in its connection string unencoded.
	RawRelays bool

	// hasBudget answers get_budget, and both it and get_info whatever the permissions.
	hasBudget         bool
	claimedChain      bolt11.Network
	requestsPerMinute int
	silentWhenRevoked bool
	codes             map[refusal]string
	// alreadyPaidMessage words the refusal of a hash that it has paid.
	alreadyPaidMessage string
	// whileInFlight answers a payment that has not ended. Without it the wallet waits.
	whileInFlight *Reply
	amendReceipt  func(*receipt, *Transaction)
	amendRecord   func(*record, *Transaction, setting, time.Time)
	// find replaces the transaction, perhaps nil, that a lookup should give.
	find  func(*Wallet, *Transaction) *Transaction
	lists func(tx *Transaction, unpaidToo bool) bool
}

// Personalities lists them all.
var Personalities = []*Personality{Standard, AlbyHub, Coinos, LNbits, Zeus, CashuMe}

const internalError = "INTERNAL"

// Standard does as NIP-47 says.
var Standard = &Personality{Name: "NIP-47 wallet", Notifies: true}

// AlbyHub has one code for most errors, and calls whatever is unsettled
// "expired" once its invoice is, even a payment that is still in flight.
var AlbyHub = &Personality{
	Name:              "Alby Hub",
	Notifies:          true,
	hasBudget:         true,
	ExpirationGrace:   6 * time.Hour,
	RawRelays:         true,
	silentWhenRevoked: true,
	codes: map[refusal]string{
		badRequest: "BAD_REQUEST", noRoute: internalError, timedOut: internalError, alreadyPaid: internalError, expired: internalError,
	},
	alreadyPaidMessage: "this invoice has already been paid",
	whileInFlight:      &Reply{Error: &Error{Code: internalError, Message: "The payment timed out."}},
	amendRecord: func(r *record, tx *Transaction, _ setting, now time.Time) {
		if tx.State != Settled {
			r.Preimage = new("")
			if now.After(tx.ExpiresAt) {
				r.State = "expired"
			}
		}
	},
}

// Coinos says that a payment in flight has failed, yet lists it as settled.
// Between its own users no Lightning payment happens: an ID stands in for the
// preimage on both sides, and a lookup finds the receiver's invoice.
var Coinos = &Personality{
	Name:              "Coinos",
	NoInfoEvent:       true,
	requestsPerMinute: 60,
	silentWhenRevoked: true,
	codes:             map[refusal]string{alreadyPaid: noRoute.Code, expired: noRoute.Code, insufficientBalance: noRoute.Code},
	whileInFlight:     &Reply{Error: &Error{Code: noRoute.Code, Message: "The payment timed out."}},
	amendReceipt: func(r *receipt, tx *Transaction) {
		r.Fee = nil
		if tx.Internal {
			r.Preimage = rowID(tx)
		}
	},
	find: func(w *Wallet, tx *Transaction) *Transaction {
		if tx != nil && tx.Internal {
			return w.network.invoices[tx.Invoice]
		}
		return tx
	},
	lists: func(tx *Transaction, _ bool) bool { return tx.State == Settled || tx.Outgoing && tx.State == Pending },
	amendRecord: func(r *record, tx *Transaction, where setting, _ time.Time) {
		if tx.Internal {
			r.Preimage = rowID(tx)
		}
		switch {
		case where == inList:
			r.State = Settled
			if tx.Outgoing {
				r.SettledAt = nil
			}
		case tx.Outgoing:
			r.State, r.Fee = "", nil
		case where == justMade:
			r.State = ""
		}
	},
}

// LNbits has no state, dates the failure of a payment as its settlement, and
// shows the preimage of an invoice that nobody has paid.
var LNbits = &Personality{
	Name:         "LNbits",
	NIP04Only:    true,
	claimedChain: bolt11.Mainnet,
	codes: map[refusal]string{
		badRequest: internalError, notFound: internalError,
		alreadyPaid: noRoute.Code, expired: noRoute.Code, insufficientBalance: noRoute.Code,
	},
	amendReceipt: func(r *receipt, tx *Transaction) {
		r.Fee = nil
		if tx.Internal {
			r.Preimage = zeros()
		}
	},
	lists: func(tx *Transaction, unpaidToo bool) bool {
		return tx.State == Settled || tx.State == Pending && (unpaidToo || tx.Outgoing)
	},
	amendRecord: func(r *record, tx *Transaction, where setting, _ time.Time) {
		r.State = ""
		if tx.State != Pending {
			r.SettledAt = new(r.CreatedAt)
		}
		switch {
		case !tx.Outgoing:
			r.Preimage = new(tx.Preimage)
		case tx.State == Failed || tx.Internal:
			r.Preimage = zeros()
		}
		if where == inList {
			r.Fee = new(-tx.Fee)
		}
	},
}

// Zeus reports success, with an empty preimage, for a payment still in flight.
// It looks up only invoices of its own, so payments show only in its list.
var Zeus = &Personality{
	Name:              "Zeus",
	silentWhenRevoked: true,
	codes: map[refusal]string{
		badRequest: "INVALID_PARAMS", expired: "INVOICE_EXPIRED",
		noRoute: "FAILED_TO_PAY_INVOICE", timedOut: "FAILED_TO_PAY_INVOICE", alreadyPaid: "FAILED_TO_PAY_INVOICE",
	},
	whileInFlight: &Reply{Result: []byte(`{"preimage":"","fees_paid":0}`)},
	find: func(_ *Wallet, tx *Transaction) *Transaction {
		if tx != nil && tx.Outgoing {
			return nil
		}
		return tx
	},
	amendRecord: func(r *record, tx *Transaction, _ setting, _ time.Time) {
		if tx.State != Settled {
			r.Preimage, r.SettledAt = new(""), new(int64(0))
		}
	},
}

// CashuMe never gives a preimage, a hash or a state, and answers any lookup
// with the first record that it has.
var CashuMe = &Personality{
	Name:              "cashu.me",
	NIP04Only:         true,
	RawRelays:         true,
	claimedChain:      bolt11.Mainnet,
	silentWhenRevoked: true,
	codes: map[refusal]string{
		noRoute: internalError, timedOut: internalError, alreadyPaid: internalError, expired: internalError, insufficientBalance: internalError,
	},
	whileInFlight: &Reply{Error: &Error{Code: internalError, Message: "The invoice could not be paid."}},
	amendReceipt:  func(r *receipt, _ *Transaction) { *r = receipt{} },
	find: func(w *Wallet, _ *Transaction) *Transaction {
		if len(w.history) == 0 {
			return nil
		}
		return w.history[0]
	},
	lists: func(tx *Transaction, unpaidOnly bool) bool {
		return tx.State == Pending || tx.State == Settled && !unpaidOnly
	},
	amendRecord: func(r *record, _ *Transaction, _ setting, _ time.Time) {
		r.State, r.PaymentHash, r.Preimage, r.ExpiresAt = "", "", nil, 0
		r.Fee = new(msat.Amount(0))
	},
}

func rowID(tx *Transaction) *string { return new(fmt.Sprintf("00000000-0000-4000-8000-%012d", tx.ID)) }

func zeros() *string { return new(strings.Repeat("0", 64)) }
