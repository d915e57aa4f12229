package invoice

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// The prefixes of the indexes. An entry's key goes on with a time, so each is in
// order: an address's by creation, and the others by date.
const (
	allIndex    = "by-date#"
	paidIndex   = "paid#"
	unpaidIndex = "unpaid#"
)

func addressIndex(username string) string { return "by-address#" + username + "#" }

func referenceIndex(reference string) string { return "by-reference#" + ledger.Digest(reference) + "#" }

// watchedIndex has the invoices that a wallet is still asked about.
func watchedIndex(walletID string) string { return "watched#" + walletID + "#" }

func sortable(t time.Time) string { return t.UTC().Format("20060102T150405.000") }

// entry is an invoice in an index, with all that is needed to plan its checks.
type entry struct {
	PaymentHash string    `json:"paymentHash"`
	IssuedAt    time.Time `json:"issuedAt,omitzero"`
	ExpiresAt   time.Time `json:"expiresAt,omitzero"`
	AskedAt     time.Time `json:"askedAt,omitzero"`
	KeepUntil   time.Time `json:"keepUntil,omitzero"`
}

func (e *entry) DropAfter() time.Time { return e.KeepUntil }

// entries are those that the invoice should have, by sort key.
func (i *stored) entries() map[string]entry {
	// A cursor shows a key, so a key must not give away the hash of another wallet's invoice.
	at := func(t time.Time) string { return sortable(t) + "#" + ledger.Digest(i.AccountID, i.PaymentHash) }
	plain, byStatus := entry{PaymentHash: i.PaymentHash, KeepUntil: i.DropAfter()}, unpaidIndex
	if i.paid() {
		byStatus = paidIndex
	}
	entries := map[string]entry{allIndex + at(i.date()): plain, byStatus + at(i.date()): plain}
	if i.Username != "" {
		entries[addressIndex(i.Username)+at(i.CreatedAt)] = plain
	}
	if i.Reference != "" {
		entries[referenceIndex(i.Reference)+at(i.date())] = plain
	}
	if i.watched() {
		plain.IssuedAt, plain.ExpiresAt, plain.AskedAt = i.IssuedAt, i.ExpiresAt, i.AskedAt
		entries[watchedIndex(i.WalletID)+at(i.CreatedAt)] = plain
	}
	return entries
}

// commit is the only write of an invoice. It stores next in place of record,
// together with its index entries, its day's total and any other changes.
func (s *Service) commit(ctx context.Context, record *store.Record[stored], next stored, changes ...store.Change) error {
	before, after := map[string]entry{}, next.entries()
	if record.Exists() {
		before = record.Value.entries()
	}
	var reads []store.Loadable
	var changed []*store.Record[entry]
	for sort, old := range before {
		if after[sort] != old {
			e := store.At[entry](keyOf(next.AccountID, sort))
			changed, reads = append(changed, e), append(reads, e)
		}
	}
	for sort := range after {
		if _, had := before[sort]; !had {
			changed = append(changed, store.At[entry](keyOf(next.AccountID, sort)))
		}
	}
	total, nowPaid := dayAt(&next), next.paid() && !record.Value.paid()
	if nowPaid {
		reads = append(reads, total)
	}
	if err := store.Load(ctx, s.Store, reads...); err != nil {
		return err
	}

	for _, e := range changed {
		if value, kept := after[e.Key.Sort]; kept {
			e.Value = value
			changes = append(changes, e.Put())
		} else {
			changes = append(changes, e.Delete())
		}
	}
	if nowPaid {
		total.Value.add(&next)
		changes = append(changes, total.Put())
	}
	updated := store.Record[stored]{Key: record.Key, Version: record.Version, Value: next}
	if err := store.Save(ctx, s.Store, append(changes, updated.Put())...); err != nil {
		return err
	}
	*record = updated
	return nil
}

// isTransfer reports whether the account itself has paid the invoice, or is paying it.
func (s *Service) isTransfer(ctx context.Context, i *stored) (bool, error) {
	order := ledger.HashOrderAt(i.AccountID, i.PaymentHash)
	if err := store.Load(ctx, s.Store, order); err != nil {
		return false, err
	}
	attempts, err := ledger.LoadAll(ctx, s.Store, i.AccountID, order.Value.Attempts)
	return slices.ContainsFunc(attempts, func(p *ledger.Payment) bool { return p.Cost() > 0 }), err
}
