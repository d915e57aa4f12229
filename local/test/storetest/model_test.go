package storetest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// These keys are prefixes of each other, and sort differently in UTF-8 and UTF-16.
var (
	prefixes = []string{"", "a", "a#", "é"}
	suffixes = []string{"", "\x01", "a", "b", "#", "~", "\uffee", "😀"}
	times    = []time.Time{noon.AddDate(-100, 0, 0), noon, noon.Add(time.Millisecond), noon.Add(time.Hour)}
)

// model is the store as a map, with every read done by filtering and sorting.
type model struct {
	store    store.Store
	names    *rapid.Generator[string] // of partitions and lists
	items    map[store.Key]store.Item
	counters map[store.Key]int64
	versions store.Version
}

func TestAdaptersAgreeWithAPlainModel(t *testing.T) {
	eachAdapter(t, func(t *testing.T, s store.Store) {
		runs := 0
		rapid.Check(t, func(t *rapid.T) {
			runs++
			name := fmt.Sprint(runs, "/")
			m := &model{
				store: s, names: rapid.SampledFrom([]string{name, name + "a"}),
				items: map[store.Key]store.Item{}, counters: map[store.Key]int64{},
			}
			t.Repeat(map[string]func(*rapid.T){
				"commit": m.commit, "commit more": m.commit, "get": m.get, "query": m.query, "listed": m.listed, "add": m.add,
			})
		})
	})
}

func (m *model) key(t *rapid.T) store.Key {
	sort := rapid.SampledFrom(prefixes).Draw(t, "prefix") + rapid.SampledFrom(suffixes).Draw(t, "suffix")
	if sort == "" {
		sort = "a"
	}
	return store.Key{Partition: m.names.Draw(t, "partition"), Sort: sort}
}

func (m *model) commit(t *rapid.T) {
	var writes []store.Write
	var want error
	for _, key := range rapid.SliceOfNDistinct(rapid.Custom(m.key), 0, 5, rapid.ID).Draw(t, "keys") {
		m.versions++
		write := store.Write{
			Action: rapid.SampledFrom([]store.Action{store.Put, store.Put, store.Delete, store.Check}).Draw(t, "action"),
			Item:   store.Item{Key: key, Version: m.versions, Format: 1, Data: rapid.SliceOfN(rapid.Byte(), 0, 3).Draw(t, "data")},
			If:     m.items[key].Version,
		}
		if rapid.Bool().Draw(t, "listed") {
			write.Item.Listing = store.Listing{List: m.names.Draw(t, "list"), At: rapid.SampledFrom(times).Draw(t, "at")}
		}
		if rapid.IntRange(0, 9).Draw(t, "stale") == 9 {
			if write.If = rapid.SampledFrom([]store.Version{store.Absent, m.versions}).Draw(t, "if"); write.If != m.items[key].Version {
				want = store.ErrConflict
			}
		}
		writes = append(writes, write)
	}
	if err := m.store.Commit(t.Context(), writes...); !errors.Is(err, want) {
		t.Fatalf("Commit gave %v, want %v", err, want)
	}
	for _, write := range writes {
		if want == nil && write.Action == store.Put {
			m.items[write.Item.Key] = write.Item
		} else if want == nil && write.Action == store.Delete {
			delete(m.items, write.Item.Key)
		}
	}
}

func (m *model) get(t *rapid.T) {
	keys := rapid.SliceOfN(rapid.Custom(m.key), 1, 8).Draw(t, "keys")
	want := make([]store.Item, len(keys))
	for i, key := range keys {
		want[i] = m.items[key]
		want[i].Key = key
	}
	got, err := m.store.Get(t.Context(), keys...)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func (m *model) query(t *rapid.T) {
	r := store.Range{
		Partition: m.names.Draw(t, "partition"), Prefix: rapid.SampledFrom(prefixes).Draw(t, "prefix"),
		From: rapid.SampledFrom(suffixes).Draw(t, "from"), Until: rapid.SampledFrom(suffixes).Draw(t, "until"),
		Descending: rapid.Bool().Draw(t, "descending"),
	}
	want := m.selected(r.Descending, func(item store.Item) bool {
		suffix, ok := strings.CutPrefix(item.Key.Sort, r.Prefix)
		return ok && item.Key.Partition == r.Partition && suffix >= r.From && (r.Until == "" || suffix <= r.Until)
	}, func(a, b store.Item) int { return strings.Compare(a.Key.Sort, b.Key.Sort) })

	got := allPages(t, func(paging store.Paging) (store.Page[store.Item], error) {
		r.Paging = paging
		return m.store.Query(t.Context(), r)
	})
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatal(diff)
	}
}

func (m *model) listed(t *rapid.T) {
	bounds := rapid.SampledFrom(append([]time.Time{{}}, times...))
	r := store.ListRange{
		List: m.names.Draw(t, "list"), From: bounds.Draw(t, "from"), Until: bounds.Draw(t, "until"),
		Descending: rapid.Bool().Draw(t, "descending"),
	}
	order := func(a, b store.Item) int {
		return 2*a.Listing.At.Compare(b.Listing.At) + strings.Compare(a.Key.Sort, b.Key.Sort)
	}
	want := m.selected(r.Descending, func(item store.Item) bool {
		return item.Listing.List == r.List && !item.Listing.At.Before(r.From) && (r.Until.IsZero() || !item.Listing.At.After(r.Until))
	}, order)

	got := allPages(t, func(paging store.Paging) (store.Page[store.Key], error) {
		r.Paging = paging
		return m.store.Listed(t.Context(), r)
	})
	// Entries that differ only in their partition may come in either order.
	if !slices.EqualFunc(want, got, func(item store.Item, key store.Key) bool {
		return slices.Contains(got, item.Key) && order(item, m.items[key]) == 0
	}) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func (m *model) add(t *rapid.T) {
	key, n := m.key(t), rapid.Int64Range(-3, 1<<40).Draw(t, "n")
	m.counters[key] += n
	if sum, err := m.store.Add(t.Context(), key, n, noon); err != nil || sum != m.counters[key] {
		t.Fatalf("Add gave %d and %v, want %d", sum, err, m.counters[key])
	}
}

func (m *model) selected(descending bool, keep func(store.Item) bool, order func(a, b store.Item) int) []store.Item {
	items := slices.DeleteFunc(slices.SortedFunc(maps.Values(m.items), order), func(item store.Item) bool { return !keep(item) })
	if descending {
		slices.Reverse(items)
	}
	return items
}

func allPages[T any](t *rapid.T, read func(store.Paging) (store.Page[T], error)) (all []T) {
	for paging := (store.Paging{Limit: rapid.IntRange(0, 3).Draw(t, "limit")}); ; {
		page, err := read(paging)
		switch {
		case err != nil:
			t.Fatal(err)
		case page.Next != "" && len(page.Items) != paging.Limit, paging.Limit > 0 && len(page.Items) > paging.Limit:
			t.Fatalf("a page has %d items with a limit of %d", len(page.Items), paging.Limit)
		case paging.Cursor != "" && len(page.Items) == 0:
			t.Fatal("a cursor was given although nothing followed")
		}
		if all, paging.Cursor = append(all, page.Items...), page.Next; page.Next == "" {
			return all
		}
	}
}
