package ledger

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

// window sums what happened in a span of time. It keeps one sum for each slot,
// so its size does not grow with the number of payments.
type window[N ~int64] map[int64]N

// span is the length of a rolling window. A value leaves it never early, and at
// most one slot late.
type span struct{ length, slot time.Duration }

var (
	lastHour    = span{length: time.Hour, slot: 5 * time.Minute}
	last24Hours = span{length: 24 * time.Hour, slot: 15 * time.Minute}
	last7Days   = span{length: 7 * 24 * time.Hour, slot: 6 * time.Hour}
	last30Days  = span{length: 30 * 24 * time.Hour, slot: 24 * time.Hour}

	spans = [...]span{policy.Day: last24Hours, policy.Week: last7Days, policy.Month: last30Days}
)

func (s span) slotOf(t time.Time) int64 { return t.Unix() / int64(s.slot/time.Second) }

func (s span) oldestSlot(now time.Time) int64 { return s.slotOf(now.Add(-s.length)) }

// leaves is when a slot stops counting.
func (s span) leaves(slot int64) time.Time {
	return time.Unix((slot+1)*int64(s.slot/time.Second), 0).UTC().Add(s.length)
}

func (w window[N]) sum(s span, now time.Time) (sum N) {
	oldest := s.oldestSlot(now)
	for slot, n := range w {
		if slot >= oldest {
			sum = saturated(sum + n)
		}
	}
	return sum
}

func (w *window[N]) add(slot int64, n N) {
	if *w == nil {
		*w = window[N]{}
	}
	if (*w)[slot] = saturated((*w)[slot] + n); (*w)[slot] == 0 {
		delete(*w, slot)
	}
}

// plus returns a copy with n added at a time, and without what has left.
func (w window[N]) plus(s span, n N, at, now time.Time) window[N] {
	// One slot of grace, so that a process whose clock is ahead drops nothing
	// that the others still count.
	next, oldest := maps.Clone(w), s.oldestSlot(now)-1
	next.add(s.slotOf(at), n)
	maps.DeleteFunc(next, func(slot int64, _ N) bool { return slot < oldest })
	return next
}

// moved returns a copy in which a payment's share has changed from one value and time to another.
func (w window[N]) moved(s span, from N, fromAt time.Time, to N, toAt, now time.Time) window[N] {
	return w.plus(s, -from, fromAt, now).plus(s, to, toAt, now)
}

// saturated keeps a sum between zero and a figure past every limit, well short of overflow.
func saturated[N ~int64](n N) N { return max(0, min(n, N(msat.Max))) }

// MarshalJSON packs each slot as two varints, its distance from the slot before
// and its sum. Every payment writes its windows, and DynamoDB bills by size.
func (w window[N]) MarshalJSON() ([]byte, error) {
	packed, previous := []byte{}, int64(0)
	for _, slot := range slices.Sorted(maps.Keys(w)) {
		packed, previous = binary.AppendVarint(binary.AppendVarint(packed, slot-previous), int64(w[slot])), slot
	}
	return json.Marshal(packed)
}

// UnmarshalJSON also reads the object that format 1 stored.
func (w *window[N]) UnmarshalJSON(data []byte) error {
	if data[0] == '{' {
		return json.Unmarshal(data, (*map[int64]N)(w))
	}
	var packed []byte
	if err := json.Unmarshal(data, &packed); err != nil {
		return err
	}
	for slot := int64(0); len(packed) > 0; {
		distance, first := binary.Varint(packed)
		sum, second := binary.Varint(packed[max(first, 0):])
		if first <= 0 || second <= 0 {
			return errors.New("a window of sums is damaged")
		}
		slot, packed = slot+distance, packed[first+second:]
		w.add(slot, N(sum))
	}
	return nil
}
