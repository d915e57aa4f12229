package nwc

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

func TestWarmCallsReuseTheSocketAndSubscription(t *testing.T) {
	f := newFixture(t, 1)
	for range 5 {
		f.checkBalance()
		f.checkPayment()
	}
	if got, want := f.world.Relay.Stats(), (relay.Stats{Connections: 1, Events: 10, OpenConnections: 1, OpenSubscriptions: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestIdenticalRequestsHaveDifferentIDs(t *testing.T) {
	f := newFixture(t, 1)
	instant := time.Now()
	f.pool.Now = func() time.Time { return instant }
	for _, cipher := range []nostrkey.Cipher{nostrkey.NIP44, nostrkey.NIP04} {
		wallet := must[*Wallet](t)(f.pool.Open(f.remote.URI, Dialect{Cipher: cipher}))
		first := must[Exchange](t)(wallet.Link.Prepare(t.Context(), MethodGetBalance, struct{}{}, instant))
		second := must[Exchange](t)(wallet.Link.Prepare(t.Context(), MethodGetBalance, struct{}{}, instant))
		if first.EventID() == second.EventID() {
			t.Errorf("%s: both are %s", cipher, first.EventID())
		}
		first.Close()
		second.Close()
	}
	if events := f.world.Relay.Stats().Events; events != 0 {
		t.Errorf("preparing published %d events", events)
	}
}

func TestAPaymentFollowsAReadOnlyIfTheWalletHasBeenQuiet(t *testing.T) {
	f := newFixture(t, 1)
	wantReads := func(want int) {
		t.Helper()
		if got := f.remote.Requests(MethodGetBalance); got != want {
			t.Errorf("got %d reads, want %d", got, want)
		}
	}
	wallet := f.wallet()
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			exchange, err := wallet.PreparePayment(t.Context(), "lnbcrt1", 0, time.Time{})
			if err != nil {
				t.Error(err)
				return
			}
			exchange.Close()
		})
	}
	group.Wait()
	wantReads(1)
	f.checkPayment()
	wantReads(1)
	f.skew.Store(int64(responsiveFor))
	f.checkPayment()
	wantReads(2)
}

func TestARefusedReadStillProvesTheWalletIsThere(t *testing.T) {
	f := newFixture(t, 1)
	f.remote.SetFaults(simnet.Faults{Method: MethodGetBalance, ErrorCode: CodeRestricted})
	f.checkPayment()
}

func TestNoPaymentIsPreparedForASilentWallet(t *testing.T) {
	f := newFixture(t, 1)
	f.remote.SetFaults(simnet.Faults{Offline: true})
	f.pool.ReadTimeout = brief
	_, err := f.wallet().PreparePayment(t.Context(), f.world.Invoice(1).Text, 0, time.Time{})
	wantFault(t, err, fault.WalletUnavailable, "did not answer")
}

func TestASocketThatDiedIsFoundOutBeforeAPayment(t *testing.T) {
	t.Parallel()
	for name, kill := range map[string]func(*relay.Relay){
		"unnoticed":          (*relay.Relay).Freeze,
		"cut":                cut,
		"subscription ended": func(r *relay.Relay) { r.CloseSubscriptions("error: shutting down") },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.pool.Patience = time.Second
			f.checkPayment()
			kill(f.world.Relay.Relay)
			f.skew.Add(int64(provenFor))
			if name == "subscription ended" {
				eventually(t, "the client has heard", func() bool { return f.wallet().Link.(*link).responsiveSocket() == nil })
			}
			f.checkPayment()
			kill(f.world.Relay.Relay)
			f.checkBalance()
		})
	}
}

func TestPaymentsAndReadsSurviveRelaysThatMisbehave(t *testing.T) {
	t.Parallel()
	for name, faults := range map[string]relay.Faults{
		"slow":                     {Delay: 50 * time.Millisecond},
		"no OK":                    {NoOK: true},
		"repeats":                  {Repeat: 3},
		"forgeries":                {Forge: true, Repeat: 1},
		"auth to publish":          {AuthToPublish: true},
		"auth to subscribe":        {AuthToSubscribe: true},
		"auth for both":            {AuthToPublish: true, AuthToSubscribe: true},
		"duplicate, but delivered": {Refuse: "duplicate: have it", ForwardRefused: true},
		"error, but delivered":     {Refuse: "error: could not store", ForwardRefused: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.world.Relay.SetFaults(faults)
			f.relayCopies = faults.Repeat
			for range 2 {
				f.checkPayment()
				f.checkBalance()
			}
		})
	}
}

func TestAPaymentIsSentAgainOnceAfterAuthRequired(t *testing.T) {
	f := newFixture(t, 1)
	exchange, invoice := f.prepare()
	f.world.Relay.SetFaults(relay.Faults{AuthToPublish: true})
	f.send(exchange)
	reply, err := exchange.Await(within(t, long))
	f.checkPaid(reply, err, invoice)
}

func TestARelaysRefusalOfAPaymentIsReportedOnceAndTheWaitGoesOn(t *testing.T) {
	t.Parallel()
	for _, reason := range []string{"blocked: not a member", "rate-limited: slow down", "auth-required: never satisfied", "no prefix"} {
		t.Run(reason, func(t *testing.T) {
			f := newFixture(t, 2)
			f.pool.Patience = time.Second
			exchange, invoice := f.prepare()
			f.awaitSubscriptions()
			for _, r := range f.relays {
				r.SetFaults(relay.Faults{Refuse: reason})
			}
			f.send(exchange)
			_, err := exchange.Await(within(t, long))
			wantFault(t, err, fault.WalletUnavailable, reason)
			if !errors.Is(err, ErrRelayRefused) || errors.Is(err, ErrNotSent) || f.remote.Truth(invoice.PaymentHash).Requests != 0 {
				t.Errorf("got %v, and %+v", err, f.remote.Truth(invoice.PaymentHash))
			}
			if _, err := exchange.Await(within(t, brief)); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("waiting on gave %v", err)
			}
		})
	}
}

func TestARelaysErrorOrDroppedSocketIsNoRefusal(t *testing.T) {
	t.Parallel()
	for name, faults := range map[string]relay.Faults{
		"duplicate": {Refuse: "duplicate: have it"},
		"error":     {Refuse: "error: could not store"},
		"cut":       {DropOnPublish: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 2)
			f.remote.SetFaults(simnet.Faults{Silent: true, PayRepeats: true})
			f.checkBalance()
			f.awaitSubscriptions()
			exchange, _ := f.prepare()
			connection := must[Connection](t)(ParseConnection(f.remote.URI))
			conversation := must[*nostrkey.Conversation](t)(connection.Secret.Conversation(connection.Wallet))
			// On a busy machine a read may be sent too, to prove a socket.
			var payments atomic.Int32
			faults.OnPublish = func(event *nostr.Event) {
				if content, _ := conversation.Decrypt(event.Content); strings.Contains(content, MethodPayInvoice) {
					payments.Add(1)
				}
			}
			for _, r := range f.relays {
				r.SetFaults(faults)
			}
			f.send(exchange)
			eventually(t, "a relay has the payment", func() bool { return payments.Load() > 0 })
			if _, err := exchange.Await(within(t, brief)); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrNotSent) {
				t.Errorf("got %v", err)
			}
			if err := exchange.Send(t.Context()); err == nil || errors.Is(err, ErrNotSent) {
				t.Errorf("a second Send gave %v", err)
			}
			if published := payments.Load(); published != 1 {
				t.Errorf("the payment was published %d times", published)
			}
		})
	}
}

func TestASocketLostBeforeSendingCarriesNoPayment(t *testing.T) {
	f := newFixture(t, 1)
	prepareAndLose := func(faults relay.Faults) (Exchange, simnet.Invoice) {
		exchange, invoice := f.prepare()
		f.world.Relay.SetFaults(faults)
		cut(f.world.Relay.Relay)
		eventually(t, "the client has noticed", func() bool { return f.wallet().Link.(*link).responsiveSocket() == nil })
		return exchange, invoice
	}
	exchange, invoice := prepareAndLose(relay.Faults{})
	f.send(exchange)
	reply, err := exchange.Await(within(t, long))
	f.checkPaid(reply, err, invoice)

	exchange, _ = prepareAndLose(relay.Faults{Down: true})
	if err := exchange.Send(t.Context()); !errors.Is(err, ErrNotSent) {
		t.Errorf("with the relay down: got %v", err)
	}
	f.world.Relay.SetFaults(relay.Faults{})
	if _, err := exchange.Await(within(t, long)); !errors.Is(err, ErrNotSent) || f.remote.Requests(MethodPayInvoice) != 1 {
		t.Errorf("once it was back: got %v, and the wallet saw %d payments", err, f.remote.Requests(MethodPayInvoice))
	}
}

func TestAReplyIsHeardOnAnotherRelay(t *testing.T) {
	f := newFixture(t, 2)
	f.checkBalance()
	f.awaitSubscriptions()
	exchange, invoice := f.prepare()
	for _, r := range f.relays {
		r.SetFaults(relay.Faults{DropOnPublish: true})
	}
	f.send(exchange)
	reply, err := exchange.Await(within(t, long))
	f.checkPaid(reply, err, invoice)
}

func TestOneGoodRelayIsEnough(t *testing.T) {
	t.Parallel()
	for name, faults := range map[string]relay.Faults{
		"down":                  {Down: true},
		"very slow":             {Delay: time.Hour},
		"refuses events":        {Refuse: "blocked: no"},
		"loses events":          {Refuse: "error: lost"},
		"refuses subscriptions": {RefuseSubscriptions: "restricted: no"},
		"never confirms":        {NoEOSE: true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 2)
			f.pool.Patience = time.Second
			f.relays[0].SetFaults(faults)
			// The bad relay is ready first, if it ever is.
			f.relays[1].SetFaults(relay.Faults{Delay: 30 * time.Millisecond})
			f.checkPayment()
			f.checkBalance()
		})
	}
}

func TestAPaymentGoesWhereTheWalletListens(t *testing.T) {
	f := newFixture(t, 1)
	f.pool.Patience = time.Second
	unheard := sandboxtest.NewRelay(t)
	f.remote.URI = f.remote.ConnectionString(unheard.URL, f.world.Relay.URL)
	f.world.Relay.SetFaults(relay.Faults{Delay: 30 * time.Millisecond})
	f.checkPayment()
	cut(f.world.Relay.Relay)
	f.skew.Add(int64(provenFor))
	f.checkPayment()
}

func TestAFailureNamesEachRelayAndItsCause(t *testing.T) {
	f := newFixture(t, 2)
	f.remote.URI = f.remote.ConnectionString(f.relays[0].URL+"/?token=hush", f.relays[1].URL)
	f.relays[0].SetFaults(relay.Faults{Down: true})
	f.relays[1].SetFaults(relay.Faults{RefuseSubscriptions: "restricted: members only"})
	_, err := f.wallet().Balance(t.Context())
	wantFault(t, err, fault.WalletUnavailable, f.relays[0].Host+" refused the connection")
	wantFault(t, err, fault.WalletUnavailable, "members only")
	if strings.Contains(err.Error(), "hush") {
		t.Errorf("the relay's URL is in %q", err)
	}

	// A caller never waits out the pause between dials.
	f.relays[0].SetFaults(relay.Faults{})
	f.checkBalance()
}

func TestALateReplyReachesItsCallAndAListener(t *testing.T) {
	f := newFixture(t, 1)
	script := newScript(t, f.world.Relay)
	f.remote.URI = script.uri
	exchange, _ := f.prepare()
	f.send(exchange)
	request := <-script.payments
	if _, err := exchange.Await(within(t, time.Millisecond)); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}

	elsewhere := must[*Wallet](t)(newPool(t).Open(script.uri, Dialect{Cipher: nostrkey.NIP44}))
	heard := make(chan Reply)
	go func() {
		listener := elsewhere.Link.Listen(exchange.EventID())
		defer listener.Close()
		reply, _ := listener.Await(within(t, long))
		heard <- reply
	}()
	eventually(t, "the listener is ready", func() bool { return len(elsewhere.Link.(*link).usableSockets()) == 1 })
	f.world.Relay.Publish(script.reply(request, `{"result":{"preimage":"AB"}}`))

	for _, reply := range []Reply{<-heard, must[Reply](t)(exchange.Await(within(t, long)))} {
		if preimage, _ := reply.Paid(); preimage != "ab" {
			t.Errorf("got %s", reply.Result)
		}
	}
}

func TestASocketThatDiesDuringTheWaitIsReplaced(t *testing.T) {
	t.Parallel()
	for name, kill := range map[string]func(*relay.Relay){"unnoticed": (*relay.Relay).Freeze, "cut": cut} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, 1)
			f.pool.Patience = 500 * time.Millisecond
			script := newScript(t, f.world.Relay)
			f.remote.URI = script.uri
			exchange, _ := f.prepare()
			f.send(exchange)
			reply := script.reply(<-script.payments, `{"result":{}}`)
			kill(f.world.Relay.Relay)
			eventually(t, "the reply is heard", func() bool {
				f.world.Relay.Publish(reply)
				_, err := exchange.Await(within(t, 20*time.Millisecond))
				return err == nil
			})
			if len(script.payments) != 0 {
				t.Error("the payment was published again")
			}
		})
	}
}
