package adapter

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	timeBytes        = 8
	tieBreakBytes    = 8
	maxPositionBytes = timeBytes + maxSortBytes + 1 + tieBreakBytes
	signBit          = 1 << 63
)

// Position orders an item in its list: by time, then by sort key, which for
// most records is an ID in order of creation. It is unique within the list.
func Position(item store.Item) string {
	tieBreak := sha256.Sum256([]byte(item.Key.Partition))
	return timePosition(item.Listing.At.UnixMilli()) + item.Key.Sort + "\x00" + string(tieBreak[:tieBreakBytes])
}

// PositionTime returns the time that Position encoded.
func PositionTime(position []byte) time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(position) ^ signBit)).UTC() //nolint:gosec // Reverses timePosition.
}

func timePosition(millis int64) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(millis)^signBit)) //nolint:gosec // Negative times sort first.
}

// Span collects one page. An adapter calls Add with the entries from Low to
// High, both included, in order, until Add returns false.
type Span[T any] struct {
	// Low and High are sort keys, or positions in a list. Low may be above High.
	Low, High string

	scope    string // the range that a cursor is valid for
	limit    int
	previous string // the last position of the page before
	last     string
	page     store.Page[T]
}

// Items returns the span of sort keys that r asks for.
func Items(r store.Range) (*Span[store.Item], error) {
	low, high := r.Prefix+r.From, r.Prefix+r.Until
	if !validPartition(r.Partition) || !validText(low, maxSortBytes) || !validText(high, maxSortBytes) {
		return nil, ErrBadKey
	}
	if r.Until == "" {
		high += Reserved
	}
	// NUL stands in for an open bound, as DynamoDB takes no empty one.
	span := &Span[store.Item]{Low: cmp.Or(low, "\x00"), High: high, scope: r.Partition + Reserved + r.Prefix}
	return span, span.resume(r.Paging, r.Descending, func(sort string) bool { return validText(sort, maxSortBytes) })
}

// Entries returns the span of positions that r asks for.
func Entries(r store.ListRange) (*Span[store.Key], error) {
	if !validPartition(r.List) {
		return nil, ErrBadKey
	}
	fromMillis, untilMillis := int64(math.MinInt64), int64(math.MaxInt64)
	if !r.From.IsZero() {
		fromMillis = r.From.UnixMilli()
	}
	if !r.Until.IsZero() {
		untilMillis = r.Until.UnixMilli()
	}
	span := &Span[store.Key]{Low: timePosition(fromMillis), High: timePosition(untilMillis) + Reserved, scope: r.List}
	return span, span.resume(r.Paging, r.Descending, func(position string) bool { return len(position) <= maxPositionBytes })
}

// resume only ever narrows the span, so even a forged cursor reaches nothing
// that the range does not. It is not bound to From and Until, which for a range
// such as "due by now" move between pages.
func (s *Span[T]) resume(paging store.Paging, descending bool, valid func(position string) bool) error {
	s.scope += fmt.Sprint(Reserved, descending)
	s.limit = paging.Limit
	if s.limit <= 0 || s.limit > math.MaxInt32 {
		s.limit = math.MaxInt32
	}
	if paging.Cursor == "" {
		return nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimSpace(paging.Cursor))
	if err != nil || len(raw) <= crc32.Size {
		return store.ErrBadCursor
	}
	s.previous = string(raw[crc32.Size:])
	if binary.BigEndian.Uint32(raw) != s.checksum(s.previous) || !valid(s.previous) {
		return store.ErrBadCursor
	}
	if descending {
		s.High = min(s.High, s.previous)
	} else {
		s.Low = max(s.Low, s.previous)
	}
	return nil
}

func (s *Span[T]) checksum(position string) uint32 {
	return crc32.ChecksumIEEE([]byte(s.scope + position))
}

// Wanted is the most entries that Add may still ask for.
func (s *Span[T]) Wanted() int32 {
	wanted := int64(s.limit-len(s.page.Items)) + 1 // one more shows whether anything follows
	if s.previous != "" && len(s.page.Items) == 0 {
		wanted++
	}
	return int32(min(wanted, math.MaxInt32)) //nolint:gosec // Clamped.
}

// Add takes the next entry and reports whether another is wanted.
func (s *Span[T]) Add(position string, entry T) bool {
	switch {
	case position == s.previous:
	case len(s.page.Items) == s.limit:
		checksum := binary.BigEndian.AppendUint32(nil, s.checksum(s.last))
		s.page.Next = base64.RawURLEncoding.EncodeToString(append(checksum, s.last...))
		return false
	default:
		s.page.Items, s.last = append(s.page.Items, entry), position
	}
	return true
}

// Page returns what was added.
func (s *Span[T]) Page() store.Page[T] { return s.page }
