package nwcwallet

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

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

// smallestLikelyCap is the fewest records to which a wallet is taken to cut its pages.
const smallestLikelyCap = 10

// search is what a wallet's history showed of one hash.
type search struct {
	found []wallet.Record
	wallet.Listed
	// clockAhead is as in wallet.PaymentReport.
	clockAhead time.Duration
	// reachedAll means that it covered the time of every request, and skippedNear
	// that it left out some of the minutes around one.
	reachedAll, skippedNear bool
	// It has jumped over records if skippedAfter is set: those after that many of the newest, back to skippedTo.
	skippedAfter int
	skippedTo    time.Time
}

// searchOutgoing looks among the newest records, and then, if later payments have buried
// them, around the time of each request. While a request has no record it then reads on
// from the newest, since a relay may have held it for hours.
func (r remote) searchOutgoing(ctx context.Context, query wallet.PaymentQuery) (search, error) {
	s, err := r.searchNearRequests(ctx, query)
	// One page is often enough. The rest could take longer than a check has, unless read side by side.
	for pages := 1; err == nil && s.skippedAfter > 0 && s.skippedAfter < maxSearchPages*nwc.MaxPage && len(s.found) < len(query.SentAt); {
		err = r.readSkipped(ctx, query, &s, pages)
		s.reachedAll, pages = s.reachedAll && err == nil, maxSearchPages-s.skippedAfter/nwc.MaxPage
	}
	return s, err
}

// readSkipped reads the next pages that the search jumped over. An error past their end is none.
func (r remote) readSkipped(ctx context.Context, query wallet.PaymentQuery, s *search, count int) error {
	pages, errs := make([][]nwc.Transaction, count), make([]error, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() {
			pages[i], _, errs[i] = r.client.DatedTransactions(ctx, nwc.Filter{Direction: nwc.Outgoing, Unpaid: true, Offset: s.skippedAfter + i*nwc.MaxPage})
		})
	}
	group.Wait()
	for i, page := range pages {
		if errs[i] != nil {
			return errs[i]
		}
		s.add(query, page, false)
		if s.skippedAfter += len(page); len(page) < nwc.MaxPage || endsBefore(page, s.skippedTo) || len(s.found) >= len(query.SentAt) {
			s.skippedAfter = 0
			break
		}
	}
	return nil
}

func endsBefore(page []nwc.Transaction, at time.Time) bool {
	oldest := page[len(page)-1].CreatedAt
	return !oldest.IsZero() && oldest.Before(at)
}

func (r remote) searchNearRequests(ctx context.Context, query wallet.PaymentQuery) (s search, _ error) {
	filter := nwc.Filter{Direction: nwc.Outgoing, Unpaid: true}
	uncovered := slices.SortedFunc(slices.Values(query.SentAt), time.Time.Compare)
	var previous []nwc.Transaction
	for pagesLeft := maxSearchPages + len(uncovered) - 2; pagesLeft >= 0; pagesLeft-- {
		page, repliedAt, err := r.client.DatedTransactions(ctx, filter)
		if !repliedAt.IsZero() {
			s.clockAhead = repliedAt.Sub(r.now())
		}
		if err != nil {
			return s, err
		}
		s.add(query, page, filter.Until.IsZero())
		if len(page) < nwc.MaxPage && !s.mayBeCapped(query, page, previous, uncovered[0]) {
			s.reachedAll = true
			return s, nil
		}

		previous = page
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
			s.skippedAfter, s.skippedTo = cmp.Or(s.skippedAfter, filter.Offset), until
			filter.Until, filter.Offset, s.skippedNear = until, 0, s.skippedNear || reach < wideMargin
		}
	}
	return s, nil
}

// mayBeCapped reports whether a short page is all newer than a request, and so may not be the last.
// A very short one is the last if it has the records, or is the previous one again from a wallet that ignores the offset.
func (s *search) mayBeCapped(query wallet.PaymentQuery, page, previous []nwc.Transaction, sentAt time.Time) bool {
	if len(page) == 0 {
		return false
	}
	last := page[len(page)-1]
	repeated := len(page) == len(previous) && last.Hash() == previous[len(page)-1].Hash() && last.CreatedAt.Equal(previous[len(page)-1].CreatedAt)
	ends := len(page) < smallestLikelyCap && (repeated || len(s.found) >= len(query.SentAt))
	return !ends && last.CreatedAt.Add(-s.clockAhead).After(sentAt.Add(-time.Second))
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
