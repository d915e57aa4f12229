package simulation_test

import (
	"context"
	"encoding/json"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	port "github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/core/wallet/nwcwallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

// Open gives the engine a wallet behind a relay that loses and delays things.
func (p *process) Open(_ string, stored account.Wallet) (port.Remote, error) {
	to := p.world.wallets[stored.ID]
	publish := func(ctx context.Context, request simulation.Request) error { return p.publish(ctx, to, request) }
	return nwcwallet.New(&nwc.Wallet{Link: to.relay.Link(publish), Now: p.engine.Now}), nil
}

func (p *process) publish(ctx context.Context, to *wallet, request simulation.Request) error {
	w, pays := p.world, request.Method == nwc.MethodPayInvoice
	d := w.dice("publish", string(request.Params))
	if pays {
		p.mayCrash(d, "before publish")
	}
	if p.travel(ctx, d) != nil || w.fault(d, 2, "relay refuses") {
		return nwc.ErrNotSent
	}

	lost := w.fault(d, 1.5, "request lost")
	if pays {
		w.model.published(ctx, request.EventID, lost)
		p.mayCrash(d, "after publish")
	}
	delay := d.between(time.Millisecond, 200*time.Millisecond)
	if w.fault(d, 2, "request delayed") {
		delay = d.between(time.Second, longestWalletDelay)
	}
	if !lost {
		w.background.Go(func() {
			time.Sleep(delay)
			to.relay.Reply(request.EventID, w.handle(d, to, request))
		})
	}
	return nil
}

// handle has the wallet do what a request asks, with any outcome.
func (w *world) handle(d dice, to *wallet, request simulation.Request) simnet.Reply {
	var reply simnet.Reply
	if request.Method == nwc.MethodPayInvoice {
		var params struct{ Invoice string }
		_ = json.Unmarshal(request.Params, &params) // The engine encoded them.
		faults := simnet.Faults{
			Outcome:       pick(d, simnet.Paid, simnet.Paid, simnet.Paid, simnet.NoRoute, simnet.InFlightThenPaid, simnet.InFlightThenFailed),
			FlightTime:    d.between(time.Second, pick(d, 20*time.Second, longestWalletDelay)),
			Fee:           feeFor(params.Invoice),
			PayRepeats:    d.percent(50),
			WrongPreimage: w.fault(d, 3, "wrong preimage"),
		}
		if w.fault(d, 3, "wallet refuses") {
			faults.ErrorCode = pick(d, nwc.CodeQuotaExceeded, nwc.CodeRestricted, nwc.CodeInternal)
		}
		reply = w.model.arrived(request.EventID, func() simnet.Reply {
			to.SetFaults(faults)
			return to.Handle(request.Method, request.Params)
		})
	} else {
		reply = to.Handle(request.Method, request.Params)
	}
	reply.Delay += d.between(time.Millisecond, 200*time.Millisecond)
	if w.fault(d, 3, "reply late") {
		reply.Delay += d.between(time.Second, longestWalletDelay)
	}
	reply.Silent = reply.Silent || w.fault(d, 4, "reply lost")
	return reply
}

// feeFor is the same for every attempt at an invoice: from nothing, through
// fractions of a sat, to above the reserve.
func feeFor(invoice string) msat.Amount {
	return []msat.Amount{0, 1, 2500, 10_000, 15_000}[int(invoice[len(invoice)-1])%5]
}

// Mint serves transfers between an account's own wallets, which no agent here asks for.
func (p *process) Mint(context.Context, string, account.Wallet, port.InvoiceRequest) (*bolt11.Invoice, error) {
	return nil, errUnreachable
}

// Invoice is a lightning address, which gives a new invoice each time.
func (p *process) Invoice(ctx context.Context, target lnurl.Target, amount msat.Amount, _ string) (*bolt11.Invoice, string, error) {
	d := p.world.dice("address", target.Name)
	if err := p.travel(ctx, d); err != nil {
		return nil, "", err
	}
	// Only approving decodes an invoice again, so small ones need no signature.
	order := simnet.Order{Amount: amount, Payee: target.Name, Description: "Pay " + target.Name}
	invoice := p.world.invoice(order, amount > lowestThresholdSats*msat.Sat)
	return &invoice.Invoice, pick(d, "", invoice.PaymentHash), nil
}

// Verify is LUD-21, at a URL that is the payment hash.
func (p *process) Verify(ctx context.Context, paymentHash string) (lnurl.Verification, error) {
	return read(ctx, p, paymentHash, func() (lnurl.Verification, error) {
		invoice, _ := p.world.network.Minted(paymentHash)
		return lnurl.Verification{Settled: invoice.State == simnet.Settled, Preimage: invoice.Preimage}, nil
	})
}

func (w *world) invoice(order simnet.Order, signed bool) simnet.Invoice {
	if !signed {
		return w.network.Register(order)
	}
	invoice, err := w.network.Mint(order)
	if err != nil {
		w.t.Error(err)
	}
	return invoice
}
