package invoice

import (
	"context"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// maxListenedWallets bounds the open sockets. Other wallets are only polled.
	maxListenedWallets = 50
	// listenTime outlasts the pause between two polls, each of which renews it.
	listenTime = 2 * stalePause
)

// Listener hears the notifications of wallets that have payable invoices.
type Listener struct {
	service *Service
	ctx     context.Context
	workers sync.WaitGroup

	mu sync.Mutex
	// ends has the timer that ends each listening, by sealed connection string.
	ends map[string]*time.Timer
}

// StartListening sets s.Listener, for a process that keeps running. stop ends it and waits.
func (s *Service) StartListening() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	l := &Listener{service: s, ctx: ctx, ends: map[string]*time.Timer{}}
	s.Listener = l
	return func() {
		l.mu.Lock()
		cancel()
		l.mu.Unlock()
		l.workers.Wait()
	}
}

// listen starts or prolongs listening to a wallet, if an invoice that expires then can be paid.
func (l *Listener) listen(accountID string, w account.Wallet, expiresAt time.Time) {
	if l == nil || !l.service.Now().Before(expiresAt) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	key := string(w.Sealed)
	if end := l.ends[key]; end != nil {
		end.Reset(listenTime)
		return
	}
	if len(l.ends) == maxListenedWallets || l.ctx.Err() != nil {
		return
	}
	remote, err := l.service.Wallets.Open(accountID, w)
	if err != nil {
		return // The poll reports it.
	}
	ctx, cancel := context.WithCancel(l.ctx)
	l.ends[key] = time.AfterFunc(listenTime, cancel)
	hints := remote.PaidHints(ctx)
	l.workers.Go(func() {
		for ctx.Err() == nil {
			select {
			case hash := <-hints:
				if err := l.service.followHint(ctx, accountID, w.ID, hash); fault.Is(err, fault.Internal) && ctx.Err() == nil {
					l.service.Log.ErrorContext(ctx, "a wallet's notification was not followed up", "walletId", w.ID, "error", err)
				}
			case <-ctx.Done():
			}
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.ends[key].Stop()
		delete(l.ends, key)
	})
}

// followHint looks up the invoice that a notification names, if it is still watched.
func (s *Service) followHint(ctx context.Context, accountID, walletID, paymentHash string) error {
	paymentHash, valid := bolt11.CleanHash(paymentHash)
	if !valid {
		return nil
	}
	record, owner := recordAt(accountID, paymentHash), account.At(accountID)
	if err := store.Load(ctx, s.Store, record, owner); err != nil || record.Value.WalletID != walletID || record.Value.final() {
		return err
	}
	from, err := s.open(&owner.Value, walletID, wallet.Watcher)
	if err != nil {
		return err
	}
	return from.check(ctx, record)
}
