package invoice

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	dueList = "invoices-due"

	maxWalletsPerRun = 1000
	maxWalletsAtOnce = 16
	// requestsPerPoll leaves some of the watcher's share for notifications and waiting callers.
	requestsPerPoll = 8
	pollTime        = 20 * time.Second

	// A wallet is polled less often as its newest invoice ages.
	shortestPause = 2 * time.Second
	freshFor      = time.Hour
	freshPause    = 50 * time.Second
	stalePause    = 5 * time.Minute
	longestPause  = time.Hour
)

// watch puts a wallet on the reconciler's list while it has watched invoices.
type watch struct {
	AccountID string    `json:"accountId"`
	WalletID  string    `json:"walletId"`
	PollAt    time.Time `json:"pollAt"`
	// NewestAt is when an invoice was last added.
	NewestAt time.Time `json:"newestAt"`
	// SweptAt is when a waiting caller last asked the wallet, for all who wait.
	SweptAt time.Time `json:"sweptAt,omitzero"`
}

func (w *watch) Listing() store.Listing { return store.Listing{List: dueList, At: w.PollAt} }

func watchAt(accountID, walletID string) *store.Record[watch] {
	return store.At[watch](keyOf(accountID, "watch#"+walletID))
}

// wake has the wallet of a new invoice polled soon.
func (s *Service) wake(record *store.Record[watch], i *stored) store.Change {
	w, soon := &record.Value, s.now().Add(shortestPause)
	if !record.Exists() || w.PollAt.After(soon) {
		w.PollAt = soon
	}
	w.AccountID, w.WalletID, w.NewestAt = i.AccountID, i.WalletID, s.now()
	return record.Put()
}

// nextPoll is when the wallet should be asked about entries again.
func (w *watch) nextPoll(entries []*store.Record[entry], now time.Time, answered bool) time.Time {
	age := now.Sub(w.NewestAt)
	pause := min(age/2, freshPause)
	if age > freshFor {
		pause = stalePause
	}
	next := now.Add(lapseAfter)
	for _, e := range entries {
		at := e.Value.nextLookup()
		switch overdue := now.Sub(at); {
		case overdue > 0 && !answered:
			at = now.Add(min(overdue/2, longestPause))
		case overdue > 0:
			at = now.Add(min(pause, freshPause))
		}
		if next = earliest(next, at); e.Value.payable(now) {
			next = earliest(next, now.Add(pause))
		}
	}
	return latest(next, now.Add(shortestPause))
}

// Reconcile polls the wallets that are due. Runs may overlap. What is left at
// ctx's deadline stays due.
func (s *Service) Reconcile(ctx context.Context) error {
	due, listErr := store.Listed[watch](ctx, s.Store, store.ListRange{List: dueList, Until: s.Now(), Paging: store.Paging{Limit: maxWalletsPerRun}})
	var workers errgroup.Group
	workers.SetLimit(maxWalletsAtOnce)
	for _, record := range due.Items {
		workers.Go(func() error {
			if err := s.poll(ctx, record); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	return errors.Join(listErr, workers.Wait())
}

func (s *Service) poll(ctx context.Context, record *store.Record[watch]) error {
	if record.Value.PollAt.After(s.Now()) || ctx.Err() != nil {
		return nil // The list lags, or the run is over.
	}
	// Putting off the next poll first makes an overlapping run skip this wallet.
	record.Value.PollAt = s.now().Add(freshPause)
	if err := store.Save(ctx, s.Store, record.Put()); err != nil {
		return ignoreConflict(err)
	}
	owner := account.At(record.Value.AccountID)
	if err := store.Load(ctx, s.Store, owner); err != nil {
		return err
	}
	from, err := s.open(&owner.Value, record.Value.WalletID, wallet.Watcher)
	if errors.Is(err, errWalletGone) {
		return ignoreConflict(store.Save(ctx, s.Store, record.Delete()))
	} else if err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, pollTime)
	defer cancel()
	_, err = from.sweep(asking, requestsPerPoll)
	if fault.Is(err, fault.Internal) && asking.Err() == nil {
		return err
	}
	return from.reschedule(ctx, !fault.Is(err, fault.WalletUnavailable))
}

// reschedule sets the next poll, or ends the watch. A new invoice writes the
// watch too, so it cannot be missed.
func (s source) reschedule(ctx context.Context, answered bool) error {
	return store.Retry(ctx, func() error {
		record := watchAt(s.owner.ID, s.walletID)
		if err := store.Load(ctx, s.Store, record); err != nil || !record.Exists() {
			return err
		}
		entries, err := s.watchedEntries(ctx, s.owner.ID, s.walletID)
		if err != nil {
			return err
		}
		if len(entries) == 0 {
			return store.Save(ctx, s.Store, record.Delete())
		}
		var lastExpiry time.Time
		for _, e := range entries {
			lastExpiry = latest(lastExpiry, e.Value.ExpiresAt)
		}
		s.Listener.listen(s.owner.ID, *s.owner.Wallet(s.walletID), lastExpiry)
		record.Value.PollAt = record.Value.nextPoll(entries, s.now(), answered)
		return store.Save(ctx, s.Store, record.Put())
	})
}

// ignoreConflict is for a write that whoever got there first has made needless.
func ignoreConflict(err error) error {
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}
