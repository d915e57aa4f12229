package invoice_test

import (
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
	wt "github.com/satchel-mcp/satchel/local/test/wallettest"
)

func (f fixture) make(t *testing.T, owner wt.Person, walletID string, sats int64) invoice.Invoice {
	t.Helper()
	return wt.Must(f.Make(t.Context(), owner.Stale(), invoice.Request{WalletID: walletID, AmountSats: sats}))(t)
}

func (f fixture) makeForAddress(t *testing.T, owner wt.Person, username string, amount msat.Amount) invoice.Invoice {
	t.Helper()
	return wt.Must(f.MakeForAddress(t.Context(), invoice.AddressRequest{
		InvoiceRequest: wallet.InvoiceRequest{Amount: amount}, AccountID: owner.ID, Username: username, Wallet: owner.Stale().Wallets()[0],
	}))(t)
}

func (f fixture) reconcileAfter(t *testing.T, d time.Duration) {
	t.Helper()
	f.Advance(d)
	wt.Must(0, f.Reconcile(t.Context()))(t)
}

// want asks no wallet.
func (f fixture) want(t *testing.T, owner wt.Person, made invoice.Invoice, status invoice.Status) {
	t.Helper()
	if got := wt.Must(f.Get(t.Context(), owner.Stale(), made.PaymentHash))(t); got.Status != status {
		t.Errorf("got %+v, want %s", got, status)
	}
}

func checks(remote *sandboxtest.Wallet) int {
	return remote.Requests(nwc.MethodLookupInvoice) + remote.Requests(nwc.MethodListTransactions)
}

func TestTheReconcilerFindsWhatWasPaidAndThenRests(t *testing.T) {
	t.Parallel()
	for _, personality := range simnet.Personalities {
		t.Run(personality.Name, func(t *testing.T) {
			ctx, f, owner := setUp(t)
			id, remote := owner.Wallet(personality)
			probes := checks(remote)
			var made []invoice.Invoice
			for range 12 {
				made = append(made, f.make(t, owner, id, 10))
			}
			for _, early := range made[2:] {
				wt.Must(f.World.PayIn(early.Bolt11))(t)
			}
			f.reconcileAfter(t, time.Minute)
			if got := wt.Must(f.Summarize(ctx, owner.Stale(), invoice.Filter{}))(t); got.Invoices != 10 || checks(remote) != probes+1 {
				t.Errorf("got %+v after %d requests", got, checks(remote))
			}

			lastMoment, unpaid := made[0], made[1]
			f.reconcileAfter(t, lastMoment.ExpiresAt.Sub(f.Now())-time.Second)
			wt.Must(f.World.PayIn(lastMoment.Bolt11))(t)
			f.Advance(time.Minute)
			f.want(t, owner, lastMoment, invoice.Unknown)
			f.reconcileAfter(t, 0)
			f.want(t, owner, lastMoment, invoice.Paid)
			f.want(t, owner, unpaid, invoice.Expired)

			f.reconcileAfter(t, time.Hour)
			f.reconcileAfter(t, 24*time.Hour)
			if left := wt.Must(f.Store.Listed(ctx, store.ListRange{List: "invoices-due"}))(t).Items; len(left) != 0 {
				t.Errorf("still watched: %v", left)
			}
		})
	}
}

func TestInvoicesAreFoundWhenTheListFailsOrTheClockIsBehind(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*sandboxtest.Wallet){
		"no list": func(w *sandboxtest.Wallet) {
			w.SetFaults(simnet.Faults{Method: nwc.MethodListTransactions, ErrorCode: nwc.CodeRestricted})
		},
		"no lookup": func(w *sandboxtest.Wallet) {
			w.SetFaults(simnet.Faults{Method: nwc.MethodLookupInvoice, ErrorCode: nwc.CodeRestricted})
		},
		"a slow clock": func(w *sandboxtest.Wallet) { w.SetClockSkew(-30 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			_, f, owner := setUp(t)
			id, remote := owner.Wallet(simnet.Standard)
			spoil(remote)
			var last invoice.Invoice
			for range 12 {
				last = f.make(t, owner, id, 10)
			}
			wt.Must(f.World.PayIn(last.Bolt11))(t)
			f.reconcileAfter(t, time.Minute)
			f.reconcileAfter(t, time.Minute)
			f.want(t, owner, last, invoice.Paid)
		})
	}
}

func TestAllAskersTogetherLeaveHalfOfAWalletsMinute(t *testing.T) {
	ctx, f, owner := setUp(t)
	id, remote := owner.Wallet(simnet.Coinos)
	var made []invoice.Invoice
	for range 10 {
		made = append(made, f.makeForAddress(t, owner, "alice", 1000))
	}
	remote.SetFaults(simnet.Faults{Method: nwc.MethodListTransactions, ErrorCode: nwc.CodeRestricted})
	agent := owner.Agent(id)
	var seen []int
	for step := range 24 {
		f.Advance(5 * time.Second)
		hash := made[step%len(made)].PaymentHash
		var askers sync.WaitGroup
		for range 3 {
			askers.Go(func() { _, _ = f.Lookup(ctx, agent, "", hash, 0) })
			askers.Go(func() { _, _ = f.List(ctx, agent, invoice.Filter{}, store.Paging{}) })
			askers.Go(func() { _, _, _ = f.Verify(ctx, owner.ID, "alice", hash) })
			askers.Go(func() { _ = f.Reconcile(ctx) })
		}
		askers.Wait()
		seen = append(seen, checks(remote))
		if minute := seen[step] - append(make([]int, 10), seen...)[step]; minute > 30 {
			t.Fatalf("%d requests in a minute: %v", minute, seen)
		}
	}
	if seen[len(seen)-1] < 50 {
		t.Errorf("the wallet was hardly asked: %v", seen)
	}
}

func TestAWaitEndsWithTheNews(t *testing.T) {
	t.Parallel()
	// Coinos sends no notifications here, and so is polled.
	for personality, lists := range map[*simnet.Personality]int{simnet.AlbyHub: 0, simnet.Coinos: 1} {
		t.Run(personality.Name, func(t *testing.T) {
			ctx, f, owner := setUp(t)
			id, remote := owner.Wallet(personality)
			made, agent := f.make(t, owner, id, 21), owner.Agent(id)
			if got := wt.Must(f.Lookup(ctx, agent, "", made.PaymentHash, time.Millisecond))(t); got.Status != invoice.Open {
				t.Errorf("got %+v", got)
			}
			result := make(chan invoice.Invoice)
			go func() {
				got, _ := f.Lookup(ctx, agent, "", made.PaymentHash, time.Minute)
				result <- got
			}()
			eventually(t, func() bool { return checks(remote) == 2 })
			time.Sleep(100 * time.Millisecond)
			wt.Must(f.World.PayIn(made.Bolt11))(t)
			for {
				select {
				case got := <-result:
					if got.Status != invoice.Paid || remote.Requests(nwc.MethodListTransactions) != lists {
						t.Errorf("got %+v after %d lists", got, remote.Requests(nwc.MethodListTransactions))
					}
					return
				case <-time.After(200 * time.Millisecond):
					f.Advance(time.Duration(lists) * 5 * time.Second)
				}
			}
		})
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it did not happen")
		}
	}
}

func TestANotificationIsOnlyAHint(t *testing.T) {
	t.Parallel()
	for _, personality := range []*simnet.Personality{simnet.Standard, simnet.LNbits} {
		t.Run(personality.Name, func(t *testing.T) {
			ctx, f, owner := setUp(t)
			t.Cleanup(f.StartListening())
			id, remote := owner.Wallet(personality)
			made := f.make(t, owner, id, 21)
			announce := func() {
				remote.Announce(map[string]any{"type": "incoming", "state": "settled", "payment_hash": made.PaymentHash, "settled_at": f.Now().Unix()})
			}
			eventually(t, func() bool { announce(); return remote.Requests(nwc.MethodLookupInvoice) > 1 })
			f.want(t, owner, made, invoice.Open)

			wt.Must(f.World.PayIn(made.Bolt11))(t)
			f.Advance(time.Minute)
			announce()
			eventually(t, func() bool { return wt.Must(f.Get(ctx, owner.Stale(), made.PaymentHash))(t).Settled })
		})
	}
}

func TestRacingChecksCountAndAnnounceAPaymentOnce(t *testing.T) {
	ctx, f, owner := setUp(t)
	id, _ := owner.Wallet(simnet.Standard)
	owner.Edit(func(a *account.Account) { a.NotifiedEvents = append(a.NotifiedEvents, "invoice.paid") })
	made, c := f.make(t, owner, id, 21), owner.Stale()
	wt.Must(f.World.PayIn(made.Bolt11))(t)
	f.Advance(time.Minute)
	var racers sync.WaitGroup
	for range 4 {
		racers.Go(func() { _, _ = f.Lookup(ctx, c, "", made.PaymentHash, 0) })
		racers.Go(func() { _ = f.Reconcile(ctx) })
	}
	racers.Wait()
	events := wt.Must(f.Store.Query(ctx, store.Range{Partition: "outbox#" + owner.ID}))(t).Items
	if got := wt.Must(f.Summarize(ctx, c, invoice.Filter{}))(t); got.Totals != (invoice.Totals{Invoices: 1, Income: 21_000}) || len(events) != 1 {
		t.Errorf("got %+v and %d events", got, len(events))
	}
}
