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
	briefly       = 8
	untilDeadline = math.MaxInt
)

// persist is store.Retry that also tries again when the store fails. A commit
// that failed may have been applied, so try must recognise its own work.
func (e *Engine) persist(ctx context.Context, accountID string, patience int, try func() error) error {
	first := true
	return store.Retry(ctx, func() error {
		if !first {
			defer e.turns.take(accountID)()
		}
		first = false
		err := try()
		_, refusal := errors.AsType[*fault.Error](err)
		if err == nil || refusal || errors.Is(err, store.ErrConflict) || errors.Is(err, store.ErrNewerFormat) {
			return err
		}
		if patience--; patience < 0 {
			return err
		}
		return errors.Join(store.ErrConflict, err)
	})
}

// turns lines up one process's retries for an account, which would otherwise
// keep spoiling each other. It only saves work: no promise rests on it, so a
// try that has waited long enough goes ahead without its turn.
type turns struct {
	once  sync.Once
	lanes [64]chan struct{}
}

const longestTurnWait = 250 * time.Millisecond

func (t *turns) take(accountID string) (done func()) {
	t.once.Do(func() {
		for i := range t.lanes {
			t.lanes[i] = make(chan struct{}, 1)
		}
	})
	lane := t.lanes[crc32.ChecksumIEEE([]byte(accountID))%uint32(len(t.lanes))]
	select {
	case lane <- struct{}{}:
		return func() { <-lane }
	case <-time.After(longestTurnWait):
		return func() {}
	}
}
