package web

import (
	"context"
	"slices"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/address"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

var (
	addressesPage = newPage("addresses")
	addressPage   = newPage("address", "invoice-parts")
)

func addressPath(username string) string { return addressesPath + "/" + username }

type addressesView struct {
	Addresses       []address.Address
	Domain          string
	Wallets         []account.Wallet
	DefaultWalletID string
}

func (s *Site) showAddresses(ctx context.Context, req *request) error {
	addresses, err := s.Addresses.List(ctx, req.caller)
	if err != nil {
		return err
	}
	return req.show(addressesPage, invoicesPath, "Lightning addresses", addressesView{
		Addresses: addresses, Domain: s.Addresses.Domain(), Wallets: req.receivingWallets(), DefaultWalletID: req.account().DefaultWalletID,
	})
}

func (s *Site) createAddress(ctx context.Context, req *request) error {
	created, err := s.Addresses.Create(ctx, req.caller, req.field("username"), req.field("wallet"))
	notice := "The address is ready to be paid."
	if created.Status != address.Active {
		notice = "The address was created, but cannot be paid."
	}
	return req.finish(err, addressPath(created.Username), notice)
}

type addressView struct {
	Address  address.Address
	Wallets  []account.Wallet
	Invoices []invoice.Invoice
	Older    page.Verbatim
}

func (s *Site) showAddress(ctx context.Context, req *request) error {
	addr, err := s.Addresses.Get(ctx, req.caller, req.id())
	if err != nil {
		return err
	}
	invoices, err := s.Invoices.List(ctx, req.caller, invoice.Filter{Username: addr.Username}, req.paging())
	if err != nil {
		return err
	}
	return req.show(addressPage, invoicesPath, addr.Address, addressView{
		Address: addr, Wallets: req.receivingWallets(), Invoices: invoices.Items, Older: req.pageAfter(invoices.Next),
	})
}

func (s *Site) setAddressWallet(ctx context.Context, req *request) error {
	addr, err := s.Addresses.SetWallet(ctx, req.caller, req.id(), req.field("wallet"))
	return req.finish(err, addressPath(addr.Username), "Payments to this address now go to that wallet.")
}

func (s *Site) makePrimaryAddress(ctx context.Context, req *request) error {
	addr, err := s.Addresses.SetPrimary(ctx, req.caller, req.id())
	return req.finish(err, addressPath(addr.Username), "This is now your primary address.")
}

func (s *Site) deleteAddress(ctx context.Context, req *request) error {
	return req.finish(s.Addresses.Delete(ctx, req.caller, req.id()), addressesPath, "The address was deleted.")
}

// receivingWallets are those that a form may offer to be paid into.
func (req *request) receivingWallets() []account.Wallet {
	return slices.DeleteFunc(req.caller.Wallets(), account.Wallet.CannotReceive)
}
