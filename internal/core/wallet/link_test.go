package wallet_test

import (
	"bytes"
	"net/url"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/core/wallet/nwcwallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/nip47"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	wt "github.com/satchel-mcp/satchel/local/test/wallettest"
)

const returnTo = "https://satchel.test/linked"

var monthly = wallet.LinkRequest{Budget: 100 * msat.Sat, Renewal: "monthly"}

// keyKeeper shows a test the key that Satchel made.
type keyKeeper struct {
	nwcwallet.AlbyHub
	key string
}

func (k *keyKeeper) Begin(request wallet.LinkRequest, returnTo string) (_, approvalURL string, err error) {
	k.key, approvalURL, err = k.AlbyHub.Begin(request, returnTo)
	return k.key, approvalURL, err
}

func TestALinkKeepsItsKeySealedOutlastsAFailedTryAndLapses(t *testing.T) {
	ctx, f, owner := setUp(t)
	keeper := &keyKeeper{AlbyHub: nwcwallet.AlbyHub{Hosted: "https://hub.test"}}
	f.Linker = keeper
	wt.Refused(f.BeginLink(ctx, owner.Stale(), monthly, returnTo, ""))(t, fault.Forbidden, "Sign in again")
	wt.Refused(f.BeginLink(ctx, owner.Fresh(), wallet.LinkRequest{Renewal: "daily"}, returnTo, ""))(t, fault.InvalidArgument, "budget")
	approve := func() (url.Values, *simnet.Wallet) {
		page := wt.Must(f.BeginLink(ctx, owner.Fresh(), monthly, returnTo, "/next"))(t)
		stored := wt.Must(f.Store.Get(ctx, store.Key{Partition: account.Partition(owner.ID), Sort: "pending-wallet"}))(t)[0].Data
		if len(stored) == 0 || bytes.Contains(stored, []byte(keeper.key)) || strings.Contains(page, keeper.key) {
			t.Fatalf("the key is in %s or %s", stored, page)
		}
		asked := wt.Must(url.Parse(page))(t).Query()
		hub, key := f.World.NewWallet(simnet.AlbyHub, msat.Sat), nostrkey.Generate()
		nip47.ServeKey(hub, key, asked.Get("pubkey"), f.World.Relay.Relay)
		returned := wt.Must(url.Parse(asked.Get("return_to")))(t).Query()
		returned["pubkey"], returned["relay"] = []string{key.Public()}, []string{f.World.Relay.URL}
		return returned, hub
	}

	returned, _ := approve()
	f.Advance(wallet.LinkLifetime)
	if _, next, err := f.FinishLink(ctx, owner.Stale(), returned); !fault.Is(err, fault.NotFound) || next != "/next" {
		t.Errorf("a lapsed link gave %q, %v", next, err)
	}

	returned, _ = approve()
	signIns := signin.Service{Store: f.Store, Now: f.Now}
	if err := signIns.SignOutEverywhere(ctx, owner.Stale().Actor); err != nil {
		t.Fatal(err)
	}
	if _, _, err := f.FinishLink(ctx, owner.Fresh(), returned); !fault.Is(err, fault.NotFound) {
		t.Fatalf("a link from before signing out everywhere gave %v", err)
	}

	returned, hub := approve()
	hub.SetPermissions(simnet.Permissions{Expired: true})
	if _, _, err := f.FinishLink(ctx, owner.Stale(), returned); !fault.Is(err, fault.InvalidArgument) {
		t.Errorf("got %v", err)
	}
	hub.SetPermissions(simnet.Permissions{})
	if added, _, err := f.FinishLink(ctx, owner.Stale(), returned); err != nil || !added.CanSend || len(f.List(owner.Stale())) != 1 {
		t.Errorf("got %+v, %v", added, err)
	}
}

func TestAHubsAddressIsTakenAsPeopleCopyIt(t *testing.T) {
	hub := nwcwallet.AlbyHub{Hosted: nwcwallet.AlbyCloud}
	for typed, want := range map[string]string{
		"": "https://my.albyhub.com", " Hub.test/ ": "https://hub.test", "umbrel.local:59000": "http://umbrel.local:59000", //nolint:gocritic // The spaces are as pasted.
		"192.168.1.5:8080/home": "http://192.168.1.5:8080", "HTTPS://hub.test/alby/apps/12?tab=x#y": "https://hub.test/alby",
		"javascript://alert(1)": "", "javascript:alert(1)": "", "https://me:pw@hub.test": "", "https://": "",
	} {
		request := monthly
		request.HubURL = typed
		_, page, err := hub.Begin(request, returnTo)
		if got, _, _ := strings.Cut(page, "/apps/new?"); got != want || (err == nil) == (want == "") {
			t.Errorf("%q: got %q, %v", typed, page, err)
		}
		if want != "" && !strings.Contains(page, "notification_types=payment_received") {
			t.Errorf("%s asks for no notifications", page)
		}
	}
	if _, page, _ := hub.Begin(wallet.LinkRequest{NoNotifications: true}, returnTo); page == "" || strings.Contains(page, "notification") {
		t.Errorf("without notifications, got %q", page)
	}
}
