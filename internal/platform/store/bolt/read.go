package bolt

import (
	"bytes"
	"context"
	"iter"

	"go.etcd.io/bbolt"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/adapter"
)

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	items := make([]store.Item, len(keys))
	return items, s.view(ctx, func(bucket *bbolt.Bucket) (err error) {
		for i, key := range keys {
			if items[i], err = decodeCopy(key, bucket.Get(fileKey(itemKind, key))); err != nil {
				return err
			}
		}
		return nil
	})
}

// Query implements store.Store.
func (s *Store) Query(ctx context.Context, r store.Range) (store.Page[store.Item], error) {
	span, err := adapter.Items(r)
	if err != nil {
		return store.Page[store.Item]{}, err
	}
	err = s.view(ctx, func(bucket *bbolt.Bucket) error {
		for sort, raw := range between(bucket, itemKind+r.Partition+separator, span.Low, span.High, r.Descending) {
			item, err := decodeCopy(store.Key{Partition: r.Partition, Sort: sort}, raw)
			if err != nil || !span.Add(sort, item) {
				return err
			}
		}
		return nil
	})
	return span.Page(), err
}

// Listed implements store.Store.
func (s *Store) Listed(ctx context.Context, r store.ListRange) (store.Page[store.Key], error) {
	span, err := adapter.Entries(r)
	if err != nil {
		return store.Page[store.Key]{}, err
	}
	err = s.view(ctx, func(bucket *bbolt.Bucket) error {
		for position, key := range between(bucket, listKind+r.List+separator, span.Low, span.High, r.Descending) {
			if !span.Add(position, parseKey(key)) {
				break
			}
		}
		return nil
	})
	return span.Page(), err
}

// Export visits every item as of one moment, for a backup. A commit that must
// grow the file waits for it, so visit should not wait for a slow reader.
func (s *Store) Export(ctx context.Context, visit func(store.Item) error) error {
	return s.view(ctx, func(bucket *bbolt.Bucket) error {
		for key, raw := range between(bucket, itemKind, "", separator, false) {
			item, err := decodeCopy(parseKey([]byte(itemKind+key)), raw)
			if err != nil {
				return err
			}
			if err := visit(item); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *Store) view(ctx context.Context, read func(*bbolt.Bucket) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return s.db.View(func(tx *bbolt.Tx) error { return read(tx.Bucket(bucketName)) })
}

// between yields the entries from prefix+low to prefix+high, without the prefix.
func between(bucket *bbolt.Bucket, prefix, low, high string, descending bool) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		first, last := []byte(prefix+low), []byte(prefix+high)
		cursor := bucket.Cursor()
		var key, value []byte
		step := cursor.Next
		if descending {
			step = cursor.Prev
			if key, value = cursor.Seek(last); key == nil {
				key, value = cursor.Last()
			} else if !bytes.Equal(key, last) {
				key, value = cursor.Prev()
			}
		} else {
			key, value = cursor.Seek(first)
		}
		for key != nil && bytes.Compare(first, key) <= 0 && bytes.Compare(key, last) <= 0 && yield(string(key[len(prefix):]), value) {
			key, value = step()
		}
	}
}
