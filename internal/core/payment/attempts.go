package payment

import (
	"cmp"
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// attemptsAt reads every attempt, other than own, at the hashes of payments.
func (e *Engine) attemptsAt(ctx context.Context, own *ledger.Payment, payments []*ledger.Payment) ([]*ledger.Payment, error) {
	var orders []*store.Record[ledger.Order]
	var loadables []store.Loadable
	for _, p := range newestOfEach(payments, hashOf) {
		order := ledger.HashOrderAt(p.AccountID, p.Hash)
		orders, loadables = append(orders, order), append(loadables, order)
	}
	if err := store.Load(ctx, e.Store, loadables...); err != nil {
		return nil, err
	}
	attempts, err := ledger.OtherAttempts(ctx, e.Store, own, orders...)
	return atHashesOf(attempts, payments...), err
}

// atHashesOf keeps the attempts that have the hash of one of the payments.
func atHashesOf(attempts []*ledger.Payment, payments ...*ledger.Payment) []*ledger.Payment {
	return slices.DeleteFunc(slices.Clone(attempts), func(attempt *ledger.Payment) bool {
		return !slices.ContainsFunc(payments, func(p *ledger.Payment) bool { return p.Hash == attempt.Hash })
	})
}

// stillWatched keeps the failed attempts that a later retry must ask about again.
func stillWatched(failed []*ledger.Payment) []*ledger.Payment {
	return slices.DeleteFunc(slices.Clone(failed), func(p *ledger.Payment) bool { return p.CheckAt.IsZero() && !p.Basis.ByOwner() })
}

// newestOfEach keeps the newest of the payments that have one key, oldest first.
func newestOfEach(payments []*ledger.Payment, key func(*ledger.Payment) string) []*ledger.Payment {
	byID := func(a, b *ledger.Payment) int { return cmp.Compare(a.ID, b.ID) }
	var kept []*ledger.Payment
	for _, p := range slices.Backward(slices.SortedFunc(slices.Values(payments), byID)) {
		if !slices.ContainsFunc(kept, func(newer *ledger.Payment) bool { return key(newer) == key(p) }) {
			kept = append(kept, p)
		}
	}
	slices.Reverse(kept)
	return kept
}

// endsOfEachKind keeps the first and the last of the failures that differ only in
// time, oldest first. A search for both passes the records between, unless the wallet is very busy.
func endsOfEachKind(failed []*ledger.Payment) (kept []*ledger.Payment) {
	failed = newestOfEach(failed, idOf)
	for i, p := range failed {
		alike := func(other *ledger.Payment) bool {
			return other.Invoice == p.Invoice && other.WalletID == p.WalletID && other.Amount == p.Amount && other.Basis == p.Basis && other.WalletPending == p.WalletPending
		}
		if !slices.ContainsFunc(failed[:i], alike) || !slices.ContainsFunc(failed[i+1:], alike) {
			kept = append(kept, p)
		}
	}
	return kept
}

func hashOf(p *ledger.Payment) string { return p.Hash }

func idOf(p *ledger.Payment) string { return p.ID }

func idsOf(payments []*ledger.Payment) []string {
	paymentIDs := make([]string, len(payments))
	for i, p := range payments {
		paymentIDs[i] = p.ID
	}
	return paymentIDs
}
