package nwc

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

const (
	// long is never reached by a test that passes, however loaded the machine.
	long = 30 * time.Second
	// brief is for waits that a test means to run out.
	brief = 200 * time.Millisecond
)

func newPool(t testing.TB) *Pool {
	t.Helper()
	guard, err := egress.New([]string{"127.0.0.1"})
	if err != nil {
		t.Fatal(err)
	}
	pool := &Pool{Client: guard.Client(), ReadTimeout: long, Patience: long}
	t.Cleanup(pool.Close)
	return pool
}

// fixture is a simulated wallet on its relays, and a client of it.
type fixture struct {
	t      *testing.T
	world  *sandboxtest.World
	relays []*sandboxtest.Relay
	remote *sandboxtest.Wallet
	pool   *Pool
	skew   atomic.Int64
	// relayCopies is how many more times the relay itself delivers each request.
	relayCopies int
}

func newFixture(t *testing.T, relays int) *fixture {
	t.Helper()
	t.Parallel()
	f := &fixture{t: t, pool: newPool(t)}
	f.pool.Now = func() time.Time { return time.Now().Add(time.Duration(f.skew.Load())) }
	f.world = sandboxtest.New(t, simnet.Config{})
	for f.relays = []*sandboxtest.Relay{f.world.Relay}; len(f.relays) < relays; {
		f.relays = append(f.relays, sandboxtest.NewRelay(t))
	}
	f.remote = f.world.Wallet(simnet.Standard, f.relays...)
	// A second copy of a request would cost money, as it does with some wallets.
	f.remote.SetFaults(simnet.Faults{PayRepeats: true})
	return f
}

func (f *fixture) wallet() *Wallet {
	f.t.Helper()
	return must[*Wallet](f.t)(f.pool.Open(f.remote.URI, Dialect{Cipher: nostrkey.NIP44, TagsReplies: true}))
}

func (f *fixture) checkBalance() {
	f.t.Helper()
	if got, err := f.wallet().Balance(f.t.Context()); err != nil || got != f.remote.Balance() {
		f.t.Fatalf("balance: got %d, %v; want %d", got, err, f.remote.Balance())
	}
}

func (f *fixture) prepare() (Exchange, simnet.Invoice) {
	f.t.Helper()
	invoice := f.world.Invoice(21)
	exchange := must[Exchange](f.t)(f.wallet().PreparePayment(f.t.Context(), invoice.Text, 0, time.Now().Add(time.Hour)))
	f.t.Cleanup(exchange.Close)
	return exchange, invoice
}

func (f *fixture) send(exchange Exchange) {
	f.t.Helper()
	if err := exchange.Send(f.t.Context()); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) checkPaid(reply Reply, err error, invoice simnet.Invoice) {
	f.t.Helper()
	preimage, _ := reply.Paid()
	if f.relayCopies > 0 {
		eventually(f.t, "the relay's copies have arrived", func() bool { return f.remote.Truth(invoice.PaymentHash).Requests > f.relayCopies })
	}
	if requests := f.remote.Truth(invoice.PaymentHash).Requests; err != nil || preimage != invoice.Preimage || requests != 1+f.relayCopies {
		f.t.Fatalf("payment: got %s, %v, %v after %d requests", reply.Result, reply.Error, err, requests)
	}
}

func (f *fixture) checkPayment() {
	f.t.Helper()
	exchange, invoice := f.prepare()
	defer exchange.Close()
	f.send(exchange)
	reply, err := exchange.Await(within(f.t, long))
	f.checkPaid(reply, err, invoice)
}

func (f *fixture) awaitSubscriptions() {
	f.t.Helper()
	eventually(f.t, "every relay is listened on", func() bool { return len(f.wallet().Link.(*link).usableSockets()) == len(f.relays) })
}

// cut leaves no moment in which a socket that is being closed still answers a ping.
func cut(r *relay.Relay) {
	r.Freeze()
	r.Kick()
}

func within(t testing.TB, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(long); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still not so: %s", what)
		}
	}
}

func must[T any](t testing.TB) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantFault(t testing.TB, err error, code fault.Code, words string) {
	t.Helper()
	if !fault.Is(err, code) || !strings.Contains(fault.From(err).Message, words) {
		t.Errorf("got %v, want %s about %q", err, code, words)
	}
}
