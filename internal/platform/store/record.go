package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// Format is the version of the stored form of every record.
const Format = 2

// ErrNewerFormat means that a later Satchel wrote the record. It cannot be
// loaded, and so, since every write is conditional, it cannot be overwritten.
var ErrNewerFormat = errors.New("store: the record was written by a newer version of Satchel")

// Record is a value with the key and version at which it was read.
type Record[T any] struct {
	Key     Key
	Version Version
	Value   T
}

// At returns an absent record, ready to Load or to fill in and Put.
func At[T any](key Key) *Record[T] { return &Record[T]{Key: key} }

// Exists reports whether the record was found, or has since been saved.
func (r *Record[T]) Exists() bool { return r.Version != Absent }

// Listable is a value that belongs in a list. Put calls Listing on every
// write, so the list always matches the value.
type Listable interface{ Listing() Listing }

// Expiring is a value that may be dropped after a time.
type Expiring interface{ DropAfter() time.Time }

// Upgradable is a value whose stored form has changed. After a record of an
// earlier format is decoded into it, UpgradeFrom completes it from the same data.
type Upgradable interface {
	UpgradeFrom(format int, data []byte) error
}

// Loadable is any *Record.
type Loadable interface {
	key() Key
	decode(Item) error
}

func (r *Record[T]) key() Key { return r.Key }

func (r *Record[T]) decode(item Item) error {
	if item.Format > Format {
		return fmt.Errorf("%w: %v has format %d", ErrNewerFormat, item.Key, item.Format)
	}
	var value T
	if item.Version != Absent {
		err := json.Unmarshal(item.Data, &value)
		if old, ok := any(&value).(Upgradable); ok && err == nil && item.Format < Format {
			err = old.UpgradeFrom(item.Format, item.Data)
		}
		if err != nil {
			return fmt.Errorf("decode %v: %w", item.Key, err)
		}
	}
	r.Version, r.Value = item.Version, value
	return nil
}

// Load reads the records in one round trip, replacing their values.
func Load(ctx context.Context, s Store, records ...Loadable) error {
	if len(records) == 0 {
		return nil
	}
	keys := make([]Key, len(records))
	for i, record := range records {
		keys[i] = record.key()
	}
	items, err := s.Get(ctx, keys...)
	if err != nil {
		return err
	}
	for i, record := range records {
		err = errors.Join(err, record.decode(items[i]))
	}
	return err
}

// Change is a write of a record, conditional on the version that was read.
type Change struct {
	write   Write
	version *Version
	err     error
}

// Put stores the record's value as it is now.
func (r *Record[T]) Put() Change {
	data, err := json.Marshal(&r.Value)
	item := Item{Key: r.Key, Version: newVersion(), Format: Format, Data: data}
	if listed, ok := any(&r.Value).(Listable); ok {
		item.Listing = listed.Listing()
	}
	if expiring, ok := any(&r.Value).(Expiring); ok {
		item.ExpiresAt = expiring.DropAfter()
	}
	return Change{write: Write{Action: Put, Item: item, If: r.Version}, version: &r.Version, err: err}
}

// Delete removes the record.
func (r *Record[T]) Delete() Change {
	return Change{write: Write{Action: Delete, Item: Item{Key: r.Key}, If: r.Version}, version: &r.Version}
}

// Unchanged makes a commit depend on the record being as it was read.
func (r *Record[T]) Unchanged() Change {
	return Change{write: Write{Action: Check, Item: Item{Key: r.Key}, If: r.Version}}
}

// Save commits the changes together and moves their records to the new
// versions, so that they can be changed again without another read.
func Save(ctx context.Context, s Store, changes ...Change) error {
	writes := make([]Write, len(changes))
	for i, change := range changes {
		if change.err != nil {
			return fmt.Errorf("encode %v: %w", change.write.Item.Key, change.err)
		}
		writes[i] = change.write
	}
	if err := s.Commit(ctx, writes...); err != nil {
		return err
	}
	for _, change := range changes {
		if change.version != nil {
			*change.version = change.write.Item.Version
		}
	}
	return nil
}

// newVersion stays within 63 bits, which every adapter stores exactly.
func newVersion() Version { return Version(rand.Uint64()>>1 | 1) } //nolint:gosec // Unique, not secret.
