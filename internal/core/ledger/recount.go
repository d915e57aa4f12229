package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Format 1 had no windows past 24 hours, and totals only of what was charged on
// whole days. Its payments are counted again, newest first and as far back as a
// limit or a total needs. The account's tally says how far that has got.

const (
	// aboveEveryID is where counting starts.
	aboveEveryID = "~"
	recountPage  = 500
)

// UpgradeFrom marks every payment as not yet counted. Only the account's mark is used.
func (t *tally) UpgradeFrom(int, []byte) error {
	t.CountedFrom = aboveEveryID
	return nil
}

// noteUncounted marks an account that format 1 gave no tally, since none of its payments had started.
func (b *Books) noteUncounted() {
	if !b.account.Exists() && slices.ContainsFunc(b.all(), func(t *store.Record[tally]) bool { return t.Value.CountedFrom != "" }) {
		b.account.Value.CountedFrom = aboveEveryID
	}
}

// counts reports whether the long windows and the totals follow the payment with that ID.
func (t *tally) counts(paymentID string) bool { return paymentID >= t.CountedFrom }

func (t *tally) countsSince(at time.Time) bool {
	return t.CountedFrom == "" || t.counts(ids.Floor(IDKind, at))
}

// oldestInWindows is early enough for any payment in a window, one that waited for approval included.
func oldestInWindows(now time.Time) time.Time {
	return now.Add(-last30Days.length - 2*last30Days.slot)
}

// recount counts the payments created since a time, and returns the account's
// tally. It may be interrupted or run twice at once.
func recount(ctx context.Context, s store.Store, accountID string, since, now time.Time) (*tally, error) {
	account := accountTallyAt(accountID)
	for {
		err := store.Retry(ctx, func() error {
			err := store.Load(ctx, s, account)
			if !account.Exists() {
				account.Value.CountedFrom = aboveEveryID
			}
			if err != nil || account.Value.countsSince(since) {
				return err
			}
			return recountNextPage(ctx, s, accountID, account, now)
		})
		if err != nil || account.Value.countsSince(since) {
			return &account.Value, err
		}
	}
}

// recountNextPage commits the account's tally, which proves that no payment has changed since it was read.
func recountNextPage(ctx context.Context, s store.Store, accountID string, account *store.Record[tally], now time.Time) error {
	page, err := store.Query[Payment](ctx, s, store.Range{
		Partition: Partition(accountID), Prefix: paymentPrefix, Until: justBefore(account.Value.CountedFrom),
		Descending: true, Paging: store.Paging{Limit: recountPage},
	})
	if err != nil || len(page.Items) == 0 && !account.Exists() {
		account.Value.CountedFrom = ""
		return err
	}
	// Each of these changes the account's tally, so the commit below conflicts and the page is read again.
	for _, record := range page.Items {
		if record.Value.stillMatters(now) {
			if err := migratePayment(ctx, s, accountID, record.Value.ID, now); err != nil {
				return err
			}
		}
	}
	apps, days, oldDays := recordSet[tally]{}, recordSet[appDay]{}, recordSet[struct{}]{}
	payments, more := valuesOf(page.Items), page.Next != ""
	for i, p := range payments {
		if 1+len(apps)+len(days)+len(oldDays)+3 > store.MaxWrites {
			payments, more = payments[:i], true
			break
		}
		apps.one(appTallyAt(accountID, p.AppID()))
		days.one(appDayOf(p))
		oldDays.one(store.At[struct{}](keyOf(accountID, "day#"+dayOf(p.CreatedAt))))
	}
	if err := store.Load(ctx, s, slices.Concat(apps.loadables(), days.loadables(), oldDays.loadables())...); err != nil {
		return err
	}

	for _, p := range payments {
		countMove(&account.Value, &apps.one(appTallyAt(accountID, p.AppID())).Value, &days.one(appDayOf(p)).Value, &Payment{}, p, now)
		if p.Status == Pending {
			account.Value.moveSending(p, indexesOf(p))
		}
	}
	if account.Value.CountedFrom = ""; more {
		account.Value.CountedFrom = payments[len(payments)-1].ID
	}
	changes := []store.Change{account.Put()}
	for _, app := range apps {
		app.Value.CountedFrom = ""
		changes = append(changes, app.Put())
	}
	for _, day := range days {
		changes = append(changes, day.Put())
	}
	for _, old := range oldDays {
		changes = append(changes, old.Delete())
	}
	return store.Save(ctx, s, changes...)
}

type recordSet[T any] map[store.Key]*store.Record[T]

// one returns the set's record with that key, which is r if it had none.
func (set recordSet[T]) one(r *store.Record[T]) *store.Record[T] {
	if set[r.Key] == nil {
		set[r.Key] = r
	}
	return set[r.Key]
}

func (set recordSet[T]) loadables() (records []store.Loadable) {
	for _, r := range set {
		records = append(records, r)
	}
	return records
}
