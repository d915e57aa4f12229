package invoice

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// An unpaid invoice is looked up at its expiry and twice more. That allows for
	// a wallet's clock, and for a payment that was on its way.
	graceAfterExpiry = 10 * time.Minute
	lapseAfter       = 24 * time.Hour
	// giveUpAfter ends the daily lookups of one that the wallet does not show.
	giveUpAfter = 7 * 24 * time.Hour
)

func (i *stored) watched() bool { return !i.final() && i.AskedAt.Sub(i.ExpiresAt) < giveUpAfter }

// payable allows for the same as graceAfterExpiry.
func (e *entry) payable(now time.Time) bool { return now.Before(e.ExpiresAt.Add(graceAfterExpiry)) }

// nextLookup is when the invoice needs a lookup of its own. A list can show
// that an invoice is paid, but not that it is unpaid.
func (e *entry) nextLookup() time.Time {
	for _, after := range []time.Duration{0, graceAfterExpiry, lapseAfter} {
		if at := e.ExpiresAt.Add(after); e.AskedAt.Before(at) {
			return at
		}
	}
	return e.AskedAt.Add(lapseAfter)
}

func (s *Service) watchedEntries(ctx context.Context, accountID, walletID string) ([]*store.Record[entry], error) {
	return queryAll[entry](ctx, s.Store, store.Range{Partition: keyOf(accountID, "").Partition, Prefix: watchedIndex(walletID)})
}

func queryAll[T any](ctx context.Context, s store.Store, r store.Range) (all []*store.Record[T], _ error) {
	const pageSize = 1000
	for r.Limit = pageSize; ; {
		page, err := store.Query[T](ctx, s, r)
		if err != nil {
			return nil, err
		}
		if all, r.Cursor = append(all, page.Items...), page.Next; r.Cursor == "" {
			return all, nil
		}
	}
}

// sweep brings all of a wallet's watched invoices up to date, as far as it can in
// so many requests. It reports whether every payable one was covered.
func (s source) sweep(ctx context.Context, requests int) (covered bool, _ error) {
	entries, err := s.watchedEntries(ctx, s.owner.ID, s.walletID)
	if err != nil {
		return false, err
	}
	now := s.now()
	due := func(e *store.Record[entry]) bool { return !now.Before(e.Value.nextLookup()) }
	entries = slices.DeleteFunc(entries, func(e *store.Record[entry]) bool { return !e.Value.payable(now) && !due(e) })
	if len(entries) == 0 {
		return true, nil
	}
	entries, pages, listedAll, err := s.settleListed(ctx, entries, requests/2)
	if unreachable(err) {
		return false, err
	}
	if listedAll {
		entries = slices.DeleteFunc(entries, func(e *store.Record[entry]) bool { return !due(e) })
	}

	// The longest unasked come first, so that each gets its turn.
	slices.SortStableFunc(entries, func(a, b *store.Record[entry]) int { return a.Value.AskedAt.Compare(b.Value.AskedAt) })
	lookups := min(len(entries), requests-pages)
	covered = lookups == len(entries)
	for _, e := range entries[:lookups] {
		if err := s.checkEntry(ctx, e); unreachable(err) {
			return listedAll, err
		} else if err != nil {
			covered = false
		}
	}
	return listedAll || covered, nil
}

// settleListed reads the wallet's paid invoices, and returns the entries that are not among them.
func (s source) settleListed(ctx context.Context, entries []*store.Record[entry], maxPages int) (rest []*store.Record[entry], pages int, listedAll bool, _ error) {
	since := slices.MinFunc(entries, func(a, b *store.Record[entry]) int { return a.Value.IssuedAt.Compare(b.Value.IssuedAt) }).Value.IssuedAt
	for more := true; more && len(entries) > 0; {
		if pages == maxPages {
			return entries, pages, false, nil
		}
		if err := s.allow(ctx); err != nil {
			return entries, pages, false, err
		}
		paid, hasMore, err := s.remote.PaidInvoices(ctx, since, pages)
		if pages, more = pages+1, hasMore; err != nil {
			return entries, pages, false, err
		}
		for _, said := range paid {
			at := slices.IndexFunc(entries, func(e *store.Record[entry]) bool { return e.Value.PaymentHash == said.PaymentHash })
			if at < 0 {
				continue
			}
			record := recordAt(s.owner.ID, said.PaymentHash)
			if err := store.Load(ctx, s.Store, record); err != nil {
				return entries, pages, false, err
			}
			if err := s.record(ctx, record, said, s.now()); err != nil {
				return entries, pages, false, err
			}
			entries = slices.Delete(entries, at, at+1)
		}
	}
	return entries, pages, true, nil
}

func (s source) checkEntry(ctx context.Context, e *store.Record[entry]) error {
	record := recordAt(s.owner.ID, e.Value.PaymentHash)
	switch err := store.Load(ctx, s.Store, record); {
	case err != nil || record.Value.paid():
		return err
	case !record.Exists(): // The store has dropped it ahead of its entry.
		return ignoreConflict(store.Save(ctx, s.Store, e.Delete()))
	default:
		return s.check(ctx, record)
	}
}
