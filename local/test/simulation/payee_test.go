package simulation_test

import (
	"context"
	"fmt"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	walletport "github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// bill is what the world knows of an invoice. Each kind of payee makes its
// invoices through issue, or enters them with books.addBill.
type bill struct {
	text, node string
	amount     msat.Amount
	// address is the lightning address or own wallet that gave it, if any.
	address, comment string
	// receiver is the owner's wallet that issued it, if any.
	receiver *wallet
	// hintFee is its dearest route hint. Paying it costs that and routingFee.
	hintFee, routingFee msat.Amount
}

// reserve is the least that must be held for the fee.
func (b *bill) reserve() msat.Amount { return max(10*msat.Sat, b.amount/100, b.hintFee) }

// samePayee compares addresses if both have one, and otherwise nodes.
func (b *bill) samePayee(other *bill) bool {
	if b.address != "" && other.address != "" {
		return b.address == other.address
	}
	return b.node == other.node
}

// issue mints an invoice from a payee outside. Some have a costly route hint
// beside a free one, and a few cost more than any reserve foresees.
func (w *world) issue(d dice, order simnet.Order, address, comment string) *bolt11.Invoice {
	b := &bill{amount: order.Amount, address: address, comment: comment, routingFee: pick[msat.Amount](d, 0, 1, 2500, 10_000)}
	switch {
	case d.percent(6):
		w.oracle.count("costly route hint")
		b.hintFee, b.routingFee = pick[msat.Amount](d, 40, 300, 5000)*msat.Sat, 0
		order.HintFees = []msat.Amount{0, b.hintFee, msat.Sat}
	case d.percent(1.5):
		b.routingFee = pick[msat.Amount](d, 15, 400) * msat.Sat
	}
	order.Expiry = pick(d, 3*time.Minute, time.Hour, time.Hour, 48*time.Hour)
	invoice, err := w.network.Mint(order)
	w.must(err)
	b.text, b.node = invoice.Text, invoice.Payee
	w.books.addBill(b)
	return &invoice.Invoice
}

// merchantInvoice is an invoice that reaches an agent with no address. A
// custodian's have no memo and few amounts, so that different ones look alike.
func (w *world) merchantInvoice(d dice, amount msat.Amount) string {
	order := simnet.Order{Amount: amount, Payee: fmt.Sprint("merchant", d.IntN(20))}
	if d.percent(10) {
		order = simnet.Order{Amount: pick[msat.Amount](d, 21, 42) * msat.Sat, Payee: "custodian", NoDescription: true}
	}
	return w.issue(d, order, "", "").Text
}

// Invoice is a lightning address. It gives a new invoice each time, with a memo
// of its own or one that is always the same, and perhaps a LUD-21 URL.
func (p *process) Invoice(ctx context.Context, target lnurl.Target, amount msat.Amount, comment string) (lnurl.Minted, error) {
	d := p.world.dice("address", target.Name)
	if err := p.travel(ctx, d); err != nil {
		return lnurl.Minted{}, err
	}
	order := simnet.Order{Amount: amount, Payee: target.Name, Description: pick(d, "", "Pay "+target.Name)}
	invoice := p.world.issue(d, order, target.String(), comment)
	return lnurl.Minted{Invoice: invoice, VerifyURL: pick(d, "", invoice.PaymentHash)}, nil
}

// Verify is LUD-21, at a URL that is the payment hash.
func (p *process) Verify(ctx context.Context, paymentHash string) (lnurl.Verification, error) {
	return read(ctx, p, paymentHash, func() (lnurl.Verification, error) {
		invoice, _ := p.world.network.Minted(paymentHash)
		if invoice.State != simnet.Settled {
			return lnurl.Verification{}, nil
		}
		return lnurl.Verification{Settled: true, Preimage: invoice.Preimage}, nil
	})
}

// Mint has one of the owner's wallets issue an invoice, for a transfer to it.
func (p *process) Mint(ctx context.Context, accountID string, to account.Wallet, request walletport.InvoiceRequest) (*bolt11.Invoice, error) {
	remote, err := p.Open(accountID, to)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	text, err := remote.MakeInvoice(ctx, request)
	if err != nil {
		return nil, err
	}
	invoice, err := bolt11.Decode(text)
	if err != nil {
		return nil, err
	}
	p.world.books.addBill(&bill{
		text: text, node: invoice.Payee, amount: invoice.Amount, address: to.ID, comment: request.Description, receiver: p.world.wallets[to.ID],
	})
	return invoice, nil
}
