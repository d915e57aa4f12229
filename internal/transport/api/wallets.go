package api

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
)

// InWallet is the argument of operations that fall back to the default wallet.
type InWallet struct {
	WalletID string `json:"walletId,omitempty" doc:"Omit for the default"`
}

// OfWallet is the argument of operations that change a wallet, which must name it.
type OfWallet struct {
	WalletID string `json:"walletId" minLength:"1"`
}

type walletPage struct {
	InWallet
	Paging
}

type pastedInvoice struct {
	Bolt11 string `json:"bolt11" doc:"The invoice, unchanged"`
}

type walletList struct {
	Wallets []wallet.Summary `json:"wallets"`
}

// everydayOperations come first among the tools.
func (r *Registry) everydayOperations() []*Operation {
	return []*Operation{
		r.instanceOperation(),
		operation(Operation{
			ID: "wallet_get_balance", Title: "Get the balance", Tag: "wallets",
			Description: "Get a wallet's balance. What you may spend of it is in wallet_get_policies.",
			Class:       access.Read, Route: "GET /api/wallet/balance", Tool: true,
		}, func(ctx context.Context, caller *access.Caller, in InWallet) (balance, error) {
			return r.balance(ctx, caller, in.WalletID)
		}),
		r.payInvoiceOperation(),
		r.sendOperation(),
	}
}

func (r *Registry) walletOperations() []*Operation {
	return append([]*Operation{
		operation(Operation{
			ID: "wallet_list_transactions", Title: "List wallet transactions", Tag: "wallets",
			Description: "List all money in and out of the wallet, newest first, also what did not go through Satchel.",
			Class:       access.Read, Route: "GET /api/wallet/transactions", Tool: true,
		}, func(ctx context.Context, caller *access.Caller, in walletPage) (wallet.History, error) {
			return r.Wallets.Transactions(ctx, caller, in.WalletID, in.bounded())
		}),
		operation(Operation{
			ID: "decode_invoice", Title: "Decode an invoice", Tag: "wallets",
			Description: "Read a Lightning invoice's amount, payee, description, network and expiry, without paying it.",
			Class:       access.Read, Route: "POST /api/invoices/decode", Tool: true,
		}, func(_ context.Context, _ *access.Caller, in pastedInvoice) (wallet.Decoded, error) {
			return r.Wallets.DecodeInvoice(in.Bolt11)
		}),
		operation(Operation{
			ID: "list_wallets", Title: "List wallets", Tag: "wallets",
			Description: "List the wallets that you may use, with their IDs.",
			Class:       access.Read, Route: "GET /api/remote-wallets", Tool: true,
		}, func(ctx context.Context, caller *access.Caller, _ none) (walletList, error) {
			wallets, err := r.Wallets.ListWithHealth(ctx, caller)
			return walletList{wallets}, err
		}),
	}, r.walletChanges()...)
}
