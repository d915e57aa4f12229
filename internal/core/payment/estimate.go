package payment

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// DryRun is the status of an estimate, which is never stored.
const DryRun ledger.Status = "DRY_RUN"

// estimate answers a dry run that broke no rule.
func (a *admission) estimate(ctx context.Context) (Receipt, error) {
	if !a.decision.needsApproval {
		if err := a.checkFunds(ctx); err != nil {
			return Receipt{}, err
		}
	}
	p := a.withValue(a.draft)
	p.Status, p.ID, p.CreatedAt = DryRun, "", time.Time{}
	r := a.engine.receipt(&p, a.budget())

	after := a.allowance().After(p.Amount.Plus(p.Reserve))
	r.FeeReserve, r.BudgetAfter, r.ApprovalRequired = itemiseReserve(a.request.Invoice, p.Amount), after.Budget(), &a.decision.needsApproval
	r.Message = "Nothing was sent. This payment is within the owner's rules."
	if a.decision.needsApproval {
		r.Message = "Nothing was sent. This payment would wait for the owner's approval."
	}
	return r, nil
}

// checkFunds foresees what the real call would learn from the wallet. One that
// does not tell its balance passes.
func (a *admission) checkFunds(ctx context.Context) error {
	wallet, err := a.engine.Wallets.Open(a.draft.AccountID, a.decision.wallet)
	if err != nil {
		return err
	}
	switch balance, err := wallet.Balance(ctx); {
	case fault.Is(err, fault.WalletUnavailable):
		return nothingSent(err)
	case err == nil && balance < a.draft.Amount:
		return fault.New(fault.InsufficientFunds, "The wallet has %d sats, and this needs %d. Nothing was sent.",
			balance.SatsDown(), a.draft.Amount.SatsUp())
	default:
		return nil
	}
}
