package payment

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// DryRun is the status of an estimate, which is never stored.
const DryRun ledger.Status = "DRY_RUN"

// estimate answers a dry run that broke no rule.
func (a *admission) estimate(ctx context.Context) (Receipt, error) {
	var funds wallet.Funds
	if !a.decision.needsApproval {
		var err error
		if funds, err = a.checkFunds(ctx); err != nil {
			return Receipt{}, err
		}
	}
	p := a.withValue(a.draft)
	p.Status, p.ID, p.CreatedAt = DryRun, "", time.Time{}
	r := a.engine.receipt(&p, a.budget())

	after := a.allowance().After(p.Amount.Plus(p.Reserve))
	r.FeeReserve, r.BudgetAfter, r.ApprovalRequired = itemiseReserve(a.request.Invoice, p.Amount), after.Budget(), &a.decision.needsApproval
	r.WalletBudget = funds.Budget.Shown()
	r.Message = "Nothing was sent. This payment is within the owner's rules."
	if a.decision.needsApproval {
		r.Message = "Nothing was sent. This payment would wait for the owner's approval."
	}
	return r, nil
}

// checkFunds foresees what the real call would learn from the wallet. One that
// tells neither its balance nor its budget passes.
func (a *admission) checkFunds(ctx context.Context) (wallet.Funds, error) {
	remote, err := a.engine.Wallets.Open(a.draft.AccountID, a.decision.wallet)
	if err != nil {
		return wallet.Funds{}, err
	}
	funds, err := wallet.AskFunds(ctx, remote)
	switch amount := a.draft.Amount; {
	case fault.Is(err, fault.WalletUnavailable):
		return funds, nothingSent(err)
	case wallet.Ended(err):
		return funds, nothingSent(fault.New(fault.WalletCannotSend, "%s", fault.From(err).Message))
	case err == nil && funds.Balance < amount:
		return funds, fault.New(fault.InsufficientFunds, "The wallet has %d sats, and this needs %d. Nothing was sent.",
			funds.Balance.SatsDown(), amount.SatsUp())
	case funds.Budget != nil && funds.Budget.LargestPayment < amount:
		return funds, overWalletBudget(funds.Budget, amount)
	default:
		return funds, nil
	}
}

func overWalletBudget(budget *wallet.Budget, amount msat.Amount) error {
	renewal := ""
	if !budget.RenewsAt.IsZero() {
		renewal = " It renews at " + budget.RenewsAt.UTC().Format(time.RFC3339) + "."
	}
	return fault.New(fault.PaymentFailed,
		"The wallet's own budget allows a payment of at most %d sats now, and this is %d. Only the owner can raise it, in the wallet's own app.%s Nothing was sent.",
		budget.LargestPayment.SatsDown(), amount.SatsUp(), renewal)
}
