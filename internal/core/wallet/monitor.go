package wallet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	maxMonitored = 2000
	// A process looks at the record of a failing wallet this often, in case another has cleared it.
	noteProblemEvery = time.Minute
	noteTime         = time.Second
)

// Monitor keeps each wallet's Health from the calls that are made anyway. It
// reaches the store only when a wallet stops or starts answering, and never
// keeps the call waiting.
type Monitor struct {
	Store store.Store
	Log   *slog.Logger
	Now   func() time.Time

	noting sync.WaitGroup
	mu     sync.Mutex
	seen   *simplelru.LRU[string, sighting]
}

// sighting is what this process last saw of a wallet. failedAt is zero if it answered.
type sighting struct{ answeredAt, failedAt time.Time }

// Wait returns once all that was seen is stored. Call it before the process stops or is frozen.
func (m *Monitor) Wait() { m.noting.Wait() }

func (m *Monitor) saw(ctx context.Context, accountID, walletID, problem string) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return // The caller hung up, which says nothing of the wallet.
	}
	now := m.Now().UTC()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seen == nil {
		m.seen, _ = simplelru.NewLRU[string, sighting](maxMonitored, nil) // Fails only for a size below one.
	}
	last, _ := m.seen.Get(walletID)
	health := Health{AccountID: accountID, WalletID: walletID, Problem: problem, Since: now, AnsweredAt: now}
	switch {
	case problem == "":
		if m.seen.Add(walletID, sighting{answeredAt: now}); last.failedAt.IsZero() {
			return
		}
	case now.Sub(last.failedAt) < noteProblemEvery:
		return
	default:
		m.seen.Add(walletID, sighting{answeredAt: last.answeredAt, failedAt: now})
		health.AnsweredAt, health.CheckAt = last.answeredAt, now.Add(firstHealthCheck)
	}
	m.noting.Go(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteTime)
		defer cancel()
		if err := m.note(ctx, health); err != nil {
			m.Log.WarnContext(ctx, "a wallet's health was not recorded", "walletId", walletID, "error", err)
		}
	})
}

func (m *Monitor) note(ctx context.Context, health Health) error {
	return store.Retry(ctx, func() error {
		record := HealthAt(health.AccountID, health.WalletID)
		err := store.Load(ctx, m.Store, record)
		stored := record.Value
		if err != nil || (stored.Problem == "") == (health.Problem == "") || stored.Since.After(health.Since) {
			return err
		}
		if record.Value = health; stored.AnsweredAt.After(health.AnsweredAt) {
			record.Value.AnsweredAt = stored.AnsweredAt
		}
		return store.Save(ctx, m.Store, record.Put())
	})
}

// monitored is a Remote that tells a Monitor whether the wallet answers.
type monitored struct {
	Remote
	monitor             *Monitor
	accountID, walletID string
}

func (r monitored) saw(ctx context.Context, problem string) {
	r.monitor.saw(ctx, r.accountID, r.walletID, problem)
}

func (r monitored) Balance(ctx context.Context) (msat.Amount, error) {
	balance, err := r.Remote.Balance(ctx)
	r.saw(ctx, problemOf(err))
	return balance, err
}

func (r monitored) MakeInvoice(ctx context.Context, request InvoiceRequest) (string, error) {
	invoice, err := r.Remote.MakeInvoice(ctx, request)
	r.saw(ctx, problemOf(err))
	return invoice, err
}

func (r monitored) FindPayment(ctx context.Context, query PaymentQuery) PaymentReport {
	report := r.Remote.FindPayment(ctx, query)
	if report.Silent {
		r.saw(ctx, "The wallet did not answer.")
	} else if report.Answered {
		r.saw(ctx, "")
	}
	return report
}

// PreparePayment reaches only the relay, so its success says nothing of the wallet.
func (r monitored) PreparePayment(ctx context.Context, request PaymentRequest) (PreparedPayment, error) {
	prepared, err := r.Remote.PreparePayment(ctx, request)
	if err != nil {
		r.saw(ctx, problemOf(err))
	}
	return prepared, err
}
