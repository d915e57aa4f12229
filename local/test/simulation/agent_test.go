package simulation_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// task is something that agents try to pay for, and try again.
type task struct {
	// tool is how to pay.
	tool tool
	// to is an invoice, a lightning address or an own wallet.
	to, comment string
	amountSats  int64
	// dollars, if set, is sent in place of amountSats.
	dollars       string
	walletID      string
	key, repeatOf string
	// wait comes before the first call.
	wait time.Duration
}

func (t task) options() payment.Options {
	return payment.Options{WalletID: t.walletID, RepeatOf: t.repeatOf}
}

// tool makes the calls that pay for a task.
type tool func(context.Context, *process, *access.Caller, task) (payment.Receipt, error)

func payInvoice(ctx context.Context, on *process, caller *access.Caller, t task) (payment.Receipt, error) {
	return on.engine.PayInvoice(ctx, caller, payment.InvoiceRequest{Bolt11: t.to, Options: t.options()})
}

func send(ctx context.Context, on *process, caller *access.Caller, t task) (payment.Receipt, error) {
	request := payment.SendRequest{To: t.to, IdempotencyKey: t.key, AmountSats: t.amountSats, Comment: t.comment, Options: t.options(), Yes: true}
	if t.dollars != "" {
		request.AmountSats, request.Fiat = 0, price.Asked{Amount: t.dollars, Currency: "USD"}
	}
	return on.engine.Send(ctx, caller, request)
}

// fetchAndPay gets an invoice from an address through Satchel, and pays that.
func fetchAndPay(ctx context.Context, on *process, caller *access.Caller, t task) (payment.Receipt, error) {
	target, err := lnurl.Parse(t.to)
	on.world.must(err)
	minted, err := on.Invoice(ctx, target, msat.Amount(t.amountSats)*msat.Sat, t.comment)
	if err == nil {
		err = on.engine.RememberSource(ctx, caller, payment.FetchedInvoice{Address: t.to, Bolt11: minted.Invoice.Text, VerifyURL: minted.VerifyURL, Comment: t.comment})
	}
	if err != nil {
		return payment.Receipt{}, err
	}
	t.to = minted.Invoice.Text
	return payInvoice(ctx, on, caller, t)
}

// shopUntil is an impatient agent. It does not wait for answers, repeats itself
// and the account's other agents, and pays no heed to "do not retry".
func (o *owner) shopUntil(end time.Time, agent int) {
	var calls sync.WaitGroup
	defer calls.Wait()
	for time.Now().Before(end) {
		d := o.world.dice("agent", o.id, fmt.Sprint(agent))
		time.Sleep(d.between(time.Millisecond, pick(d, 50*time.Millisecond, 2*time.Second, 30*time.Second)))
		t := o.chooseTask(d)
		calls.Go(func() { o.work(d, agent, t) })
	}
}

func (o *owner) chooseTask(d dice) task {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.tasks) > 0 && d.percent(o.world.oldTask) {
		return o.varied(d, pick(d, o.tasks[max(0, len(o.tasks)-pick(d, 5, 5, 20, len(o.tasks))):]...))
	}
	t := task{tool: send, amountSats: 1 + d.Int64N(pick[int64](d, 90, 90, 90, 400)), walletID: pick(d, o.walletIDs...), key: fmt.Sprint("key", len(o.tasks))}
	switch roll := d.IntN(100); {
	case roll < 20:
		t = task{tool: payInvoice, to: o.world.merchantInvoice(d, msat.Amount(t.amountSats)*msat.Sat), walletID: t.walletID}
		if d.percent(25) {
			t.wait = d.between(time.Millisecond, 30*time.Second)
			o.payFromOwnApp(d, t)
		}
	case roll < 28:
		t.to = pick(d, slices.DeleteFunc(slices.Clone(o.walletIDs), func(id string) bool { return id == t.walletID })...)
	default:
		t.to, t.comment = fmt.Sprint("shop", d.IntN(60), "@example.com"), pick(d, "", "", "thanks")
		if roll >= 85 {
			t.dollars = fmt.Sprintf("%d.%02d", t.amountSats/100, t.amountSats%100)
		}
	}
	o.tasks = append(o.tasks, t)
	return t
}

// varied is a task as a model retries it: as it was, or with a new key, another
// wallet or another tool.
func (o *owner) varied(d dice, t task) task {
	if t.key != "" && d.percent(35) {
		t.key = fmt.Sprint("retry", d.Uint64())
	} else if t.key != "" && d.percent(35) && !slices.Contains(o.walletIDs, t.to) {
		t.tool, t.key, t.dollars = fetchAndPay, "", ""
	}
	if d.percent(15) {
		t.walletID = pick(d, o.walletIDs...)
	}
	return t
}

// work makes a call. After it, the agent may check on the payment, retry at
// once or soon, or pay the same again on purpose.
func (o *owner) work(d dice, agent int, t task) {
	time.Sleep(t.wait)
	for range o.world.callsPerTask {
		receipt := o.call(d, agent, t)
		if receipt.Status == ledger.Unknown {
			o.rememberForRetry(receipt.PaymentID, agent, t)
		}
		time.Sleep(d.between(time.Millisecond, pick(d, time.Second, time.Minute, 3*time.Minute)))
		switch {
		case receipt.Status == ledger.Succeeded && t.key != "" && d.percent(8):
			t.key, t.repeatOf = fmt.Sprint("repeat", d.Uint64()), receipt.PaymentID
		case receipt.Status == ledger.Failed && d.percent(o.world.retryOfFailed), receipt.Status == ledger.Unknown && d.percent(25):
			t = o.varied(d, t)
		case receipt.PaymentID != "" && receipt.Status != ledger.Succeeded && d.percent(30):
			on := o.world.anyProcess(d)
			ctx, cancel := context.WithTimeout(context.Background(), callTime)
			if caller := o.authenticate(ctx, on, agent); caller != nil {
				_, _ = on.engine.Status(ctx, caller, receipt.PaymentID) // What it commits is checked.
			}
			cancel()
			return
		default:
			return
		}
	}
}

func (o *owner) rememberForRetry(paymentID string, agent int, t task) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.retries[paymentID] = func(d dice) {
		again := o.varied(d, t)
		if d.percent(50) {
			again.walletID = pick(d, o.walletIDs...)
		}
		o.call(d, agent, again)
	}
}

func (o *owner) call(d dice, agent int, t task) payment.Receipt {
	w, on := o.world, o.world.anyProcess(d)
	c := &call{key: t.key, repeatOf: t.repeatOf, dollars: t.dollars}
	ctx, hangUp := c.begin()
	defer hangUp()
	if w.fault(d, 5, "caller hangs up") {
		defer time.AfterFunc(d.between(time.Millisecond, time.Second), hangUp).Stop()
	}
	caller := o.authenticate(ctx, on, agent)
	if caller == nil {
		return payment.Receipt{}
	}
	c.connectionID = caller.ConnectionID
	receipt, err := t.tool(ctx, on, caller, t)
	if on.crashed.Load() {
		return payment.Receipt{}
	}
	w.oracle.answered(c, receipt, err)
	return receipt
}

// authenticate reads an agent's account and connection, as each request does.
// It is nil if that fails or the connection has ended.
func (o *owner) authenticate(ctx context.Context, on *process, agent int) *access.Caller {
	connectionID := o.connectionOf(agent)
	caller := &access.Caller{
		Actor: account.Actor{AccountID: o.id, ConnectionID: connectionID}, Via: access.OAuth,
		Account: *account.At(o.id), Connection: *connection.At(o.id, connectionID),
	}
	if store.Load(ctx, on, &caller.Account, &caller.Connection) != nil || !caller.Connection.Value.EndedAt.IsZero() {
		return nil
	}
	return caller
}
