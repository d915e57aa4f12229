package nwcwallet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
)

// How far from the time of a request the search for its record goes.
const (
	// wideMargin allows for a relay or a wallet that is slow.
	wideMargin = 10 * time.Minute
	// busyMargin is for a history that has too many pages in that time.
	busyMargin = 30 * time.Second
	// someFoundMargin is enough once there is a record of the hash, and allFoundMargin once there is one for each request.
	someFoundMargin = 2 * time.Minute
	allFoundMargin  = 5 * time.Second
)

// search is what a wallet's history showed of one hash.
type search struct {
	found []wallet.Record
	wallet.Listed
	// clockAhead is as in wallet.PaymentReport.
	clockAhead time.Duration
	// reachedAll means that it covered the time of every request, and skippedNear
	// that it left out some of the minutes around one.
	reachedAll, skippedNear bool
	// skippedAfter is how many of the newest records it had read when it first jumped.
	skippedAfter int
}

// searchOutgoing looks among the newest records, and then, if later payments have buried
// them, around the time of each request. While a request has no record it then reads on
// from the newest, since a relay may have held it for hours.
func (r remote) searchOutgoing(ctx context.Context, query wallet.PaymentQuery) (search, error) {
	s, err := r.searchNearRequests(ctx, query)
	if err != nil || s.skippedAfter == 0 || len(s.found) >= len(query.SentAt) {
		return s, err
	}
	// One after another, these could take longer than a check has.
	pages := make([][]nwc.Transaction, max(0, maxSearchPages-s.skippedAfter/nwc.MaxPage))
	var group errgroup.Group
	for i := range pages {
		group.Go(func() (err error) {
			pages[i], _, err = r.client.DatedTransactions(ctx, nwc.Filter{Direction: nwc.Outgoing, Unpaid: true, Offset: s.skippedAfter + i*nwc.MaxPage})
			return err
		})
	}
	err = group.Wait()
	for _, page := range pages {
		s.add(query, page, false)
	}
	s.reachedAll = s.reachedAll && err == nil
	return s, err
}

func (r remote) searchNearRequests(ctx context.Context, query wallet.PaymentQuery) (s search, _ error) {
	filter := nwc.Filter{Direction: nwc.Outgoing, Unpaid: true}
	uncovered := slices.SortedFunc(slices.Values(query.SentAt), time.Time.Compare)
	for pagesLeft := maxSearchPages + len(uncovered) - 2; pagesLeft >= 0; pagesLeft-- {
		page, repliedAt, err := r.client.DatedTransactions(ctx, filter)
		if !repliedAt.IsZero() {
			s.clockAhead = repliedAt.Sub(r.now())
		}
		if err != nil {
			return s, err
		}
		s.add(query, page, filter.Until.IsZero())
		if len(page) < nwc.MaxPage {
			s.reachedAll = true
			return s, nil
		}

		filter.Offset += len(page)
		if page[len(page)-1].CreatedAt.IsZero() {
			continue
		}
		oldest, margin := page[len(page)-1].CreatedAt.Add(-s.clockAhead), s.margin(query)
		if uncovered = slices.DeleteFunc(uncovered, func(sentAt time.Time) bool { return oldest.Before(sentAt.Add(-margin)) }); len(uncovered) == 0 {
			s.reachedAll = true
			return s, nil
		}
		if pagesLeft == 0 && oldest.Before(uncovered[0].Add(-allFoundMargin)) {
			s.reachedAll, s.skippedNear = true, true
		}
		// In a busy history, the last pages go to where the record most likely is.
		next, reach := uncovered[len(uncovered)-1], wideMargin
		if pagesLeft <= len(uncovered)+1 {
			reach = busyMargin
		}
		until := next.Add(reach + s.clockAhead)
		if oldest.After(next.Add(reach)) && (filter.Until.IsZero() || filter.Until.Sub(until) > time.Minute) {
			s.skippedAfter = cmp.Or(s.skippedAfter, filter.Offset)
			filter.Until, filter.Offset, s.skippedNear = until, 0, s.skippedNear || reach < wideMargin
		}
	}
	return s, nil
}

func (s *search) margin(query wallet.PaymentQuery) time.Duration {
	switch {
	case len(s.found) >= len(query.SentAt):
		return allFoundMargin
	case len(s.found) > 0:
		return someFoundMargin
	default:
		return wideMargin
	}
}

func (s *search) add(query wallet.PaymentQuery, page []nwc.Transaction, noGap bool) {
	// A new payment shifts the pages, and so can show a record twice.
	s.found = append(s.found, slices.DeleteFunc(outgoingRecords(query, fromList, page...), func(record wallet.Record) bool {
		return slices.ContainsFunc(s.found, func(seen wallet.Record) bool {
			return seen.CreatedAt.Equal(record.CreatedAt) && seen.State == record.State
		})
	})...)
	for _, tx := range page {
		r := classify(tx, fromList)
		if tx.Direction != nwc.Outgoing || r.PaymentHash == query.PaymentHash {
			continue
		}
		if r.State != wallet.Failed && (r.State != wallet.Unknown || tx.State != nwc.Expired) {
			s.NotFailed = append(s.NotFailed, r.PaymentHash)
		}
		if noGap {
			s.Newest = append(s.Newest, r)
		}
	}
}
