package simulation_test

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	walletport "github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/core/wallet/nwcwallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

// wallet is a simulated wallet behind its own relay.
type wallet struct {
	*simnet.Wallet
	id string
	// number is how the network's transactions name it.
	number    int
	clockSkew time.Duration
	relay     simulation.Relay
}

func (w *world) newWallet(d dice, personality *simnet.Personality) *wallet {
	number := len(w.wallets) + 1
	made := &wallet{
		Wallet: w.network.NewWallet(personality, pick[msat.Amount](d, 3000, 1e6, 1e6, 1e6)*msat.Sat),
		id:     fmt.Sprintf("wal_%026d", number), number: number,
		clockSkew: pick(d, 0, d.between(-3*time.Second, 3*time.Second), d.between(-2*time.Minute, 2*time.Minute), d.between(-3*time.Hour, 3*time.Hour)),
	}
	made.SetClockSkew(made.clockSkew)
	made.relay.Now = made.Now
	w.wallets[made.id] = made
	return made
}

// Open gives the engine a wallet through the real NWC adapter.
func (p *process) Open(_ string, stored account.Wallet) (walletport.Remote, error) {
	to := p.world.wallets[stored.ID]
	link := to.relay.Link(func(ctx context.Context, request simulation.Request) error { return p.publish(ctx, to, request) })
	return staggered{nwcwallet.New(&nwc.Wallet{Link: watchedLink{link, p.world.oracle, to}, Now: p.engine.Now}), p.world}, nil
}

// staggered keeps checks that start or time out together from acting at one
// instant, where the scheduler and not the seed would decide their order.
type staggered struct {
	walletport.Remote
	world *world
}

func (s staggered) FindPayment(ctx context.Context, query walletport.PaymentQuery) walletport.PaymentReport {
	pause := s.world.dice("check", query.SentAt[0].String()).between(0, time.Millisecond)
	time.Sleep(pause)
	defer time.Sleep(pause)
	return s.Remote.FindPayment(ctx, query)
}

// publish is a relay that loses, delays and repeats requests. When it says that
// it refuses one, it passes it on half of the time.
func (p *process) publish(ctx context.Context, to *wallet, request simulation.Request) (answer error) {
	w, pays := p.world, request.Method == nwc.MethodPayInvoice
	d := w.dice("publish", to.id, string(request.Params))
	if pays {
		p.mayCrash(d, "before publish")
	}
	if p.travel(ctx, d) != nil || w.fault(d, 1, "socket closed") {
		return nwc.ErrNotSent
	}

	copies := 1
	switch {
	case w.fault(d, 1.5, "request lost"):
		copies = 0
	case !pays && w.fault(d, 2, "relay refuses a read"), pays && w.fault(d, 3*w.misreports, "relay refuses truly"):
		copies, answer = 0, nwc.ErrRelayRefused
	case pays && w.fault(d, 4*w.misreports, "relay refuses and forwards"):
		answer = nwc.ErrRelayRefused
	case pays && w.fault(d, w.misreports, "relay repeats a request"):
		copies = 2
	}
	if pays {
		w.oracle.published(ctx, request.EventID, copies, answer != nil)
		p.mayCrash(d, "after publish")
	}
	for i := range copies {
		delay := d.between(time.Millisecond, 200*time.Millisecond)
		if w.fault(d, 2, "request delayed") || answer != nil && d.percent(50) {
			delay = d.between(time.Second, pick(d, 30*time.Second, longestDelay))
		}
		if (i > 0 || answer != nil) && w.fault(d, 10, "request held for long") {
			delay = d.between(longestDelay, time.Hour)
		}
		w.background.Go(func() {
			time.Sleep(delay)
			to.relay.Reply(request.EventID, w.handle(w.dice("handle", to.id, fmt.Sprint(i)), to, request))
		})
	}
	return answer
}

// handle has the wallet do what a request asks, and may delay or lose its reply.
func (w *world) handle(d dice, to *wallet, request simulation.Request) simnet.Reply {
	var reply simnet.Reply
	if request.Method == nwc.MethodPayInvoice {
		var params struct{ Invoice string }
		w.must(json.Unmarshal(request.Params, &params))
		faults := w.paymentFaults(d, to, w.books.bill(params.Invoice))
		reply = w.oracle.arrived(request.EventID, func() simnet.Reply {
			to.SetFaults(faults)
			return to.Handle(request.Method, request.Params)
		})
	} else {
		reply = to.Handle(request.Method, request.Params)
	}
	reply.Delay += d.between(time.Millisecond, 200*time.Millisecond)
	if w.fault(d, 3, "reply late") {
		reply.Delay += d.between(time.Second, longestDelay)
	}
	reply.Silent = reply.Silent || w.fault(d, 4, "reply lost")
	return reply
}

// paymentFaults decides what becomes of one request to pay, and how the wallet misreports it.
func (w *world) paymentFaults(d dice, payer *wallet, b *bill) simnet.Faults {
	faults := simnet.Faults{
		Outcome:       pick(d, w.outcomes...),
		FlightTime:    d.between(time.Second, pick(d, 20*time.Second, longestDelay)),
		Fee:           b.routingFee,
		PayRepeats:    d.percent(50),
		WrongPreimage: w.fault(d, 3, "wrong preimage"),
		NoFeeInReply:  w.fault(d, 10, "no fee in the reply"),
	}
	if w.fault(d, 5, "fee known late") {
		faults.FeeKnownAfter = d.between(time.Second, longestDelay)
	}
	if w.fault(d, 3, "errors before the reply") {
		faults.ErrorsFirst = 2
	}
	switch {
	case !showsFailures(payer):
	case faults.Outcome == simnet.InFlightThenPaid && w.fault(d, 20*w.misreports, "recorded as failed, then settled"):
		faults.ShownAs = simnet.Failed
	case faults.Outcome == simnet.InFlightThenFailed && w.fault(d, 10*w.misreports, "recorded as settled, then failed"):
		faults.ShownAs = simnet.Settled
	}
	if w.fault(d, 3*w.misreports, "wallet refuses") {
		faults.ErrorCode = pick(d, "QUOTA_EXCEEDED", "RESTRICTED", "EXPIRED", "UNSUPPORTED_ENCRYPTION", "INTERNAL")
	}
	return faults
}

// watchedLink shows the oracle what each call asks a wallet about payments, and
// the answers that reach it.
type watchedLink struct {
	nwc.Link
	oracle *oracle
	wallet *wallet
}

func (l watchedLink) Prepare(ctx context.Context, method string, params any, expiresAt time.Time) (nwc.Exchange, error) {
	exchange, err := l.Link.Prepare(ctx, method, params, expiresAt)
	c := callIn(ctx)
	if c == nil || method != "lookup_invoice" && method != "list_transactions" {
		return exchange, err
	}
	q := l.oracle.asked(c, l.wallet, params)
	if err != nil {
		return nil, err
	}
	return watchedExchange{exchange, l.oracle, q}, nil
}

type watchedExchange struct {
	nwc.Exchange
	oracle   *oracle
	question *question
}

func (x watchedExchange) Await(ctx context.Context) (nwc.Reply, error) {
	reply, err := x.Exchange.Await(ctx)
	if err == nil {
		x.oracle.heard(x.question, reply.Result)
	}
	return reply, err
}
