package payment

import (
	"context"
	"errors"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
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
	// Account covers all connections. Its limit is zero if there is no cap.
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
	tallies := ledger.TalliesOf(owner.ID, appIDs...)
	now, err := e.now(), tallies.Load(ctx, e.Store)
	if err == nil && tallies.NeedMigration() {
		err = errors.Join(ledger.Migrate(ctx, e.Store, owner.ID, now), tallies.Load(ctx, e.Store))
	}
	if err != nil {
		return Budgets{}, err
	}
	budgets := Budgets{Account: tallies.Account(now).Budget(owner.DailyLimitSats), Connections: map[string]*ledger.Budget{}}
	for i := range connections {
		c := &connections[i]
		budgets.Connections[c.ID] = tallies.App(now, c.AppIDs()...).Budget(c.DailyLimitSats)
	}
	return budgets, nil
}
