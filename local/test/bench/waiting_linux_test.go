package bench

import (
	"flag"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

var relayDelay = flag.Duration("relay-delay", 100*time.Millisecond, "the round trip to the relay in BenchmarkDistantRelay")

// distantScene has one wallet, whose relay is behind far.
type distantScene struct {
	*scene
	far *sandboxtest.Distance
}

func newDistantScene(t testing.TB, d deployment) distantScene {
	var far *sandboxtest.Distance
	s := emptyScene(t, d, func(c *app.Config) {
		far = sandboxtest.NewDistance(t, c.AllowHost[0]) // The world's relay.
		c.AllowHost = append(c.AllowHost, far.Host)
	})
	s.owner, s.wallet = s.in.Owner(), &e2e.Wallet{Wallet: s.in.World.Wallet(simnet.Standard)}
	s.wallet.ID = s.owner.AddWallet("Distant", s.wallet.ConnectionString("ws://"+far.Host))
	s.agent = s.owner.Connect(e2e.Consent{DailyLimitSats: 100_000})
	return distantScene{s, far}
}

var (
	sendToAddress = asTool(registry.Operation("wallet_send"))
	purchase      = singleUse("l402_fetch", func(s *scene) request {
		op := registry.Operation("l402_fetch")
		args, _ := s.argumentsFor(op)
		return toolCall(op, args, withToken(s.owner.Connect(e2e.Consent{}))) // It has no credential yet.
	})
)

// BenchmarkDistantRelay prints the time that people wait, which is mostly round trips to the relay.
func BenchmarkDistantRelay(b *testing.B) {
	s, trip := newDistantScene(b, onBolt), *relayDelay
	s.far.SetRoundTrip(trip)
	// The payee takes this long over its invoice, and the rest of its answers are at once.
	payeeTime := 3 * trip
	s.in.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if asksForInvoice(r) {
			time.Sleep(payeeTime)
		}
		next.ServeHTTP(w, r)
	})
	cold := func() {
		s.in.World.Relay.Kick()
		time.Sleep(2 * trip) // The server hears of it.
	}
	warm := func() { s.send(s.prepare(balance, 1)[0]) }
	rows := [][]string{{fmt.Sprintf("With the relay %v away", trip), "Target", "Round trips", "p50"}}
	for _, c := range []struct {
		name, target string
		kind         scenario
		before       func()
		payee        time.Duration
	}{
		{"Balance, cold", "2", balance, cold, 0},
		{"Balance, on an open socket", "", balance, warm, 0},
		{"Payment, cold", "3", payment, cold, 0},
		{"Payment, relay heard in the last two seconds", "1", payment, warm, 0},
		{"Payment, relay heard in the last minute", "", payment, func() { warm(); time.Sleep(2 * time.Second) }, 0},
		{"`wallet_send`, cold, after the payee's answer", "1", sendToAddress, cold, payeeTime},
		{"Purchase, cold, after the payee's answer", "1", purchase, cold, payeeTime},
	} {
		var took []time.Duration
		for _, r := range s.prepare(c.kind, 5) {
			c.before()
			took = append(took, s.send(r)-c.payee)
		}
		p50 := percentile(took, 50)
		rows = append(rows, []string{c.name, c.target, fmt.Sprintf("%.1f", float64(p50)/float64(trip)), fmt.Sprintf("%d ms", p50.Milliseconds())})
	}
	printTable(rows)
}

// asksForInvoice matches an address's callback and a purchase's unpaid request.
func asksForInvoice(r *http.Request) bool {
	return r.URL.RawQuery != "" && r.Header.Get("Authorization") == ""
}

func TestTheWalletIsReachedWhileThePayeeIsAwaited(t *testing.T) {
	t.Parallel()
	for _, kind := range []scenario{sendToAddress, purchase} {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			s := newDistantScene(t, deployment{target: e2e.Bolt})
			s.in.Crash() // Adding the wallet has reached it.
			payeeAnswers := make(chan struct{})
			letPayeeAnswer := sync.OnceFunc(func() { close(payeeAnswers) })
			defer letPayeeAnswer()
			s.in.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				<-payeeAnswers
				next.ServeHTTP(w, r)
			})
			reads, r := s.wallet.Requests(nwc.MethodGetBalance), s.prepare(kind, 1)[0]
			var call sync.WaitGroup
			call.Go(func() { s.send(r) })
			e2e.Eventually(t, "the wallet is reached", func() bool { return s.wallet.Requests(nwc.MethodGetBalance) > reads })
			letPayeeAnswer()
			call.Wait()
			if reads, pays := s.wallet.Requests(nwc.MethodGetBalance)-reads, s.wallet.Requests(nwc.MethodPayInvoice); reads != 1 || pays != 1 {
				t.Errorf("the wallet got %d reads and %d payments, want one of each", reads, pays)
			}
		})
	}
}
