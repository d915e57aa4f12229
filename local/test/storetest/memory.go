package storetest

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/adapter"
)

// NewMemory returns an empty store that starts no goroutine and reads no clock,
// so it also works inside testing/synctest. It drops nothing that expires.
func NewMemory() store.Store {
	return &memory{items: map[store.Key]store.Item{}, counters: map[store.Key]int64{}, partitions: index{}, lists: index{}}
}

type memory struct {
	mu                sync.Mutex
	items             map[store.Key]store.Item
	counters          map[store.Key]int64
	partitions, lists index
}

func (m *memory) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	items := make([]store.Item, len(keys))
	for i, key := range keys {
		items[i] = m.copyOf(key)
	}
	return items, ctx.Err()
}

func (m *memory) copyOf(key store.Key) store.Item {
	item := m.items[key]
	item.Key, item.Data = key, bytes.Clone(item.Data)
	return item
}

func (m *memory) Query(ctx context.Context, r store.Range) (store.Page[store.Item], error) {
	span, err := adapter.Items(r)
	if err != nil {
		return store.Page[store.Item]{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return read(m.partitions[r.Partition], span, r.Descending, m.copyOf), ctx.Err()
}

func (m *memory) Listed(ctx context.Context, r store.ListRange) (store.Page[store.Key], error) {
	span, err := adapter.Entries(r)
	if err != nil {
		return store.Page[store.Key]{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return read(m.lists[r.List], span, r.Descending, func(key store.Key) store.Key { return key }), ctx.Err()
}

func (m *memory) Commit(ctx context.Context, writes ...store.Write) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := adapter.CheckWrites(writes); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, write := range writes {
		if m.items[write.Item.Key].Version != write.If {
			return store.ErrConflict
		}
	}
	for _, write := range writes {
		if write.Action != store.Check {
			m.apply(write)
		}
	}
	return nil
}

func (m *memory) apply(write store.Write) {
	item, key := write.Item, write.Item.Key
	if old := m.items[key]; old.Listing.List != "" {
		m.lists.remove(old.Listing.List, adapter.Position(old))
	}
	if write.Action == store.Delete {
		delete(m.items, key)
		m.partitions.remove(key.Partition, key.Sort)
		return
	}
	item.Data = bytes.Clone(item.Data)
	item.ExpiresAt = adapter.ExpiryTime(adapter.ExpirySeconds(item.ExpiresAt))
	if item.Listing.List == "" {
		item.Listing = store.Listing{}
	} else {
		item.Listing.At = time.UnixMilli(item.Listing.At.UnixMilli()).UTC()
		m.lists.add(item.Listing.List, adapter.Position(item), key)
	}
	m.items[key] = item
	m.partitions.add(key.Partition, key.Sort, key)
}

func (m *memory) Add(ctx context.Context, key store.Key, n int64, _ time.Time) (int64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if !adapter.ValidKey(key) {
		return 0, adapter.ErrBadKey
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counters[key] += n
	return m.counters[key], nil
}

// index holds the entries of each partition or list, in order.
type index map[string][]*entry

type entry struct {
	position string
	key      store.Key
}

func find(entries []*entry, position string) (int, bool) {
	return slices.BinarySearchFunc(entries, position, func(e *entry, position string) int {
		return strings.Compare(e.position, position)
	})
}

func (x index) add(name, position string, key store.Key) {
	if i, found := find(x[name], position); !found {
		x[name] = slices.Insert(x[name], i, &entry{position, key})
	}
}

func (x index) remove(name, position string) {
	if i, found := find(x[name], position); found {
		x[name] = slices.Delete(x[name], i, i+1)
	}
}

func read[T any](entries []*entry, span *adapter.Span[T], descending bool, value func(store.Key) T) store.Page[T] {
	start, _ := find(entries, span.Low)
	end, _ := find(entries, span.High+"\x00")
	inOrder := slices.All[[]*entry]
	if descending {
		inOrder = slices.Backward[[]*entry]
	}
	for _, e := range inOrder(entries[start:max(start, end)]) {
		if !span.Add(e.position, value(e.key)) {
			break
		}
	}
	return span.Page()
}
