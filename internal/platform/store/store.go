// Package store is the port that every rule is written against, and the typed
// records on top of it. Adapters live in the dynamo and bolt packages.
package store

import (
	"context"
	"errors"
	"time"
)

// Store is what an adapter provides.
type Store interface {
	// Get reads items consistently and returns one for each key, in order. An
	// absent item has Version Absent. Several items are not a snapshot.
	Get(ctx context.Context, keys ...Key) ([]Item, error)

	// Query reads a page of one partition consistently, in sort key order.
	Query(ctx context.Context, r Range) (Page[Item], error)

	// Commit applies every write or none. ErrConflict means that none was
	// applied. After any other error the caller cannot know.
	Commit(ctx context.Context, writes ...Write) error

	// Add atomically adds to a counter, which starts at zero, and returns the
	// sum. Counters share no keys with items and may be dropped once expired.
	Add(ctx context.Context, key Key, n int64, expiresAt time.Time) (int64, error)

	// Listed reads a page of the keys in a list, such as what is due. Lists
	// may lag behind commits, so no rule may depend on one.
	Listed(ctx context.Context, r ListRange) (Page[Key], error)
}

// MaxWrites is the most writes that one Commit takes, as in DynamoDB.
const MaxWrites = 100

// ErrConflict means that a condition failed or another commit was in the way.
var ErrConflict = errors.New("store: conflicting commit")

// Key addresses one item.
type Key struct{ Partition, Sort string }

// Version identifies one write of an item. Versions are random, not counted,
// so an item that is deleted and made again never matches a stale condition.
type Version uint64

// Absent is the version of an item that does not exist.
const Absent Version = 0

// Item is a stored record in encoded form.
type Item struct {
	Key     Key
	Version Version
	Format  int
	Data    []byte
	Listing Listing
	// ExpiresAt lets the adapter drop the item some time later, perhaps days
	// later. Zero keeps it. It is stored to the second.
	ExpiresAt time.Time
}

// Listing places an item in a named list across partitions, ordered by time to
// the millisecond. The zero Listing places it in none.
type Listing struct {
	List string
	At   time.Time
}

// Action is what a Write does once its condition holds.
type Action int

// The actions of a Write.
const (
	Check Action = iota
	Put
	Delete
)

// Write is one part of a Commit. It holds only if the item is at version If.
type Write struct {
	Action Action
	Item   Item
	If     Version
}

// Range selects the items of a partition whose sort keys are Prefix followed
// by a suffix from From to Until, both included. An empty bound is open.
type Range struct {
	Partition, Prefix string
	From, Until       string
	Descending        bool
	Paging
}

// ListRange selects the entries of a list from From to Until, both included.
// A zero bound is open.
type ListRange struct {
	List        string
	From, Until time.Time
	Descending  bool
	Paging
}

// Paging asks for at most Limit results, continuing from an earlier Page's
// Next. A cursor that the same range did not give is ErrBadCursor.
type Paging struct {
	Limit  int
	Cursor string
}

// Page is part of a longer result. Next is empty when nothing follows.
type Page[T any] struct {
	Items []T
	Next  string
}
