package wallet

import (
	"context"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Asker is on whose behalf a wallet is asked for news.
type Asker string

// The askers. Each has a share of its own, so none can starve another.
const (
	// Payer is a stranger who checks an address's invoice.
	Payer Asker = "payer"
	// Caller is the owner or an app.
	Caller Asker = "caller"
	// Watcher is Satchel itself.
	Watcher Asker = "watcher"
)

// checksPerMinute add up to half of the 60 requests that some wallets answer.
var checksPerMinute = map[Asker]int{Payer: 5, Caller: 12, Watcher: 13}

// recentChecks are the times of a wallet's checks in the last minute. Counters
// in fixed windows would let twice as many through where two windows meet.
type recentChecks struct {
	Times []time.Time `json:"times"`
}

func (r *recentChecks) DropAfter() time.Time { return r.Times[len(r.Times)-1].Add(time.Minute) }

// AllowChecks takes count checks from the asker's share of a wallet's attention,
// across all processes, or fails with RATE_LIMITED.
func AllowChecks(ctx context.Context, s store.Store, now time.Time, walletID string, asker Asker, count int) error {
	return store.Retry(ctx, func() error {
		record := store.At[recentChecks](store.Key{Partition: "checks#" + walletID, Sort: string(asker)})
		if err := store.Load(ctx, s, record); err != nil {
			return err
		}
		times := slices.DeleteFunc(record.Value.Times, func(at time.Time) bool { return now.Sub(at).Abs() >= time.Minute })
		if excess := len(times) + count - checksPerMinute[asker]; excess > 0 {
			wait := times[excess-1].Add(time.Minute).Sub(now).Truncate(time.Second) + time.Second
			return fault.New(fault.RateLimited, "The wallet has been asked for news too often. Try again in %d seconds.", wait/time.Second).After(wait)
		}
		record.Value.Times = slices.Concat(times, slices.Repeat([]time.Time{now.UTC()}, count))
		return store.Save(ctx, s, record.Put())
	})
}
