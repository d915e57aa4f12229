package payment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Budget returns the budget of the caller's connection, or nil if it cannot spend.
func (e *Engine) Budget(ctx context.Context, caller *access.Caller) (*ledger.Budget, error) {
	if !caller.Connection.Value.Has(connection.Spend) {
		return nil, nil //nolint:nilnil // Having no budget is not a failure.
	}
	budgets, err := e.Budgets(ctx, &caller.Account.Value, caller.Connection.Value)
	return budgets.Connections[caller.ConnectionID], err
}

// Budgets is the state of an account's limits.
type Budgets struct {
	// Account covers all connections. With no limit set, it says only what was spent.
	Account *ledger.Budget
	// Connections is keyed by connection ID.
	Connections map[string]*ledger.Budget
}

// Budgets reads the budgets of an account and some of its connections at once.
func (e *Engine) Budgets(ctx context.Context, owner *account.Account, connections ...connection.Connection) (Budgets, error) {
	var appIDs []string
	for i := range connections {
		appIDs = append(appIDs, connections[i].AppIDs()...)
	}
	tallies, err := e.loadTallies(ctx, owner.ID, appIDs)
	if err != nil {
		return Budgets{}, err
	}
	now := e.now()
	budgets := Budgets{Account: tallies.AccountBudget(owner.Limits(), owner.Paused, now), Connections: map[string]*ledger.Budget{}}
	for i := range connections {
		c := &connections[i]
		budget := tallies.Allowance(limitsOf(owner, c), now).Budget()
		if !c.Live(now) {
			budget.RemainingSats, budget.LimitedBy, budget.GrantedSats = 0, "ended", 0
		}
		budgets.Connections[c.ID] = budget
	}
	return budgets, nil
}

// loadTallies reads them, with others, in one round trip unless they must be migrated.
func (e *Engine) loadTallies(ctx context.Context, accountID string, appIDs []string, others ...store.Loadable) (ledger.Tallies, error) {
	tallies := ledger.TalliesOf(accountID, appIDs...)
	err := tallies.Load(ctx, e.Store, others...)
	if err == nil && tallies.NeedMigration(e.now()) {
		err = errors.Join(ledger.Migrate(ctx, e.Store, accountID, e.now()), tallies.Load(ctx, e.Store, others...))
	}
	return tallies, err
}

func limitsOf(owner *account.Account, c *connection.Connection) ledger.Limits {
	return ledger.Limits{App: c.Limits(), Account: owner.Limits(), Paused: owner.Paused, AppIDs: c.AppIDs(), ResumedFrom: c.ResumedFrom}
}

// allowance is the paying app's, as of the last read or commit.
func (a *admission) allowance() ledger.Allowance {
	limits, own := limitsOf(&a.payer.Account.Value, &a.payer.Connection.Value), a.draft.AppID()
	// A payment that waited through a reconnect can draw only on its own app's grant.
	limits.AppIDs = append([]string{own}, slices.DeleteFunc(slices.Clone(limits.AppIDs), func(id string) bool { return id == own })...)
	return a.books.Allowance(limits, a.engine.now())
}

func (a *admission) budget() *ledger.Budget { return a.allowance().Budget() }

// checkBudgets refuses a payment that does not fit, naming each limit in its way and when it will fit.
func (f facts) checkBudgets() error {
	needed := f.draft.Amount.Plus(f.draft.Reserve)
	exceeded := f.allowance.Exceeded(needed)
	if len(exceeded) == 0 {
		return nil
	}
	parts := []string{fmt.Sprintf("This needs %d sats, %d of them reserved for fees", needed.SatsUp(), f.draft.Reserve.SatsUp())}
	for _, b := range exceeded {
		whose := "the"
		if b.OfAccount {
			whose = "the account's"
		}
		parts = append(parts, fmt.Sprintf("%d are left of %s %s limit of %d sats in %s", b.Left.SatsDown(), whose, b.Period, b.LimitSats, b.Period.Span()))
	}
	when := "It is more than the limit itself, so waiting will not help."
	if at := f.allowance.FitsAt(needed); !at.IsZero() {
		when = "Enough comes back at " + at.Format(time.RFC3339) + "."
	}
	text := strings.Join(parts, ", and ") + ". Nothing was sent. " + when + " Only the owner can allow more: wallet_request_budget asks them."
	if first := exceeded[0]; first.OfAccount {
		return policy.Denied(first.Period.Field(), "%s", text)
	}
	return fault.New(fault.BudgetExceeded, "%s", text)
}
