package payment

import (
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// FeeReserve is what a payment holds for routing fees: the largest of its parts.
type FeeReserve struct {
	TotalSats      int64 `json:"totalSats" doc:"The largest of the other three"`
	MinimumSats    int64 `json:"minimumSats"`
	OnePercentSats int64 `json:"onePercentSats"`
	RouteHintSats  int64 `json:"routeHintSats" doc:"What the invoice's dearest route hint asks"`
}

const minReserve = 10 * msat.Sat

// PriceOf is what rules on the size of a payment judge. A payee can ask for its
// money as a fee, through a route hint, so whatever the reserve has beyond the
// usual counts too.
func PriceOf(invoice *bolt11.Invoice, amount msat.Amount) msat.Amount {
	return amount.Plus(invoice.DearestHintFee(amount).Minus(usualReserve(amount)))
}

func onePercentOf(amount msat.Amount) msat.Amount { return (amount + 99) / 100 }

func usualReserve(amount msat.Amount) msat.Amount { return max(minReserve, onePercentOf(amount)) }

func reserveFor(invoice *bolt11.Invoice, amount msat.Amount) msat.Amount {
	return max(usualReserve(amount), invoice.DearestHintFee(amount))
}

func itemiseReserve(invoice *bolt11.Invoice, amount msat.Amount) *FeeReserve {
	return &FeeReserve{
		TotalSats:      reserveFor(invoice, amount).SatsUp(),
		MinimumSats:    minReserve.SatsUp(),
		OnePercentSats: onePercentOf(amount).SatsUp(),
		RouteHintSats:  invoice.DearestHintFee(amount).SatsUp(),
	}
}
