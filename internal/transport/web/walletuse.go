package web

import (
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
)

// walletUse is which apps can use a wallet, and whose spending a change to it would move.
type walletUse struct {
	Apps                 []connectedApp
	IfRemoved, IfDefault []move
	DefaultWalletID      string
}

// move is an app that would pay from another wallet whenever it names none.
type move struct {
	App string
	// To is nil if it would be left with no wallet.
	From, To *account.Wallet
}

func (s *Site) walletUse(ctx context.Context, req *request, id string) (walletUse, error) {
	live, err := s.liveApps(ctx, req)
	use := walletUse{DefaultWalletID: req.account().DefaultWalletID}
	for _, app := range live.Apps {
		if !app.MayUse(id) {
			continue
		}
		use.Apps = append(use.Apps, app)
		if !app.Has(connection.Spend) {
			continue
		}
		if from := access.UsualWallet(app.Wallets, use.DefaultWalletID); from != nil && from.ID == id {
			others := slices.DeleteFunc(slices.Clone(app.Wallets), func(w account.Wallet) bool { return w.ID == id })
			use.IfRemoved = append(use.IfRemoved, move{app.Label, from, access.UsualWallet(others, use.DefaultWalletID)})
		} else {
			use.IfDefault = append(use.IfDefault, move{app.Label, from, req.account().Wallet(id)})
		}
	}
	return use, err
}
