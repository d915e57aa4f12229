package ledger

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Books are all the records that change with one payment.
//
// Every commit from Move writes the account's tally. So a commit that succeeds
// proves that no payment of the account has changed since that tally was read,
// and payments read after it need no condition of their own. Records read in the
// same batch do need one, since a batch is not a snapshot. An index needs none
// while the tally says that no index of its likeness lists anything.
type Books struct {
	Tallies
	Payment *store.Record[Payment]
	// Hash is the order of the payment's hash. Move does not change it.
	Hash *store.Record[Order]
	// Current means that the records are as last read or committed.
	Current bool

	owner     *account.Account
	paymentID string
	day       *store.Record[appDay]
	indexes   []index
	byStatus  map[Status]*store.Record[indexEntry]
}

// BooksOf returns p's books, not yet read, with the tallies of any further apps.
// The owner's record says which events Move is to add to the outbox.
func BooksOf(owner *account.Account, p *Payment, appIDs ...string) *Books {
	b := &Books{
		Tallies: TalliesOf(p.AccountID, append([]string{p.AppID()}, appIDs...)...),
		Payment: paymentAt(p.AccountID, p.ID),
		Hash:    HashOrderAt(p.AccountID, p.Hash),
		owner:   owner, paymentID: p.ID, day: appDayOf(p), indexes: indexesOf(p),
		byStatus: make(map[Status]*store.Record[indexEntry], len(indexedStatuses)),
	}
	for _, status := range indexedStatuses {
		b.byStatus[status] = store.At[indexEntry](keyOf(p.AccountID, statusPrefix(status)+p.ID))
	}
	return b
}

// LoadForNew reads, with others, the records that can exist before the payment does.
func (b *Books) LoadForNew(ctx context.Context, s store.Store, others ...store.Loadable) error {
	records := append([]store.Loadable{b.Hash, b.day}, b.records()...)
	for _, x := range b.indexes {
		records = append(records, x.Record)
	}
	err := store.Load(ctx, s, append(records, others...)...)
	// A commit writes one app's tally and orders. The other apps' must be no older than the account's tally.
	if err == nil && len(b.apps) > 1 {
		err = store.Load(ctx, s, append(b.records()[1:], others...)...)
	}
	b.Current = err == nil
	return err
}

// Load reads all of the books, and others, in one round trip.
func (b *Books) Load(ctx context.Context, s store.Store, others ...store.Loadable) error {
	own := []store.Loadable{b.Payment}
	for _, status := range indexedStatuses {
		own = append(own, b.byStatus[status])
	}
	return b.LoadForNew(ctx, s, append(own, others...)...)
}

// Related lists the other payments that bear on this one, newest first.
func (b *Books) Related(now time.Time) (related []Related) {
	for _, x := range b.indexes {
		related = append(related, x.others(b.paymentID, now, b.account.Value.sendingIn(x)...)...)
	}
	return newestFirst(related)
}

// Crowded reports whether one of the payment's indexes is full of others that it must not drop.
func (b *Books) Crowded(now time.Time) bool {
	return slices.ContainsFunc(b.indexes, func(x index) bool { return x.crowded(b.paymentID, now) })
}

// Move returns the one commit that stores the payment as to, with the budgets,
// indexes, totals and activity entry that follow. It changes the records in
// place: if the commit fails, load them again.
func (b *Books) Move(to Payment, now time.Time) []store.Change {
	from, app := b.Payment.Value, b.apps[to.AppID()]
	to.leaveFormat1(now)
	b.Payment.Value, b.Current = to, false
	changes := []store.Change{b.Payment.Put()}

	b.noteUncounted()
	counted := b.releaseFormat1(&from)
	for _, t := range []*tally{&b.account.Value, &app.Value} {
		t.moveCost(policy.Day, counted, &to, now)
		t.moveRefused(counted, &to, now)
	}
	app.Value.moveCounts(counted, &to, now)
	app.Value.moveGrant(&from, &to, now)
	if b.account.Value.counts(to.ID) && countMove(&b.account.Value, &app.Value, &b.day.Value, &from, &to, now) {
		changes = append(changes, b.day.Put())
	}
	b.account.Value.moveSending(&to, b.indexes)
	changes = append(changes, b.moveIndexes(&from, &to, now)...)
	changes = append(changes, b.account.Put(), app.Put())

	if !b.Payment.Exists() {
		changes = append(changes, store.At[indexEntry](keyOf(to.AccountID, appPrefix(to.AppID())+to.ID)).Put())
	}
	changes = append(changes, b.paymentEvent(&from, &to, now)...)
	// An ordinary payment has one entry, for its outcome.
	if to.Status != from.Status && (to.Status != Pending || to.Approval != nil) || to.Basis == OwnerDenied && from.Basis != OwnerDenied {
		changes = append(changes, activity.Record(now, activityOf(b.owner, &from, &to)))
	}
	if to.Status == from.Status {
		return changes
	}

	if old, indexed := b.byStatus[from.Status]; indexed {
		changes = append(changes, old.Delete())
	}
	if next, indexed := b.byStatus[to.Status]; indexed {
		changes = append(changes, next.Put())
	}
	return changes
}

// moveIndexes changes the account's tally too, so it comes before that is put.
func (b *Books) moveIndexes(from, to *Payment, now time.Time) (changes []store.Change) {
	admitting, asRead := to.Basis == NoBasis, b.account.Value.Listed
	for _, x := range b.indexes {
		before := x.Value.Payments
		changed := x.update(to, now)
		if changed {
			b.account.Value.Listed[x.likeness].move(before, x.Value.Payments)
		}
		switch {
		case changed && len(x.Value.Payments) == 0:
			changes = append(changes, x.Delete())
		case changed:
			changes = append(changes, x.Put())
		// An entry that should be there may have been missed by a torn read.
		case admitting && !asRead[x.likeness].none(now), x.entry(from).Bearing != "":
			changes = append(changes, x.Unchanged())
		}
	}
	return changes
}

// Commit saves changes from Move, and any others with them.
func (b *Books) Commit(ctx context.Context, s store.Store, changes ...store.Change) error {
	err := store.Save(ctx, s, changes...)
	b.Current = err == nil
	return err
}

// Fence returns a change after which no commit from an earlier read of the books can succeed.
func (b *Books) Fence() store.Change { return b.account.Put() }
