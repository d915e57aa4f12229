package invoice

import (
	"context"
	"errors"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// rereadEvery is how soon a waiting caller sees what another process has stored.
	rereadEvery = 500 * time.Millisecond
	// askEvery is how often a wallet is asked for all its waiting callers together.
	askEvery = 5 * time.Second
	// requestsPerRefresh bounds a sweep that a caller waits for.
	requestsPerRefresh = 4
)

// hints is nil for a caller who does not wait.
func (s source) hints(waiting context.Context) <-chan string {
	if waiting.Err() != nil {
		return nil
	}
	return s.remote.PaidHints(waiting)
}

// await keeps record current until it is paid or expired, or ctx ends. It is
// given the error of the latest check, and returns that of the latest.
func (s source) await(ctx context.Context, record *store.Record[stored], hints <-chan string, checkErr error) error {
	reread := time.NewTicker(rereadEvery)
	defer reread.Stop()
	askAt, askedAfterExpiry := s.Now().Add(askEvery), false
	for {
		if status := record.Value.status(s.Now()); status == Paid || status == Expired {
			return checkErr
		}
		hinted := false
		select {
		case hash := <-hints:
			hinted = hash == record.Value.PaymentHash
		case <-reread.C:
		case <-ctx.Done():
			return checkErr
		}
		current := *record
		err := store.Load(ctx, s.Store, &current)
		switch justExpired := !askedAfterExpiry && !s.Now().Before(record.Value.ExpiresAt); {
		case err != nil:
		case !current.Exists():
			return checkErr
		case current.Value.paid():
		case hinted || justExpired:
			askedAfterExpiry = askedAfterExpiry || justExpired
			err = s.check(ctx, &current)
		case !s.Now().Before(askAt):
			askAt = s.Now().Add(askEvery)
			if err = s.sweepForWaiters(ctx); errors.Is(err, errNotDue) {
				err = checkErr
			}
			if loadErr := store.Load(ctx, s.Store, &current); loadErr != nil {
				err = loadErr
			}
		default:
			err = checkErr
		}
		if current.Exists() {
			*record = current
		}
		if ctx.Err() != nil {
			return checkErr
		}
		if checkErr = err; fault.Is(err, fault.Internal) {
			return err
		}
	}
}

var errNotDue = errors.New("another caller has just asked the wallet")

func (s source) sweepForWaiters(ctx context.Context) error {
	record := watchAt(s.owner.ID, s.walletID)
	if err := store.Load(ctx, s.Store, record); err != nil {
		return err
	}
	if !record.Exists() || s.Now().Sub(record.Value.SweptAt) < askEvery-rereadEvery {
		return errNotDue
	}
	record.Value.SweptAt = s.now()
	if err := store.Save(ctx, s.Store, record.Put()); errors.Is(err, store.ErrConflict) {
		return errNotDue
	} else if err != nil {
		return err
	}
	_, err := s.sweep(ctx, requestsPerRefresh)
	return err
}
