package api

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// InFiat is the arguments that take the place of amountSats.
type InFiat struct {
	FiatAmount string `json:"fiatAmount,omitempty" doc:"Such as 5.00, in place of amountSats. Never convert it yourself"`
	Currency   string `json:"currency,omitempty" doc:"Of fiatAmount, such as USD"`
}

func (f InFiat) asked() price.Asked { return price.Asked{Amount: f.FiatAmount, Currency: f.Currency} }

type balance struct {
	wallet.Balance
	Fiat *price.Money `json:"fiat,omitempty" doc:"Its value now, if the owner chose a currency and there is a price"`
}

func (r *Registry) balance(ctx context.Context, caller *access.Caller, walletID string) (result balance, err error) {
	currentRate := r.Prices.Soon(ctx, caller.AccountID, caller.Account.Value.Currency)
	if result.Balance, err = r.Wallets.Balance(ctx, caller, walletID); err != nil {
		return balance{}, err
	}
	if rate, ok := currentRate(); ok {
		result.Fiat = new(rate.Value(msat.Amount(result.BalanceSats) * msat.Sat))
	}
	return result, nil
}

type chosenCurrency struct {
	Currency string `json:"currency" doc:"ISO 4217. Empty shows sats alone"`
}

func (r *Registry) currencyOperations() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "set_currency", Title: "Choose the account's currency", Tag: "account",
			Description: "Choose the currency that pages and results give beside sats. Limits stay in sats.",
			Class:       access.Owner, Route: "PUT /api/account/currency",
		}, func(ctx context.Context, caller *access.Caller, in chosenCurrency) (chosenCurrency, error) {
			code, err := r.Accounts.SetCurrency(ctx, caller.Actor, in.Currency)
			return chosenCurrency{code}, err
		}),
	}
}
