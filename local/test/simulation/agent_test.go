package simulation_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// purchase is something that agents try to buy, and try again.
type purchase struct {
	invoice, address, key string
	amountSats            int64
	walletID              string
}

// shop is an impatient agent. It does not wait for answers, repeats itself and
// the account's other agents, and pays no heed to "do not retry".
func (p *person) shop(seat int, end time.Time) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for time.Now().Before(end) {
		d := p.world.dice("agent", p.id, fmt.Sprint(seat))
		time.Sleep(d.between(time.Millisecond, pick(d, 50*time.Millisecond, 2*time.Second, 30*time.Second)))
		connectionID, wanted := p.connectionAt(seat), p.choose(d)
		calls.Go(func() { p.call(d, connectionID, wanted) })
	}
}

func (p *person) choose(d dice) purchase {
	p.mu.Lock()
	defer p.mu.Unlock()
	if recent := p.purchases[max(0, len(p.purchases)-5):]; len(recent) > 0 && d.percent(35) {
		again := pick(d, recent...)
		if d.percent(20) {
			again.key, again.walletID = fmt.Sprint("again", d.Uint64()), pick(d, p.walletIDs...)
		}
		return again
	}
	next := purchase{amountSats: 1 + d.Int64N(pick[int64](d, 90, 90, 90, 400)), walletID: pick(d, p.walletIDs...)}
	if d.percent(15) {
		next.invoice = p.world.invoice(simnet.Order{Amount: msat.Amount(next.amountSats) * msat.Sat}, true).Text
	} else {
		next.address, next.key = fmt.Sprint("shop", d.IntN(20), "@example.com"), fmt.Sprint("key", len(p.purchases))
	}
	p.purchases = append(p.purchases, next)
	return next
}

func (p *person) call(d dice, connectionID string, wanted purchase) {
	w, on := p.world, p.world.anyProcess(d)
	c := &call{key: connectionID + wanted.key}
	if wanted.key == "" {
		c.key = ""
	}
	ctx, hangUp := context.WithTimeout(context.WithValue(context.Background(), callKey{}, c), 28*time.Second)
	defer hangUp()
	if w.fault(d, 5, "caller hangs up") {
		defer time.AfterFunc(d.between(time.Millisecond, time.Second), hangUp).Stop()
	}

	caller := &access.Caller{
		Actor: account.Actor{AccountID: p.id, ConnectionID: connectionID}, Via: access.OAuth,
		Account: *account.At(p.id), Connection: *connection.At(p.id, connectionID),
	}
	if store.Load(ctx, on, &caller.Account, &caller.Connection) != nil || !caller.Connection.Value.EndedAt.IsZero() {
		return
	}

	var receipt payment.Receipt
	var err error
	if wanted.invoice != "" {
		receipt, err = on.engine.PayInvoice(ctx, caller, payment.InvoiceRequest{Bolt11: wanted.invoice, Options: payment.Options{WalletID: wanted.walletID}})
	} else {
		receipt, err = on.engine.Send(ctx, caller, payment.SendRequest{
			To: wanted.address, IdempotencyKey: wanted.key, AmountSats: wanted.amountSats, Options: payment.Options{WalletID: wanted.walletID}, Yes: true,
		})
	}
	if !on.crashed.Load() {
		w.model.answered(c, p.id, receipt, err)
	}
	if receipt.PaymentID != "" && receipt.Status.Unresolved() && d.percent(30) {
		time.Sleep(d.between(time.Millisecond, time.Minute))
		_, _ = on.engine.Status(context.Background(), caller, receipt.PaymentID) // What it commits is checked.
	}
}
