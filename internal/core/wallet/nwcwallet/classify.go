package nwcwallet

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

// source is the method that gave a record. Wallets word a list more loosely.
type source int

const (
	fromLookup source = iota
	fromList
)

// classify says no more of a record than it shows.
func classify(tx nwc.Transaction, from source) wallet.Record {
	hash, _ := bolt11.CleanHash(tx.Hash())
	hasPreimage := bolt11.ProvesPayment(tx.Preimage, hash)
	record := wallet.Record{
		State: stateOf(tx, hasPreimage, from), PaymentHash: hash, Description: tx.Description,
		Amount: tx.Amount, Fee: tx.Fee, CreatedAt: tx.CreatedAt,
	}
	if tx.Direction == nwc.Incoming || tx.Direction == nwc.Outgoing {
		record.Direction = wallet.Direction(tx.Direction)
	}
	if record.State == wallet.Settled {
		record.SettledAt = tx.SettledAt
		if hasPreimage {
			record.Preimage = tx.Preimage
		}
	}
	return record
}

func stateOf(tx nwc.Transaction, hasPreimage bool, from source) wallet.State {
	switch {
	// A payer learns the preimage only by paying. A payee knows it all along.
	case tx.Direction == nwc.Outgoing && hasPreimage:
		return wallet.Settled
	case tx.State == nwc.Pending:
		return wallet.Pending
	case tx.State == nwc.Failed:
		return wallet.Failed
	case tx.Direction != nwc.Incoming && tx.Direction != nwc.Outgoing:
		return wallet.Unknown
	// Coinos writes "settled" on every entry of a list, but dates only the true ones.
	case tx.State == nwc.Settled && (from == fromLookup || !tx.SettledAt.IsZero() || hasPreimage):
		return wallet.Settled
	// Alby Hub calls a payment in flight "expired", and LNbits dates a failed one as settled.
	case tx.Direction == nwc.Outgoing:
		return wallet.Unknown
	case tx.State == nwc.Expired:
		return wallet.Expired
	case tx.State != "":
		return wallet.Unknown
	case tx.SettledAt.IsZero():
		return wallet.Pending
	default:
		return wallet.Settled
	}
}

// refusals are the errors that wallets give before they try to pay. Any other,
// PAYMENT_FAILED included, is also given for payments still in flight.
var refusals = map[string]fault.Code{
	nwc.CodeInsufficientBalance:   fault.InsufficientFunds,
	nwc.CodeQuotaExceeded:         fault.PaymentFailed,
	nwc.CodeRateLimited:           fault.PaymentFailed,
	nwc.CodeRestricted:            fault.WalletCannotSend,
	nwc.CodeUnauthorized:          fault.WalletCannotSend,
	nwc.CodeNotImplemented:        fault.WalletCannotSend,
	nwc.CodeUnsupportedEncryption: fault.WalletCannotSend,
	nwc.CodeExpired:               fault.WalletCannotSend, // Alby Hub: the connection has ended.
	"BAD_REQUEST":                 fault.PaymentFailed,    // Alby Hub: it cannot read the request.
	"INVALID_INVOICE":             fault.PaymentFailed,    // Zeus
	"INVOICE_EXPIRED":             fault.PaymentFailed,    // Zeus
}

// endings are the errors which say that a connection works no more.
var endings = map[string]error{nwc.CodeUnauthorized: wallet.ErrRevoked, nwc.CodeExpired: wallet.ErrExpired}

func classifyReply(reply nwc.Reply, paymentHash string) wallet.Reply {
	if preimage, fee := reply.Paid(); bolt11.ProvesPayment(preimage, paymentHash) {
		return wallet.Reply{Preimage: preimage, Fee: fee, At: reply.At}
	}
	if reply.Error == nil {
		return wallet.Reply{At: reply.At}
	}
	// Redacted before it is cut, so that no piece of a secret is stored.
	said := wallet.Reply{Error: fmt.Sprintf("%.200s", redact.Text(reply.Error.Error())), Ended: endings[reply.Error.Code], At: reply.At}
	if said.AlreadyPaid = saysAlreadyPaid(reply.Error); !said.AlreadyPaid {
		said.Refusal = refusals[reply.Error.Code]
	}
	// Beside a refusal, such words are about another payment.
	said.InFlight = said.Refusal == "" && inFlightWords.MatchString(reply.Error.Message)
	return said
}

// inFlightWords leaves out "spending".
var inFlightWords = regexp.MustCompile(`(?i:(^|[^a-z])(pending|in[ -]flight|in progress|in transition|underway|already (been )?initiated|duplicate))|[a-z](Pending|Duplicate)`)

// saysAlreadyPaid goes by the words, since no wallet has a code for it. LND calls a payment in flight "in transition", and LDK "initiated".
func saysAlreadyPaid(failure *nwc.WalletError) bool {
	return mentions(failure, "already") && mentions(failure, "paid", "settled", "pending", "in flight", "in-flight", "underway", "initiated") ||
		mentions(failure, "payment is in transition")
}

// notFoundWords leaves out what else a wallet can fail to find, such as its node's host.
var notFoundWords = regexp.MustCompile(`(?i)^(error: )?not found|(^|\s)(invoice|payment|transaction|record)\b[^:/]*(: )?not found` +
	`|(no such|unable to locate) (invoice|payment|transaction|record)`)

// saysNotFound allows for wallets that say it only in words.
func saysNotFound(err error) bool {
	failure, ok := errors.AsType[*nwc.WalletError](err)
	return ok && !fault.Is(err, fault.Forbidden) && (failure.Code == nwc.CodeNotFound || notFoundWords.MatchString(failure.Message))
}

// forbids leaves out a quota, which passes.
func forbids(err error) bool {
	return fault.Is(err, fault.Forbidden) && nwc.RefusalCode(err) != nwc.CodeQuotaExceeded
}

// noMethodWords leaves out a node's passing failures, such as gRPC's "code = Unknown desc = Error calling method".
var noMethodWords = regexp.MustCompile(`(?i)(unknown|unsupported|not supported)[ _]?([\w-]+ )?method|method:?( [^\s:]+:?)?( is)?( \w+ly)? (not found|not( yet)? supported|unknown|unsupported)`)

// refusesForGood allows for wallets that have no code for a method that they lack.
func refusesForGood(err error) bool {
	failure, ok := errors.AsType[*nwc.WalletError](err)
	return ok && (forbids(err) || noMethodWords.MatchString(failure.Message) && !mentions(failure, "calling method"))
}

func mentions(failure *nwc.WalletError, phrases ...string) bool {
	message := strings.ToLower(failure.Message)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}
