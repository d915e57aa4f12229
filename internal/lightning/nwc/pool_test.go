package nwc

import (
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

func TestAnIdleWalletIsLetGo(t *testing.T) {
	f := newFixture(t, 2)
	f.pool.IdleTimeout = 20 * time.Millisecond
	for range 2 {
		f.checkPayment()
		eventually(t, "nothing is kept", func() bool {
			return f.pool.size()+f.relays[0].Stats().OpenConnections+f.relays[1].Stats().OpenConnections == 0
		})
	}
}

func TestAPaymentOutlivesItsWalletsPlaceInThePool(t *testing.T) {
	t.Parallel()
	for name, evict := range map[string]func(*fixture){
		"closed": func(f *fixture) { f.pool.Close() },
		"full": func(f *fixture) {
			must[*Wallet](f.t)(f.pool.Open(f.world.Wallet(simnet.Standard).URI, Dialect{Cipher: nostrkey.NIP44}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.pool.MaxWallets = 1
			exchange, invoice := f.prepare()
			evict(f)
			f.send(exchange)
			reply, err := exchange.Await(within(t, long))
			f.checkPaid(reply, err, invoice)
			exchange.Close()
			eventually(t, "the socket is closed", func() bool { return f.world.Relay.Stats().OpenConnections == 0 })
		})
	}
}

func TestManyWalletsLeakNothing(t *testing.T) { checkNoLeak(t, 40, 15) }

// checkNoLeak spreads an hour's traffic over the wallets. One request in ten is
// abandoned. It counts goroutines, so no other test may run beside it.
func checkNoLeak(t *testing.T, wallets, poolSize int) {
	world, pool := sandboxtest.New(t, simnet.Config{}), newPool(t)
	pool.MaxWallets = poolSize
	regular := world.Wallet(simnet.Standard)
	goroutines := runtime.NumGoroutine()
	var clock atomic.Int64
	pool.Now = func() time.Time { return time.Now().Add(time.Duration(clock.Load())) }

	var links []weak.Pointer[link]
	use := func(uri string, abandon bool) *link {
		wallet := must[*Wallet](t)(pool.Open(uri, Dialect{Cipher: nostrkey.NIP44, TagsReplies: true}))
		if abandon {
			exchange := must[Exchange](t)(wallet.Link.Prepare(t.Context(), MethodGetBalance, struct{}{}, time.Time{}))
			_ = exchange.Send(t.Context())
			exchange.Close()
		} else if _, err := wallet.Balance(t.Context()); err != nil {
			t.Fatal(err)
		}
		return wallet.Link.(*link)
	}
	for i := range wallets {
		clock.Add(int64(time.Hour) / int64(wallets))
		links = append(links, weak.Make(use(world.Wallet(simnet.Standard).URI, i%10 == 0)))
		if i%10 == 0 {
			use(regular.URI, i%20 == 0)
		}
	}

	kept := use(regular.URI, false)
	kept.mu.Lock()
	if len(kept.waiting) != 0 || len(kept.sockets) != 1 {
		t.Errorf("a wallet in steady use holds %d requests and %d sockets", len(kept.waiting), len(kept.sockets))
	}
	kept.mu.Unlock()
	if got := world.Relay.Stats().Connections; got != wallets+1 || pool.size() != poolSize {
		t.Errorf("%d sockets were opened, and %d wallets are kept", got, pool.size())
	}
	eventually(t, "only the kept wallets have sockets", func() bool { return world.Relay.Stats().OpenConnections == poolSize })

	pool.Close()
	eventually(t, "every socket and goroutine is gone", func() bool {
		return world.Relay.Stats().OpenConnections == 0 && runtime.NumGoroutine() <= goroutines
	})
	eventually(t, "the wallets' memory is freed", func() bool {
		runtime.GC()
		return !slices.ContainsFunc(links, func(l weak.Pointer[link]) bool { return l.Value() != nil })
	})
}

func (p *Pool) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.links.Len()
}
