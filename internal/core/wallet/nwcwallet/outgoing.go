package nwcwallet

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const (
	// longestListWait is how long a failure waits for a list that keeps failing.
	longestListWait = 24 * time.Hour
	// recordDateMargin is how far before its request a record may be dated.
	recordDateMargin = 3 * time.Second
)

var errNoRecordInLookup = errors.New("nwcwallet: the lookup gave neither a record nor an error")

// FindPayment asks for a lookup, and then for the history. A lookup gives one
// record, so a failed one may hide another in flight; some lack the fee; and
// Zeus looks up no payments at all.
func (r remote) FindPayment(ctx context.Context, query wallet.PaymentQuery) wallet.PaymentReport {
	lookingUp, cancel := withHalfTheTime(ctx)
	defer cancel()
	tx, repliedAt, lookupErr := r.client.DatedLookup(lookingUp, query.PaymentHash)
	lookupClockAhead := repliedAt.Sub(r.now())
	if lookupErr == nil && tx.Direction == "" && tx.Hash() == "" && tx.Invoice == "" {
		lookupErr = errNoRecordInLookup
	}
	lookedUp := outgoingRecords(query, fromLookup, tx)
	if len(lookedUp) == 1 && !query.EveryRecord {
		if found := lookedUp[0]; found.State == wallet.Pending || found.State == wallet.Settled && found.Fee != nil {
			return wallet.PaymentReport{Records: lookedUp, Answered: true}
		}
	}

	listing, cancel := withHalfTheTime(ctx)
	defer cancel()
	listed, listErr := r.searchOutgoing(listing, query)
	if listed.clockAhead == 0 && listErr != nil && !repliedAt.IsZero() {
		listed.clockAhead = lookupClockAhead
	}
	either := func(code fault.Code) bool { return fault.Is(lookupErr, code) || fault.Is(listErr, code) }
	ended := cmp.Or(endings[nwc.RefusalCode(lookupErr)], endings[nwc.RefusalCode(listErr)])
	if ended != nil && lookupErr != nil && !saysNotFound(lookupErr) && listErr != nil {
		return wallet.PaymentReport{Records: slices.DeleteFunc(listed.found, isFailed), Silent: true, Ended: ended} // It may be restored.
	}
	lookupForbidden, noList := forbids(lookupErr), refusesForGood(listErr)
	records := merge(lookedUp, listed.found)
	lookupAnswered := len(lookedUp) > 0 || saysNotFound(lookupErr)
	lookupLost := lookupErr != nil && !lookupAnswered && !refusesForGood(lookupErr)
	lookupSuffices := noList || r.now().Sub(query.SentAt[0]) >= longestListWait
	if !lookupSuffices && (!listed.reachedAll || lookupLost && !hasOwnRecord(query, records, listed.clockAhead)) {
		// The failure of another try may hide this one's record, which the list has not reached or leaves out.
		records = slices.DeleteFunc(records, isFailed)
	}
	// To show nothing is an answer only once all that the wallet offers has been read.
	allRead := listed.reachedAll && !lookupLost || noList && (lookupAnswered || lookupForbidden || lookupErr == nil)
	return wallet.PaymentReport{
		Records:   records,
		Answered:  allRead || len(records) > 0 && (listErr == nil || lookupSuffices),
		Complete:  listed.reachedAll && !listed.skippedNear && (lookupAnswered || lookupForbidden),
		NoList:    noList,
		Silent:    fault.Is(lookupErr, fault.WalletUnavailable) && fault.Is(listErr, fault.WalletUnavailable),
		Throttled: either(fault.RateLimited),

		Listed: listed.Listed, ClockAhead: listed.clockAhead,
	}
}

// hasOwnRecord reports whether one of the records can only be of the query's request: there was no other, and it is not older.
func hasOwnRecord(query wallet.PaymentQuery, records []wallet.Record, clockAhead time.Duration) bool {
	return len(query.SentAt) == 1 && slices.ContainsFunc(records, func(record wallet.Record) bool {
		return record.CreatedAt.IsZero() || !record.CreatedAt.Before(query.SentAt[0].Add(clockAhead-recordDateMargin))
	})
}

func isFailed(record wallet.Record) bool { return record.State == wallet.Failed }

// merge prefers the listed records, and adds what only the lookup knew.
func merge(lookedUp, listed []wallet.Record) []wallet.Record {
	if len(lookedUp) == 0 || len(listed) == 0 {
		return append(listed, lookedUp...)
	}
	one := lookedUp[0]
	// The list may lag, and a record that shows no state may be in flight.
	if one.State == wallet.Unknown && !slices.ContainsFunc(listed, func(r wallet.Record) bool { return !r.CreatedAt.Before(one.CreatedAt) }) {
		return append(listed, one)
	}
	if one.State != wallet.Settled && one.State != wallet.Pending {
		return listed
	}
	i := slices.IndexFunc(listed, func(r wallet.Record) bool { return r.State == one.State && r.Preimage == one.Preimage })
	if i < 0 {
		i = slices.IndexFunc(listed, func(r wallet.Record) bool { return r.State == one.State })
	}
	if i < 0 {
		// It may have settled between the two answers, or one of them may lag.
		i = slices.IndexFunc(listed, func(r wallet.Record) bool {
			return r.CreatedAt.Equal(one.CreatedAt) && (r.State == wallet.Settled || r.State == wallet.Pending)
		})
		if i < 0 {
			return append(listed, one)
		}
		if one.State == wallet.Settled {
			listed[i] = one
		}
		return listed
	}
	listed[i].Preimage = cmp.Or(listed[i].Preimage, one.Preimage)
	if fee := listed[i].Fee; fee == nil || one.Fee != nil && *one.Fee > *fee {
		listed[i].Fee = one.Fee
	}
	return listed
}

// outgoingRecords leaves out unrelated records, and the incoming side of a
// payment within one wallet service, whose preimage is known while it is unpaid.
func outgoingRecords(query wallet.PaymentQuery, from source, transactions ...nwc.Transaction) (records []wallet.Record) {
	for _, tx := range transactions {
		if tx.PaymentHash == "" && strings.EqualFold(tx.Invoice, query.Invoice) {
			tx.PaymentHash = query.PaymentHash
		}
		if tx.Direction == nwc.Outgoing && tx.PaymentHash == query.PaymentHash {
			records = append(records, classify(tx, from))
		}
	}
	return records
}

// withHalfTheTime leaves time for the next source of evidence when this one is silent.
func withHalfTheTime(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(deadline)/2)
}
