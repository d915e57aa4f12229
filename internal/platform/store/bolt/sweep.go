package bolt

import (
	"context"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	sweepEvery = 10 * time.Minute
	// sweepBatch bounds how long a sweep keeps a payment's commit waiting.
	sweepBatch = 500
)

func (s *Store) sweepUntilDone(ctx context.Context) {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			// A failing store is reported by the requests that it fails. The next sweep tries again.
			_ = s.sweep(ctx, now)
		}
	}
}

// sweep drops the items and counters that expired by now.
func (s *Store) sweep(ctx context.Context, now time.Time) error {
	type expired struct {
		kind string
		item store.Item
	}
	until := string(appendInt(nil, now.Unix())) + separator
	for more := true; more; {
		err := s.update(ctx, func(tx *transaction) error {
			var batch []expired
			for entry := range between(tx.bucket, expiryKind, "", until, false) {
				key := []byte(entry[intBytes:])
				item, err := decode(parseKey(key), tx.bucket.Get(key))
				if err != nil {
					return err
				}
				if batch = append(batch, expired{string(key[:1]), item}); len(batch) == sweepBatch {
					break
				}
			}
			for _, e := range batch {
				tx.remove(e.kind, e.item)
			}
			more = len(batch) == sweepBatch
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
