package payment

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// A payment keeps its value in the owner's currency, and never waits for it.
// Engine.pay starts to get the price, and each commit of the payment takes it if
// it has come. Until then the payment is due, so the reconciler gets the price
// if this process is frozen first.

// withValue returns a draft with its value now, or waiting for one.
func (a *admission) withValue(p ledger.Payment) ledger.Payment {
	p.Value = price.Money{Currency: a.payer.Account.Value.Currency}
	if rate, ok := a.engine.Prices.Cached(p.Value.Currency); ok {
		p.Value = rate.Value(p.Amount)
	}
	return p
}

// fillValue gives p a value that it waits for, if this process has the price.
// Once today's price is no longer that of the payment's time, p goes without.
func (e *Engine) fillValue(p *ledger.Payment) {
	if !p.AwaitsValue() {
		return
	}
	if e.tooLateToValue(p) {
		p.Value = price.Money{}
	} else if rate, ok := e.Prices.Cached(p.Value.Currency); ok {
		p.Value = rate.Value(p.Amount)
	}
}

func (e *Engine) tooLateToValue(p *ledger.Payment) bool {
	return e.now().Sub(p.ValuedAt()) > price.MaxAge
}

// valueAll is the reconciler's part. A payment that it cannot value stays due.
func (e *Engine) valueAll(ctx context.Context, records []*store.Record[ledger.Payment]) error {
	ctx, cancel := withTimeReserve(ctx, recordingTime, time.Minute)
	defer cancel()
	var workers errgroup.Group
	workers.SetLimit(maxWalletsAtOnce)
	for _, record := range records {
		workers.Go(func() error {
			p := &record.Value
			if !e.tooLateToValue(p) {
				_, _ = e.Prices.Rate(ctx, p.AccountID, p.Value.Currency) // fillValue finds it, if there is one.
			}
			if e.fillValue(p); p.AwaitsValue() || ctx.Err() != nil {
				return nil
			}
			if err := store.Save(ctx, e.Store, record.Put()); !errors.Is(err, store.ErrConflict) {
				return err
			}
			return nil
		})
	}
	return workers.Wait()
}
