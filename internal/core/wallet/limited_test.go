package wallet_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	wt "github.com/satchel-mcp/satchel/local/test/wallettest"
)

func TestAConnectionThatOnlyPaysIsAddedWithWhatItCannotDo(t *testing.T) {
	ctx, f, owner := setUp(t)
	for _, personality := range []*simnet.Personality{simnet.Standard, simnet.AlbyHub, simnet.LNbits} {
		remote := f.World.Wallet(personality)
		remote.SetPermissions(simnet.Permissions{Methods: []string{nwc.MethodPayInvoice}})
		added := wt.Must(f.Add(ctx, owner.Fresh(), "", remote.URI))(t)
		if cannot := owner.Stale().Account.Value.Wallet(added.ID).Cannot; !added.CanSend || !slices.Equal(cannot, []string{"show_balance", "receive", "list_history", "check_payments"}) {
			t.Errorf("%s: got %+v, %v", personality.Name, added, cannot)
		}
	}
}

func TestAnExpiredConnectionIsNotAdded(t *testing.T) {
	ctx, f, owner := setUp(t)
	remote := f.World.Wallet(simnet.AlbyHub)
	remote.SetPermissions(simnet.Permissions{Expired: true})
	wt.Refused(f.Add(ctx, owner.Fresh(), "", remote.URI))(t, fault.InvalidArgument, "has expired")
}

func TestTheLargestPaymentIsWhatTheWalletsBudgetTakes(t *testing.T) {
	ctx, f, owner := setUp(t)
	id, hub := owner.Wallet(simnet.AlbyHub)
	remote := wt.Must(f.Open(owner.ID, *owner.Stale().Account.Value.Wallet(id)))(t)
	if funds := wt.Must(wallet.AskFunds(ctx, remote))(t); funds.Budget != nil {
		t.Fatalf("with no budget, got %+v", funds.Budget)
	}
	pays := func(amount msat.Amount) bool {
		invoice := wt.Must(f.World.Mint(simnet.Order{Amount: amount}))(t)
		return hub.Handle(nwc.MethodPayInvoice, []byte(`{"invoice":"`+invoice.Text+`"}`)).Error == nil
	}
	rapid.Check(t, func(r *rapid.T) {
		left := msat.Amount(rapid.Int64Range(12, 5000).Draw(r, "sats left")) * msat.Sat
		hub.SetPermissions(simnet.Permissions{Budget: msat.Amount(hub.Spent().SatsDown())*msat.Sat + left, Renewal: "never"})
		largest := wt.Must(remote.Budget(ctx))(t).LargestPayment
		if pays(largest+1) || !pays(largest) {
			r.Fatalf("with %d left, %d is not the largest payment", left, largest)
		}
	})
}
