package nwcwallet

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// searchMargin widens the search of a history, for a wallet that is slow.
const searchMargin = 10 * time.Minute

// foundMargin is how far past a payment's time the search goes once it has a record of its hash.
const foundMargin = 2 * time.Minute

// FindPayment asks for a lookup, and then for the history. A lookup gives one
// record, so a failed one may hide another in flight; some lack the fee; and
// Zeus looks up no payments at all.
func (r remote) FindPayment(ctx context.Context, query wallet.PaymentQuery) wallet.PaymentReport {
	lookingUp, cancel := withHalfTheTime(ctx)
	defer cancel()
	tx, lookupErr := r.client.Lookup(lookingUp, query.PaymentHash)
	lookedUp := outgoingRecords(query, fromLookup, tx)
	if len(lookedUp) == 1 && !query.EveryRecord {
		if found := lookedUp[0]; found.State == wallet.Pending || found.State == wallet.Settled && found.Fee != nil {
			return wallet.PaymentReport{Records: lookedUp, Answered: true}
		}
	}

	listing, cancel := withHalfTheTime(ctx)
	defer cancel()
	var others []string
	listed, searchedAll, listErr := r.searchOutgoing(listing, query, func(page []nwc.Transaction) {
		others = append(others, othersNotFailed(query, page)...)
	})
	either := func(code fault.Code) bool { return fault.Is(lookupErr, code) || fault.Is(listErr, code) }
	lookupForbidden, listForbidden := fault.Is(lookupErr, fault.Forbidden), fault.Is(listErr, fault.Forbidden)
	if fault.Is(listErr, fault.RateLimited) {
		// Wait for the list before believing a failure.
		lookedUp = slices.DeleteFunc(lookedUp, func(record wallet.Record) bool { return record.State == wallet.Failed })
	}
	lookupAnswered := len(lookedUp) > 0 || saysNotFound(lookupErr)
	return wallet.PaymentReport{
		Records:   merge(lookedUp, listed),
		Answered:  len(lookedUp) > 0 || listErr == nil || listForbidden && (lookupAnswered || lookupForbidden || lookupErr == nil),
		Complete:  searchedAll && (lookupAnswered || lookupForbidden),
		Silent:    fault.Is(lookupErr, fault.WalletUnavailable) && fault.Is(listErr, fault.WalletUnavailable),
		Throttled: either(fault.RateLimited),

		OthersNotFailed: others,
	}
}

// merge prefers the listed records, and adds what only the lookup knew.
func merge(lookedUp, listed []wallet.Record) []wallet.Record {
	if len(lookedUp) == 0 || len(listed) == 0 {
		return append(listed, lookedUp...)
	}
	one := lookedUp[0]
	if one.State != wallet.Settled && one.State != wallet.Pending {
		return listed
	}
	i := slices.IndexFunc(listed, func(r wallet.Record) bool { return r.State == one.State && r.Preimage == one.Preimage })
	if i < 0 {
		i = slices.IndexFunc(listed, func(r wallet.Record) bool { return r.State == one.State })
	}
	if i < 0 {
		return append(listed, one)
	}
	listed[i].Preimage, listed[i].Fee = cmp.Or(listed[i].Preimage, one.Preimage), cmp.Or(one.Fee, listed[i].Fee)
	return listed
}

// searchOutgoing looks first among the newest records, and then, if later
// payments have buried this one, around the time that it was sent. searchedAll
// is false if it gave up before it had passed that time. onPage is given all that it reads.
func (r remote) searchOutgoing(ctx context.Context, query wallet.PaymentQuery, onPage func([]nwc.Transaction)) (found []wallet.Record, searchedAll bool, _ error) {
	filter := nwc.Filter{Direction: nwc.Outgoing, Unpaid: true}
	for range maxSearchPages {
		page, repliedAt, err := r.client.DatedTransactions(ctx, filter)
		if err != nil {
			return found, false, err
		}
		onPage(page)
		// A new payment shifts the pages, and so can show a record twice.
		found = append(found, slices.DeleteFunc(outgoingRecords(query, fromList, page...), func(record wallet.Record) bool {
			return slices.ContainsFunc(found, func(seen wallet.Record) bool { return seen.CreatedAt.Equal(record.CreatedAt) })
		})...)
		if len(found) > 0 && !query.EveryRecord || len(page) < nwc.MaxPage {
			return found, true, nil
		}
		// Records are dated by the wallet's clock, which its reply shows.
		sentAt := query.SentAt
		if !repliedAt.IsZero() {
			sentAt = sentAt.Add(repliedAt.Sub(r.now()))
		}
		earliest, latest, oldest := sentAt.Add(-searchMargin), sentAt.Add(searchMargin), page[len(page)-1].CreatedAt
		// What was found may be a later attempt's, with this one's on the next page.
		if !oldest.IsZero() && oldest.Before(earliest) || len(found) > 0 && oldest.Before(sentAt.Add(-foundMargin)) {
			return found, true, nil
		}
		filter.Offset += len(page)
		if filter.Until.IsZero() && oldest.After(latest) {
			filter.Until, filter.Offset = latest, 0
		}
	}
	return found, len(found) > 0, nil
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

func othersNotFailed(query wallet.PaymentQuery, page []nwc.Transaction) (hashes []string) {
	for _, tx := range page {
		r := classify(tx, fromList)
		if tx.Direction == nwc.Outgoing && r.PaymentHash != query.PaymentHash && (r.State == wallet.Pending || r.State == wallet.Settled) {
			hashes = append(hashes, r.PaymentHash)
		}
	}
	return hashes
}

// withHalfTheTime leaves time for the next source of evidence when this one is silent.
func withHalfTheTime(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(deadline)/2)
}
