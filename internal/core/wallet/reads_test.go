package wallet_test

import (
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
	wt "github.com/satchel-mcp/satchel/local/test/wallettest"
)

// spend has the wallet pay by itself, as its owner would from its own app.
func spend(f *wt.Fixture, remote *sandboxtest.Wallet, outcome simnet.Outcome) simnet.Invoice {
	invoice := f.World.Invoice(5)
	remote.SetFaults(simnet.Faults{Outcome: outcome, Times: 1})
	remote.Handle(nwc.MethodPayInvoice, []byte(`{"invoice":"`+invoice.Text+`"}`))
	return invoice
}

func mint(t *testing.T, f *wt.Fixture, owner wt.Person, request wallet.InvoiceRequest) *bolt11.Invoice {
	t.Helper()
	return wt.Must(f.Mint(t.Context(), owner.ID, owner.Stale().Wallets()[0], request))(t)
}

func TestAnAddressIsDescribedInWords(t *testing.T) {
	ctx, f, owner := setUp(t)
	owner.Wallet(simnet.Standard)
	for description, want := range map[string]string{
		`[["text/identifier","a@b.test"],["text/plain","Payment to a@b.test"]]`: "Payment to a@b.test",
		`[["text/plain",1]]`: `[["text/plain",1]]`,
		"Lunch":              "Lunch",
	} {
		wt.Must(f.World.PayIn(mint(t, f, owner, wallet.InvoiceRequest{Amount: msat.Sat, Description: description}).Text))(t)
		if got := wt.Must(f.Transactions(ctx, owner.Stale(), "", store.Paging{}))(t).Transactions[0].Description; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	wt.Refused(f.Transactions(ctx, owner.Stale(), "", store.Paging{Cursor: "abc"}))(t, fault.InvalidArgument, "cursor")
}

func TestASecretInADescriptionIsNotShown(t *testing.T) {
	_, f, owner := setUp(t)
	_, remote := owner.Wallet(simnet.Standard)
	planted := f.World.Order(simnet.Order{Amount: 1500, Description: "See " + remote.URI})
	decoded := wt.Must(f.DecodeInvoice("lightning:" + planted.Text))(t)
	if !strings.HasPrefix(decoded.Description, "See [redacted") {
		t.Errorf("got %q", decoded.Description)
	}
	if *decoded.AmountSats != 2 || decoded.Expired || decoded.Payee != planted.Payee {
		t.Errorf("got %+v", decoded)
	}
}

func TestAHistoryIsNeverWronglySettled(t *testing.T) {
	t.Parallel()
	for _, personality := range simnet.Personalities {
		t.Run(personality.Name, func(t *testing.T) {
			ctx, f, owner := setUp(t)
			id, remote := owner.Wallet(personality)
			agent := owner.Agent(id)
			received := mint(t, f, owner, wallet.InvoiceRequest{Amount: 21 * msat.Sat})
			wt.Must(f.World.PayIn(received.Text))(t)
			mint(t, f, owner, wallet.InvoiceRequest{Amount: 22 * msat.Sat})
			sent := spend(f, remote, simnet.Paid)
			spend(f, remote, simnet.NoRoute)
			spend(f, remote, simnet.InFlightThenFailed)

			var settled []string
			for _, tx := range wt.Must(f.Transactions(ctx, agent, "", store.Paging{}))(t).Transactions {
				if tx.Settled {
					settled = append(settled, tx.PaymentHash)
				}
				if tx.Settled != (tx.State == "settled") || tx.Preimage != nil && tx.PaymentHash != received.PaymentHash || tx.SettledAt != nil && !tx.Settled {
					t.Errorf("got %+v", tx)
				}
			}
			want := []string{sent.PaymentHash, received.PaymentHash}
			if personality == simnet.CashuMe {
				want = want[1:] // It gives no proof of what it sent.
			}
			if !slices.Equal(settled, want) {
				t.Errorf("settled: got %v, want %v", settled, want)
			}
		})
	}
}

func TestTheWordSettledAloneProvesNothingInAList(t *testing.T) {
	ctx, f, owner := setUp(t)
	id := owner.Add(f.Scripted(func(method string) string {
		return map[string]string{nwc.MethodListTransactions: `{"result":{"transactions":[
			{"type":"incoming","state":"settled"}, {"type":"outgoing","state":"settled"}, {"state":"settled","settled_at":1}, null]}}`}[method]
	}))
	listed := wt.Must(f.Transactions(ctx, owner.Stale(), id, store.Paging{}))(t).Transactions
	if len(listed) != 4 || slices.ContainsFunc(listed, func(tx wallet.Transaction) bool { return tx.Settled || tx.State != "unknown" }) {
		t.Errorf("got %+v", listed)
	}
}

func TestPagesHoldStillWhilePaymentsArrive(t *testing.T) {
	ctx, f, owner := setUp(t)
	id, remote := owner.Wallet(simnet.Standard)
	other, _ := owner.Wallet(simnet.Standard)
	for range 45 {
		spend(f, remote, simnet.Paid)
	}
	for _, limit := range []int{0, 7, 30, 1000} {
		var want, got []string
		for _, tx := range slices.Backward(remote.History()) {
			want = append(want, tx.PaymentHash)
		}
		for paging := (store.Paging{Limit: limit}); ; {
			page := wt.Must(f.Transactions(ctx, owner.Stale(), id, paging))(t)
			for _, tx := range page.Transactions {
				got = append(got, tx.PaymentHash)
			}
			if paging.Cursor = page.NextCursor; paging.Cursor == "" {
				break
			}
			wt.Refused(f.Transactions(ctx, owner.Stale(), other, paging))(t, fault.InvalidArgument, "cursor")
			f.Advance(time.Second)
			spend(f, remote, simnet.Paid)
		}
		if !slices.Equal(got, want) {
			t.Errorf("pages of %d gave %d entries, want %d in order", limit, len(got), len(want))
		}
	}
}

func TestPagesEndWithAWalletThatIgnoresPaging(t *testing.T) {
	ctx, f, owner := setUp(t)
	var size atomic.Int64
	id := owner.Add(f.Scripted(func(method string) string {
		records := make([]map[string]int, size.Load())
		for i := range records {
			records[i] = map[string]int{"amount": 1000 * (i + 1)}
		}
		list, _ := json.Marshal(records)
		return map[string]string{nwc.MethodListTransactions: `{"result":{"transactions":` + string(list) + `}}`}[method]
	}))
	for _, entries := range []int64{0, 5, 20, 33} {
		for _, limit := range []int{5, 20, 100} {
			size.Store(entries)
			var seen int64
			for paging, more := (store.Paging{Limit: limit}), true; more; more = paging.Cursor != "" {
				page := wt.Must(f.Transactions(ctx, owner.Stale(), id, paging))(t)
				for _, tx := range page.Transactions {
					if seen++; tx.AmountSats != seen {
						t.Fatalf("%d entries in pages of %d: entry %d is %+v", entries, limit, seen, tx)
					}
				}
				paging.Cursor = page.NextCursor
			}
			if seen != entries {
				t.Errorf("%d entries in pages of %d: saw %d", entries, limit, seen)
			}
		}
	}
}
