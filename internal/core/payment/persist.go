package payment

import (
	"context"
	"errors"
	"hash/crc32"
	"math"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// How many failures of the store to ride out. A payment that has not started
// can be refused after about a second, but evidence may never come again.
const (
	maxAdmitFailures = 8
	untilDeadline    = math.MaxInt

	firstFailureWait   = 4 * time.Millisecond
	longestFailureWait = 250 * time.Millisecond
)

// persist runs try until it no longer conflicts, and again if the store fails.
// A commit that failed may have been applied, so try must recognise its own work.
func (e *Engine) persist(ctx context.Context, accountID string, maxFailures int, try func() error) error {
	for failures, wait := 0, firstFailureWait; ; failures, wait = failures+1, min(2*wait, longestFailureWait) {
		first := true
		err := store.Retry(ctx, func() error {
			if !first {
				defer e.retries.join(accountID)()
			}
			first = false
			return try()
		})
		_, explained := errors.AsType[*fault.Error](err)
		storeFailed := err != nil && !explained && !errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrNewerFormat)
		if !storeFailed || failures == maxFailures || sleep(ctx, wait) != nil {
			return err
		}
	}
}

// retryQueue lines up one process's retries for an account, which would otherwise
// keep conflicting: on bbolt it halves the p99 of 16 callers. It only saves work:
// no promise rests on it, so a try that has waited long enough goes ahead without its turn.
type retryQueue struct {
	once  sync.Once
	lanes [64]chan struct{}
}

const longestQueueWait = 250 * time.Millisecond

func (q *retryQueue) join(accountID string) (leave func()) {
	q.once.Do(func() {
		for i := range q.lanes {
			q.lanes[i] = make(chan struct{}, 1)
		}
	})
	lane := q.lanes[crc32.ChecksumIEEE([]byte(accountID))%uint32(len(q.lanes))]
	select {
	case lane <- struct{}{}:
		return func() { <-lane }
	case <-time.After(longestQueueWait):
		return func() {}
	}
}
