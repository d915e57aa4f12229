package wallet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	maxMonitored = 2000
	// A process looks at the record of a failing wallet this often, in case another has cleared it.
	noteProblemEvery = time.Minute
	noteTime         = time.Second
)

// Monitor keeps each wallet's Health from the calls that are made anyway. For
// them it reaches the store only when a problem begins or ends, and never keeps
// the call waiting. Other answers are stored when someone asks for the health.
type Monitor struct {
	Store store.Store
	Log   *slog.Logger
	Now   func() time.Time

	noting sync.WaitGroup
	mu     sync.Mutex
	seen   *simplelru.LRU[string, sighting]
}

// Wait returns once all that was seen is stored. Call it before the process stops or is frozen.
func (m *Monitor) Wait() { m.noting.Wait() }

// saw takes the error, or nil, of a call that has just ended.
func (m *Monitor) saw(ctx context.Context, accountID, walletID string, err error) {
	if errors.Is(ctx.Err(), context.Canceled) {
		return // The caller hung up, which says nothing of the wallet.
	}
	now := sightingOf(err, m.Now())
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seen == nil {
		m.seen, _ = simplelru.NewLRU[string, sighting](maxMonitored, nil) // Fails only for a size below one.
	}
	last, _ := m.seen.Get(walletID)
	if now.status != Active && now.status == last.status && now.at.Sub(last.at) < noteProblemEvery {
		return
	}
	now.answeredAt = later(now.answeredAt, last.answeredAt)
	if m.seen.Add(walletID, now); now.problem != "" || last.problem != "" {
		m.note(ctx, accountID, walletID, now)
	}
}

func (m *Monitor) latest(walletID string) (seen sighting, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.seen == nil {
		return seen, false
	}
	return m.seen.Peek(walletID)
}

// newest adds what this process has seen to a stored Health, and stores it if it is news.
func (m *Monitor) newest(ctx context.Context, accountID, walletID string, health Health) Health {
	if seen, ok := m.latest(walletID); ok && health.learn(seen) {
		m.note(ctx, accountID, walletID, seen)
	}
	return health
}

func (m *Monitor) storeLatest(ctx context.Context, accountID, walletID string) {
	if seen, ok := m.latest(walletID); ok {
		m.note(ctx, accountID, walletID, seen)
	}
}

// note stores a sighting in the background.
func (m *Monitor) note(ctx context.Context, accountID, walletID string, seen sighting) {
	m.noting.Go(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), noteTime)
		defer cancel()
		err := store.Retry(ctx, func() error {
			record := HealthAt(accountID, walletID)
			if err := store.Load(ctx, m.Store, record); err != nil || !record.Value.learn(seen) {
				return err
			}
			record.Value.AccountID, record.Value.WalletID = accountID, walletID
			return store.Save(ctx, m.Store, record.Put())
		})
		if err != nil {
			m.Log.WarnContext(ctx, "a wallet's health was not recorded", "walletId", walletID, "error", err)
		}
	})
}
