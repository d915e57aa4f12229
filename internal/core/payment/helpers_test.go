package payment_test

import (
	"context"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

type scriptedPayee struct {
	payment.LNURL
	mint func(lnurl.Target, msat.Amount) simnet.Invoice
}

// Invoice takes a link that is no address to have a fixed price.
func (p scriptedPayee) Invoice(_ context.Context, to lnurl.Target, amount msat.Amount, _ string) (lnurl.Minted, error) {
	return lnurl.Minted{Invoice: new(p.mint(to, amount).Invoice), FixedPrice: to.Name == ""}, nil
}

// hookedWallets has find make each search for a payment.
type hookedWallets struct {
	payment.Wallets
	find findHook
}

type findHook func(context.Context, wallet.Remote, wallet.PaymentQuery) wallet.PaymentReport

type hookedRemote struct {
	wallet.Remote
	find findHook
}

func (w hookedWallets) Open(accountID string, stored account.Wallet) (wallet.Remote, error) {
	remote, err := w.Wallets.Open(accountID, stored)
	return hookedRemote{remote, w.find}, err
}

func (r hookedRemote) FindPayment(ctx context.Context, query wallet.PaymentQuery) wallet.PaymentReport {
	return r.find(ctx, r.Remote, query)
}

// editedWallets passes each report of a payment through edit.
type editedWallets struct {
	payment.Wallets
	edit func(*wallet.PaymentReport)
}

func (w editedWallets) Open(accountID string, stored account.Wallet) (wallet.Remote, error) {
	return hookedWallets{w.Wallets, func(ctx context.Context, remote wallet.Remote, query wallet.PaymentQuery) wallet.PaymentReport {
		report := remote.FindPayment(ctx, query)
		w.edit(&report)
		return report
	}}.Open(accountID, stored)
}

func sendAs(f *paymenttest.Fixture, app, to string, sats int64, key string) paymenttest.Answer {
	return f.Answer(f.Engine.Send(context.Background(), f.Agent(app), payment.SendRequest{To: to, AmountSats: sats, IdempotencyKey: key, Yes: true}))
}

func statusOf(t *testing.T, f *paymenttest.Fixture, id string) paymenttest.Answer {
	return f.Answer(f.Engine.Status(t.Context(), f.Agent(paymenttest.App), id))
}

func payOthersByHand(f *paymenttest.Fixture, times int) (sats int64) {
	for range times {
		f.OK(f.Wallet.PayFromOwnApp(f.Invoice(1).Text))
	}
	return int64(times)
}

func weekLongInvoice(f *paymenttest.Fixture, sats msat.Amount) simnet.Invoice {
	return f.Mint(simnet.Order{Amount: sats * msat.Sat, Expiry: 7 * 24 * time.Hour})
}

// asDecoded drops the node that a minted blinded invoice still names.
func asDecoded(f *paymenttest.Fixture, invoice simnet.Invoice) simnet.Invoice {
	decoded, err := bolt11.Decode(invoice.Text)
	f.OK(err)
	invoice.Invoice = *decoded
	return invoice
}

var (
	noRouteOnce  = simnet.Faults{Outcome: simnet.NoRoute, Times: 1}
	falseFailure = simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1}
)

func useWallet(f *paymenttest.Fixture, kind *simnet.Personality) {
	f.Wallet = f.Network.NewWallet(kind, 1_000_000*msat.Sat)
	f.Wallets["wallet"] = f.Wallet
}

func reconcileForMinutes(f *paymenttest.Fixture, minutes int) {
	for range minutes {
		f.ReconcileAfter(time.Minute)
	}
}

func spentBy(f *paymenttest.Fixture, app string) int64 {
	budget, err := f.Engine.Budget(context.Background(), f.Agent(app))
	f.OK(err)
	return budget.SpentLast24hSats
}

func wantEveryDebitCharged(t *testing.T, f *paymenttest.Fixture) {
	t.Helper()
	if lost, charged := f.Wallet.Spent().SatsUp(), spentBy(f, paymenttest.App); lost > charged {
		t.Errorf("limit 1000: the wallet lost %d sats, and %d are charged", lost, charged)
	}
}

// invoicesLasting gives addresses invoices with that expiry, and collects them.
func invoicesLasting(f *paymenttest.Fixture, expiry time.Duration) *[]simnet.Invoice {
	var minted []simnet.Invoice
	f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
		minted = append(minted, f.Mint(simnet.Order{Amount: amount, Expiry: expiry}))
		return minted[len(minted)-1]
	}}
	return &minted
}
