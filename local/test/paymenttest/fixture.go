// Package paymenttest runs the payment engine against simulated wallets, for
// the tests of the packages that spend.
package paymenttest

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/core/wallet/nwcwallet"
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

// The IDs and names of the two connections.
const (
	App      = "app"
	OtherApp = "other app"
)

type testingT interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

// Fixture is the engine with one account, two apps and simulated wallets. Its
// clock is synctest's, so waiting costs nothing. The same paths are tested over
// real sockets and stores in local/test/e2e.
type Fixture struct {
	Engine    *payment.Engine
	t         testingT
	accountID string
	Store     *storetest.Faulty
	Network   *simnet.Network
	// Wallet is the default one of Wallets.
	Wallet  *simnet.Wallet
	Wallets map[string]*simnet.Wallet
	relay   simulation.Relay
	// intercept, if set, takes each payment request in place of the wallet.
	Intercept func(simulation.Request) error
	// replies, by method, are given in place of the wallet's.
	Replies map[string]simnet.Reply
	// HidesPending makes wallets show a payment in flight as "expired", as Alby Hub can.
	HidesPending bool
	Mailed       []mail.Message
	Background   sync.WaitGroup
}

// Run gives a test a fixture on synctest's clock.
func Run(t *testing.T, test func(*testing.T, *Fixture)) {
	synctest.Test(t, func(t *testing.T) {
		f := New(t)
		defer f.Background.Wait()
		test(t, f)
	})
}

// New returns a fixture on a store in memory.
func New(t testingT) *Fixture { return NewOn(t, storetest.NewMemory(), "account") }

// NewOn takes any store, but only the one in memory works under synctest.
func NewOn(t testingT, s store.Store, accountID string) *Fixture {
	f := &Fixture{t: t, accountID: accountID, Store: &storetest.Faulty{Store: s}, Network: simnet.New(simnet.Config{}), Wallets: map[string]*simnet.Wallet{}}
	f.Engine = &payment.Engine{
		Store: f.Store, Keys: vault.Generate(), Wallets: wallets{f}, LNURL: addresses{f}, Mail: mailbox{f}, Log: slog.New(slog.DiscardHandler), Now: time.Now,
		Limiter:  &ratelimit.Limiter{Store: f.Store, Now: time.Now},
		Endpoint: "https://satchel.test", PaymentWait: 25 * time.Second, ReconcileEvery: time.Minute,
		HandOff: func(_ context.Context, ref payment.Ref) {
			listener := f.otherProcess()
			f.Background.Go(func() { _ = listener.Listen(context.Background(), ref) })
		},
	}
	f.EditAccount(func(a *account.Account) { a.ID, a.Email = accountID, "owner@example.com" })
	f.Wallet = f.AddWallet("wallet", simnet.Standard)
	for _, id := range []string{App, OtherApp} {
		f.EditApp(id, func(c *connection.Connection) {
			c.ID, c.ClientName, c.Scopes, c.AllWallets, c.DailyLimitSats = id, id, []connection.Scope{connection.Spend}, true, 1000
		})
	}
	return f
}

// otherProcess is an engine like the fixture's as it now is, which the test may go on to change.
func (f *Fixture) otherProcess() *payment.Engine {
	e := f.Engine
	return &payment.Engine{
		Store: e.Store, Keys: e.Keys, Wallets: e.Wallets, LNURL: e.LNURL, Prices: e.Prices, Mail: e.Mail, Limiter: e.Limiter, Log: e.Log, Now: e.Now,
		Endpoint: e.Endpoint, PaymentWait: e.PaymentWait, ReconcileEvery: e.ReconcileEvery,
	}
}

// AddWallet gives the account a wallet with 100,000 sats.
func (f *Fixture) AddWallet(id string, kind *simnet.Personality) *simnet.Wallet {
	f.Wallets[id] = f.Network.NewWallet(kind, 100_000*msat.Sat)
	f.EditAccount(func(a *account.Account) {
		a.Wallets = append(a.Wallets, account.Wallet{ID: id, Network: "regtest", CanSend: true})
	})
	return f.Wallets[id]
}

type wallets struct{ f *Fixture }

func (ws wallets) Open(_ string, w account.Wallet) (wallet.Remote, error) {
	f := ws.f
	return nwcwallet.New(&nwc.Wallet{Link: f.relay.Link(func(_ context.Context, request simulation.Request) error {
		if f.Intercept != nil && request.Method == nwc.MethodPayInvoice {
			return f.Intercept(request)
		}
		reply, scripted := f.Replies[request.Method]
		if !scripted {
			reply = f.Wallets[w.ID].Handle(request.Method, request.Params)
		}
		if f.HidesPending {
			reply.Result = bytes.ReplaceAll(reply.Result, []byte(`"state":"pending"`), []byte(`"state":"expired"`))
		}
		f.Background.Go(func() { f.relay.Reply(request.EventID, reply) })
		return nil
	})}), nil
}

func (ws wallets) Mint(ctx context.Context, accountID string, w account.Wallet, request wallet.InvoiceRequest) (*bolt11.Invoice, error) {
	remote, _ := ws.Open(accountID, w)
	text, err := remote.MakeInvoice(ctx, request)
	if err != nil {
		return nil, err
	}
	return bolt11.Decode(text)
}

type addresses struct{ f *Fixture }

// Invoice is any lightning address. All share one node.
func (a addresses) Invoice(_ context.Context, _ lnurl.Target, amount msat.Amount, _ string) (lnurl.Minted, error) {
	return lnurl.Minted{Invoice: new(a.f.Mint(simnet.Order{Amount: amount}).Invoice)}, nil
}

func (addresses) Verify(context.Context, string) (lnurl.Verification, error) {
	return lnurl.Verification{}, nil
}

// Reply delivers a wallet's reply to a request that Intercept took.
func (f *Fixture) Reply(to simulation.Request, reply simnet.Reply) { f.relay.Reply(to.EventID, reply) }

// AnswerLookupsWith scripts both ways of asking about a payment.
func (f *Fixture) AnswerLookupsWith(reply simnet.Reply) {
	f.Replies = map[string]simnet.Reply{nwc.MethodLookupInvoice: reply, nwc.MethodListTransactions: reply}
}

type mailbox struct{ f *Fixture }

func (m mailbox) Send(_ context.Context, message mail.Message) error {
	m.f.Mailed = append(m.f.Mailed, message)
	return nil
}

func edit[T any](f *Fixture, record *store.Record[T], change func(*T)) {
	f.OK(store.Load(context.Background(), f.Store.Store, record))
	change(&record.Value)
	f.OK(store.Save(context.Background(), f.Store.Store, record.Put()))
}

// EditAccount changes the account's record directly.
func (f *Fixture) EditAccount(change func(*account.Account)) {
	edit(f, account.At(f.accountID), change)
}

// EditApp changes a connection's record directly.
func (f *Fixture) EditApp(id string, change func(*connection.Connection)) {
	edit(f, connection.At(f.accountID, id), change)
}

// MergeApps makes App the replacement of OtherApp too.
func (f *Fixture) MergeApps() {
	f.EditApp(App, func(c *connection.Connection) { c.InheritedAppIDs = []string{App, OtherApp} })
	f.EditApp(OtherApp, func(c *connection.Connection) { c.ReplacedBy, c.EndedAt = App, time.Now() })
}

// Agent is the caller with that connection.
func (f *Fixture) Agent(id string) *access.Caller {
	c := f.Owner()
	c.Via, c.ConnectionID, c.Fresh, c.Connection = access.OAuth, id, false, *connection.At(f.accountID, id)
	f.OK(store.Load(context.Background(), f.Store.Store, &c.Connection))
	return c
}

// Owner is the account's owner, freshly signed in.
func (f *Fixture) Owner() *access.Caller {
	c := &access.Caller{Actor: account.Actor{AccountID: f.accountID, Fresh: true}, Via: access.Cookie, Account: *account.At(f.accountID)}
	f.OK(store.Load(context.Background(), f.Store.Store, &c.Account))
	return c
}

// OK fails the test on an error.
func (f *Fixture) OK(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// Invoice mints an invoice with a description of its own.
func (f *Fixture) Invoice(sats int64) simnet.Invoice {
	return f.Mint(simnet.Order{Amount: msat.Amount(sats) * msat.Sat})
}

// Mint issues an invoice from a payee outside.
func (f *Fixture) Mint(order simnet.Order) simnet.Invoice {
	invoice, err := f.Network.Mint(order)
	f.OK(err)
	return invoice
}

// Answer is the whole of what a call gave.
type Answer struct {
	payment.Receipt
	Err error
	t   testingT
}

// Answer wraps the results of a call to the engine.
func (f *Fixture) Answer(receipt payment.Receipt, err error) Answer { return Answer{receipt, err, f.t} }

// Pay pays an invoice as App.
func (f *Fixture) Pay(invoice simnet.Invoice) Answer {
	return f.PayAs(App, payment.InvoiceRequest{Bolt11: invoice.Text})
}

// PayAs pays an invoice as the connection with that ID.
func (f *Fixture) PayAs(id string, request payment.InvoiceRequest) Answer {
	return f.Answer(f.Engine.PayInvoice(context.Background(), f.Agent(id), request))
}

// Stored reads a payment without the recheck that callers get.
func (f *Fixture) Stored(id string) Answer {
	for filter := (payment.Filter{}); ; {
		page, err := f.Engine.History(context.Background(), f.Owner(), filter)
		f.OK(err)
		for _, entry := range page.Items {
			if entry.PaymentID == id {
				return f.Answer(entry.Receipt, nil)
			}
		}
		if filter.Cursor = page.Next; filter.Cursor == "" {
			f.t.Fatalf("there is no payment %q", id)
		}
	}
}

// ReconcileAfter lets time pass, and runs the reconciler once.
func (f *Fixture) ReconcileAfter(wait time.Duration) payment.Report {
	time.Sleep(wait)
	report, err := f.Engine.Reconcile(context.Background())
	f.OK(err)
	return report
}

// Outcome is the error's code, or else the status.
func (a Answer) Outcome() string {
	if a.Err != nil {
		return string(fault.From(a.Err).Code)
	}
	return string(a.Status)
}

// Is fails the test unless the Outcome is that status or code.
func (a Answer) Is(statusOrCode any) Answer {
	a.t.Helper()
	if a.Outcome() != fmt.Sprint(statusOrCode) {
		a.t.Fatalf("got %s, want %s: %s %v", a.Outcome(), statusOrCode, a.Message, a.Err)
	}
	return a
}

// WantSpent checks what App's budget counts as spent.
func (f *Fixture) WantSpent(sats int64) {
	f.t.Helper()
	budget, err := f.Engine.Budget(context.Background(), f.Agent(App))
	if err != nil || budget.SpentLast24hSats != sats {
		f.t.Fatalf("budget %+v, %v; want %d sats spent", budget, err, sats)
	}
}

// WantRequests checks how many payments the default wallet was asked for.
func (f *Fixture) WantRequests(n int) {
	f.t.Helper()
	if got := f.Wallet.Requests(nwc.MethodPayInvoice); got != n {
		f.t.Fatalf("the wallet got %d payment requests, want %d", got, n)
	}
}

// Send sends 100 sats to one address as App, always under the same key.
func (f *Fixture) Send() Answer {
	request := payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: "key", Yes: true}
	return f.Answer(f.Engine.Send(context.Background(), f.Agent(App), request))
}

// DeclareFailed has the owner declare failed a payment that will go through on Resolve,
// and that its wallet does not show as pending meanwhile.
func (f *Fixture) DeclareFailed(pay func() Answer) string {
	f.HidesPending = true
	f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
	id := pay().Is(ledger.Unknown).PaymentID
	entry, err := f.Engine.Resolve(context.Background(), f.Owner(), id, false)
	f.Answer(entry.Receipt, err).Is(ledger.Failed)
	return id
}

// AwaitApproval makes a payment that waits for the owner.
func (f *Fixture) AwaitApproval(invoice simnet.Invoice) string {
	f.EditApp(App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
	return f.Pay(invoice).Is(ledger.AwaitingApproval).PaymentID
}

// LastCode is the approval code in the newest mail.
func (f *Fixture) LastCode() string {
	return regexp.MustCompile(`Code: (\d{6})`).FindStringSubmatch(f.Mailed[len(f.Mailed)-1].Text)[1]
}

// Approve approves a payment with a mailed code.
func (f *Fixture) Approve(id, code string) Answer {
	return f.Answer(f.Engine.Approve(context.Background(), f.Owner(), id, payment.ApprovalProof{Code: code}))
}

// PayAndDeclareFailed is DeclareFailed for an invoice.
func (f *Fixture) PayAndDeclareFailed(invoice simnet.Invoice) string {
	id := f.DeclareFailed(func() Answer { return f.Pay(invoice) })
	f.WantSpent(0)
	return id
}
