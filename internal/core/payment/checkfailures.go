package payment

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// fewFailures are all looked up at once. Of more, the wallet's list may answer for most.
const fewFailures = 4

// checks says, by payment ID, whether its wallet answered when this call asked.
type checks map[string]bool

// checkFailures checks the failed payments that this call has not. It reports
// whether there were any, since the ledger may then have changed.
func (e *Engine) checkFailures(ctx context.Context, owner *account.Account, done checks, failed []*ledger.Payment) (asked bool, err error) {
	unchecked := func() []*ledger.Payment {
		return slices.DeleteFunc(slices.Clone(failed), func(p *ledger.Payment) bool {
			_, checked := done[p.ID]
			return checked
		})
	}
	var reports []wallet.PaymentReport
	first := unchecked()
	if len(first) > fewFailures {
		// The search for the oldest passes the records of the later ones.
		oldest := slices.MinFunc(first, func(a, b *ledger.Payment) int { return a.StartedAt.Compare(b.StartedAt) })
		if reports, err = e.checkEach(ctx, owner, done, []*ledger.Payment{oldest}); err != nil {
			return false, err
		}
		for _, p := range first {
			if p.WalletID == oldest.WalletID && len(atHashesOf(failed, p)) == 1 && listedAsFailed(p, reports[0].Listed) {
				done[p.ID] = true
			}
		}
	}
	more, err := e.checkEach(ctx, owner, done, unchecked())
	if err != nil {
		return false, err
	}
	// The answer about one payment can show that another has moved on since its own answer.
	reports, notRechecked := append(reports, more...), slices.Clone(failed)
	for len(reports) > 0 && err == nil {
		var movedOn []*ledger.Payment
		notRechecked = slices.DeleteFunc(notRechecked, func(p *ledger.Payment) bool {
			listed := slices.ContainsFunc(reports, func(r wallet.PaymentReport) bool { return slices.Contains(r.Listed.NotFailed, p.Hash) })
			if listed {
				movedOn = append(movedOn, p)
			}
			return listed
		})
		reports, err = e.checkEach(ctx, owner, done, movedOn)
	}
	return len(first) > 0, err
}

// listedAsFailed reports whether a list shows the record on which a first attempt failed, and no
// other of its hash. Some wallets show no state once the invoice has expired. Absence proves nothing.
func listedAsFailed(p *ledger.Payment, listed wallet.Listed) bool {
	own := slices.DeleteFunc(slices.Clone(listed.Newest), func(r wallet.Record) bool { return r.PaymentHash != p.Hash })
	return p.Basis == ledger.FailedRecord && !p.Retry && len(own) == 1 && own[0].CreatedAt.Equal(p.FailedUpTo) &&
		(own[0].State == wallet.Failed || own[0].State == wallet.Unknown)
}

// checkEach checks payments side by side, and returns their wallets' answers.
func (e *Engine) checkEach(ctx context.Context, owner *account.Account, done checks, payments []*ledger.Payment) ([]wallet.PaymentReport, error) {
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
		// A connection that was already unable to pay, and has ended, will not say more.
		done[p.ID] = reports[i].Answered || reports[i].Ended != nil && p.Code == fault.WalletCannotSend
	}
	return reports, nil
}
