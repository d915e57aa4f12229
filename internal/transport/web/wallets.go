package web

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var (
	newWalletPage = newPage("wallet-new", "wallet-fields")
	walletPage    = newPage("wallet", "wallet-fields", "terms")
)

func walletPath(id string) string { return "/wallet/wallets/" + id }

func (s *Site) showNewWallet(_ context.Context, v *visit) error {
	return v.show(newWalletPage, homePath, "Add a wallet", data{"Sandbox": s.Sandbox})
}

func (s *Site) addWallet(ctx context.Context, v *visit) error {
	added, err := s.Wallets.Add(ctx, v.caller, v.field("name"), v.field("connection_string"))
	notice := "The wallet was added."
	if !added.CanSend {
		notice = "The wallet was added. Its connection can receive but not pay."
	}
	return v.doneUnless(err, homePath, notice)
}

func (s *Site) showWallet(_ context.Context, v *visit) error {
	w := v.account().Wallet(v.id())
	if w == nil {
		return fault.New(fault.NotFound, "Your account has no such wallet.")
	}
	return v.show(walletPage, homePath, w.Name, data{"Wallet": w, "IsDefault": w.ID == v.account().DefaultWalletID, "Form": rulesForm(w.Rules)})
}

func (s *Site) balance(ctx context.Context, v *visit) error {
	balance, err := s.Wallets.Balance(ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	return v.json(data{"balance": page.Sats(balance.BalanceSats)})
}

func (s *Site) renameWallet(ctx context.Context, v *visit) error {
	w, err := s.Wallets.Rename(ctx, v.caller, v.id(), v.field("name"))
	return v.doneUnless(err, walletPath(w.ID), "The wallet was renamed.")
}

func (s *Site) makeDefaultWallet(ctx context.Context, v *visit) error {
	w, err := s.Wallets.SetDefault(ctx, v.caller, v.id())
	return v.doneUnless(err, walletPath(w.ID), "This is now your default wallet.")
}

func (s *Site) setWalletRules(ctx context.Context, v *visit) error {
	f := v.form()
	rules := f.readRules()
	if f.err != nil {
		return f.err
	}
	w, err := s.Wallets.SetRules(ctx, v.caller, v.id(), rules)
	return v.doneUnless(err, walletPath(w.ID), "The rules are saved, and apply from now.")
}

func (s *Site) replaceWalletConnection(ctx context.Context, v *visit) error {
	w, err := s.Wallets.Replace(ctx, v.caller, v.id(), v.field("connection_string"))
	return v.doneUnless(err, walletPath(w.ID), "The connection string was replaced.")
}

func (s *Site) removeWallet(ctx context.Context, v *visit) error {
	w, err := s.Wallets.Remove(ctx, v.caller, v.id())
	return v.doneUnless(err, walletPath(w.ID), "The wallet was removed.")
}

func (s *Site) restoreWallet(ctx context.Context, v *visit) error {
	w, err := s.Wallets.Restore(ctx, v.caller, v.id())
	return v.doneUnless(err, walletPath(w.ID), "The wallet was restored.")
}
