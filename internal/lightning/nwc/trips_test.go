package nwc

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

// farAway moves the wallet's relay behind a proxy that answers in steps.
func (f *fixture) farAway() *sandboxtest.Distance {
	far := sandboxtest.NewDistance(f.t, f.world.Relay.Host)
	f.remote.URI = f.remote.ConnectionString("ws://" + far.Host)
	return far
}

// wantTrips gives call one round trip for each of methods, in which the wallet must get
// that request. An empty one is a trip to the relay alone.
func (f *fixture) wantTrips(far *sandboxtest.Distance, call func(), methods ...string) {
	f.t.Helper()
	before := map[string]int{}
	for _, method := range methods {
		before[method] = f.remote.Requests(method)
	}
	far.Hold()
	defer far.Release()
	done := make(chan struct{})
	go func() {
		defer close(done)
		call()
	}()
	for _, method := range methods {
		eventually(f.t, "the wallet has "+method, func() bool { return method == "" || f.remote.Requests(method) > before[method] })
		far.Step()
	}
	eventually(f.t, "the call has returned", func() bool { return isClosed(done) })
}

// stopClock leaves only skew to move the pool's clock.
func (f *fixture) stopClock() {
	start := time.Now()
	f.pool.Now = func() time.Time { return start.Add(time.Duration(f.skew.Load())) }
}

func TestAColdBalanceTakesTwoRoundTrips(t *testing.T) {
	f := newFixture(t, 1)
	f.wantTrips(f.farAway(), f.checkBalance, "", MethodGetBalance)
}

func TestAPaymentTakesThreeRoundTripsWhenColdAndOneWhenTheRelayWasJustHeard(t *testing.T) {
	f := newFixture(t, 1)
	f.stopClock()
	far := f.farAway()
	f.wantTrips(far, f.checkPayment, "", MethodGetBalance, MethodPayInvoice)
	f.skew.Add(int64(provenFor - time.Millisecond))
	f.wantTrips(far, f.checkPayment, MethodPayInvoice)
	f.skew.Add(int64(provenFor))
	f.wantTrips(far, f.checkPayment, "", MethodPayInvoice)
}

func TestReachKeepsTheWayProvenHoweverLongThePayeeTakes(t *testing.T) {
	f := newFixture(t, 1)
	f.stopClock()
	far, l := f.farAway(), f.wallet().Link.(*link)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	l.Reach(ctx)
	for range 2 {
		eventually(t, "the way is proven", func() bool { return l.justHeard(l.responsiveSocket()) })
		f.skew.Add(int64(5 * time.Second))
	}
	eventually(t, "the way is proven", func() bool { return l.justHeard(l.responsiveSocket()) })
	stop()
	f.wantTrips(far, f.checkPayment, MethodPayInvoice)
}

func TestAProofThatAgedWhileThePaymentWasRecordedIsMadeAgain(t *testing.T) {
	f := newFixture(t, 1)
	f.pool.Patience = time.Second
	exchange, invoice := f.prepare()
	f.world.Relay.Freeze()
	f.skew.Add(int64(provenFor))
	f.send(exchange)
	reply, err := exchange.Await(within(t, long))
	f.checkPaid(reply, err, invoice)
}

func TestAReadThatOvertookItsSubscriptionIsRepeated(t *testing.T) {
	t.Parallel()
	s := newScript(t, sandboxtest.NewRelay(t))
	overtaking := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := websocket.Accept(w, r, nil)
		for subscribed := false; err == nil; {
			var data []byte
			var request nostr.Event
			_, data, err = conn.Read(r.Context())
			if json.Unmarshal(data, &[]any{new(string), &request}) != nil {
				continue
			}
			_ = conn.Write(r.Context(), websocket.MessageText, frame("OK", request.ID, true))
			answer := frame("EOSE", mainSubscription)
			if subscribed {
				answer = frame("EVENT", mainSubscription, s.reply(&request, `{"result":{"balance":7}}`))
			}
			_, subscribed = conn.Write(r.Context(), websocket.MessageText, answer), true
		}
	}))
	t.Cleanup(overtaking.Close)
	pool := newPool(t)
	pool.Patience = brief
	uri := Connection{Wallet: s.key.Public(), Relays: []string{"ws://" + overtaking.Listener.Addr().String()}, Secret: s.client}.Reveal()
	if balance, err := must[*Wallet](t)(pool.Open(uri, Dialect{Cipher: nostrkey.NIP44})).Balance(t.Context()); balance != 7 {
		t.Errorf("got %d, %v", balance, err)
	}
}
