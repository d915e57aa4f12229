package invoice_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/storetest"
	wt "github.com/satchel-mcp/satchel/local/test/wallettest"
)

type fixture struct {
	*invoice.Service
	*wallets
}

// wallets puts the wallet fixture a level below the service, whose Store and Now are the same.
type wallets struct{ *wt.Fixture }

func setUpOn(t *testing.T, s store.Store) (context.Context, fixture, wt.Person) {
	t.Helper()
	w := wt.New(t, s)
	service := &invoice.Service{Store: s, Wallets: w.Service, Now: w.Now, Log: slog.New(slog.DiscardHandler)}
	return t.Context(), fixture{service, &wallets{w}}, w.Person(account.User)
}

func setUp(t *testing.T) (context.Context, fixture, wt.Person) {
	t.Helper()
	t.Parallel()
	return setUpOn(t, storetest.NewMemory())
}

func TestAnInvoiceIsSettledExactlyWhenItWasPaid(t *testing.T) {
	t.Parallel()
	for _, personality := range simnet.Personalities {
		t.Run(personality.Name, func(t *testing.T) {
			ctx, f, owner := setUp(t)
			id, remote := owner.Wallet(personality)
			agent := owner.Agent(id)
			paid := wt.Must(f.Make(ctx, agent, invoice.Request{AmountSats: 21, Description: "Paid"}))(t)
			unpaid := wt.Must(f.Make(ctx, agent, invoice.Request{AmountSats: 21, Description: "Unpaid"}))(t)
			wt.Must(f.World.PayIn(paid.Bolt11))(t)
			sent := f.World.Invoice(5)
			remote.Handle(nwc.MethodPayInvoice, []byte(`{"invoice":"`+sent.Text+`"}`))

			for _, status := range []invoice.Status{invoice.Open, invoice.Expired} {
				got := wt.Must(f.Lookup(ctx, agent, "", " "+strings.ToUpper(paid.PaymentHash), 0))(t)
				if proven := got.Preimage != nil && bolt11.ProvesPayment(*got.Preimage, paid.PaymentHash); !got.Settled || got.SettledAt == nil || !proven && personality != simnet.CashuMe {
					t.Errorf("paid: got %+v", got)
				}
				if got := wt.Must(f.Lookup(ctx, agent, "", unpaid.PaymentHash, 0))(t); got.Settled || got.Preimage != nil || got.SettledAt != nil || got.Status != status {
					t.Errorf("unpaid: got %+v", got)
				}
				f.Advance(2 * time.Hour)
			}
			for _, hash := range []string{sent.PaymentHash, strings.Repeat("0", 64)} {
				wt.Refused(f.Lookup(ctx, agent, "", hash, 0))(t, fault.NotFound, "no invoice of its own")
			}
		})
	}
}

func TestAFailedInvoiceWithASettlementDateIsNotSettled(t *testing.T) {
	ctx, f, owner := setUp(t)
	minted := f.World.Invoice(21)
	record := fmt.Sprintf(`{"type":"incoming","payment_hash":%q,"preimage":%q,"created_at":100,"settled_at":100,"expires_at":200}`, minted.PaymentHash, minted.Preimage)
	for listed, settled := range map[string]bool{"": false, record: true} {
		id := owner.Add(f.Scripted(func(method string) string {
			return map[string]string{
				nwc.MethodLookupInvoice:    `{"result":` + record + `}`,
				nwc.MethodListTransactions: `{"result":{"transactions":[` + listed + `]}}`,
			}[method]
		}))
		if got := wt.Must(f.Lookup(ctx, owner.Stale(), id, minted.PaymentHash, 0))(t); got.Settled != settled || (got.Preimage != nil) != settled {
			t.Errorf("listed as paid: %t; got %+v", settled, got)
		}
	}
}

func TestAWalletsInvoiceIsChecked(t *testing.T) {
	ctx, f, owner := setUp(t)
	mainnet := wt.Must(simnet.New(simnet.Config{Chain: bolt11.Mainnet}).Mint(simnet.Order{Amount: 21 * msat.Sat}))(t)
	for cause, text := range map[string]string{
		"not valid":       "lnbcrt1garbled",
		"22000 millisats": f.World.Invoice(22).Text,
		"0 millisats":     f.World.Invoice(0).Text,
		"for mainnet":     mainnet.Text,
		"expired":         f.World.Order(simnet.Order{Amount: 21 * msat.Sat, Age: 2 * time.Hour}).Text,
	} {
		id := owner.Add(f.Scripted(func(method string) string {
			return map[string]string{nwc.MethodMakeInvoice: `{"result":{"amount":21000,"invoice":"` + text + `"}}`}[method]
		}))
		wt.Refused(f.Make(ctx, owner.Stale(), invoice.Request{WalletID: id, AmountSats: 21}))(t, fault.UpstreamFailed, cause)
	}
}

func TestBadArgumentsReachNoWallet(t *testing.T) {
	ctx, f, owner := setUp(t)
	id, remote := owner.Wallet(simnet.Standard)
	agent := owner.Agent(id)
	for _, sats := range []int64{0, -1, 1 << 62} {
		wt.Refused(f.Make(ctx, agent, invoice.Request{AmountSats: sats}))(t, fault.InvalidArgument, "amountSats")
	}
	wt.Refused(f.Make(ctx, agent, invoice.Request{AmountSats: 1, Description: strings.Repeat("a", 501)}))(t, fault.InvalidArgument, "500 characters")
	wt.Refused(f.Make(ctx, agent, invoice.Request{AmountSats: 1, Description: strings.Repeat("界", 214)}))(t, fault.InvalidArgument, "642 bytes")
	wt.Refused(f.Lookup(ctx, agent, "", "abc", 0))(t, fault.InvalidArgument, "64 hex digits")
	wt.Refused(f.Make(ctx, agent, invoice.Request{AmountSats: 1, Reference: strings.Repeat("a", 201)}))(t, fault.InvalidArgument, "200 characters")
	wt.Refused(f.Make(ctx, agent, invoice.Request{AmountSats: 1, ExpiresInSeconds: 1 << 40}))(t, fault.InvalidArgument, "expiresInSeconds")
	if asked := remote.Requests(nwc.MethodMakeInvoice) + remote.Requests(nwc.MethodLookupInvoice) + remote.Requests(nwc.MethodListTransactions); asked != 0 {
		t.Errorf("the wallet was asked %d times", asked)
	}
}

func TestASecretIsNeitherEncodedNorStored(t *testing.T) {
	ctx, f, owner := setUp(t)
	id, remote := owner.Wallet(simnet.Standard)
	made := wt.Must(f.Make(ctx, owner.Agent(id), invoice.Request{AmountSats: 1, Description: "See " + remote.URI, Reference: "See " + remote.URI[:190]}))(t)
	for _, text := range []string{wt.Must(bolt11.Decode(made.Bolt11))(t).Description, made.Description, made.Reference} {
		if !strings.HasPrefix(text, "See [redacted") {
			t.Errorf("got %q", text)
		}
	}
}

func TestAnInvoiceWithNoRecordIsLookedUpInItsWallet(t *testing.T) {
	ctx, f, owner := setUp(t)
	owner.Wallet(simnet.AlbyHub)
	mint := func() *bolt11.Invoice {
		return wt.Must(f.Mint(ctx, owner.ID, owner.Stale().Wallets()[0], wallet.InvoiceRequest{Amount: 21 * msat.Sat}))(t)
	}
	want := func(minted *bolt11.Invoice, status invoice.Status) {
		t.Helper()
		if got := wt.Must(f.Lookup(ctx, owner.Stale(), "", minted.PaymentHash, 0))(t); got.Status != status || got.AmountSats != 21 || !got.ExpiresAt.Equal(minted.ExpiresAt()) {
			t.Errorf("got %+v, want %s", got, status)
		}
	}
	paid, unpaid := mint(), mint()
	want(paid, invoice.Open)
	wt.Must(f.World.PayIn(paid.Text))(t)
	f.Advance(2 * time.Hour)
	want(paid, invoice.Paid)
	want(unpaid, invoice.Expired)
}

func TestAWalletThatCannotTellLeavesAnInvoiceUnknown(t *testing.T) {
	ctx, f, owner := setUp(t)
	id, remote := owner.Wallet(simnet.Standard)
	paid, lost := f.make(t, owner, id, 21), f.make(t, owner, id, 22)
	remote.SetFaults(simnet.Faults{Method: "*", ErrorCode: "INTERNAL", Times: 1})
	if got := wt.Must(f.Lookup(ctx, owner.Stale(), "", paid.PaymentHash, 0))(t); got.Status != invoice.Unknown || !got.Unchecked {
		t.Errorf("got %+v", got)
	}
	wt.Must(f.World.PayIn(paid.Bolt11))(t)
	f.reconcileAfter(t, time.Minute)

	// Another wallet's string knows neither invoice, and what was paid stays so.
	wt.Must(f.Replace(ctx, owner.Fresh(), id, f.World.Wallet(simnet.Standard).URI))(t)
	f.reconcileAfter(t, 2*time.Hour)
	f.want(t, owner, paid, invoice.Paid)
	f.want(t, owner, lost, invoice.Unknown)
}
