package payment

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	maxDuePerRun = 5000
	// Each wallet gets one request at a time, so a dead one takes one worker.
	maxWalletsAtOnce = 32
	// checkTime bounds the reconciler's lookups of one payment.
	checkTime = 20 * time.Second
	// overdueAfter is when an UNKNOWN payment deserves an operator's attention.
	overdueAfter = time.Hour
)

// Report counts what one run of the reconciler did.
type Report struct {
	// Due is how many payments it found, and Checked how many it got to.
	Due, Checked int
	// Resolved counts those that became SUCCEEDED or FAILED.
	Resolved int
	// Overdue counts those still UNKNOWN after an hour. Each is checked, and so
	// counted, at least hourly.
	Overdue int
}

// Reconcile checks the payments that are due, oldest first. It never sends one.
// Runs may overlap. It stops in time for ctx's deadline, with the rest still due.
func (e *Engine) Reconcile(ctx context.Context) (Report, error) {
	queues, unvalued, listErr := e.dueByWallet(ctx)
	r := &run{engine: e}
	var workers errgroup.Group
	workers.SetLimit(maxWalletsAtOnce)
	for _, queue := range queues {
		r.report.Due += len(queue)
		workers.Go(func() error { return r.checkWallet(ctx, queue) })
	}
	err := workers.Wait()
	return r.report, errors.Join(listErr, err, e.valueAll(ctx, unvalued))
}

// dueByWallet also returns the payments that await their value.
func (e *Engine) dueByWallet(ctx context.Context) (queues [][]*store.Record[ledger.Payment], unvalued []*store.Record[ledger.Payment], failure error) {
	now := e.now()
	due := store.ListRange{List: ledger.DueList, Until: now, Paging: store.Paging{Limit: store.MaxPageSize}}
	queueOf := map[string]int{}
	for range maxDuePerRun / store.MaxPageSize {
		page, err := store.Listed[ledger.Payment](ctx, e.Store, due)
		failure = errors.Join(failure, err) // One unreadable record must not hide the rest.
		for _, record := range page.Items {
			p := &record.Value
			if p.AwaitsValue() {
				unvalued = append(unvalued, record)
			}
			if p.CheckAt.IsZero() || p.CheckAt.After(now) {
				continue // The list lags.
			}
			if _, seen := queueOf[p.WalletID]; !seen {
				queueOf[p.WalletID] = len(queues)
				queues = append(queues, nil)
			}
			queues[queueOf[p.WalletID]] = append(queues[queueOf[p.WalletID]], record)
		}
		if due.Cursor = page.Next; due.Cursor == "" {
			break
		}
	}
	return queues, unvalued, failure
}

// run is one call of Reconcile.
type run struct {
	engine *Engine
	mu     sync.Mutex
	report Report
}

func (r *run) checkWallet(ctx context.Context, queue []*store.Record[ledger.Payment]) error {
	e, first := r.engine, &queue[0].Value
	if outOfTime(ctx) {
		return nil
	}
	owner := account.At(first.AccountID)
	if err := store.Load(ctx, e.Store, owner); err != nil {
		return err
	}
	// Without its wallet a payment can still lapse, or be vouched for by its payee.
	remote, openErr := e.openWalletOf(&owner.Value, first)

	// Those whose outcome is open come first, in case the wallet stops answering.
	slices.SortStableFunc(queue, func(a, b *store.Record[ledger.Payment]) int { return cmp.Compare(urgency(&b.Value), urgency(&a.Value)) })
	for _, record := range queue {
		if outOfTime(ctx) {
			break
		}
		// Putting off the next check first makes an overlapping run skip this one.
		record.Value.CheckAt = record.Value.NextCheck(e.now(), e.ReconcileEvery)
		if err := store.Save(ctx, e.Store, record.Put()); errors.Is(err, store.ErrConflict) {
			continue
		} else if err != nil {
			return err
		}
		after, report, err := e.check(ctx, &owner.Value, remote, &record.Value, checkTime)
		if err != nil {
			return err
		}
		r.count(&record.Value, after)
		if report.Throttled {
			break // The rest stay due, and so come first in the next run.
		}
		if report.Silent {
			remote = nil
		}
	}
	return openErr
}

func urgency(p *ledger.Payment) int {
	if p.Status.Unresolved() {
		return 1
	}
	return 0
}

func outOfTime(ctx context.Context) bool {
	return ctx.Err() != nil || time.Until(deadlineOf(ctx)) < minTimeToStart
}

func (r *run) count(before, after *ledger.Payment) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Checked++
	if after.Status != before.Status && !after.Status.Unresolved() {
		r.report.Resolved++
	}
	if after.Status == ledger.Unknown && r.engine.now().Sub(after.StartedAt) > overdueAfter {
		r.report.Overdue++
	}
}
