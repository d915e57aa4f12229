package payment

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
)

// checks says, by payment ID, whether its wallet answered when this call asked.
type checks map[string]bool

// checkFailures checks, side by side, the failed payments that this call has
// not. It reports whether there were any, since the ledger may then have changed.
func (e *Engine) checkFailures(ctx context.Context, owner *account.Account, done checks, failed []*ledger.Payment) (asked bool, err error) {
	unchecked := slices.DeleteFunc(slices.Clone(failed), func(p *ledger.Payment) bool {
		_, checked := done[p.ID]
		return checked
	})
	notFailed, err := e.checkEach(ctx, owner, done, unchecked)
	if err != nil {
		return false, err
	}
	// The answer about one payment can show that another has moved on since its own answer.
	movedOn := slices.DeleteFunc(slices.Clone(failed), func(p *ledger.Payment) bool { return !slices.Contains(notFailed, p.Hash) })
	_, err = e.checkEach(ctx, owner, done, movedOn)
	return len(unchecked) > 0, err
}

// checkEach returns the other hashes that the wallets listed as pending or settled.
func (e *Engine) checkEach(ctx context.Context, owner *account.Account, done checks, payments []*ledger.Payment) (notFailed []string, _ error) {
	reports := make([]wallet.PaymentReport, len(payments))
	var group errgroup.Group
	for i, p := range payments {
		group.Go(func() (err error) {
			remote, _ := e.openWalletOf(owner, p) // A wallet that is gone counts as one that does not answer.
			_, reports[i], err = e.check(ctx, owner, remote, p, recheckTime)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, p := range payments {
		// A connection that refused the request as ended will not say more.
		done[p.ID] = reports[i].Answered || reports[i].Ended && p.Basis == ledger.WalletRefusal
		notFailed = append(notFailed, reports[i].OthersNotFailed...)
	}
	return notFailed, nil
}
