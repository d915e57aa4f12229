package payment_test

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/core/wallet/nwcwallet"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

// scriptedRelay lets a test decide what becomes of each request to pay, and of its replies.
type scriptedRelay struct {
	payment.Wallets
	f     *paymenttest.Fixture
	relay simulation.Relay
	onPay func(simulation.Request) error
	// onRead, if set, answers every other request.
	onRead func(simulation.Request) simnet.Reply
}

func newScriptedRelay(f *paymenttest.Fixture) *scriptedRelay {
	r := &scriptedRelay{Wallets: f.Engine.Wallets, f: f}
	f.Engine.Wallets = r
	return r
}

func (r *scriptedRelay) deliver(q simulation.Request) simnet.Reply {
	return r.f.Wallet.Handle(q.Method, q.Params)
}

func (r *scriptedRelay) reply(q simulation.Request, reply simnet.Reply) {
	r.f.Background.Go(func() { r.relay.Reply(q.EventID, reply) })
}

func (r *scriptedRelay) Open(string, account.Wallet) (wallet.Remote, error) {
	return nwcwallet.New(&nwc.Wallet{Link: r.relay.Link(func(_ context.Context, q simulation.Request) error {
		if q.Method == nwc.MethodPayInvoice && r.onPay != nil {
			return r.onPay(q)
		}
		reply, scripted := r.f.Replies[q.Method]
		if r.onRead != nil && q.Method != nwc.MethodPayInvoice {
			reply = r.onRead(q)
		} else if !scripted {
			reply = r.deliver(q)
		}
		r.reply(q, reply)
		return nil
	})}), nil
}

// ignorePaging makes the wallet's list heed neither offset nor until.
func (r *scriptedRelay) ignorePaging() {
	r.onRead = func(q simulation.Request) simnet.Reply {
		if q.Method == nwc.MethodListTransactions {
			q.Params = []byte(`{"type":"outgoing","unpaid":true,"limit":20}`)
		}
		return r.deliver(q)
	}
}
