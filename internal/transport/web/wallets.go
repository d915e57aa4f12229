package web

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

var (
	newWalletPage = newPage("wallet-new", "wallet-fields")
	walletPage    = newPage("wallet", "wallet-fields", "wallet-use", "app-parts", "terms")
)

func walletPath(id string) string { return "/wallet/wallets/" + id }

type newWalletView struct {
	Sandbox bool
}

func (s *Site) showNewWallet(_ context.Context, req *request) error {
	return req.show(newWalletPage, homePath, "Add a wallet", newWalletView{Sandbox: s.Sandbox})
}

func (s *Site) addWallet(ctx context.Context, req *request) error {
	added, err := s.Wallets.Add(ctx, req.caller, req.field("name"), req.field("connection_string"))
	if err == nil && len(added.Cannot) > 0 {
		return req.succeed(walletPath(added.ID), "The wallet was added. Its connection does not allow everything.")
	}
	notice := "The wallet was added."
	if !added.CanSend {
		notice = "The wallet was added. Its connection can receive but not pay."
	}
	return req.finish(err, homePath, notice)
}

type walletView struct {
	Wallet    *account.Wallet
	IsDefault bool
	Form      *form
	Use       walletUse
	Health    wallet.Summary
	Cannot    []string
}

func (s *Site) showWallet(ctx context.Context, req *request) error {
	w := req.account().Wallet(req.id())
	if w == nil {
		return fault.New(fault.NotFound, "Your account has no such wallet.")
	}
	health, err := s.walletHealth(ctx, req)
	if err != nil {
		return err
	}
	use, err := s.walletUse(ctx, req, w.ID)
	if err != nil {
		return err
	}
	return req.show(walletPage, homePath, w.Name, walletView{
		Wallet: w, IsDefault: w.ID == req.account().DefaultWalletID, Form: rulesForm(w.Rules), Use: use, Health: health, Cannot: lacking(w),
	})
}

func (s *Site) renameWallet(ctx context.Context, req *request) error {
	w, err := s.Wallets.Rename(ctx, req.caller, req.id(), req.field("name"))
	return req.finish(err, walletPath(w.ID), "The wallet was renamed.")
}

func (s *Site) makeDefaultWallet(ctx context.Context, req *request) error {
	w, err := s.Wallets.SetDefault(ctx, req.caller, req.id())
	return req.finish(err, walletPath(w.ID), "This is now your default wallet.")
}

func (s *Site) setWalletRules(ctx context.Context, req *request) error {
	f := req.form()
	rules := f.readRules()
	if f.err != nil {
		return f.err
	}
	w, err := s.Wallets.SetRules(ctx, req.caller, req.id(), rules)
	return req.finish(err, walletPath(w.ID), "The rules are saved, and apply from now.")
}

func (s *Site) replaceWalletConnection(ctx context.Context, req *request) error {
	w, err := s.Wallets.Replace(ctx, req.caller, req.id(), req.field("connection_string"))
	return req.finish(err, walletPath(w.ID), "The connection string was replaced.")
}

func (s *Site) removeWallet(ctx context.Context, req *request) error {
	w, err := s.Wallets.Remove(ctx, req.caller, req.id())
	return req.finish(err, walletPath(w.ID), "The wallet was removed.")
}

func (s *Site) restoreWallet(ctx context.Context, req *request) error {
	w, err := s.Wallets.Restore(ctx, req.caller, req.id())
	return req.finish(err, walletPath(w.ID), "The wallet was restored.")
}
