package wallet_test

import (
	"bytes"
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/core/wallet/nwcwallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
	wt "github.com/satchel-mcp/satchel/local/test/wallettest"
)

func setUp(t *testing.T) (context.Context, *wt.Fixture, wt.Person) {
	t.Helper()
	t.Parallel()
	f := wt.New(t, storetest.NewMemory())
	return t.Context(), f, f.Person(account.User)
}

func TestEachMakeOfWalletIsAddedOnItsRealNetwork(t *testing.T) {
	ctx, f, owner := setUp(t)
	for _, chain := range []bolt11.Network{bolt11.Regtest, bolt11.Mainnet} {
		world := sandboxtest.New(t, simnet.Config{Now: f.Now, Chain: chain})
		for _, personality := range simnet.Personalities {
			remote := world.Wallet(personality)
			added := wt.Must(f.Add(ctx, owner.Fresh(), " ", remote.URI))(t)
			if added.Network != string(chain) || !added.CanSend || added.Name != "Simulated "+personality.Name {
				t.Errorf("%s on %s: got %+v", personality.Name, chain, added)
			}
			if balance := wt.Must(f.Balance(ctx, owner.Agent(added.ID), ""))(t); balance.BalanceSats != 1_000_000 || balance.WalletID != added.ID {
				t.Errorf("%s: got %+v", personality.Name, balance)
			}
			// A wallet that is believed is only read.
			if made := remote.Requests(nwc.MethodMakeInvoice); made > 0 && !personality.NIP04Only && !personality.NoInfoEvent {
				t.Errorf("%s on %s was asked for %d invoices", personality.Name, chain, made)
			}
		}
	}
}

func TestAWalletWithoutPayInvoiceOnlyReceives(t *testing.T) {
	ctx, f, owner := setUp(t)
	uri := f.Scripted(func(string) string { return `{"result":{"network":"signet","methods":["get_info","make_invoice"]}}` })
	if added := wt.Must(f.Add(ctx, owner.Fresh(), "", uri))(t); added.CanSend || added.Network != "signet" || !added.IsDefault {
		t.Errorf("got %+v", added)
	}
}

func TestADoubtfulNetworkIsNotGuessed(t *testing.T) {
	ctx, f, owner := setUp(t)
	remote := f.World.Wallet(simnet.LNbits)
	remote.SetFaults(simnet.Faults{Method: nwc.MethodMakeInvoice, Silent: true, Times: 1})
	impatient := *f.Service
	pool := &nwc.Pool{Client: f.Egress.Client(), ReadTimeout: time.Second}
	t.Cleanup(pool.Close)
	impatient.Connector = &nwcwallet.Connector{Relays: pool}
	wt.Refused(impatient.Add(ctx, owner.Fresh(), "", remote.URI))(t, fault.WalletUnavailable, "did not answer")
	remote.SetFaults(simnet.Faults{})
	if added := wt.Must(f.Add(ctx, owner.Fresh(), "", remote.URI))(t); added.Network != "regtest" {
		t.Errorf("got %+v", added)
	}
}

func TestARefusedWalletLeavesNothingBehind(t *testing.T) {
	ctx, f, owner := setUp(t)
	remote := f.World.Wallet(simnet.Standard)
	wt.Refused(f.Add(ctx, owner.Stale(), "", remote.URI))(t, fault.Forbidden, "Sign in again")
	wt.Refused(f.Add(ctx, owner.Fresh(), "", remote.URI[:len(remote.URI)-1]))(t, fault.InvalidArgument, "secret")
	wt.Refused(f.Add(ctx, owner.Fresh(), strings.Repeat("n", 101), remote.URI))(t, fault.InvalidArgument, "100 characters")

	sandboxed, guarded, impatient := *f.Service, *f.Service, *f.Service
	const sandboxRelay = "ws://relay.sandbox.invalid"
	sandboxed.Connector = &nwcwallet.Connector{OnlyRelay: sandboxRelay}
	wt.Refused(sandboxed.Add(ctx, owner.Fresh(), "", remote.URI+"&relay="+sandboxRelay))(t, fault.InvalidArgument, "sandbox")
	guarded.Connector = &nwcwallet.Connector{Relays: &nwc.Pool{Client: wt.Must(egress.New(nil))(t).Client()}}
	wt.Refused(guarded.Add(ctx, owner.Fresh(), "", remote.URI))(t, fault.InvalidArgument, "--allow-host")
	if dialled := f.World.Relay.Stats().Connections; dialled != 0 {
		t.Errorf("the relay was dialled %d times", dialled)
	}

	remote.SetFaults(simnet.Faults{Revoked: true})
	wt.Refused(f.Add(ctx, owner.Fresh(), "", remote.URI))(t, fault.InvalidArgument, "UNAUTHORIZED")
	remote.SetFaults(simnet.Faults{Offline: true})
	impatient.Connector = &nwcwallet.Connector{Relays: &nwc.Pool{Client: f.Egress.Client(), ReadTimeout: 50 * time.Millisecond}}
	wt.Refused(impatient.Add(ctx, owner.Fresh(), "", remote.URI))(t, fault.WalletUnavailable, "did not answer")
	if wallets := f.List(owner.Stale()); len(wallets) != 0 || owner.Activity() != "" {
		t.Errorf("left %v and %q", wallets, owner.Activity())
	}
}

func TestASecretIsStoredOnlySealedToItsWallet(t *testing.T) {
	ctx, f, owner := setUp(t)
	remote := f.World.Wallet(simnet.Standard)
	id := wt.Must(f.Add(ctx, owner.Fresh(), remote.URI, remote.URI))(t).ID
	secret := wt.Must(nwc.ParseConnection(remote.URI))(t).Secret.Reveal()
	stored := *owner.Stale().Account.Value.Wallet(id)
	if item := wt.Must(f.Store.Get(ctx, account.At(owner.ID).Key))(t)[0]; bytes.Contains(append(item.Data, stored.Sealed...), []byte(secret)) {
		t.Errorf("the secret is in %s", item.Data)
	}
	if _, err := f.Open(f.Person(account.User).ID, stored); err == nil {
		t.Error("it opened for another account")
	}
	stored.ID = "wal_other"
	if _, err := f.Open(owner.ID, stored); err == nil {
		t.Error("it opened as another wallet")
	}
}

func TestResealMovesEveryWalletToTheNewKey(t *testing.T) {
	ctx, f, owner := setUp(t)
	text := f.Keys.Text()
	load := func() *vault.Keyring {
		return wt.Must(vault.Load(ctx, func(context.Context) ([]byte, error) { return text, nil }, f.Now))(t)
	}
	f.Keys = load()
	kept, _ := owner.Wallet(simnet.Standard)
	removed, _ := owner.Wallet(simnet.Standard)
	wt.Must(f.Remove(ctx, owner.Stale(), removed))(t)

	rotated, _, err := f.Keys.Rotated()
	text = wt.Must(rotated, err)(t).Text()
	f.Advance(vault.RotationDelay + time.Second)
	f.Keys = load()
	var versions [2]store.Version
	for i := range versions {
		wt.Must(0, f.Reseal(ctx, owner.ID))(t)
		versions[i] = owner.Stale().Account.Version
	}
	var dropped int
	if f.Keys, dropped = f.Keys.Retired(); dropped != 1 || versions[0] != versions[1] {
		t.Fatalf("%d keys were retired, and the account was written as %v", dropped, versions)
	}
	wt.Must(f.Restore(ctx, owner.Fresh(), removed))(t)
	for _, id := range []string{kept, removed} {
		wt.Must(f.Balance(ctx, owner.Stale(), id))(t)
	}
}

func fill(owner wt.Person, wallets int, removedAt time.Time) {
	owner.Edit(func(a *account.Account) {
		for i := range wallets {
			a.Wallets = append(a.Wallets, account.Wallet{ID: strconv.Itoa(i), RemovedAt: removedAt})
		}
	})
}

func TestTheLimitHoldsUnderConcurrentAdds(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		f := wt.New(t, s)
		owner, uri := f.Person(account.User), f.World.Wallet(simnet.Standard).URI
		fill(owner, wallet.MaxWallets-2, time.Time{})
		caller := owner.Fresh()
		var group sync.WaitGroup
		for range 5 {
			uri := f.World.Wallet(simnet.Standard).URI
			group.Go(func() {
				if added, err := f.Add(t.Context(), caller, "", uri); err != nil {
					wt.Refused(added, err)(t, fault.Conflict, "at most 20")
				}
			})
		}
		group.Wait()
		wallets := f.List(owner.Stale())
		if len(wallets) != wallet.MaxWallets {
			t.Fatalf("got %d wallets", len(wallets))
		}
		wt.Must(f.Remove(t.Context(), owner.Stale(), wallets[0].ID))(t)
		owner.Add(uri)
		wt.Refused(f.Restore(t.Context(), owner.Fresh(), wallets[0].ID))(t, fault.Conflict, "at most 20")
	})
}

func TestRemovedWalletsAreBoundedButOutlastTheirPayments(t *testing.T) {
	ctx, f, owner := setUp(t)
	uri := f.World.Wallet(simnet.Standard).URI
	fill(owner, 2*wallet.MaxWallets, f.Now())
	f.Advance(15 * 24 * time.Hour)
	wt.Refused(f.Add(ctx, owner.Fresh(), "", uri))(t, fault.Conflict, "Restore one")
	f.Advance(16 * 24 * time.Hour)
	owner.Add(uri)
	if kept := len(owner.Stale().Account.Value.Wallets); kept != 2*wallet.MaxWallets {
		t.Errorf("%d wallets are kept", kept)
	}
}

func TestAWalletsLife(t *testing.T) {
	ctx, f, owner := setUp(t)
	first, _ := owner.Wallet(simnet.Standard)
	second, _ := owner.Wallet(simnet.Standard)
	wantDefault := func(want string) {
		t.Helper()
		if got := owner.Stale().Account.Value.DefaultWalletID; got != want {
			t.Errorf("the default is %s, want %s", got, want)
		}
	}
	wantDefault(first)
	if got := wt.Must(f.Rename(ctx, owner.Agent(second), second, " Rent\u202E\n money "))(t); got.Name != "Rent money" {
		t.Errorf("got %+v", got)
	}
	wt.Must(f.SetDefault(ctx, owner.Agent(second), second))(t)
	wantDefault(second)

	if got := wt.Must(f.Remove(ctx, owner.Agent(second), second))(t); got.Status != wallet.Removed || got.IsDefault {
		t.Errorf("got %+v", got)
	}
	wantDefault(first)
	wt.Refused(f.Balance(ctx, owner.Stale(), second))(t, fault.WalletNotFound, "")
	if len(f.Removed(owner.Stale())) != 1 || len(f.Removed(owner.Agent(second))) != 0 {
		t.Error("removed wallets are for the owner to see")
	}
	wt.Refused(f.Restore(ctx, owner.Stale(), second))(t, fault.Forbidden, "Sign in again")
	wt.Refused(f.Restore(ctx, owner.Fresh(), first))(t, fault.WalletNotFound, "removed")
	wt.Must(f.Restore(ctx, owner.Fresh(), second))(t)

	other := f.World.Wallet(simnet.LNbits)
	wt.Refused(f.Replace(ctx, owner.Stale(), second, other.URI))(t, fault.Forbidden, "Sign in again")
	wt.Refused(f.Replace(ctx, owner.Fresh(), second, "garbled"))(t, fault.InvalidArgument, "connection string")
	wt.Must(f.Replace(ctx, owner.Fresh(), second, other.URI))(t)
	if got := wt.Must(f.Balance(ctx, owner.Agent(second), ""))(t); got.WalletName != "Rent money" || other.Requests(nwc.MethodGetBalance) != 1 {
		t.Errorf("got %+v from the old wallet", got)
	}
	if got, want := owner.Activity(), "wallet.added wallet.added wallet.renamed wallet.preferred wallet.removed wallet.restored wallet.reconnected"; got != want {
		t.Errorf("the activity is %q", got)
	}
}

func TestOnlyAnotherConnectionCountsAsAReplacement(t *testing.T) {
	ctx, f, owner := setUp(t)
	id, same := owner.Wallet(simnet.Standard)
	for i, uri := range []string{same.URI, f.World.Wallet(simnet.LNbits).URI} {
		wt.Must(f.Replace(ctx, owner.Fresh(), id, uri))(t)
		if at := owner.Stale().Account.Value.Wallet(id).ReplacedAt; at.IsZero() != (i == 0) {
			t.Errorf("string %d: replaced at %v", i, at)
		}
	}
}

func TestAWalletThatWasNotGivenDoesNotExist(t *testing.T) {
	ctx, f, owner := setUp(t)
	hidden, _ := owner.Wallet(simnet.Standard)
	given, _ := owner.Wallet(simnet.Standard)
	agent := owner.Agent(given)
	if got := f.List(agent); len(got) != 1 || got[0].ID != given || !got[0].IsDefault {
		t.Errorf("got %+v", got)
	}
	for _, c := range []*access.Caller{agent, f.Person(account.Admin).Fresh()} {
		wt.Refused(f.Balance(ctx, c, hidden))(t, fault.WalletNotFound, "")
		wt.Refused(f.Transactions(ctx, c, hidden, store.Paging{}))(t, fault.WalletNotFound, "")
		wt.Refused(f.Rename(ctx, c, hidden, "Mine"))(t, fault.WalletNotFound, "")
		wt.Refused(f.SetDefault(ctx, c, hidden))(t, fault.WalletNotFound, "")
		wt.Refused(f.Remove(ctx, c, hidden))(t, fault.WalletNotFound, "")
	}
	wt.Refused(f.Remove(ctx, agent, ""))(t, fault.InvalidArgument, "ID is missing")
}

func TestOnlyLooserRulesNeedAFreshSignIn(t *testing.T) {
	ctx, f, owner := setUp(t)
	id, _ := owner.Wallet(simnet.Standard)
	early := owner.Stale()
	wt.Must(f.SetRules(ctx, owner.Stale(), id, policy.Rules{MaxPaymentSats: 100}))(t)
	// The comparison is with the stored rules, not with those that the caller read.
	wt.Refused(f.SetRules(ctx, early, id, policy.Rules{MaxPaymentSats: 101}))(t, fault.Forbidden, "Sign in again")
	wt.Refused(f.SetRules(ctx, owner.Fresh(), id, policy.Rules{MaxPaymentsPerHour: 1}))(t, fault.InvalidArgument, "connection")
	wt.Must(f.SetRules(ctx, owner.Fresh(), id, policy.Rules{AllowedPayees: []string{"Shop.Example"}}))(t)
	if got := owner.Stale().Account.Value.Wallet(id).Rules; got.MaxPaymentSats != 0 || got.AllowedPayees[0] != "shop.example" {
		t.Errorf("got %+v", got)
	}
}

func TestEditsOfRulesLoseNoneAndCannotLoosenUnseen(t *testing.T) {
	ctx, f, owner := setUp(t)
	id, _ := owner.Wallet(simnet.Standard)
	early := owner.Stale()
	wt.Must(f.SetRules(ctx, early, id, policy.Rules{AllowedPayees: []string{"shop.example"}}))(t)
	overtake := sync.OnceFunc(func() {
		wt.Must(f.EditRules(ctx, early, id, func(r *policy.Rules) { r.ApproveAboveSats = new(int64(5)) }))(t)
	})
	got := wt.Must(f.EditRules(ctx, early, id, func(r *policy.Rules) { overtake(); r.MaxPaymentSats = 100 }))(t)
	if got.MaxPaymentSats != 100 || got.ApproveAboveSats == nil || len(got.AllowedPayees) != 1 {
		t.Fatalf("got %+v", got)
	}
	for _, inPlace := range []func(*policy.Rules){
		func(r *policy.Rules) { *r.ApproveAboveSats = 6 },
		func(r *policy.Rules) { r.AllowedPayees[0] = "other.example" },
	} {
		wt.Refused(f.EditRules(ctx, early, id, inPlace))(t, fault.Forbidden, "Sign in again")
	}
}
