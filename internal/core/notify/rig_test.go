package notify_test

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/local/sandbox"
	"github.com/satchel-mcp/satchel/local/test/notifytest"
)

// rig is a service with one account, on a clock that only the test moves.
type rig struct {
	*notify.Service
	t      *testing.T
	actor  account.Actor
	mail   *sandbox.Outbox
	millis atomic.Int64

	mu     sync.Mutex
	pushes []notify.Sent
}

func newRig(t *testing.T, s store.Store) *rig {
	t.Helper()
	guard, err := egress.New([]string{"127.0.0.1"})
	r := &rig{t: t, mail: new(sandbox.Outbox), actor: account.Actor{AccountID: ids.New(account.IDKind, time.Now()), Fresh: true}}
	r.check(err)
	r.millis.Store(time.Now().UnixMilli())
	now := func() time.Time { return time.UnixMilli(r.millis.Load()) }
	r.Service = &notify.Service{
		Store: s, Keys: vault.Generate(), Egress: guard, Mail: r.mail, Limiter: &ratelimit.Limiter{Store: s, Now: now},
		Log: slog.New(slog.DiscardHandler), Now: now, Endpoint: "https://pay.example",
		Observe: func(sent notify.Sent) {
			r.mu.Lock()
			defer r.mu.Unlock()
			if sent.Kind == notify.Device {
				r.pushes = append(r.pushes, sent)
			}
		},
	}
	owner := account.At(r.actor.AccountID)
	owner.Value.ID = r.actor.AccountID
	r.check(store.Save(t.Context(), s, owner.Put()))
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) record() *store.Record[account.Account] {
	r.t.Helper()
	owner, err := account.Load(r.t.Context(), r.Store, r.actor.AccountID)
	r.check(err)
	return owner
}

func (r *rig) owner() *account.Account { return &r.record().Value }

func (r *rig) withMail() *rig {
	owner := r.record()
	owner.Value.Email = "owner@example.com"
	r.check(store.Save(r.t.Context(), r.Store, owner.Put()))
	return r
}

func (r *rig) webhook(events ...notify.Type) (*notifytest.Receiver, notify.NewWebhook) {
	r.t.Helper()
	receiver := notifytest.NewReceiver(r.t)
	made, err := r.AddWebhook(r.t.Context(), r.actor, receiver.URL, events)
	r.check(err)
	return receiver, made
}

func (r *rig) device() *notifytest.Receiver {
	r.t.Helper()
	service := notifytest.NewReceiver(r.t)
	sub, _ := service.Subscribe()
	r.check(r.AddDevice(r.t.Context(), r.actor, "Phone", sub))
	return service
}

func event(t notify.Type) notify.Event {
	return notify.Event{Type: t, Title: "About " + t, Text: "Text.", Path: "/wallet", Data: struct{}{}}
}

// commit adds count copies of e to the outbox.
func (r *rig) commit(count int, e notify.Event) {
	r.t.Helper()
	owner := r.owner()
	for range count {
		if changes := notify.Record(owner, r.Now(), e); changes != nil {
			r.check(store.Save(r.t.Context(), r.Store, changes...))
		}
	}
}

// after moves the clock, and makes one scheduled run.
func (r *rig) after(d time.Duration) {
	r.t.Helper()
	r.millis.Add(d.Milliseconds())
	r.start(r.t.Context()).Wait()
}

func (r *rig) start(ctx context.Context) *notify.Courier {
	r.t.Helper()
	courier := r.NewCourier(ctx, 0)
	r.check(courier.StartDue())
	return courier
}

func (r *rig) channels() []notify.Channel {
	r.t.Helper()
	channels, err := r.Channels(r.t.Context(), r.owner())
	r.check(err)
	return channels
}

// stored returns all of the account's outbox as it is stored.
func (r *rig) stored() []store.Item {
	r.t.Helper()
	page, err := r.Store.Query(r.t.Context(), store.Range{Partition: "outbox#" + r.actor.AccountID, Paging: store.Paging{Limit: store.MaxPageSize}})
	r.check(err)
	return page.Items
}
