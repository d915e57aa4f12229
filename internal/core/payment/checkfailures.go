package payment

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
)

// newestAsked is how many of a wallet's latest failures are always looked up before a retry.
const newestAsked = 3

// checks says, by payment ID, whether its wallet answered when this call asked.
type checks map[string]bool

// checkFailures checks, side by side, the failed payments that this call has
// not. It reports whether there were any, since the ledger may then have changed.
func (e *Engine) checkFailures(ctx context.Context, owner *account.Account, done checks, failed []*ledger.Payment) (asked bool, err error) {
	unchecked := slices.DeleteFunc(slices.Clone(failed), func(p *ledger.Payment) bool {
		_, checked := done[p.ID]
		return checked
	})
	ask, listed := splitByList(unchecked, e.now())
	notFailed, err := e.checkEach(ctx, owner, done, ask)
	if err != nil {
		return false, err
	}
	for _, p := range listed {
		done[p.ID] = !slices.ContainsFunc(ask, func(asked *ledger.Payment) bool { return asked.WalletID == p.WalletID && !done[asked.ID] })
	}
	// The answer about one payment can show that another has moved on since its own answer.
	movedOn := slices.DeleteFunc(slices.Clone(failed), func(p *ledger.Payment) bool { return !slices.Contains(notFailed, p.Hash) })
	_, err = e.checkEach(ctx, owner, done, movedOn)
	return len(unchecked) > 0, err
}

// splitByList bounds the lookups after a run of failures in one wallet. It asks about the
// newest few and the oldest, whose search of the wallet's list passes all those between.
func splitByList(failed []*ledger.Payment, now time.Time) (ask, listed []*ledger.Payment) {
	runs := map[string][]*ledger.Payment{}
	for _, p := range newestOfEach(failed, idOf) {
		if handledByWallet(p) && now.Sub(p.StartedAt) < ledger.RepeatWindow {
			runs[p.WalletID] = append(runs[p.WalletID], p)
		}
	}
	for _, p := range failed {
		run := runs[p.WalletID]
		if i := slices.Index(run, p); i > 0 && i < len(run)-newestAsked {
			listed = append(listed, p)
		} else {
			ask = append(ask, p)
		}
	}
	return ask, listed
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
		done[p.ID] = reports[i].Answered
		notFailed = append(notFailed, reports[i].OthersNotFailed...)
	}
	return notFailed, nil
}
