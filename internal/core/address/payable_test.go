package address_test

import (
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/address"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/storetest"
	wt "github.com/satchel-mcp/satchel/local/test/wallettest"
)

func TestAnAddressNeedsAWalletThatMakesInvoices(t *testing.T) {
	ctx, f := setUpOn(t, storetest.NewMemory(), simnet.Standard)
	onlyPays := func() string {
		return f.wallets.Scripted(func(string) string { return `{"result":{"network":"regtest","methods":["get_info","pay_invoice"]}}` })
	}
	other := f.owner.Add(onlyPays())
	wt.Refused(f.Create(ctx, f.owner.Fresh(), "bob", other))(t, fault.Conflict, "cannot make invoices")
	wt.Refused(f.SetWallet(ctx, f.owner.Fresh(), "alice", other))(t, fault.Conflict, "cannot make invoices")

	wt.Must(f.wallets.Replace(ctx, f.owner.Fresh(), f.walletID, onlyPays()))(t)
	if got := wt.Must(f.Get(ctx, f.owner.Stale(), "alice"))(t); got.Status != address.CannotReceive {
		t.Errorf("got %+v", got)
	}
}

func TestTheAddressOfADisabledAccountIsNotEnabled(t *testing.T) {
	ctx, f := setUpOn(t, storetest.NewMemory(), simnet.Standard)
	operator, before := f.wallets.Person(account.Operator), f.owner.Activity()
	f.owner.Edit(func(a *account.Account) { a.Disabled = true })
	wt.Refused(f.SetDisabled(ctx, operator.Fresh(), "alice", false))(t, fault.Conflict, "Enable the account first")
	if after := f.owner.Activity(); after != before {
		t.Errorf("the entries went from %q to %q", before, after)
	}
}
