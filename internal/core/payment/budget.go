package payment

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Budget is the state of a limit over the last 24 hours.
type Budget struct {
	LimitSats        int64 `json:"limitSats"`
	SpentLast24hSats int64 `json:"spentLast24hSats" doc:"With fees, and with all that unresolved payments hold"`
	RemainingSats    int64 `json:"remainingSats"`
}

// tally is the spending of one connection, or of all of an account's.
type tally struct {
	Held    msat.Amount         `json:"heldMsat,omitempty"`
	Charged window[msat.Amount] `json:"chargedMsat,omitempty"`
}

// connectionTally also has the counts that only a connection's rules need.
type connectionTally struct {
	tally
	Started    window[int64]       `json:"started,omitempty"`
	Unresolved []unresolvedPayment `json:"unresolved,omitempty"`
}

func accountTallyAt(accountID string) *store.Record[tally] {
	return store.At[tally](ledgerKey(accountID, "budget"))
}

func connectionTallyAt(accountID, connectionID string) *store.Record[connectionTally] {
	return store.At[connectionTally](ledgerKey(accountID, "budget#"+connectionID))
}

func (t *tally) spent(now time.Time) msat.Amount {
	return t.Held.Plus(t.Charged.sum(last24Hours, now))
}

func (t *tally) remaining(limitSats int64, now time.Time) msat.Amount {
	return (msat.Amount(limitSats) * msat.Sat).Minus(t.spent(now))
}

func (t *tally) budget(limitSats int64, now time.Time) *Budget {
	return &Budget{
		LimitSats:        limitSats,
		SpentLast24hSats: t.spent(now).SatsUp(),
		RemainingSats:    t.remaining(limitSats, now).SatsDown(),
	}
}

// move follows a payment from one state to the next, and reports whether that
// changed anything. A charge is dated from the payment's start.
func (t *tally) move(from, to *payment, now time.Time) bool {
	t.Held = t.Held.Minus(from.held()).Plus(to.held())
	charge := to.charged() - from.charged()
	if charge != 0 {
		t.Charged = t.Charged.plus(last24Hours, charge, to.StartedAt, now)
	}
	return from.held() != to.held() || charge != 0
}

func (t *connectionTally) move(from, to *payment, now time.Time) bool {
	if to.Status == Pending {
		t.Started = t.Started.plus(lastHour, 1, to.StartedAt, now)
	}
	t.Unresolved = t.unresolvedBeside(to)
	if to.Status.Unresolved() {
		t.Unresolved = append(t.Unresolved, fingerprint(to))
	}
	return t.tally.move(from, to, now) || from.Status.Unresolved() != to.Status.Unresolved()
}

// Budget returns the budget of the caller's connection, or nil if it cannot spend.
func (e *Engine) Budget(ctx context.Context, caller *access.Caller) (*Budget, error) {
	if !caller.Connection.Value.Has(connection.Spend) {
		return nil, nil //nolint:nilnil // Having no budget is not a failure.
	}
	budgets, err := e.Budgets(ctx, &caller.Account.Value, caller.Connection.Value)
	return budgets.Connections[caller.ConnectionID], err
}

// Budgets is the state of an account's limits.
type Budgets struct {
	// Account covers all connections. Its limit is zero if there is no cap.
	Account *Budget
	// Connections is keyed by connection ID.
	Connections map[string]*Budget
}

// Budgets reads the budgets of an account and some of its connections at once.
func (e *Engine) Budgets(ctx context.Context, owner *account.Account, connections ...connection.Connection) (Budgets, error) {
	total := accountTallyAt(owner.ID)
	records := []store.Loadable{total}
	tallies := make([]*store.Record[connectionTally], len(connections))
	for i := range connections {
		tallies[i] = connectionTallyAt(owner.ID, connections[i].ID)
		records = append(records, tallies[i])
	}
	if err := store.Load(ctx, e.Store, records...); err != nil {
		return Budgets{}, err
	}
	now := e.now()
	budgets := Budgets{Account: total.Value.budget(owner.DailyLimitSats, now), Connections: map[string]*Budget{}}
	for i := range connections {
		budgets.Connections[connections[i].ID] = tallies[i].Value.budget(connections[i].DailyLimitSats, now)
	}
	return budgets, nil
}
