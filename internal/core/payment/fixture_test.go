package payment_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/simulation"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

const (
	app      = "app"
	otherApp = "other app"
)

type testingT interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

// fixture is the engine with one account, two apps and simulated wallets. Its
// clock is synctest's, so waiting costs nothing. The same paths are tested over
// real sockets and stores in local/test/e2e.
type fixture struct {
	*payment.Engine
	t         testingT
	accountID string
	store     *storetest.Faulty
	network   *simnet.Network
	// wallet is the default one of wallets.
	wallet  *simnet.Wallet
	wallets map[string]*simnet.Wallet
	relay   simulation.Relay
	// intercept, if set, takes each payment request in place of the wallet.
	intercept func(simulation.Request) error
	// replies, by method, are given in place of the wallet's.
	replies    map[string]simnet.Reply
	mailed     []mail.Message
	background sync.WaitGroup
}

func run(t *testing.T, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		defer f.background.Wait()
		test(t, f)
	})
}

func newFixture(t testingT) *fixture { return newFixtureOn(t, storetest.NewMemory(), "account") }

// newFixtureOn takes any store, but only the one in memory works under synctest.
func newFixtureOn(t testingT, s store.Store, accountID string) *fixture {
	f := &fixture{t: t, accountID: accountID, store: &storetest.Faulty{Store: s}, network: simnet.New(simnet.Config{}), wallets: map[string]*simnet.Wallet{}}
	f.Engine = &payment.Engine{
		Store: f.store, Keys: vault.Generate(), Wallets: f, LNURL: f, Mail: mailbox{f}, Log: slog.New(slog.DiscardHandler), Now: time.Now,
		Limiter:  &ratelimit.Limiter{Store: f.store, Now: time.Now},
		Endpoint: "https://satchel.test", PaymentWait: 25 * time.Second, ReconcileEvery: time.Minute,
		HandOff: func(_ context.Context, ref payment.Ref) {
			f.background.Go(func() { _ = f.Listen(context.Background(), ref) })
		},
	}
	f.editAccount(func(a *account.Account) { a.ID, a.Email = accountID, "owner@example.com" })
	f.wallet = f.addWallet("wallet", simnet.Standard)
	for _, id := range []string{app, otherApp} {
		f.editApp(id, func(c *connection.Connection) {
			c.ID, c.ClientName, c.Scopes, c.AllWallets, c.DailyLimitSats = id, id, []connection.Scope{connection.Spend}, true, 1000
		})
	}
	return f
}

func (f *fixture) addWallet(id string, kind *simnet.Personality) *simnet.Wallet {
	f.wallets[id] = f.network.NewWallet(kind, 100_000*msat.Sat)
	f.editAccount(func(a *account.Account) {
		a.Wallets = append(a.Wallets, account.Wallet{ID: id, Network: "regtest", CanSend: true})
	})
	return f.wallets[id]
}

func (f *fixture) Open(_ string, w account.Wallet) (*nwc.Wallet, error) {
	return &nwc.Wallet{Link: f.relay.Link(func(_ context.Context, request simulation.Request) error {
		if f.intercept != nil && request.Method == nwc.MethodPayInvoice {
			return f.intercept(request)
		}
		reply, scripted := f.replies[request.Method]
		if !scripted {
			reply = f.wallets[w.ID].Handle(request.Method, request.Params)
		}
		f.background.Go(func() { f.relay.Reply(request.EventID, reply) })
		return nil
	})}, nil
}

func (f *fixture) Mint(context.Context, string, account.Wallet, nwc.InvoiceRequest) (*bolt11.Invoice, error) {
	return nil, fault.New(fault.WalletUnavailable, "These tests make no transfers.")
}

// Invoice is any lightning address.
func (f *fixture) Invoice(_ context.Context, _ lnurl.Target, amount msat.Amount, _ string) (*bolt11.Invoice, string, error) {
	return new(f.mint(simnet.Order{Amount: amount}).Invoice), "", nil
}

func (f *fixture) Verify(context.Context, string) (lnurl.Verification, error) {
	return lnurl.Verification{}, nil
}

// answerLookupsWith scripts both ways of asking about a payment.
func (f *fixture) answerLookupsWith(reply simnet.Reply) {
	f.replies = map[string]simnet.Reply{nwc.MethodLookupInvoice: reply, nwc.MethodListTransactions: reply}
}

type mailbox struct{ *fixture }

func (m mailbox) Send(_ context.Context, message mail.Message) error {
	m.mailed = append(m.mailed, message)
	return nil
}

func edit[T any](f *fixture, record *store.Record[T], change func(*T)) {
	f.ok(store.Load(context.Background(), f.store.Store, record))
	change(&record.Value)
	f.ok(store.Save(context.Background(), f.store.Store, record.Put()))
}

func (f *fixture) editAccount(change func(*account.Account)) {
	edit(f, account.At(f.accountID), change)
}

func (f *fixture) editApp(id string, change func(*connection.Connection)) {
	edit(f, connection.At(f.accountID, id), change)
}

func (f *fixture) agent(id string) *access.Caller {
	c := f.owner()
	c.Via, c.ConnectionID, c.Fresh, c.Connection = access.OAuth, id, false, *connection.At(f.accountID, id)
	f.ok(store.Load(context.Background(), f.store.Store, &c.Connection))
	return c
}

func (f *fixture) owner() *access.Caller {
	c := &access.Caller{Actor: account.Actor{AccountID: f.accountID, Fresh: true}, Via: access.Cookie, Account: *account.At(f.accountID)}
	f.ok(store.Load(context.Background(), f.store.Store, &c.Account))
	return c
}

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) invoice(sats int64) simnet.Invoice {
	return f.mint(simnet.Order{Amount: msat.Amount(sats) * msat.Sat})
}

func (f *fixture) mint(order simnet.Order) simnet.Invoice {
	invoice, err := f.network.Mint(order)
	f.ok(err)
	return invoice
}

// answer is the whole of what a call gave.
type answer struct {
	payment.Receipt
	err error
	t   testingT
}

func (f *fixture) answer(receipt payment.Receipt, err error) answer { return answer{receipt, err, f.t} }

func (f *fixture) pay(invoice simnet.Invoice) answer {
	return f.payAs(app, payment.PayRequest{Bolt11: invoice.Text})
}

func (f *fixture) payAs(id string, request payment.PayRequest) answer {
	return f.answer(f.PayInvoice(context.Background(), f.agent(id), request))
}

// stored reads a payment without the recheck that callers get.
func (f *fixture) stored(id string) answer {
	for filter := (payment.Filter{}); ; {
		page, err := f.History(context.Background(), f.owner(), filter)
		f.ok(err)
		for _, entry := range page.Items {
			if entry.PaymentID == id {
				return f.answer(entry.Receipt, nil)
			}
		}
		if filter.Cursor = page.Next; filter.Cursor == "" {
			f.t.Fatalf("there is no payment %q", id)
		}
	}
}

func (f *fixture) reconcileAfter(wait time.Duration) payment.Report {
	time.Sleep(wait)
	report, err := f.Reconcile(context.Background())
	f.ok(err)
	return report
}

// outcome is the error's code, or else the status.
func (a answer) outcome() string {
	if a.err != nil {
		return string(fault.From(a.err).Code)
	}
	return string(a.Status)
}

func (a answer) is(statusOrCode any) answer {
	a.t.Helper()
	if a.outcome() != fmt.Sprint(statusOrCode) {
		a.t.Fatalf("got %s, want %s: %s %v", a.outcome(), statusOrCode, a.Message, a.err)
	}
	return a
}

func (f *fixture) wantSpent(sats int64) {
	f.t.Helper()
	budget, err := f.Budget(context.Background(), f.agent(app))
	if err != nil || budget.SpentLast24hSats != sats {
		f.t.Fatalf("budget %+v, %v; want %d sats spent", budget, err, sats)
	}
}

func (f *fixture) wantRequests(n int) {
	f.t.Helper()
	if got := f.wallet.Requests(nwc.MethodPayInvoice); got != n {
		f.t.Fatalf("the wallet got %d payment requests, want %d", got, n)
	}
}
