package wallet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	troubledList = "wallets-troubled"
	// A wallet with a problem is asked again after as long as the problem has lasted, within these bounds.
	firstHealthCheck   = 2 * time.Minute
	longestHealthCheck = 6 * time.Hour
	healthCheckTime    = 25 * time.Second
	healthChecksAtOnce = 32
	storeAnswerEvery   = time.Minute
)

// Health says whether a wallet answers. A wallet may have no record.
type Health struct {
	AccountID string `json:"account"`
	WalletID  string `json:"wallet"`
	// Problem is a sentence, or empty while the wallet answers.
	Problem string `json:"problem,omitempty"`
	// Status says which problem it is.
	Status Status `json:"status,omitempty"`
	// Since is when the problem began or ended.
	Since time.Time `json:"since"`
	// AnsweredAt is the latest answer on record. It may be zero.
	AnsweredAt time.Time `json:"answeredAt,omitzero"`
	// Confirmed means that a later check met the problem too, and the owner was told.
	Confirmed bool      `json:"confirmed,omitempty"`
	CheckAt   time.Time `json:"checkAt,omitzero"`
}

// HealthAt returns a wallet's record, not yet loaded.
func HealthAt(accountID, walletID string) *store.Record[Health] {
	return store.At[Health](store.Key{Partition: account.Partition(accountID), Sort: "health#" + walletID})
}

// Listing keeps a wallet on the reconciler's list while it has a problem.
func (h *Health) Listing() store.Listing {
	if h.Problem == "" {
		return store.Listing{}
	}
	return store.Listing{List: troubledList, At: h.CheckAt}
}

// learn takes in a sighting, and reports whether that is worth storing.
func (h *Health) learn(seen sighting) bool {
	news := seen.answeredAt.Sub(h.AnsweredAt) >= storeAnswerEvery
	stale := seen.at.Before(later(h.Since, h.AnsweredAt))
	h.AnsweredAt = later(h.AnsweredAt, seen.answeredAt)
	if stale || seen.status == cmp.Or(h.Status, Active) || seen.forbidden && h.Status == ConnectionExpired {
		return news
	}
	if h.Problem == "" || seen.problem == "" {
		h.Since, h.Confirmed, h.CheckAt = seen.at, false, seen.at.Add(firstHealthCheck)
	}
	h.Status, h.Problem = seen.status, seen.problem
	return true
}

// CheckHealth asks the wallets that have a problem and are due. One that fails
// again is unreachable, and its owner is told once.
func (s *Service) CheckHealth(ctx context.Context) error {
	due, listErr := store.Listed[Health](ctx, s.Store, store.ListRange{List: troubledList, Until: s.Now(), Paging: store.Paging{Limit: healthChecksAtOnce}})
	var checks errgroup.Group
	for _, record := range due.Items {
		checks.Go(func() error {
			if err := s.checkHealth(ctx, record); !errors.Is(err, store.ErrConflict) {
				return err
			}
			return nil // Someone else has newer word.
		})
	}
	if err := errors.Join(listErr, checks.Wait()); ctx.Err() == nil {
		return err
	}
	return nil
}

func (s *Service) checkHealth(ctx context.Context, record *store.Record[Health]) error {
	h, now := &record.Value, s.Now().UTC()
	if h.Problem == "" || h.CheckAt.After(now) {
		return nil // The list lags.
	}
	owner, err := account.Load(ctx, s.Store, h.AccountID)
	if err != nil {
		return err
	}
	w := owner.Value.Wallet(h.WalletID)
	if w == nil || w.Removed() {
		return store.Save(ctx, s.Store, record.Delete())
	}
	// Putting off the next check first makes an overlapping run skip this one.
	h.CheckAt = now.Add(min(max(firstHealthCheck, now.Sub(h.Since)), longestHealthCheck))
	if err := store.Save(ctx, s.Store, record.Put()); err != nil {
		return err
	}
	remote, err := s.openUnmonitored(h.AccountID, *w)
	if err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(ctx, healthCheckTime)
	defer cancel()
	_, err = remote.Balance(asking)
	news := h.learn(sightingOf(err, s.Now()))
	switch {
	case h.Problem != "" && !h.Confirmed:
		h.Confirmed = true
		return store.Save(ctx, s.Store, append(notify.Record(&owner.Value, now, unreachable(w, h)), record.Put())...)
	case news:
		return store.Save(ctx, s.Store, record.Put())
	default:
		return nil
	}
}

func unreachable(w *account.Wallet, h *Health) notify.Event {
	title := "A wallet does not answer"
	if h.Status != Unreachable {
		title = "A wallet's connection has ended"
	}
	return notify.Event{
		Type: notify.WalletUnreachable, Title: title, Path: "/wallet/wallets/" + w.ID,
		Text: fmt.Sprintf("Satchel cannot reach %s, so apps cannot use it.", notify.Quote(w.Name)),
		Data: struct {
			WalletID   string    `json:"walletId"`
			WalletName string    `json:"walletName"`
			Problem    string    `json:"problem"`
			Since      time.Time `json:"since"`
		}{w.ID, w.Name, h.Problem, h.Since},
	}
}
