package price

import (
	"slices"
	"strconv"
	"time"

	"github.com/bojanz/currency"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// MaxAge is how old a source's price may be.
const MaxAge = 5 * time.Minute

// tolerance is the most that one price may be of another that it agrees with.
const tolerance = "1.02"

const satsPerBitcoin = "100000000"

// Rate is the price of one bitcoin.
type Rate struct{ perBitcoin currency.Amount }

// PerBitcoin is the price as a decimal number.
func (r Rate) PerBitcoin() string { return r.perBitcoin.Number() }

// Value is what an amount is worth, to the currency's nearest minor unit.
func (r Rate) Value(amount msat.Amount) Money {
	// Neither fails on a valid number and a divisor that is not zero.
	value, _ := r.perBitcoin.Mul(strconv.FormatInt(int64(amount), 10))
	value, _ = value.Div(satsPerBitcoin + "000")
	return Money{Amount: value.Round().Number(), Currency: value.CurrencyCode()}
}

// sats converts to the nearest whole sat.
func (r Rate) sats(m Money) (int64, error) {
	amount, err := currency.NewAmount(m.Amount, m.Currency)
	if err != nil {
		return 0, err
	}
	amount, _ = amount.Mul(satsPerBitcoin)
	amount, _ = amount.Div(r.PerBitcoin()) // A price is above zero.
	sats, err := strconv.ParseInt(amount.RoundTo(0, currency.RoundHalfUp).Number(), 10, 64)
	switch {
	case err != nil || sats > msat.Max.SatsDown():
		return 0, invalid("%s is more than all the bitcoin there is.", m)
	case sats == 0:
		return 0, invalid("%s is less than one sat.", m)
	}
	return sats, nil
}

// quote is one source's price of a bitcoin.
type quote struct {
	Source string          `json:"source"`
	Price  currency.Amount `json:"price"`
	At     time.Time       `json:"at"`
}

// agreed returns the median of the largest group of current quotes that are
// within tolerance of each other. The group needs two, and must outnumber any
// group that shares no quote with it.
func agreed(quotes []quote, now time.Time) (Rate, bool) {
	var prices []currency.Amount
	for _, q := range quotes {
		if now.Sub(q.At) <= MaxAge {
			prices = append(prices, q.Price)
		}
	}
	slices.SortFunc(prices, compare)
	var best []currency.Amount
	contested := false
	for i, lowest := range prices {
		highest, _ := lowest.Mul(tolerance)
		group := slices.DeleteFunc(slices.Clone(prices[i:]), func(p currency.Amount) bool { return compare(p, highest) > 0 })
		if len(group) > len(best) {
			best, contested = group, false
		} else if len(group) == len(best) && compare(lowest, best[len(best)-1]) > 0 {
			contested = true
		}
	}
	if len(best) < 2 || contested {
		return Rate{}, false
	}
	sum, _ := best[(len(best)-1)/2].Add(best[len(best)/2])
	median, _ := sum.Div("2")
	return Rate{median}, true
}

// compare is for amounts of one currency.
func compare(a, b currency.Amount) int {
	order, _ := a.Cmp(b)
	return order
}
