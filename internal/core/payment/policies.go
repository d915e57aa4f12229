package payment

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/policy"
)

// Policies is every rule that binds a caller's payments.
type Policies struct {
	CanSpend      bool               `json:"canSpend" doc:"Whether the caller has the spend permission"`
	Account       AccountPolicies    `json:"account"`
	Connection    ConnectionPolicies `json:"connection"`
	Wallets       []WalletPolicies   `json:"wallets"`
	Budget        *ledger.Budget     `json:"budget,omitempty"`
	BudgetRequest *BudgetRequest     `json:"budgetRequest,omitempty" doc:"The latest from wallet_request_budget"`
}

// AccountPolicies bind all of an account's connections.
type AccountPolicies struct {
	Paused           bool           `json:"paused" doc:"All spending by agents is stopped"`
	DailyLimitSats   int64          `json:"dailyLimitSats,omitempty" doc:"One cap over all connections"`
	WeeklyLimitSats  int64          `json:"weeklyLimitSats,omitempty"`
	MonthlyLimitSats int64          `json:"monthlyLimitSats,omitempty"`
	Budget           *ledger.Budget `json:"budget,omitempty" doc:"The state of those caps"`
}

// ConnectionPolicies bind one connection.
type ConnectionPolicies struct {
	policy.Rules
	ExpiresAt time.Time `json:"expiresAt,omitzero" doc:"When the connection ends by itself"`
}

// WalletPolicies bind payments from one wallet.
type WalletPolicies struct {
	WalletID   string `json:"walletId"`
	WalletName string `json:"walletName"`
	policy.Rules
}

// Policies returns the rules that bind the caller.
func (e *Engine) Policies(ctx context.Context, caller *access.Caller) (Policies, error) {
	owner, conn := &caller.Account.Value, &caller.Connection.Value
	state, tallies, err := e.loadAsking(ctx, caller)
	if err != nil {
		return Policies{}, err
	}
	p := Policies{
		CanSpend:   conn.Has(connection.Spend),
		Account:    AccountPolicies{Paused: owner.Paused, DailyLimitSats: owner.DailyLimitSats, WeeklyLimitSats: owner.WeeklyLimitSats, MonthlyLimitSats: owner.MonthlyLimitSats},
		Connection: ConnectionPolicies{Rules: conn.Rules, ExpiresAt: conn.ExpiresAt},
		Wallets:    []WalletPolicies{},
	}
	if p.CanSpend {
		p.Budget = state.budget
	}
	if state.latest.ID != "" {
		p.BudgetRequest = new(e.budgetRequest(state.latest, nil))
		p.BudgetRequest.ApprovalURL = "" // Only the call that asks gives it, to the host or to the model.
	}
	if owner.Limits() != (policy.Limits{}) {
		p.Account.Budget = tallies.AccountBudget(owner.Limits(), owner.Paused, e.now())
	}
	for _, w := range caller.Wallets() {
		p.Wallets = append(p.Wallets, WalletPolicies{WalletID: w.ID, WalletName: w.Name, Rules: w.Rules})
	}
	return p, nil
}
