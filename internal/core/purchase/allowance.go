package purchase

import (
	"maps"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// shelf is how much an account may keep, and for how long.
type shelf struct {
	name  string
	bytes int64
	keep  time.Duration
}

// Free answers have their own, so that they never stand in the way of a purchase.
var (
	paidShelf = shelf{"paid", 256 << 20, 7 * 24 * time.Hour}
	freeShelf = shelf{"free", 16 << 20, time.Hour}
)

// allowance is what an account has on a shelf.
type allowance struct {
	// Kept is bytes, by the Unix time of the hour by which they have expired.
	Kept map[int64]int64 `json:"kept,omitempty"`
	// Reserved has the exchanges under way, each for the largest answer, and when it lapses.
	Reserved map[string]time.Time `json:"reserved,omitempty"`
}

func (s shelf) at(accountID string) *store.Record[allowance] {
	return store.At[allowance](keyOf(accountID, "allowance#"+s.name))
}

// check refuses unless that many more bytes fit.
func (s shelf) check(a *allowance, bytes int64, now time.Time) error {
	a.prune(now)
	bytes += int64(len(a.Reserved)) * egress.LargestBody
	wait := s.keep
	if len(a.Reserved) > 0 {
		wait = time.Minute
	}
	for hour, kept := range a.Kept {
		bytes, wait = bytes+kept, min(wait, time.Unix(hour, 0).Sub(now))
	}
	if bytes <= s.bytes {
		return nil
	}
	return fault.New(fault.RateLimited,
		"This account's %d MiB for bought content has no room for another answer, so nothing was bought. Content is kept for seven days.", s.bytes>>20).After(wait)
}

func (a *allowance) prune(now time.Time) {
	maps.DeleteFunc(a.Kept, func(hour, bytes int64) bool { return hour <= now.Unix() || bytes <= 0 })
	maps.DeleteFunc(a.Reserved, func(_ string, until time.Time) bool { return !now.Before(until) })
}

func (a *allowance) add(bytes int64, until time.Time) {
	if a.Kept == nil {
		a.Kept = map[int64]int64{}
	}
	a.Kept[until.Truncate(time.Hour).Add(time.Hour).Unix()] += bytes
}

func (a *allowance) reserve(exchangeID string, until, now time.Time) {
	if a.prune(now); a.Reserved == nil {
		a.Reserved = map[string]time.Time{}
	}
	a.Reserved[exchangeID] = until
}
