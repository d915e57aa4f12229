package web

import (
	"cmp"
	"context"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

func (s *Site) setCurrency(ctx context.Context, req *request) error {
	_, err := s.Accounts.SetCurrency(ctx, req.caller.Actor, req.field("currency"))
	return req.finish(err, accountPath, "The currency is saved.")
}

// currentPrice is fetched by a page once it has loaded, so that no page waits for a source.
func (s *Site) currentPrice(ctx context.Context, req *request) error {
	code := req.account().Currency
	if code == "" {
		return req.json(nil)
	}
	rate, err := s.Prices.Rate(ctx, req.caller.AccountID, code)
	if err != nil {
		return fault.New(fault.PriceUnavailable, "There is no price in %s just now, so amounts are in sats alone.", code).Because(err)
	}
	return req.json(map[string]any{"currency": code, "digits": price.Digits(code), "perBitcoin": rate.PerBitcoin()})
}

// valueCells are the export's value at the time and its currency: the owner's
// own, or else that of the order.
func valueCells(p payment.Entry) []string {
	value := cmp.Or(p.Value, p.Fiat)
	if value == nil || p.AlreadyPaid {
		return []string{"", ""}
	}
	return []string{value.Amount, value.Currency}
}
