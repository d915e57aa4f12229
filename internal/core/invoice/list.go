package invoice

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// maxFilterReads bounds the work of filling a page that no index selects exactly.
	maxFilterReads = 5
	refreshTime    = 4 * time.Second
)

// Filter selects invoices. Zero fields select all.
type Filter struct {
	WalletID, Username, Reference string
	Status                        Status
	// From is included and Until is not. They bound the time of payment, or of
	// creation for an invoice that is not paid.
	From, Until time.Time
}

func (f Filter) selectsSource(c *access.Caller, walletID, username string) bool {
	return Given(c, walletID) && (f.WalletID == "" || f.WalletID == walletID) && (f.Username == "" || f.Username == username)
}

func (f Filter) selectsDate(t time.Time) bool {
	return !t.Before(f.From) && (f.Until.IsZero() || t.Before(f.Until))
}

func (f Filter) selects(c *access.Caller, v Invoice) bool {
	return f.selectsSource(c, v.WalletID, v.Username) && f.selectsDate(v.Date) &&
		(f.Status == "" || f.Status == v.Status) && (f.Reference == "" || f.Reference == v.Reference)
}

// index is the narrowest one that covers the filter.
func (f Filter) index() string {
	switch {
	case f.Reference != "":
		return referenceIndex(f.Reference)
	case f.Status == Paid:
		return paidIndex
	case f.Status != "":
		return unpaidIndex
	case f.Username != "" && f.From.IsZero() && f.Until.IsZero():
		return addressIndex(f.Username)
	default:
		return allIndex
	}
}

// keyRange covers the filter's dates, among keys that go on from prefix with a time in format.
func (f Filter) keyRange(accountID, prefix string, format func(time.Time) string) store.Range {
	r := store.Range{Partition: keyOf(accountID, "").Partition, Prefix: prefix}
	if !f.From.IsZero() {
		r.From = format(earliest(f.From, lastSortable))
	}
	if !f.Until.IsZero() {
		r.Until = format(earliest(f.Until, lastSortable)) + "~"
	}
	return r
}

// lastSortable is before years get a fifth digit.
var lastSortable = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

func (f Filter) checked(c *access.Caller) (_ Filter, err error) {
	if f.Status != "" && !slices.Contains(Statuses, f.Status) {
		return f, fault.New(fault.InvalidArgument, "The status must be one of %v.", Statuses)
	}
	if f.WalletID != "" && (c.Account.Value.Wallet(f.WalletID) == nil || !Given(c, f.WalletID)) {
		_, err = c.Wallet(f.WalletID)
		return f, err
	}
	f.Reference, err = checkReference(f.Reference)
	return f, err
}

// List is Stored after asking the wallets for news, for the first page.
func (s *Service) List(ctx context.Context, c *access.Caller, f Filter, paging store.Paging) (store.Page[Invoice], error) {
	f, err := f.checked(c)
	if err != nil || paging.Cursor != "" {
		return s.Stored(ctx, c, f, paging)
	}
	unchecked, err := s.refresh(ctx, c, f.WalletID)
	if err != nil {
		return store.Page[Invoice]{}, err
	}
	page, err := s.Stored(ctx, c, f, paging)
	for i, v := range page.Items {
		page.Items[i].Unchecked = unchecked[v.WalletID] && (v.Status == Open || v.Status == Unknown)
	}
	return page, err
}

// refresh sweeps the caller's wallets, or one of them. It returns those that may have more news.
func (s *Service) refresh(ctx context.Context, c *access.Caller, walletID string) (map[string]bool, error) {
	var watches []*store.Record[watch]
	var reads []store.Loadable
	for _, w := range c.Wallets() {
		if walletID == "" || walletID == w.ID {
			record := watchAt(c.AccountID, w.ID)
			watches, reads = append(watches, record), append(reads, record)
		}
	}
	if err := s.load(ctx, c.AccountID, reads...); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTime)
	defer cancel()
	var mu sync.Mutex
	var sweeps sync.WaitGroup
	unchecked := map[string]bool{}
	for _, record := range watches {
		if !record.Exists() {
			continue
		}
		sweeps.Go(func() {
			covered := false
			// Whatever goes wrong, what is stored is still a true answer.
			if from, err := s.open(&c.Account.Value, record.Value.WalletID, wallet.Caller); err == nil {
				covered, _ = from.sweep(ctx, requestsPerRefresh)
			}
			mu.Lock()
			defer mu.Unlock()
			unchecked[record.Value.WalletID] = !covered
		})
	}
	sweeps.Wait()
	return unchecked, nil
}

// Stored lists the caller's invoices, newest first, and contacts no wallet. Where
// the filter is narrower than its index, a page may be short and still have a next.
func (s *Service) Stored(ctx context.Context, c *access.Caller, f Filter, paging store.Paging) (store.Page[Invoice], error) {
	page := store.Page[Invoice]{Items: []Invoice{}}
	f, err := f.checked(c)
	if err != nil {
		return page, err
	}
	if err := s.load(ctx, c.AccountID); err != nil || !f.Until.IsZero() && !f.From.Before(f.Until) {
		return page, err
	}
	r := f.keyRange(c.AccountID, f.index(), sortable)
	r.Descending, r.Paging = true, paging.Bounded()
	for range maxFilterReads {
		entries, err := store.Query[entry](ctx, s.Store, r)
		if err != nil {
			return page, err
		}
		keys := make([]store.Key, len(entries.Items))
		for i, e := range entries.Items {
			keys[i] = recordAt(c.AccountID, e.Value.PaymentHash).Key
		}
		records, err := store.LoadExisting[stored](ctx, s.Store, keys)
		if err != nil {
			return page, err
		}
		for _, record := range records {
			if v := record.Value.view(s.Now()); f.selects(c, v) {
				page.Items, r.Limit = append(page.Items, v), r.Limit-1
			}
		}
		if page.Next, r.Cursor = entries.Next, entries.Next; page.Next == "" || r.Limit == 0 {
			break
		}
	}
	return page, nil
}

// Get returns one of the caller's invoices as it is stored.
func (s *Service) Get(ctx context.Context, c *access.Caller, paymentHash string) (Invoice, error) {
	notFound := fault.New(fault.NotFound, "There is no such invoice.")
	paymentHash, err := wallet.CheckHash(paymentHash)
	if err != nil {
		return Invoice{}, notFound
	}
	record := recordAt(c.AccountID, paymentHash)
	if err := s.load(ctx, c.AccountID, record); err != nil {
		return Invoice{}, err
	}
	if !record.Exists() || !Given(c, record.Value.WalletID) {
		return Invoice{}, notFound
	}
	return record.Value.view(s.Now()), nil
}
