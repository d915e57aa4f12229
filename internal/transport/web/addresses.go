package web

import "context"

var (
	addressesPage = newPage("addresses")
	addressPage   = newPage("address")
)

func addressPath(username string) string { return addressesPath + "/" + username }

func (s *Site) showAddresses(ctx context.Context, v *visit) error {
	addresses, err := s.Addresses.List(ctx, v.caller)
	if err != nil {
		return err
	}
	return v.show(addressesPage, addressesPath, "Lightning addresses", data{
		"Addresses": addresses, "Domain": s.Addresses.Domain(), "Wallets": v.caller.Wallets(), "DefaultWalletID": v.account().DefaultWalletID,
	})
}

func (s *Site) createAddress(ctx context.Context, v *visit) error {
	created, err := s.Addresses.Create(ctx, v.caller, v.field("username"), v.field("wallet"))
	return v.doneUnless(err, addressPath(created.Username), "The address is ready to be paid.")
}

func (s *Site) showAddress(ctx context.Context, v *visit) error {
	address, err := s.Addresses.Get(ctx, v.caller, v.id())
	if err != nil {
		return err
	}
	invoices, err := s.Addresses.Invoices(ctx, v.caller, address.Username, v.paging())
	if err != nil {
		return err
	}
	return v.show(addressPage, addressesPath, address.Address, data{
		"Address": address, "Wallets": v.caller.Wallets(), "Invoices": invoices.Invoices, "Older": v.pageAfter(invoices.NextCursor), "Now": s.Now(),
	})
}

func (s *Site) setAddressWallet(ctx context.Context, v *visit) error {
	address, err := s.Addresses.SetWallet(ctx, v.caller, v.id(), v.field("wallet"))
	return v.doneUnless(err, addressPath(address.Username), "Payments to this address now go to that wallet.")
}

func (s *Site) makePrimaryAddress(ctx context.Context, v *visit) error {
	address, err := s.Addresses.SetPrimary(ctx, v.caller, v.id())
	return v.doneUnless(err, addressPath(address.Username), "This is now your primary address.")
}

func (s *Site) deleteAddress(ctx context.Context, v *visit) error {
	return v.doneUnless(s.Addresses.Delete(ctx, v.caller, v.id()), addressesPath, "The address was deleted.")
}
