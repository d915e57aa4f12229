package payment

import (
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// decision is how a payment that breaks no rule goes ahead.
type decision struct {
	wallet        account.Wallet
	needsApproval bool
}

// decide applies every rule to p. It reads nothing but its arguments, so a
// commit that checks their versions is as good as deciding at that moment, and
// a dry run cannot disagree with the real call.
func decide(payer *access.Caller, l *ledger, p *payment, invoice *bolt11.Invoice, now time.Time) (decision, error) {
	if err := checkPayer(payer, now); err != nil {
		return decision{}, err
	}
	wallet, err := payer.Wallet(p.WalletID)
	if err != nil {
		return decision{}, err
	}
	if err := checkPayable(wallet, invoice, now); err != nil {
		return decision{}, err
	}
	price := priceOf(invoice, p.Amount)
	if err := checkPolicies(payer, wallet, &l.connection.Value, p.Payee, price, now); err != nil {
		return decision{}, err
	}
	if err := checkUnresolved(&l.connection.Value, p); err != nil {
		return decision{}, err
	}
	if err := checkBudgets(payer, l, p, now); err != nil {
		return decision{}, err
	}
	needsApproval := payer.Connection.Value.Rules.NeedsApproval(price) || wallet.Rules.NeedsApproval(price)
	return decision{wallet: wallet, needsApproval: needsApproval}, nil
}

// checkPayer repeats what authentication checked, for records read since.
func checkPayer(payer *access.Caller, now time.Time) error {
	switch conn := &payer.Connection.Value; {
	case payer.Account.Value.Disabled:
		return fault.New(fault.Forbidden, "This account is disabled. Nothing was sent.")
	case !conn.Live(now):
		return fault.New(fault.Forbidden, "The app's connection was revoked or has ended. Nothing was sent.")
	case !conn.Has(connection.Spend):
		return fault.New(fault.ScopeRequired, "Only an app that the owner gave the spend permission can pay. Nothing was sent.")
	default:
		return nil
	}
}

func checkPayable(wallet account.Wallet, invoice *bolt11.Invoice, now time.Time) error {
	switch {
	case !wallet.CanSend:
		return fault.New(fault.WalletCannotSend, "This wallet is receive-only: its connection does not allow paying.")
	case string(invoice.Network) != wallet.Network:
		return fault.New(fault.WrongNetwork, "The invoice is for %s, and the wallet is on %s.", invoice.Network, wallet.Network)
	case !now.Before(invoice.ExpiresAt()):
		return fault.New(fault.InvoiceExpired, "The invoice expired at %s. Ask the payee for a new one.", invoice.ExpiresAt().UTC().Format(time.RFC3339))
	default:
		return nil
	}
}

func checkPolicies(payer *access.Caller, wallet account.Wallet, t *connectionTally, to payee, price msat.Amount, now time.Time) error {
	if payer.Account.Value.Paused {
		return policy.Denied("paused", "The owner has paused all spending by agents.")
	}
	asked := policy.Payment{
		Amount:          price,
		Payee:           []string{to.NodeKey, to.Name, to.Domain},
		StartedLastHour: int(t.Started.sum(lastHour, now)),
	}
	if err := payer.Connection.Value.Rules.Permit(asked, "connection"); err != nil {
		return err
	}
	return wallet.Rules.Permit(asked, "wallet")
}

func checkUnresolved(t *connectionTally, p *payment) error {
	others := t.unresolvedBeside(p)
	if i := slices.IndexFunc(others, fingerprint(p).resembles); i >= 0 {
		return fault.New(fault.PossibleDuplicate,
			"Payment %s, of the same amount to the same payee, is not resolved yet, so this one was not sent. "+
				"Check that one with wallet_payment_status, and do not pay another way meanwhile.", others[i].ID)
	}
	if len(others) >= maxUnresolved {
		return fault.New(fault.RateLimited,
			"This connection has %d payments unresolved, the most it may. Nothing was sent. wallet_list_payments checks them.",
			len(others)).After(5 * time.Second)
	}
	return nil
}

func checkBudgets(payer *access.Caller, l *ledger, p *payment, now time.Time) error {
	needed := p.Amount.Plus(p.Reserve)
	limitSats := payer.Connection.Value.DailyLimitSats
	if left := l.connection.Value.remaining(limitSats, now); needed > left {
		return fault.New(fault.BudgetExceeded,
			"This needs %d sats, %d of them reserved for fees, and %d are left of the limit of %d sats in 24 hours. "+
				"Nothing was sent. Only the owner can raise the limit.",
			needed.SatsUp(), p.Reserve.SatsUp(), left.SatsDown(), limitSats)
	}
	capSats := payer.Account.Value.DailyLimitSats
	if left := l.account.Value.remaining(capSats, now); capSats > 0 && needed > left {
		return policy.Denied("dailyLimitSats",
			"This needs %d sats with its fee reserve, and %d are left of the owner's cap of %d sats in 24 hours over all apps.",
			needed.SatsUp(), left.SatsDown(), capSats)
	}
	return nil
}
