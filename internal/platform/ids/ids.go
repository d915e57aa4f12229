// Package ids makes record identifiers that sort by time. They are not secrets.
package ids

import (
	"bytes"
	"crypto/rand"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
)

var entropy = &ulid.LockedMonotonicReader{MonotonicReader: ulid.Monotonic(rand.Reader, 0)}

// New returns a fresh ID such as "pay_01jgk3…". One process's IDs of one millisecond sort as they were made.
func New(kind string, at time.Time) string {
	// The library counts up only while the time stays the same, and calls with other times may come between.
	id := ulid.MustNew(0, entropy)
	return format(kind, ulid.MustNew(ulid.Timestamp(at), bytes.NewReader(id.Entropy())))
}

// Floor returns the lowest ID of a kind that New can give at that time, for
// turning a range of dates into a range of keys.
func Floor(kind string, at time.Time) string {
	millis := min(uint64(max(at.UnixMilli(), 0)), ulid.MaxTime())
	return format(kind, ulid.MustNew(millis, nil))
}

// Valid reports whether New could have made id, so that text from a caller
// can be refused before it becomes part of a key.
func Valid(kind, id string) bool {
	parsed, err := ulid.ParseStrict(strings.TrimPrefix(id, kind+"_"))
	return err == nil && format(kind, parsed) == id
}

// Bare returns an ID without its kind.
func Bare(id string) string { return id[strings.LastIndexByte(id, '_')+1:] }

func format(kind string, id ulid.ULID) string {
	return kind + "_" + strings.ToLower(id.String())
}
