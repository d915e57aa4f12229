package simulation_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// process is one run of an instance. Once it has crashed, its goroutines run on
// but reach nothing, and their answers go nowhere.
type process struct {
	world    *world
	instance int
	engine   *payment.Engine
	crashed  atomic.Bool
}

var errUnreachable = errors.New("simulated failure")

func (w *world) startProcess(instance int) {
	p := &process{world: w, instance: instance}
	d := w.dice("start", fmt.Sprint(instance))
	skew := pick(d, 0, d.between(-2*time.Second, 2*time.Second), d.between(-time.Minute, time.Minute))
	p.engine = &payment.Engine{
		Store: p, Keys: w.keys, Wallets: p, SignIns: p, LNURL: p, Prices: p.prices(), Log: slog.New(slog.DiscardHandler),
		Now:         func() time.Time { return time.Now().Add(skew) },
		PaymentWait: 25 * time.Second, ReconcileEvery: time.Minute, HandOff: p.handOff,
		Limiter: &ratelimit.Limiter{Store: p, Now: time.Now},
	}
	w.processes[instance].Store(p)
}

func (p *process) mayCrash(d dice, when string) {
	if p.world.fault(d, 0.4, "crash "+when) && !p.crashed.Swap(true) {
		p.world.startProcess(p.instance)
	}
}

// travel is the time that a message takes, now and then a long one.
func (p *process) travel(ctx context.Context, d dice) error {
	delay := d.between(time.Millisecond, 20*time.Millisecond)
	if p.world.fault(d, 1, "stall") {
		delay = d.between(time.Second, 8*time.Second)
	}
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.crashed.Load() {
		return errUnreachable
	}
	return nil
}

// label names a record by the part of its key that does not vary between runs:
// a payment by the time in its ID, and any other by its kind.
func label(key store.Key) string {
	if strings.HasPrefix(key.Sort, "payment#") {
		return key.Partition + key.Sort[:len("payment#pay_")+10]
	}
	kind, _, _ := strings.Cut(key.Sort, "#")
	return key.Partition + kind
}

// read makes a read that can fail, and whose result ages on its way back.
func read[T any](ctx context.Context, p *process, name string, do func() (T, error)) (result T, err error) {
	d := p.world.dice("read", name)
	if err := p.travel(ctx, d); err != nil {
		return result, err
	}
	if p.world.fault(d, 1, "read fails") {
		return result, errUnreachable
	}
	result, err = do()
	return result, errors.Join(err, p.travel(ctx, d))
}

func (p *process) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	// As in DynamoDB, a batch is not a snapshot: each item is read early or late.
	d := p.world.dice("batch", label(keys[0]))
	early, err := p.world.store.Get(ctx, keys...)
	if err != nil {
		return nil, err
	}
	return read(ctx, p, label(keys[0]), func() ([]store.Item, error) {
		items, err := p.world.store.Get(ctx, keys...)
		for i := range items {
			items[i] = pick(d, early[i], items[i])
		}
		return items, err
	})
}

func (p *process) Query(ctx context.Context, r store.Range) (store.Page[store.Item], error) {
	return read(ctx, p, r.Partition, func() (store.Page[store.Item], error) { return p.world.store.Query(ctx, r) })
}

func (p *process) Listed(ctx context.Context, r store.ListRange) (store.Page[store.Key], error) {
	return read(ctx, p, r.List, func() (store.Page[store.Key], error) { return p.world.store.Listed(ctx, r) })
}

func (p *process) Add(ctx context.Context, key store.Key, n int64, expiresAt time.Time) (int64, error) {
	return p.world.store.Add(ctx, key, n, expiresAt)
}

func (p *process) Commit(ctx context.Context, writes ...store.Write) error {
	w := p.world
	d := w.dice("commit", label(writes[0].Item.Key))
	if err := p.travel(ctx, d); err != nil {
		return err
	}
	switch p.mayCrash(d, "before commit"); {
	case p.crashed.Load():
		return errUnreachable
	case w.fault(d, 3, "injected conflict"):
		return store.ErrConflict
	case w.fault(d, 1, "commit fails"):
		return errUnreachable
	case w.fault(d, 1, "commit lands late"):
		delay := d.between(time.Millisecond, pick(d, 100*time.Millisecond, 40*time.Second))
		w.background.Go(func() {
			time.Sleep(delay)
			_ = w.oracle.commit(callIn(ctx), writes) // Nobody is left to hear.
		})
		return errUnreachable
	}
	err := w.oracle.commit(callIn(ctx), writes)
	p.mayCrash(d, "after commit")
	if lost := p.travel(ctx, d); lost != nil || w.fault(d, 2, "commit's answer lost") {
		return errUnreachable
	}
	return err
}

// handOff is an asynchronous invoke, which can be lost or repeated.
func (p *process) handOff(_ context.Context, ref payment.Ref) {
	w := p.world
	d := w.dice("hand-off")
	if p.crashed.Load() || w.fault(d, 10, "hand-off lost") {
		return
	}
	for range pick(d, 1, 1, 2) {
		delay, listener := d.between(time.Millisecond, 2*time.Second), w.anyProcess(d)
		w.background.Go(func() {
			time.Sleep(delay)
			_ = listener.engine.Listen(context.Background(), ref) // The reconciler makes up for it.
		})
	}
}

// Confirm takes every proof: what an approval may do is under test, not who gives it.
func (p *process) Confirm(context.Context, string, string, signin.Proof) error { return nil }
