package invoice_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/storetest"
	wt "github.com/satchel-mcp/satchel/local/test/wallettest"
)

func (f fixture) all(t *testing.T, c *access.Caller, filter invoice.Filter) (all []invoice.Invoice) {
	t.Helper()
	for paging := (store.Paging{Limit: 3}); ; {
		page := wt.Must(f.Stored(t.Context(), c, filter, paging))(t)
		if all, paging.Cursor = append(all, page.Items...), page.Next; page.Next == "" {
			return all
		}
	}
}

func TestTotalsAndListsAgreeWithTheWalletInAnyPeriod(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		ctx, f, owner := setUpOn(t, s)
		_, remote := owner.Wallet(simnet.Standard)
		dice, start := rand.New(rand.NewPCG(1, 2)), f.Now().Truncate(15*time.Minute)
		usernames := map[string]string{}
		for range 24 {
			username := []string{"alice", "bob"}[dice.IntN(2)]
			made := f.makeForAddress(t, owner, username, msat.Amount(1000+dice.IntN(5000)))
			usernames[made.PaymentHash] = username
			if f.Advance(time.Duration(1+dice.IntN(50)) * time.Minute); dice.IntN(4) > 0 {
				wt.Must(f.World.PayIn(made.Bolt11))(t)
			}
			f.reconcileAfter(t, time.Duration(6+dice.IntN(300))*time.Minute)
		}
		for range 30 {
			filter := invoice.Filter{Username: []string{"", "alice"}[dice.IntN(2)], Status: []invoice.Status{"", invoice.Paid}[dice.IntN(2)]}
			filter.From = start.Add(time.Duration(dice.IntN(200)) * 15 * time.Minute)
			filter.Until = filter.From.Add(time.Duration(dice.IntN(200)) * 15 * time.Minute)
			var truth, listed msat.Amount
			for _, tx := range remote.History() {
				if name, ours := usernames[tx.PaymentHash]; ours && !tx.EndedAt.Before(filter.From) && tx.EndedAt.Before(filter.Until) && (filter.Username == "" || filter.Username == name) {
					truth += tx.Received
				}
			}
			for _, v := range f.all(t, owner.Stale(), filter) {
				if v.Settled {
					listed += v.AmountMsat
				}
			}
			if total := wt.Must(f.Summarize(ctx, owner.Stale(), filter))(t).Income; total != truth || listed != truth {
				t.Errorf("%+v: the wallet got %d, the total is %d and the list has %d", filter, truth, total, listed)
			}
		}
	})
}

func TestAnAppSeesOnlyTheInvoicesOfItsWallets(t *testing.T) {
	ctx, f, owner := setUp(t)
	hidden, _ := owner.Wallet(simnet.Standard)
	given, _ := owner.Wallet(simnet.Standard)
	secret := wt.Must(f.Make(ctx, owner.Stale(), invoice.Request{WalletID: hidden, AmountSats: 5, Reference: "order 1"}))(t)
	own := wt.Must(f.Make(ctx, owner.Stale(), invoice.Request{WalletID: given, AmountSats: 7, Reference: " order 1\n"}))(t)
	f.make(t, owner, given, 9)
	wt.Must(f.World.PayIn(secret.Bolt11))(t)
	f.reconcileAfter(t, time.Minute)

	agent := owner.Agent(given)
	if got := f.all(t, agent, invoice.Filter{Reference: "order 1 "}); len(got) != 1 || got[0].PaymentHash != own.PaymentHash {
		t.Errorf("listed %+v", got)
	}
	if open, paid := f.all(t, agent, invoice.Filter{Status: invoice.Open}), f.all(t, agent, invoice.Filter{Status: invoice.Paid}); len(open) != 2 || len(paid) != 0 {
		t.Errorf("listed %+v and %+v", open, paid)
	}
	wt.Refused(f.Lookup(ctx, agent, "", secret.PaymentHash, 0))(t, fault.NotFound, "no invoice of its own")
	for _, c := range []*access.Caller{agent, f.Person(account.Admin).Fresh()} {
		wt.Refused(f.Make(ctx, c, invoice.Request{WalletID: hidden, AmountSats: 1}))(t, fault.WalletNotFound, "")
		wt.Refused(f.Lookup(ctx, c, hidden, secret.PaymentHash, 0))(t, fault.WalletNotFound, "")
		wt.Refused(f.List(ctx, c, invoice.Filter{WalletID: hidden}, store.Paging{}))(t, fault.WalletNotFound, "")
		wt.Refused(f.Get(ctx, c, secret.PaymentHash))(t, fault.NotFound, "")
		if got := wt.Must(f.Summarize(ctx, c, invoice.Filter{}))(t); got.Income != 0 {
			t.Errorf("got %+v", got)
		}
	}
}

func TestInvoicesOfFormat1AreMovedWholeFromADeletedAddress(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		ctx, f, owner := setUpOn(t, s)
		id, _ := owner.Wallet(simnet.Standard)
		wt.Must(0, store.Save(ctx, s, activity.Record(f.Now(), activity.Entry{
			AccountID: owner.ID, Kind: "address.created", Summary: "Created the address gone@old.test for the wallet “A”.",
		})))(t)
		for i, state := range []map[string]any{{"settled": true, "settledAt": f.Now(), "preimage": nil}, {"lapsed": true}, {}} {
			minted := wt.Must(f.Mint(ctx, owner.ID, owner.Stale().Wallets()[0], wallet.InvoiceRequest{Amount: msat.Amount(1500 * (i + 1))}))(t)
			if state["lapsed"] == nil {
				wt.Must(f.World.PayIn(minted.Text))(t)
			}
			state["username"], state["accountId"], state["walletId"], state["comment"] = "gone", owner.ID, id, "Thanks"
			state["bolt11"], state["paymentHash"], state["amountMsat"] = minted.Text, minted.PaymentHash, minted.Amount
			state["createdAt"], state["expiresAt"] = f.Now(), minted.ExpiresAt()
			wt.Must(0, s.Commit(ctx, store.Write{Action: store.Put, Item: store.Item{
				Key: store.Key{Partition: "address#gone", Sort: "invoice#" + minted.PaymentHash}, Version: 1, Format: 1, Data: wt.Must(json.Marshal(state))(t),
			}}))(t)
		}
		f.Advance(48 * time.Hour)
		want := func(statuses string, income msat.Amount) {
			t.Helper()
			var got strings.Builder
			for _, v := range f.all(t, owner.Stale(), invoice.Filter{Username: "gone"}) {
				fmt.Fprint(&got, v.Status, " ", v.Comment, ";")
			}
			if total := wt.Must(f.Summarize(ctx, owner.Stale(), invoice.Filter{}))(t); got.String() != statuses || total.Income != income {
				t.Errorf("got %s and %+v", &got, total)
			}
		}
		want("UNKNOWN Thanks;EXPIRED Thanks;PAID Thanks;", 1500)
		f.reconcileAfter(t, time.Minute)
		want("PAID Thanks;EXPIRED Thanks;PAID Thanks;", 6000)
		if left := wt.Must(s.Query(ctx, store.Range{Partition: "address#gone"}))(t).Items; len(left) != 0 {
			t.Errorf("%d old records are left", len(left))
		}
	})
}
