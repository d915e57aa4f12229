package simulation_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// buyers are agents that repeat l402_fetch without waiting, and never pass repeatOf.
type buyers struct {
	*sellers
	guard *egress.Guard
	// delivered has the hashes whose content a call returned. The sellers' mutex guards it.
	delivered map[string]bool
}

func (b *buyers) service(on *process) *purchase.Service {
	w := b.world
	return &purchase.Service{
		Store: on, Keys: w.keys, Egress: b.guard, Payments: on.engine, Now: on.engine.Now,
		HandOff: func(_ context.Context, job purchase.Job) {
			job.Release()
			d := w.dice("paid request", job.Delivery)
			if on.crashed.Load() || w.fault(d, 10, "hand-off lost") {
				return
			}
			for range pick(d, 1, 1, 2) {
				delay, worker := d.between(time.Millisecond, 2*time.Second), b.service(w.anyProcess(d))
				w.background.Go(func() {
					time.Sleep(delay)
					// What it fails to store is not delivered, and is judged as that.
					_ = worker.Deliver(context.Background(), purchase.Job{AccountID: job.AccountID, Delivery: job.Delivery, ID: job.ID})
				})
			}
		},
	}
}

func (b *buyers) fetch(d dice, o *owner, kind string) {
	on, c := b.world.anyProcess(d), &call{}
	ctx, hangUp := c.begin()
	defer hangUp()
	caller := o.authenticate(ctx, on, 0)
	if caller == nil {
		return
	}
	c.connectionID = caller.ConnectionID
	item := fmt.Sprint(o.id, kind, d.IntN(2))
	result, err := b.service(on).Fetch(ctx, caller, purchase.Request{URL: "https://" + kind + ".test/?item=" + item, MaxSats: 100})
	switch {
	case result.Body != "":
		b.world.oracle.count("delivered by a seller that is " + kind)
		b.mu.Lock()
		b.delivered[result.Body] = true
		b.mu.Unlock()
	case result.Pending:
		b.world.oracle.count("on its way")
	case fault.Is(err, fault.PossibleDuplicate) && result.Payment != nil:
		b.world.oracle.count("paid and refused")
	}
}

// audit sets the wallets' debits against what was delivered. An order may have
// one debit that was not, and a lasting seller is paid no more once it has
// delivered. Attempts that were FAILED before they paid are left out, since a retry
// may follow those.
func (b *buyers) audit() {
	o := b.world.oracle
	for _, attempts := range o.byAccount {
		undelivered, bought := map[string]*attempt{}, map[string]*attempt{}
		for _, a := range attempts {
			wasFailed := slices.ContainsFunc(a.history, func(e event) bool { return strings.HasPrefix(e.what, "stored as FAILED") })
			sold := b.byHash[a.Hash]
			if !o.debited(a) || wasFailed {
				continue
			}
			o.counts["purchase debited"]++
			if earlier := undelivered[sold.item]; earlier != nil {
				o.broken(paidOnce, "%s was debited although %s was never delivered", a, earlier)
			}
			if earlier := bought[sold.item+sold.host]; earlier != nil && strings.HasPrefix(sold.host, "lasting") {
				o.broken(paidOnce, "%s was debited although the credential of %s lasts", a, earlier)
			}
			if bought[sold.item+sold.host] = a; !b.delivered[a.Hash] {
				undelivered[sold.item] = a
			}
		}
	}
}

func TestWhatIsPaidForIsBoughtOnce(t *testing.T) {
	total := counts{}
	for seed := range uint64(max(12, *payments/100)) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, *firstSeed+seed)
			guard, err := egress.New(nil)
			w.must(err)
			b := &buyers{&sellers{world: w, byHash: map[string]*sale{}}, guard, map[string]bool{}}
			guard.Client().Transport = b.sellers

			w.faultsOn.Store(true)
			end := time.Now().Add(6 * time.Minute)
			actors := w.reconcileUntil(end, time.Minute)
			for _, o := range w.owners {
				actors.Go(func() {
					var calls sync.WaitGroup
					defer calls.Wait()
					for time.Now().Before(end) {
						d := w.dice("buyer", o.id)
						kind := pick(d, sellerKinds...)
						for range pick(d, 1, 1, 3) {
							time.Sleep(d.between(time.Millisecond, 300*time.Millisecond))
							own := w.dice("purchase", o.id)
							calls.Go(func() { b.fetch(own, o, kind) })
						}
						time.Sleep(d.between(time.Millisecond, 20*time.Second))
					}
				})
			}
			actors.Wait()
			w.faultsOn.Store(false)
			w.background.Wait()
			w.reconcileUntil(time.Now().Add(4*time.Hour), 45*time.Minute).Wait()
			b.audit()
			w.oracle.audit()
			w.background.Wait()
			for event, count := range w.oracle.counts {
				total[event] += count
			}
		})
	}
	for _, event := range []string{
		"purchase debited", "on its way", "paid and refused", "seller breaks off", "delivered by a seller that is single-use",
		"delivered by a seller that is lasting", "delivered by a seller that is slow", "delivered by a seller that is redirecting",
	} {
		if t.Logf("%6d %s", total[event], event); total[event] == 0 {
			t.Errorf("no seed met %q", event)
		}
	}
}
