package wallet_test

import (
	"encoding/json"
	"fmt"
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

func TestAnInvoiceIsSettledExactlyWhenItWasPaid(t *testing.T) {
	t.Parallel()
	for _, personality := range simnet.Personalities {
		t.Run(personality.Name, func(t *testing.T) {
			ctx, f, owner := setUp(t)
			id, remote := owner.Wallet(personality)
			agent := owner.Agent(id)
			paid := wt.Must(f.MakeInvoice(ctx, agent, "", 21, "Paid"))(t)
			unpaid := wt.Must(f.MakeInvoice(ctx, agent, "", 21, "Unpaid"))(t)
			wt.Must(f.World.PayIn(paid.Bolt11))(t)
			sent := spend(f, remote, simnet.Paid)

			for _, wait := range []time.Duration{0, 2 * time.Hour} {
				f.Advance(wait)
				got := wt.Must(f.Lookup(ctx, agent, "", " "+strings.ToUpper(paid.PaymentHash)))(t)
				if proven := got.Preimage != nil && bolt11.ProvesPayment(*got.Preimage, paid.PaymentHash); !got.Settled || got.SettledAt == nil || !proven && personality != simnet.CashuMe {
					t.Errorf("paid: got %+v", got)
				}
				if got := wt.Must(f.Lookup(ctx, agent, "", unpaid.PaymentHash))(t); got != (wallet.InvoiceStatus{WalletID: id, PaymentHash: unpaid.PaymentHash}) {
					t.Errorf("unpaid: got %+v", got)
				}
			}
			for _, hash := range []string{sent.PaymentHash, strings.Repeat("0", 64)} {
				wt.Refused(f.Lookup(ctx, agent, "", hash))(t, fault.NotFound, "no invoice of its own")
			}
		})
	}
}

func TestAFailedInvoiceWithASettlementDateIsNotSettled(t *testing.T) {
	ctx, f, owner := setUp(t)
	invoice := f.World.Invoice(21)
	record := fmt.Sprintf(`{"type":"incoming","payment_hash":%q,"preimage":%q,"created_at":100,"settled_at":100,"expires_at":200}`, invoice.PaymentHash, invoice.Preimage)
	for listed, settled := range map[string]bool{"": false, record: true} {
		id := owner.Add(f.Scripted(func(method string) string {
			return map[string]string{
				nwc.MethodLookupInvoice:    `{"result":` + record + `}`,
				nwc.MethodListTransactions: `{"result":{"transactions":[` + listed + `]}}`,
			}[method]
		}))
		if got := wt.Must(f.Lookup(ctx, owner.Stale(), id, invoice.PaymentHash))(t); got.Settled != settled || (got.Preimage != nil) != settled {
			t.Errorf("listed as paid: %t; got %+v", settled, got)
		}
	}
}

func TestAWalletsInvoiceIsChecked(t *testing.T) {
	ctx, f, owner := setUp(t)
	mainnet := wt.Must(simnet.New(simnet.Config{Chain: bolt11.Mainnet}).Mint(simnet.Order{Amount: 21 * msat.Sat}))(t)
	for cause, invoice := range map[string]string{
		"not valid":       "lnbcrt1garbled",
		"22000 millisats": f.World.Invoice(22).Text,
		"0 millisats":     f.World.Invoice(0).Text,
		"for mainnet":     mainnet.Text,
		"expired":         f.World.Order(simnet.Order{Amount: 21 * msat.Sat, Age: 2 * time.Hour}).Text,
	} {
		id := owner.Add(f.Scripted(func(method string) string {
			return map[string]string{nwc.MethodMakeInvoice: `{"result":{"amount":21000,"invoice":"` + invoice + `"}}`}[method]
		}))
		wt.Refused(f.MakeInvoice(ctx, owner.Stale(), id, 21, ""))(t, fault.UpstreamFailed, cause)
	}
}

func TestBadArgumentsReachNoWallet(t *testing.T) {
	ctx, f, owner := setUp(t)
	id, remote := owner.Wallet(simnet.Standard)
	agent := owner.Agent(id)
	for _, sats := range []int64{0, -1, 1 << 62} {
		wt.Refused(f.MakeInvoice(ctx, agent, "", sats, ""))(t, fault.InvalidArgument, "amountSats")
	}
	wt.Refused(f.MakeInvoice(ctx, agent, "", 1, strings.Repeat("a", 501)))(t, fault.InvalidArgument, "500 characters")
	wt.Refused(f.MakeInvoice(ctx, agent, "", 1, strings.Repeat("界", 214)))(t, fault.InvalidArgument, "642 bytes")
	wt.Refused(f.Lookup(ctx, agent, "", "abc"))(t, fault.InvalidArgument, "64 hex digits")
	wt.Refused(f.Transactions(ctx, agent, "", store.Paging{Cursor: "abc"}))(t, fault.InvalidArgument, "cursor")
	if asked := remote.Requests(nwc.MethodMakeInvoice) + remote.Requests(nwc.MethodLookupInvoice) + remote.Requests(nwc.MethodListTransactions); asked != 0 {
		t.Errorf("the wallet was asked %d times", asked)
	}
}

func TestASecretInADescriptionIsNeitherEncodedNorShown(t *testing.T) {
	ctx, f, owner := setUp(t)
	id, remote := owner.Wallet(simnet.Standard)
	made := wt.Must(f.MakeInvoice(ctx, owner.Agent(id), "", 1, "See "+remote.URI))(t)
	planted := f.World.Order(simnet.Order{Amount: 1500, Description: "See " + remote.URI})
	decoded := wt.Must(f.DecodeInvoice("lightning:" + planted.Text))(t)
	for _, description := range []string{wt.Must(bolt11.Decode(made.Bolt11))(t).Description, decoded.Description} {
		if !strings.HasPrefix(description, "See [redacted") {
			t.Errorf("got %q", description)
		}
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
			received := wt.Must(f.MakeInvoice(ctx, agent, "", 21, ""))(t)
			wt.Must(f.World.PayIn(received.Bolt11))(t)
			wt.Must(f.MakeInvoice(ctx, agent, "", 22, ""))(t)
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
