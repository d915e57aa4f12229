// Package adapter holds what the store's adapters must agree on: which keys and
// commits are valid, how lists are ordered, and what a cursor means.
package adapter

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Every adapter keeps to DynamoDB's limits, less room for what Satchel adds,
// so that data which one of them holds can move to another.
const (
	maxPartitionBytes = 2000
	maxSortBytes      = 1000
	maxDataBytes      = 390 << 10
	maxCommitBytes    = 3500 << 10
)

// Reserved is the last Unicode character. No key contains it or NUL, so they sort
// after and before whatever a key can continue with.
const Reserved = "\U0010FFFF"

// ErrBadKey can reach a caller, since keys are made from what callers send.
var ErrBadKey = fault.New(fault.InvalidArgument, "A name or an identifier is empty, too long or not valid text.")

// ValidKey reports whether an item can be stored under key.
func ValidKey(key store.Key) bool {
	return validPartition(key.Partition) && key.Sort != "" && validText(key.Sort, maxSortBytes)
}

func validPartition(name string) bool { return name != "" && validText(name, maxPartitionBytes) }

func validText(text string, maxBytes int) bool {
	return len(text) <= maxBytes && utf8.ValidString(text) && !strings.ContainsAny(text, "\x00"+Reserved)
}

// CheckItem refuses an item that not every adapter could store.
func CheckItem(item store.Item) error {
	switch {
	case !ValidKey(item.Key), item.Listing.List != "" && !validPartition(item.Listing.List):
		return ErrBadKey
	case item.Version == store.Absent:
		return fmt.Errorf("store: %v has no version", item.Key)
	case len(item.Data) > maxDataBytes:
		return fmt.Errorf("store: %v holds %d bytes, and the limit is %d", item.Key, len(item.Data), maxDataBytes)
	default:
		return nil
	}
}

// CheckWrites refuses a commit that not every adapter could apply.
func CheckWrites(writes []store.Write) error {
	if len(writes) > store.MaxWrites {
		return fmt.Errorf("store: a commit has %d writes, and the limit is %d", len(writes), store.MaxWrites)
	}
	totalBytes := 0
	for i, write := range writes {
		if !ValidKey(write.Item.Key) {
			return ErrBadKey
		}
		for _, earlier := range writes[:i] {
			if earlier.Item.Key == write.Item.Key {
				return fmt.Errorf("store: a commit names %v twice", write.Item.Key)
			}
		}
		if write.Action == store.Put {
			if err := CheckItem(write.Item); err != nil {
				return err
			}
			totalBytes += len(write.Item.Data)
		}
	}
	if totalBytes > maxCommitBytes {
		return fmt.Errorf("store: a commit holds %d bytes, and the limit is %d", totalBytes, maxCommitBytes)
	}
	return nil
}

// ExpirySeconds is the stored form of an expiry, with zero for none. It rounds
// up, so that nothing is dropped early.
func ExpirySeconds(at time.Time) int64 {
	if at.IsZero() {
		return 0
	}
	return max(at.Add(time.Second-1).Unix(), 1)
}

// ExpiryTime is the inverse of ExpirySeconds.
func ExpiryTime(seconds int64) time.Time {
	if seconds == 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}
