package nwcwallet

import (
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

func (r remote) Budget(ctx context.Context) (*wallet.Budget, error) {
	if !r.asksBudget {
		return nil, nil //nolint:nilnil // Nil is the port's word for no budget.
	}
	told, err := r.client.Budget(ctx)
	if err != nil || told.Total == 0 {
		return nil, portError(err)
	}
	budget := &wallet.Budget{Total: told.Total, Used: told.Used, LargestPayment: largestPayment(told.Total, told.Used), RenewsAt: told.RenewsAt}
	if slices.Contains(wallet.Renewals, told.Renewal) {
		budget.Renewal = told.Renewal
	}
	return budget, nil
}

// largestPayment follows Alby Hub, which adds the larger of 10 sats and 1% to a
// payment, and drops the fractions of a sat before it compares.
func largestPayment(total, used msat.Amount) msat.Amount {
	room := msat.Amount(total.SatsDown()-used.SatsDown()+1)*msat.Sat - 1
	return max(room-max(10*msat.Sat, (room+100)/101), 0)
}
