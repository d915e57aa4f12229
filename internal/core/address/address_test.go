package address_test

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/address"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
	wt "github.com/satchel-mcp/satchel/local/test/wallettest"
)

// fixture has an owner with one wallet, and the address alice on it.
type fixture struct {
	*address.Service
	wallets  *wt.Fixture
	owner    wt.Person
	walletID string
	remote   *sandboxtest.Wallet
}

func setUpOn(t *testing.T, s store.Store, personality *simnet.Personality) (context.Context, *fixture) {
	t.Helper()
	w := wt.New(t, s)
	f := &fixture{wallets: w, owner: w.Person(account.User), Service: &address.Service{
		Store: s, Incoming: &invoice.Service{Store: s, Wallets: w.Service, Now: w.Now}, LNURL: &lnurl.Client{Egress: w.Egress}, Now: w.Now,
		Limiter: &ratelimit.Limiter{Store: s, Now: w.Now}, Endpoint: "https://satchel.invalid",
	}}
	f.walletID, f.remote = f.owner.Wallet(personality)
	wt.Must(f.Create(t.Context(), f.owner.Agent(f.walletID), "alice", ""))(t)
	return t.Context(), f
}

func setUp(t *testing.T) (context.Context, *fixture) {
	t.Helper()
	t.Parallel()
	return setUpOn(t, storetest.NewMemory(), simnet.Standard)
}

func (f *fixture) stranger(role account.Role) wt.Person {
	p := f.wallets.Person(role)
	p.Wallet(simnet.Standard)
	return p
}

func TestUsernamesAsPeoplePasteThem(t *testing.T) {
	ctx, f := setUp(t)
	for _, text := range []string{"alice", " ALICE\n", "@alice", "lightning:Alice@Satchel.Invalid"} {
		if got := wt.Must(f.Get(ctx, f.owner.Stale(), text))(t); got.Address != "alice@satchel.invalid" || wt.Must(lnurl.Parse(got.LNURL))(t).String() != got.Address {
			t.Errorf("%q: got %+v", text, got)
		}
		if wt.Must(f.Available(ctx, text))(t).Available {
			t.Errorf("%q is available", text)
		}
	}
	for _, text := range []string{"", "al ice", "аlice", "..", "a/b", "a#b", "-a", "a\x00b", "<b>x</b>", "bob@other.test", strings.Repeat("a", 65)} {
		wt.Refused(f.Create(ctx, f.owner.Stale(), text, ""))(t, fault.InvalidArgument, "")
		if got := wt.Must(f.Available(ctx, text))(t); got.Available || got.Reason == "" {
			t.Errorf("%q: got %+v", text, got)
		}
	}
	if got := wt.Must(f.Available(ctx, "Bob.B-1_x"))(t); !got.Available || got.Username != "bob.b-1_x" {
		t.Errorf("got %+v", got)
	}
}

func TestADeletedNameStaysWithItsAccount(t *testing.T) {
	ctx, f := setUp(t)
	wt.Must(0, f.Delete(ctx, f.owner.Stale(), "alice"))(t)
	wt.Refused(f.PayRequest(ctx, "alice"))(t, fault.NotFound, "alice@")
	wt.Refused(f.Create(ctx, f.stranger(account.Admin).Fresh(), "alice", ""))(t, fault.Conflict, "taken")
	wt.Refused(f.Create(ctx, f.owner.Agent(f.walletID), "alice", ""))(t, fault.Conflict, "Only its owner")
	if wt.Must(f.Available(ctx, "alice"))(t).Available {
		t.Error("it is available")
	}
	other, _ := f.owner.Wallet(simnet.Standard)
	wt.Refused(f.Create(ctx, f.owner.Stale(), "alice", other))(t, fault.Forbidden, "Sign in again")
	wt.Must(f.Create(ctx, f.owner.Stale(), "alice", f.walletID))(t)
	wt.Must(f.PayRequest(ctx, "alice"))(t)
}

func TestRacesGiveANameOnceAndKeepTheLimit(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		ctx, f := setUpOn(t, s, simnet.Standard)
		race := func(callers []*access.Caller, name func(int) string, refusal string) int32 {
			var won atomic.Int32
			var group sync.WaitGroup
			for i, c := range callers {
				group.Go(func() {
					if created, err := f.Create(ctx, c, name(i), ""); err == nil {
						won.Add(1)
					} else {
						wt.Refused(created, err)(t, fault.Conflict, refusal)
					}
				})
			}
			group.Wait()
			return won.Load()
		}
		var rivals []*access.Caller
		for range 4 {
			rivals = append(rivals, f.stranger(account.User).Stale())
		}
		if won := race(rivals, func(int) string { return "prize" }, "taken"); won != 1 {
			t.Errorf("%d accounts got the name", won)
		}

		owner := f.owner.Stale()
		for i := range address.MaxAddresses - 3 {
			wt.Must(f.Create(ctx, owner, "n"+strconv.Itoa(i), ""))(t)
		}
		won := race([]*access.Caller{owner, owner, owner, owner}, func(i int) string { return "last" + strconv.Itoa(i) }, "at most 100")
		if listed := len(wt.Must(f.List(ctx, owner))(t)); won != 2 || listed != address.MaxAddresses {
			t.Errorf("%d more were made, and %d are listed", won, listed)
		}
	})
}

func TestThePrimaryAddress(t *testing.T) {
	ctx, f := setUp(t)
	wantPrimary := func(want string) {
		t.Helper()
		for _, a := range wt.Must(f.List(ctx, f.owner.Stale()))(t) {
			if a.IsPrimary != (a.Username == want) {
				t.Errorf("got %+v, want %s to be primary", a, want)
			}
		}
	}
	wt.Must(f.Create(ctx, f.owner.Agent(f.walletID), "bob", ""))(t)
	wantPrimary("alice")
	wt.Must(f.SetPrimary(ctx, f.owner.Stale(), "bob"))(t)
	wantPrimary("bob")
	wt.Must(0, f.Delete(ctx, f.owner.Stale(), "bob"))(t)
	wantPrimary("alice")
	if got := f.owner.Activity(); got != "wallet.added address.created address.created address.preferred address.deleted" {
		t.Errorf("the activity is %q", got)
	}
}

func TestOthersSeeAndChangeNothing(t *testing.T) {
	ctx, f := setUp(t)
	other, otherRemote := f.owner.Wallet(simnet.Standard)
	for _, c := range []*access.Caller{f.owner.Agent(other), f.stranger(account.Admin).Fresh()} {
		wt.Refused(f.Get(ctx, c, "alice"))(t, fault.NotFound, "")
		wt.Refused(f.Invoices(ctx, c, "alice", store.Paging{}))(t, fault.NotFound, "")
		wt.Refused(f.SetPrimary(ctx, c, "alice"))(t, fault.NotFound, "")
		wt.Refused(0, f.Delete(ctx, c, "alice"))(t, fault.NotFound, "")
		wt.Refused(f.Create(ctx, c, "bob", f.walletID))(t, fault.WalletNotFound, "")
		if got := wt.Must(f.List(ctx, c))(t); got == nil || len(got) != 0 {
			t.Errorf("listed %#v", got)
		}
	}

	// The default wallet is an agent's to choose, so an address does not follow it.
	wt.Must(f.wallets.SetDefault(ctx, f.owner.Agent(other), other))(t)
	wt.Must(f.RequestInvoice(ctx, "alice", 1000, ""))(t)
	wt.Refused(f.SetWallet(ctx, f.owner.Stale(), "alice", other))(t, fault.Forbidden, "Sign in again")
	wt.Must(f.SetWallet(ctx, f.owner.Fresh(), "alice", other))(t)
	wt.Must(f.RequestInvoice(ctx, "alice", 2000, ""))(t)
	page := wt.Must(f.Invoices(ctx, f.owner.Agent(other), "alice", store.Paging{}))(t)
	if len(page.Invoices) != 1 || page.Invoices[0].AmountSats != 2 || otherRemote.Requests(nwc.MethodMakeInvoice) != 1 {
		t.Errorf("got %+v", page)
	}
}

func TestWhatStopsAnAddress(t *testing.T) {
	ctx, f := setUp(t)
	viewer, operator := f.wallets.Person(account.Viewer).Stale(), f.wallets.Person(account.Operator).Stale()
	want := func(status address.Status) {
		t.Helper()
		if got := wt.Must(f.ListOf(ctx, viewer, f.owner.ID))(t); got[0].Status != status {
			t.Errorf("got %+v, want %s", got, status)
		}
		_, described := f.PayRequest(ctx, "alice")
		_, minted := f.RequestInvoice(ctx, "alice", 1000, "")
		for _, err := range []error{described, minted} {
			if status == address.Active && err != nil || status != address.Active && !fault.Is(err, fault.NotFound) {
				t.Errorf("while %s: got %v", status, err)
			}
		}
	}
	wt.Refused(f.ListOf(ctx, f.owner.Fresh(), f.owner.ID))(t, fault.Forbidden, "VIEWER")
	wt.Refused(f.SetDisabled(ctx, viewer, "alice", true))(t, fault.Forbidden, "OPERATOR")
	wt.Must(f.SetDisabled(ctx, operator, "alice", true))(t)
	want(address.Disabled)
	wt.Must(0, f.Delete(ctx, f.owner.Fresh(), "alice"))(t)
	wt.Must(f.Create(ctx, f.owner.Fresh(), "alice", ""))(t)
	want(address.Disabled)
	operator.Fresh = false
	wt.Refused(f.SetDisabled(ctx, operator, "alice", false))(t, fault.Forbidden, "Sign in again")
	operator.Fresh = true
	wt.Must(f.SetDisabled(ctx, operator, "alice", false))(t)
	want(address.Active)

	wt.Must(f.wallets.Remove(ctx, f.owner.Stale(), f.walletID))(t)
	want(address.NoWallet)
	wt.Must(f.wallets.Restore(ctx, f.owner.Fresh(), f.walletID))(t)
	want(address.Active)
	f.owner.Edit(func(a *account.Account) { a.Disabled = true })
	want(address.Disabled)
}

func TestPayingAnAddressOfEachMakeOfWallet(t *testing.T) {
	for _, personality := range simnet.Personalities {
		t.Run(personality.Name, func(t *testing.T) {
			t.Parallel()
			ctx, f := setUpOn(t, storetest.NewMemory(), personality)
			terms := wt.Must(f.PayRequest(ctx, "Alice"))(t)
			minted := wt.Must(f.RequestInvoice(ctx, "Alice", 21_000, "Thanks "+f.remote.URI))(t)
			invoice, metadataHash := wt.Must(bolt11.Decode(minted.PR))(t), sha256.Sum256([]byte(terms.Metadata))
			if invoice.Amount != 21_000 || invoice.DescriptionHash != hex.EncodeToString(metadataHash[:]) ||
				!strings.Contains(terms.Metadata, `["text/identifier","alice@satchel.invalid"]`) ||
				terms.Callback != "https://satchel.invalid/api/lud16/alice/cb" ||
				minted.Verify != "https://satchel.invalid/api/lud16/alice/verify/"+invoice.PaymentHash {
				t.Fatalf("got %+v, %+v and %+v", terms, minted, invoice)
			}
			if got := wt.Must(f.Verify(ctx, "alice", invoice.PaymentHash))(t); got != (address.Verification{Status: "OK", PR: minted.PR}) {
				t.Errorf("unpaid: got %+v", got)
			}

			wt.Must(f.wallets.World.PayIn(minted.PR))(t)
			listed := wt.Must(f.Invoices(ctx, f.owner.Stale(), "alice", store.Paging{}))(t).Invoices
			if len(listed) != 1 || !listed[0].Settled || !strings.HasPrefix(listed[0].Comment, "Thanks [redacted") {
				t.Errorf("listed %+v", listed)
			}
			// The payer's proof needs neither the wallet nor the address any more.
			f.remote.SetFaults(simnet.Faults{Offline: true})
			wt.Must(0, f.Delete(ctx, f.owner.Stale(), "alice"))(t)
			got := wt.Must(f.Verify(ctx, "alice", invoice.PaymentHash))(t)
			if proven := got.Preimage != nil && bolt11.ProvesPayment(*got.Preimage, invoice.PaymentHash); !got.Settled || !proven && personality != simnet.CashuMe {
				t.Errorf("paid: got %+v", got)
			}
		})
	}
}

func TestStrangersLearnNothingElseOfTheWallet(t *testing.T) {
	ctx, f := setUp(t)
	private := wt.Must(f.Incoming.Make(ctx, f.owner.Stale(), invoice.Request{AmountSats: 5}))(t)
	wt.Must(f.wallets.World.PayIn(private.Bolt11))(t)
	wt.Refused(f.Verify(ctx, "alice", private.PaymentHash))(t, fault.NotFound, "issued no invoice")

	quote := wt.Must(f.GetInvoice(ctx, "alice@satchel.invalid", 5, ""))(t)
	f.remote.SetFaults(simnet.Faults{Method: "*", ErrorCode: "TELLTALE"})
	_, minting := f.RequestInvoice(ctx, "alice", 1000, "")
	_, verifying := f.Verify(ctx, "alice", quote.PaymentHash)
	for _, err := range []error{minting, verifying} {
		if !fault.Is(err, fault.WalletUnavailable) || strings.Contains(fault.From(err).Message, "TELLTALE") {
			t.Errorf("got %v", err)
		}
	}
	if listed := wt.Must(f.Invoices(ctx, f.owner.Stale(), "alice", store.Paging{}))(t).Invoices; len(listed) != 1 || !listed[0].Unchecked {
		t.Errorf("listed %+v", listed)
	}
}

func TestPayersShareOneAllowanceForEachWallet(t *testing.T) {
	ctx, f := setUp(t)
	for _, amount := range []int64{-1, 0, 999, 1 << 62} {
		wt.Refused(f.RequestInvoice(ctx, "alice", amount, ""))(t, fault.InvalidArgument, "millisats")
	}
	wt.Refused(f.RequestInvoice(ctx, "alice", 1000, strings.Repeat("é", 501)))(t, fault.InvalidArgument, "500 characters")
	wt.Must(f.Create(ctx, f.owner.Stale(), "bob", ""))(t)
	hashes := map[string]string{}
	for range 5 {
		for _, name := range []string{"alice", "bob"} {
			hashes[name] = path.Base(wt.Must(f.RequestInvoice(ctx, name, 1000, strings.Repeat("é", 500)))(t).Verify)
			wt.Must(f.Verify(ctx, name, hashes[name]))(t)
		}
	}
	for name, hash := range hashes {
		wt.Refused(f.RequestInvoice(ctx, name, 1000, ""))(t, fault.RateLimited, "")
		wt.Refused(f.GetInvoice(ctx, name+"@satchel.invalid", 1, ""))(t, fault.RateLimited, "")
		wt.Must(f.Verify(ctx, name, hash))(t)
	}
	if made, checked := f.remote.Requests(nwc.MethodMakeInvoice), f.remote.Requests(nwc.MethodLookupInvoice); made != 10 || checked != 5 {
		t.Errorf("the wallet was asked for %d invoices and %d lookups", made, checked)
	}
	other, _ := f.owner.Wallet(simnet.Standard)
	wt.Must(f.Create(ctx, f.owner.Stale(), "carol", other))(t)
	wt.Must(f.RequestInvoice(ctx, "carol", 1000, ""))(t)
	f.wallets.Advance(time.Minute)
	wt.Must(f.RequestInvoice(ctx, "alice", 1000, ""))(t)
}

func TestAFloodOfInvoicesIsLimitedAndSoonDropped(t *testing.T) {
	ctx, f := setUp(t)
	f.wallets.Advance(f.Now().Truncate(24 * time.Hour).Add(24 * time.Hour).Sub(f.Now()))
	var keys []store.Key
	for range 12 {
		for range 10 {
			made := wt.Must(f.RequestInvoice(ctx, "alice", 1000, ""))(t)
			keys = append(keys, store.Key{Partition: "invoices#" + f.owner.ID, Sort: "invoice#" + path.Base(made.Verify)})
		}
		f.wallets.Advance(time.Minute)
	}
	wt.Refused(f.RequestInvoice(ctx, "alice", 1000, ""))(t, fault.RateLimited, "120 an hour")
	for i, key := range keys {
		item := wt.Must(f.Store.Get(ctx, key))(t)[0]
		if kept := item.ExpiresAt.Sub(f.Now()); kept < 48*time.Hour || (kept > 5*24*time.Hour) != (i < 50) {
			t.Fatalf("invoice %d is kept for %s", i, kept)
		}
	}
}

func TestInvoicesPageNewestFirstAndAreNotAskedAboutForEver(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		ctx, f := setUpOn(t, s, simnet.Standard)
		for sats := range int64(5) {
			f.wallets.Advance(time.Second)
			wt.Must(f.RequestInvoice(ctx, "alice", 1000*(sats+1), ""))(t)
		}
		f.wallets.Advance(26 * time.Hour)
		wt.Must(0, f.Incoming.Reconcile(ctx))(t)
		for range 2 {
			var amounts []int64
			for paging, more := (store.Paging{Limit: 2}), true; more; more = paging.Cursor != "" {
				page := wt.Must(f.Invoices(ctx, f.owner.Stale(), "alice", paging))(t)
				for _, invoice := range page.Invoices {
					amounts = append(amounts, invoice.AmountSats)
				}
				paging.Cursor = page.NextCursor
			}
			if asked := f.remote.Requests(nwc.MethodLookupInvoice); fmt.Sprint(amounts) != "[5 4 3 2 1]" || asked != 5 {
				t.Errorf("got %v after %d lookups", amounts, asked)
			}
		}
	})
}

func TestAnInvoiceFromAnotherInstance(t *testing.T) {
	ctx, f := setUp(t)
	_, payee := setUpOn(t, storetest.NewMemory(), simnet.Standard)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var answer any
		if amount, err := strconv.ParseInt(r.FormValue("amount"), 10, 64); err == nil {
			answer, _ = payee.RequestInvoice(ctx, "alice", amount, r.FormValue("comment"))
		} else {
			answer, _ = payee.PayRequest(ctx, "alice")
		}
		_ = json.NewEncoder(w).Encode(answer)
	}))
	payee.Endpoint = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)

	quote := wt.Must(f.GetInvoice(ctx, "lightning:ALICE@"+payee.Domain(), 21, "For lunch"))(t)
	listed := wt.Must(payee.Invoices(ctx, payee.owner.Stale(), "alice", store.Paging{}))(t).Invoices
	if quote.Address != "alice@"+payee.Domain() || len(listed) != 1 || listed[0].Bolt11 != quote.Bolt11 || listed[0].Comment != "For lunch" || listed[0].AmountSats != 21 {
		t.Errorf("got %+v, and the payee lists %+v", quote, listed)
	}
	// A name that no account can have is asked for over HTTP, even on the own host.
	wt.Must(payee.GetInvoice(ctx, "_shop@"+payee.Domain(), 21, ""))(t)
	f.wallets.Advance(2 * time.Hour)
	wt.Refused(f.GetInvoice(ctx, quote.Address, 21, ""))(t, fault.UpstreamFailed, "expired")
}
