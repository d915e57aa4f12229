package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

var noon = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

// eachAdapter is Each with the memory store too.
func eachAdapter(t *testing.T, test func(*testing.T, store.Store)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(t, NewMemory()) })
	Each(t, test)
}

func create(partition, sort string) store.Write {
	key := store.Key{Partition: partition, Sort: sort}
	return store.Write{Action: store.Put, Item: store.Item{Key: key, Version: 1, Format: 1, Data: []byte(sort)}}
}

func commit(t *testing.T, s store.Store, writes ...store.Write) {
	t.Helper()
	for batch := range slices.Chunk(writes, store.MaxWrites) {
		if err := s.Commit(t.Context(), batch...); err != nil {
			t.Fatal(err)
		}
	}
}

func get(t *testing.T, s store.Store, keys ...store.Key) []store.Item {
	t.Helper()
	items, err := s.Get(t.Context(), keys...)
	if err != nil {
		t.Fatal(err)
	}
	return items
}

func TestGetAnswersEveryKeyInOrder(t *testing.T) {
	eachAdapter(t, func(t *testing.T, s store.Store) {
		var writes []store.Write
		var keys []store.Key
		var want []store.Item
		for i := range 130 { // more than one DynamoDB batch
			write := create("p", fmt.Sprint(i))
			writes, keys, want = append(writes, write), append(keys, write.Item.Key), append(want, write.Item)
		}
		commit(t, s, writes...)
		keys, want = append(keys, keys[7]), append(want, want[7])
		for _, absent := range []store.Key{
			{Partition: "p", Sort: "absent"}, {}, {Partition: "p"}, {Partition: "p", Sort: "\xff"},
			{Partition: strings.Repeat("x", 40_000), Sort: "1"},
		} {
			keys, want = append(keys, absent), append(want, store.Item{Key: absent})
		}
		if diff := cmp.Diff(want, get(t, s, keys...)); diff != "" {
			t.Error(diff)
		}
		if items := get(t, s); len(items) != 0 {
			t.Errorf("no keys gave %v", items)
		}
	})
}

func TestTimesKeepTheirPrecision(t *testing.T) {
	eachAdapter(t, func(t *testing.T, s store.Store) {
		write := create("p", "a")
		write.Item.Version = 1<<63 - 1
		write.Item.Listing = store.Listing{List: "due", At: noon.Add(1500 * time.Microsecond)}
		write.Item.ExpiresAt = noon.Add(time.Millisecond)
		commit(t, s, write)

		want := write.Item
		want.Listing.At, want.ExpiresAt = noon.Add(time.Millisecond), noon.Add(time.Second)
		if diff := cmp.Diff(want, get(t, s, want.Key)[0]); diff != "" {
			t.Error(diff)
		}
	})
}

func TestImpossibleCommitsAreRefusedWhole(t *testing.T) {
	eachAdapter(t, func(t *testing.T, s store.Store) {
		good, huge, unversioned := create("p", "good"), create("p", "huge"), create("p", "unversioned")
		huge.Item.Data = make([]byte, 400<<10)
		unversioned.Item.Version = store.Absent
		var many []store.Write
		for i := range store.MaxWrites {
			many = append(many, create("p", fmt.Sprint(i)))
		}
		for name, others := range map[string][]store.Write{
			"same key twice": {good},
			"empty sort key": {create("p", "")},
			"long sort key":  {create("p", strings.Repeat("x", 1001))},
			"not text":       {create("\xc3", "a")},
			"huge item":      {huge},
			"no version":     {unversioned},
			"too many":       many,
		} {
			if err := s.Commit(t.Context(), append(others, good)...); err == nil || errors.Is(err, store.ErrConflict) {
				t.Errorf("%s: got %v, want a refusal that is not retried", name, err)
			}
		}
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if err := s.Commit(cancelled, good); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled commit gave %v", err)
		}
		if get(t, s, good.Item.Key)[0].Version != store.Absent {
			t.Error("part of a refused commit was applied")
		}
	})
}

func TestLongestKeysWork(t *testing.T) {
	eachAdapter(t, func(t *testing.T, s store.Store) {
		write := create(strings.Repeat("p", 2000), strings.Repeat("s", 1000))
		write.Item.Listing = store.Listing{List: "due", At: noon}
		commit(t, s, write)
		key := write.Item.Key
		if page, err := s.Query(t.Context(), store.Range{Partition: key.Partition, Prefix: key.Sort}); err != nil || len(page.Items) != 1 {
			t.Errorf("Query gave %d items and %v", len(page.Items), err)
		}
		if _, err := s.Add(t.Context(), key, 1, noon); err != nil {
			t.Error(err)
		}
		if _, err := s.Query(t.Context(), store.Range{Partition: "p", Prefix: key.Sort + "s"}); !fault.Is(err, fault.InvalidArgument) {
			t.Errorf("a prefix that is too long gave %v", err)
		}
	})
}

func TestPageIsFullWhateverItsSize(t *testing.T) {
	eachAdapter(t, func(t *testing.T, s store.Store) {
		for i := range 7 {
			write := create("p", fmt.Sprint(i))
			write.Item.Data = bytes.Repeat([]byte{'x'}, 300<<10) // DynamoDB answers 1 MB at a time.
			commit(t, s, write)
		}
		page, err := s.Query(t.Context(), store.Range{Partition: "p", Paging: store.Paging{Limit: 6}})
		if err != nil || len(page.Items) != 6 || page.Next == "" {
			t.Errorf("got %d items, cursor %q and %v", len(page.Items), page.Next, err)
		}
	})
}

func TestCursorsWorkOnlyWhereTheyWereGiven(t *testing.T) {
	eachAdapter(t, func(t *testing.T, s store.Store) {
		commit(t, s, create("mine", "a1"), create("mine", "a2"), create("mine", "a3"), create("theirs", "a2"))
		first, err := s.Query(t.Context(), store.Range{Partition: "mine", Prefix: "a", Paging: store.Paging{Limit: 1}})
		if err != nil {
			t.Fatal(err)
		}
		given := store.Paging{Cursor: first.Next}
		for name, r := range map[string]store.Range{
			"another partition": {Partition: "theirs", Prefix: "a", Paging: given},
			"another prefix":    {Partition: "mine", Paging: given},
			"another direction": {Partition: "mine", Prefix: "a", Descending: true, Paging: given},
			"cut short":         {Partition: "mine", Prefix: "a", Paging: store.Paging{Cursor: first.Next[:len(first.Next)-1]}},
			"made up":           {Partition: "mine", Prefix: "a", Paging: store.Paging{Cursor: "page 2"}},
		} {
			if _, err := s.Query(t.Context(), r); !errors.Is(err, store.ErrBadCursor) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if _, err := s.Listed(t.Context(), store.ListRange{List: "mine", Paging: given}); !errors.Is(err, store.ErrBadCursor) {
			t.Errorf("a list took a partition's cursor: %v", err)
		}
		page, err := s.Query(t.Context(), store.Range{Partition: "mine", Prefix: "a", From: "3", Paging: given})
		if err != nil || len(page.Items) != 1 || page.Items[0].Key.Sort != "a3" {
			t.Errorf("a cursor from before the range gave %v and %v, want only a3", page.Items, err)
		}
	})
}

func TestConcurrentChangesAreNotLost(t *testing.T) {
	const writers, changesEach = 8, 5
	eachAdapter(t, func(t *testing.T, s store.Store) {
		debits, credits := store.Key{Partition: "a", Sort: "n"}, store.Key{Partition: "b", Sort: "n"}
		var sumOfSums atomic.Int64
		var running sync.WaitGroup
		for range writers {
			running.Go(func() {
				for range changesEach {
					err := store.Retry(t.Context(), func() error {
						from, to := store.At[int](debits), store.At[int](credits)
						if err := store.Load(t.Context(), s, from, to); err != nil {
							return err
						}
						from.Value, to.Value = from.Value-1, to.Value+1
						return store.Save(t.Context(), s, from.Put(), to.Put())
					})
					sum, addErr := s.Add(t.Context(), debits, 1, noon)
					sumOfSums.Add(sum)
					if err := errors.Join(err, addErr); err != nil {
						t.Error(err)
					}
				}
			})
		}
		running.Wait()

		const total = writers * changesEach
		items := get(t, s, debits, credits)
		if got, want := fmt.Sprintf("%s %s", items[0].Data, items[1].Data), fmt.Sprint(-total, total); got != want {
			t.Errorf("the records hold %s, want %s", got, want)
		}
		if sumOfSums.Load() != total*(total+1)/2 {
			t.Error("the counter did not give each caller its own sum")
		}
	})
}

func TestExportedItemsImportUnchanged(t *testing.T) {
	type archive interface {
		Export(ctx context.Context, visit func(store.Item) error) error
		Import(ctx context.Context, items []store.Item) error
	}
	export := func(t *testing.T, s store.Store) (items []store.Item) {
		if err := s.(archive).Export(t.Context(), func(item store.Item) error { items = append(items, item); return nil }); err != nil {
			t.Fatal(err)
		}
		return items
	}
	source := Bolt(t)
	for i := range 60 {
		write := create(fmt.Sprint("p", i%3), fmt.Sprint(i))
		write.Item.Version, write.Item.Format = store.Version(100+i), 1+i%2
		write.Item.Listing, write.Item.ExpiresAt = store.Listing{List: "due", At: noon}, noon
		commit(t, source, write)
	}
	want := export(t, source)
	Each(t, func(t *testing.T, s store.Store) {
		overwritten := create("p0", "0")
		overwritten.Item.Listing = store.Listing{List: "due", At: noon.Add(time.Hour)}
		commit(t, s, overwritten)
		_, addErr := s.Add(t.Context(), store.Key{Partition: "counters", Sort: "stay behind"}, 1, noon)
		if err := errors.Join(addErr, s.(archive).Import(t.Context(), want)); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, export(t, s), cmpopts.SortSlices(func(a, b store.Item) bool { return a.Version < b.Version })); diff != "" {
			t.Error(diff)
		}
		if page, err := s.Listed(t.Context(), store.ListRange{List: "due"}); err != nil || len(page.Items) != 60 {
			t.Errorf("the list has %d entries (%v), want 60", len(page.Items), err)
		}
	})
}
