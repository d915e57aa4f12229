package ledger

import (
	"maps"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// window sums what happened in a rolling span of time. It keeps one sum for
// each slot, so its size does not grow with the number of payments.
type window[N ~int64] map[int64]N

// span is the length of a window. A value leaves it never early, and at most
// one slot late.
type span struct{ length, slot time.Duration }

var (
	last24Hours = span{length: 24 * time.Hour, slot: 15 * time.Minute}
	lastHour    = span{length: time.Hour, slot: 5 * time.Minute}
)

func (s span) slotOf(t time.Time) int64 { return t.Unix() / int64(s.slot/time.Second) }

func (s span) oldestSlot(now time.Time) int64 { return s.slotOf(now.Add(-s.length)) }

func (w window[N]) sum(s span, now time.Time) N {
	var sum N
	for slot, n := range w {
		if slot >= s.oldestSlot(now) {
			sum = saturated(sum + n)
		}
	}
	return sum
}

// plus returns a copy with n added at a time, and without what has left.
func (w window[N]) plus(s span, n N, at, now time.Time) window[N] {
	next := make(window[N], len(w)+1)
	maps.Copy(next, w)
	next[s.slotOf(at)] = saturated(next[s.slotOf(at)] + n)
	// One slot of grace, so that a process whose clock is ahead drops nothing
	// that the others still count.
	maps.DeleteFunc(next, func(slot int64, sum N) bool { return sum == 0 || slot < s.oldestSlot(now)-1 })
	return next
}

// moved returns a copy in which a payment's share has changed from one value and time to another.
func (w window[N]) moved(s span, from N, fromAt time.Time, to N, toAt, now time.Time) window[N] {
	return w.plus(s, -from, fromAt, now).plus(s, to, toAt, now)
}

// saturated keeps a sum between zero and a figure past every limit, well short of overflow.
func saturated[N ~int64](n N) N { return max(0, min(n, N(msat.Max))) }
