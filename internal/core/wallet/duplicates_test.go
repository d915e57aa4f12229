package wallet_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
	wt "github.com/satchel-mcp/satchel/local/test/wallettest"
)

func TestAConnectionIsInUseOnceHoweverItIsSpelt(t *testing.T) {
	ctx, f, owner := setUp(t)
	first, remote := owner.Wallet(simnet.Standard)
	second, _ := owner.Wallet(simnet.Standard)
	parsed := wt.Must(nwc.ParseConnection(remote.URI))(t)
	for _, spelling := range []string{
		remote.URI,
		strings.Replace(remote.URI, "nostr+walletconnect://", " nostrwalletconnect:", 1) + "&lud16=a@b.example\n",
		strings.Replace(remote.URI, parsed.Wallet, strings.ToUpper(parsed.Wallet), 1),
		remote.URI + "&relay=" + url.QueryEscape(sandboxtest.NewRelay(t).URL),
	} {
		wt.Refused(f.Add(ctx, owner.Fresh(), "", spelling))(t, fault.Conflict, "already in use")
		wt.Refused(f.Replace(ctx, owner.Fresh(), second, spelling))(t, fault.Conflict, "already in use")
	}
	f.Person(account.User).Add(remote.URI)

	wt.Must(f.Remove(ctx, owner.Stale(), first))(t)
	owner.Add(remote.URI)
	wt.Refused(f.Restore(ctx, owner.Fresh(), first))(t, fault.Conflict, "already in use")

	// A custodian's users share its key, and differ in their secrets.
	neighbour := parsed
	neighbour.Secret = nostrkey.Generate()
	if wt.Must(f.Connector.Identify(neighbour.Reveal()))(t) == wt.Must(f.Connector.Identify(remote.URI))(t) {
		t.Error("two connections to one service are taken for one")
	}
}

func TestDuplicatesThatAnAccountHoldsAreMarkedAndStayManageable(t *testing.T) {
	ctx, f, owner := setUp(t)
	first, remote := owner.Wallet(simnet.Standard)
	owner.Edit(func(a *account.Account) {
		copied := a.Wallets[0]
		copied.ID, copied.Sealed = "copy", f.Keys.Seal([]byte(remote.URI), "wallet", a.ID, "copy")
		a.Wallets = append(a.Wallets, copied)
	})
	if listed := f.List(owner.Stale()); listed[0].DuplicateOf != "" || listed[1].DuplicateOf != first {
		t.Errorf("got %+v", listed)
	}
	if listed := f.List(owner.Agent("copy")); listed[0].DuplicateOf != "" {
		t.Errorf("an app learns of a wallet that it was not given: %+v", listed)
	}
	wt.Must(f.Rename(ctx, owner.Stale(), "copy", "Copy"))(t)
	wt.Must(f.Replace(ctx, owner.Fresh(), "copy", remote.URI))(t)
	wt.Must(f.Remove(ctx, owner.Stale(), first))(t)
	if listed := f.List(owner.Stale()); len(listed) != 1 || listed[0].DuplicateOf != "" {
		t.Errorf("got %+v", listed)
	}
}
