package api

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
)

type newWallet struct {
	Name             string `json:"name,omitempty" doc:"By default, the wallet's own alias"`
	ConnectionString string `json:"connectionString" doc:"The Nostr Wallet Connect string. No answer ever shows it again"`
}

type walletName struct {
	OfWallet
	Name string `json:"name"`
}

type walletConnection struct {
	OfWallet
	ConnectionString string `json:"connectionString"`
}

type walletRuleChanges struct {
	OfWallet
	RuleChanges
	Remove []string `json:"remove,omitempty" enum:"maxPaymentSats,allowedPayees,approveAboveSats" doc:"Policies to lift"`
}

func (r *Registry) walletChanges() []*Operation {
	return []*Operation{
		operation(Operation{
			ID: "rename_wallet", Title: "Rename a wallet", Tag: "wallets",
			Description: "Give a wallet another name.",
			Class:       access.Write, Route: "PATCH /api/remote-wallets/{walletId}",
		}, func(ctx context.Context, caller *access.Caller, in walletName) (wallet.Summary, error) {
			return r.Wallets.Rename(ctx, caller, in.WalletID, in.Name)
		}),
		operation(Operation{
			ID: "set_default_wallet", Title: "Choose the default wallet", Tag: "wallets",
			Description: "Make a wallet the one that is used when walletId is left out.",
			Class:       access.Write, Route: "POST /api/remote-wallets/{walletId}/default",
		}, func(ctx context.Context, caller *access.Caller, in OfWallet) (wallet.Summary, error) {
			return r.Wallets.SetDefault(ctx, caller, in.WalletID)
		}),
		operation(Operation{
			ID: "remove_wallet", Title: "Remove a wallet", Tag: "wallets",
			Description: "Remove a wallet from Satchel, for every app and address. Its money stays in it, and only the owner can restore it.",
			Class:       access.Write, Route: "DELETE /api/remote-wallets/{walletId}",
		}, func(ctx context.Context, caller *access.Caller, in OfWallet) (wallet.Summary, error) {
			return r.Wallets.Remove(ctx, caller, in.WalletID)
		}),
		operation(Operation{
			ID: "add_wallet", Title: "Add a wallet", Tag: "wallets",
			Description: "Check a connection string against its wallet and store it sealed. Needs a fresh sign-in.",
			Class:       access.Owner, Route: "POST /api/remote-wallets", Created: true,
		}, func(ctx context.Context, caller *access.Caller, in newWallet) (wallet.Summary, error) {
			return r.Wallets.Add(ctx, caller, in.Name, in.ConnectionString)
		}),
		operation(Operation{
			ID: "replace_wallet_connection", Title: "Replace a connection string", Tag: "wallets",
			Description: "Reach a wallet through a new connection string. Needs a fresh sign-in.",
			Class:       access.Owner, Route: "PUT /api/remote-wallets/{walletId}/connection",
		}, func(ctx context.Context, caller *access.Caller, in walletConnection) (wallet.Summary, error) {
			return r.Wallets.Replace(ctx, caller, in.WalletID, in.ConnectionString)
		}),
		operation(Operation{
			ID: "update_wallet_rules", Title: "Change a wallet's policies", Tag: "wallets",
			Description: "Change the policies that bind every app on this wallet, and return them. What is left out stays. Loosening one needs a fresh sign-in.",
			Class:       access.Owner, Route: "PATCH /api/remote-wallets/{walletId}/rules",
		}, func(ctx context.Context, caller *access.Caller, in walletRuleChanges) (policy.Rules, error) {
			return r.Wallets.EditRules(ctx, caller, in.WalletID, func(rules *policy.Rules) { in.apply(rules, in.Remove) })
		}),
		operation(Operation{
			ID: "list_removed_wallets", Title: "List removed wallets", Tag: "wallets",
			Description: "List the wallets that can be restored.",
			Class:       access.Owner, Route: "GET /api/removed-wallets",
		}, func(_ context.Context, caller *access.Caller, _ none) (walletList, error) {
			return walletList{r.Wallets.Removed(caller)}, nil
		}),
		operation(Operation{
			ID: "restore_wallet", Title: "Restore a wallet", Tag: "wallets",
			Description: "Undo the removal of a wallet. Needs a fresh sign-in.",
			Class:       access.Owner, Route: "POST /api/remote-wallets/{walletId}/restore",
		}, func(ctx context.Context, caller *access.Caller, in OfWallet) (wallet.Summary, error) {
			return r.Wallets.Restore(ctx, caller, in.WalletID)
		}),
	}
}
