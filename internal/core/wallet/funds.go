package wallet

import (
	"context"
	"errors"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// budgetGrace is how long a wallet that has told its balance gets for its budget.
// Some never answer a method that they do not know.
const budgetGrace = 3 * time.Second

// Funds is what a wallet says that it can pay with.
type Funds struct {
	Balance msat.Amount
	// Budget is nil if the wallet told of none.
	Budget *Budget
}

// AskFunds asks for the balance and the budget together. The error is the
// balance's, and the budget may be set in spite of it.
func AskFunds(ctx context.Context, remote Remote) (Funds, error) {
	asking, stop := context.WithCancel(ctx)
	defer stop()
	told := make(chan *Budget, 1)
	go func() {
		budget, _ := remote.Budget(asking)
		told <- budget
	}()
	balance, err := remote.Balance(ctx)
	defer time.AfterFunc(budgetGrace, stop).Stop()
	return Funds{Balance: balance, Budget: <-told}, err
}

// Ended reports whether err is a wallet's word that the connection was revoked or has expired.
func Ended(err error) bool { return errors.Is(err, ErrRevoked) || errors.Is(err, ErrExpired) }

// OwnBudget is what callers see of a Budget.
type OwnBudget struct {
	LimitSats     int64      `json:"limitSats"`
	RemainingSats int64      `json:"remainingSats"`
	Renewal       string     `json:"renewal,omitempty" enum:"daily,weekly,monthly,yearly,never"`
	RenewsAt      *time.Time `json:"renewsAt,omitempty"`
}

// Shown returns nil for a nil budget.
func (b *Budget) Shown() *OwnBudget {
	if b == nil {
		return nil
	}
	return &OwnBudget{LimitSats: b.Total.SatsDown(), RemainingSats: max(b.Total-b.Used, 0).SatsDown(), Renewal: b.Renewal, RenewsAt: optional(b.RenewsAt.UTC())}
}
