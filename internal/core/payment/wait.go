package payment

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
)

const (
	// rereadEvery is how soon a waiting caller sees what another process has recorded.
	rereadEvery = 500 * time.Millisecond
	// recheckEvery is how often a waiting caller has the wallet asked.
	recheckEvery = 6 * time.Second
	// requestsPerRecheck is a lookup and a page of the wallet's history.
	requestsPerRecheck = 2
)

// awaitNews returns p once it is resolved or its status has changed, or after wait.
// It asks the wallet only within the callers' share, however many wait.
func (e *Engine) awaitNews(ctx context.Context, owner *account.Account, p *ledger.Payment, wait time.Duration) (*ledger.Payment, error) {
	before, until := p.Status, time.Now().Add(wait)
	for recheckAt := time.Now(); ; {
		if !time.Now().Before(recheckAt) && e.worthChecking(p) {
			recheckAt = time.Now().Add(recheckEvery)
			if wallet.AllowChecks(ctx, e.Store, e.now(), p.WalletID, wallet.Caller, requestsPerRecheck) == nil {
				checking, cancel := context.WithDeadline(ctx, until.Add(recordingTime))
				p = e.recheck(checking, owner, p)
				cancel()
			}
		}
		left := time.Until(until)
		if p.Status != before || !p.Status.Unresolved() || left <= 0 {
			return p, nil
		}
		if err := sleep(ctx, min(left, rereadEvery)); err != nil {
			return nil, err
		}
		var err error
		if p, err = ledger.Load(ctx, e.Store, p.AccountID, p.ID); err != nil {
			return nil, err
		}
	}
}
