package ledger

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Format 1 stored no Basis, kept holds and unresolved payments apart from the
// windows, and gave each order one attempt. Payments and orders are converted
// when they are read. Migrate converts the rest.

type format1Payment struct {
	// EarlierAttempts are those that the owner had declared failed before this one.
	EarlierAttempts []string `json:"doubted,omitempty"`
	// Unmigrated means that the windows and indexes do not have the payment yet.
	Unmigrated bool `json:"unmigrated,omitempty"`
	// AsInFormat1 means that no commit of the books has had it yet. Format 1 watched few failures, and had other indexes.
	AsInFormat1 bool `json:"asInFormat1,omitempty"`
}

type format1Tally struct {
	// Held is the Cost of the unmigrated payments.
	Held       msat.Amount  `json:"heldMsat,omitempty"`
	Unmigrated []unmigrated `json:"unresolved,omitempty"`
	// CountedFrom is the lowest payment ID that recount has reached, and empty once it has reached them all.
	CountedFrom string `json:"countedFrom,omitempty"`
}

type unmigrated struct {
	ID string `json:"id"`
}

// UpgradeFrom works out the Basis of a payment in format 1.
func (p *Payment) UpgradeFrom(_ int, data []byte) error {
	var old struct{ ByOwner bool }
	if err := json.Unmarshal(data, &old); err != nil {
		return err
	}
	p.Basis, p.Unmigrated = format1Basis(p, old.ByOwner), p.Status.Unresolved()
	p.AsInFormat1 = true
	if p.Status == AwaitingApproval && p.Approval != nil {
		p.Approval.Heeded = p.EarlierAttempts
	}
	p.RequestExpired = p.Basis == NoRecord // The tallies do not count it as refused until it is migrated.
	return nil
}

func format1Basis(p *Payment, byOwner bool) Basis {
	switch {
	case p.Status == Unknown:
		return Silence
	case p.Status.Unresolved():
		return NoBasis
	case p.Status == Succeeded && p.Proof.Preimage != "":
		return Preimage
	case p.Status == Succeeded && byOwner:
		return OwnerSaysPaid
	case p.Status == Succeeded:
		return SettledRecord
	case byOwner:
		return OwnerSaysFailed
	case p.Reason == "The owner denied it":
		return OwnerDenied
	case p.RequestID == "":
		return NeverSent
	// Format 1 took a relay's refusal for proof.
	case p.Code == fault.WalletUnavailable:
		return NoRecord
	case strings.HasSuffix(p.Reason, "records show that it failed"):
		return FailedRecord
	default:
		return WalletRefusal
	}
}

// UpgradeFrom makes the one payment of an order in format 1 its attempt.
func (o *Order) UpgradeFrom(_ int, data []byte) error {
	var old struct{ Payment string }
	err := json.Unmarshal(data, &old)
	o.Attempts, o.Made = []string{old.Payment}, 1
	return err
}

// needsWatch reports whether p is a recent failure that format 1 took for final.
func (p *Payment) needsWatch(now time.Time) bool {
	return p.AsInFormat1 && p.Status == Failed && p.Provisional() && now.Sub(p.StartedAt) < max(p.watch(), last24Hours.length)
}

// stillMatters reports whether p is as format 1 left it, and is to be watched or bears on new payments.
func (p *Payment) stillMatters(now time.Time) bool {
	return p.needsWatch(now) || p.AsInFormat1 && slices.ContainsFunc(indexesOf(p), func(x index) bool {
		entry := x.entry(p)
		return entry.Bearing != "" && !entry.expired(now)
	})
}

// leaveFormat1 readies a payment for its first commit of the books.
func (p *Payment) leaveFormat1(now time.Time) {
	if p.needsWatch(now) {
		p.CheckAt, p.RequestExpired = now, false
	}
	p.Unmigrated, p.AsInFormat1 = false, false
}

// releaseFormat1 takes an unmigrated payment out of the tallies' old fields. It
// returns the payment as the windows have it.
func (b *Books) releaseFormat1(p *Payment) *Payment {
	if !p.Unmigrated {
		return p
	}
	for _, t := range []*tally{&b.account.Value, &b.apps[p.AppID()].Value} {
		t.Held = t.Held.Minus(p.Cost())
		t.Unmigrated = slices.DeleteFunc(t.Unmigrated, func(u unmigrated) bool { return u.ID == p.ID })
	}
	return &Payment{RequestID: p.RequestID}
}

// NeedMigration reports whether the tallies, as read, count payments in format 1's way.
func (t Tallies) NeedMigration(now time.Time) bool {
	return !t.account.Value.countsSince(oldestInWindows(now)) ||
		t.account.Value.Held > 0 || slices.ContainsFunc(t.appIDs(), func(id string) bool { return len(t.apps[id].Value.Unmigrated) > 0 })
}

// Migrate moves an account's unresolved payments from format 1 into the windows
// and indexes, each in a commit of its own, and fills the long windows.
// It may be interrupted or run twice at once.
func Migrate(ctx context.Context, s store.Store, accountID string, now time.Time) error {
	tallies, err := store.Query[tally](ctx, s, store.Range{Partition: Partition(accountID), Prefix: appTallyPrefix})
	if err != nil {
		return err
	}
	for _, t := range tallies.Items {
		for _, old := range t.Value.Unmigrated {
			if err := migratePayment(ctx, s, accountID, old.ID, now); err != nil {
				return err
			}
		}
	}
	_, err = recount(ctx, s, accountID, oldestInWindows(now), now)
	return err
}

func migratePayment(ctx context.Context, s store.Store, accountID, id string, now time.Time) error {
	p, err := Load(ctx, s, accountID, id)
	if err != nil {
		return err
	}
	books := BooksOf(nil, p) // No status changes, so there is no event.
	return store.Retry(ctx, func() error {
		if err := books.Load(ctx, s); err != nil {
			return err
		}
		if !books.Payment.Value.AsInFormat1 {
			return nil
		}
		return books.Commit(ctx, s, books.Move(books.Payment.Value, now)...)
	})
}
