package bolt

import (
	"context"
	"errors"
	"time"

	"go.etcd.io/bbolt"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/adapter"
)

// Commit implements store.Store.
func (s *Store) Commit(ctx context.Context, writes ...store.Write) error {
	if err := adapter.CheckWrites(writes); err != nil {
		return err
	}
	return s.update(ctx, func(tx *transaction) error {
		stored := make([]store.Item, len(writes))
		for i, write := range writes {
			var err error
			if stored[i], err = tx.get(itemKind, write.Item.Key); err != nil {
				return err
			}
			if stored[i].Version != write.If {
				return store.ErrConflict
			}
		}
		for i, write := range writes {
			if write.Action != store.Check {
				tx.remove(itemKind, stored[i])
			}
			if write.Action == store.Put {
				tx.put(itemKind, write.Item)
			}
		}
		return nil
	})
}

// Add implements store.Store.
func (s *Store) Add(ctx context.Context, key store.Key, n int64, expiresAt time.Time) (int64, error) {
	if !adapter.ValidKey(key) {
		return 0, adapter.ErrBadKey
	}
	err := s.update(ctx, func(tx *transaction) error {
		counter, err := tx.get(counterKind, key)
		if err != nil {
			return err
		}
		if counter.Version != store.Absent {
			n += readInt(counter.Data)
		}
		tx.remove(counterKind, counter)
		tx.put(counterKind, store.Item{Key: key, Version: 1, Data: appendInt(nil, n), ExpiresAt: expiresAt})
		return nil
	})
	return n, err
}

// Import stores items as they are, over any with the same keys, for a restore.
func (s *Store) Import(ctx context.Context, items []store.Item) error {
	for _, item := range items {
		if err := adapter.CheckItem(item); err != nil {
			return err
		}
	}
	return s.update(ctx, func(tx *transaction) error {
		for _, item := range items {
			stored, err := tx.get(itemKind, item.Key)
			if err != nil {
				return err
			}
			tx.remove(itemKind, stored)
			tx.put(itemKind, item)
		}
		return nil
	})
}

// transaction keeps lists and expiries in step with items. Several callers
// share it, so a write that fails fails it for all of them.
type transaction struct {
	bucket  *bbolt.Bucket
	changed bool
	err     error
}

func (tx *transaction) get(kind string, key store.Key) (store.Item, error) {
	return decode(key, tx.bucket.Get(fileKey(kind, key)))
}

func (tx *transaction) put(kind string, item store.Item) {
	key := fileKey(kind, item.Key)
	tx.noteWrite(tx.bucket.Put(key, encode(item)))
	if item.Listing.List != "" {
		tx.noteWrite(tx.bucket.Put(listKey(item), key))
	}
	if !item.ExpiresAt.IsZero() {
		tx.noteWrite(tx.bucket.Put(expiryKey(item.ExpiresAt, key), nil))
	}
}

func (tx *transaction) remove(kind string, stored store.Item) {
	if stored.Version == store.Absent {
		return
	}
	key := fileKey(kind, stored.Key)
	tx.noteWrite(tx.bucket.Delete(key))
	if stored.Listing.List != "" {
		tx.noteWrite(tx.bucket.Delete(listKey(stored)))
	}
	if !stored.ExpiresAt.IsZero() {
		tx.noteWrite(tx.bucket.Delete(expiryKey(stored.ExpiresAt, key)))
	}
}

func (tx *transaction) noteWrite(err error) {
	tx.changed = true
	tx.err = errors.Join(tx.err, err)
}
