package payment

import (
	"context"
	"reflect"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// recordEvidence is record for what was heard of a payment. It first charges any
// sibling whose debit the wallet showed, since that one's own check may be far off.
func (e *Engine) recordEvidence(ctx context.Context, owner *account.Account, books *ledger.Books, requestID string, heard evidence) error {
	if err := e.chargeSiblings(ctx, owner, books, heard, heard.siblings); err != nil {
		return err
	}
	// Siblings may have changed or been made since the wallet was asked, or have been unreadable then.
	var others []*ledger.Payment
	err := e.record(ctx, books, requestID, func(p *ledger.Payment, attempts []*ledger.Payment) ledger.Finding {
		others = siblingsOf(p, attempts)
		return heard.judge(p, attempts)
	})
	if err != nil {
		return err
	}
	if err := e.chargeSiblings(ctx, owner, books, heard.reportOnly(), others); err != nil || !heard.proven() || books.Payment.Value.Charged() {
		return err
	}
	// A sibling may have been charged from this debit while the wallet was asked, and is owed its proof.
	for _, sibling := range heard.siblings {
		books.Current = false
		if err := e.record(ctx, ledger.BooksOf(owner, sibling), sibling.RequestID, heard.ofSibling); err != nil {
			return err
		}
	}
	return nil
}

// chargeSiblings records what the siblings of the payment in books owe by what was heard.
func (e *Engine) chargeSiblings(ctx context.Context, owner *account.Account, books *ledger.Books, heard evidence, siblings []*ledger.Payment) error {
	for _, sibling := range siblings {
		// This only saves a read. The commit judges among all the attempts as they then are.
		if heard.ofSibling(sibling, siblings).Basis == ledger.NoBasis {
			continue
		}
		books.Current = false // The commit changes the tallies.
		if err := e.record(ctx, ledger.BooksOf(owner, sibling), sibling.RequestID, heard.ofSibling); err != nil {
			return err
		}
	}
	return nil
}

// recordFinding is record for a finding that does not depend on other attempts.
func (e *Engine) recordFinding(ctx context.Context, books *ledger.Books, requestID string, f ledger.Finding) error {
	return e.record(ctx, books, requestID, func(*ledger.Payment, []*ledger.Payment) ledger.Finding { return f })
}

// record commits what judge finds of the attempt that signed requestID, and
// leaves the books current. The call, the late listener, the reconciler and the
// owner can race, so judge is given the attempts as they are at each try.
func (e *Engine) record(ctx context.Context, books *ledger.Books, requestID string, judge func(p *ledger.Payment, others []*ledger.Payment) ledger.Finding) error {
	return e.persist(ctx, books.AccountID(), untilDeadline, func() error {
		if !books.Current {
			if err := books.Load(ctx, e.Store); err != nil {
				return err
			}
		}
		p := &books.Payment.Value
		if p.RequestID != requestID {
			return nil
		}
		others, err := ledger.OtherAttempts(ctx, e.Store, p, books.Hash)
		if err != nil {
			return err
		}
		next := p.After(judge(p, atHashesOf(others, p)), e.now(), e.ReconcileEvery)
		e.fillValue(&next)
		inOrder := slices.Contains(books.Hash.Value.Attempts, p.ID)
		var order []store.Change
		switch {
		case reflect.DeepEqual(&next, p):
			return nil
		case !inOrder && next.Status != ledger.Failed:
			books.Hash.Value.Attempts = append(books.Hash.Value.Attempts, p.ID)
			order = append(order, books.Hash.Put())
		case p.Status == ledger.Failed:
			order = append(order, books.Hash.Unchanged()) // It was free to take a new attempt.
		}
		if p.Status == ledger.Failed && next.Status != ledger.Failed && p.Order != "" && !p.Purchase {
			key := ledger.OrderAt(p.AccountID, p.Order)
			if err := store.Load(ctx, e.Store, key); err != nil {
				return err
			}
			if !slices.Contains(key.Value.Attempts, p.ID) {
				key.Value.Attempts = slices.Insert(key.Value.Attempts, 0, p.ID)
			}
			order = append(order, key.Put()) // A later attempt may be about to drop it.
		}
		return books.Commit(ctx, e.Store, append(books.Move(next, e.now()), order...)...)
	})
}
