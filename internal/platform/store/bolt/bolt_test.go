package bolt

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/bbolt"

	"github.com/satchel-mcp/satchel/internal/platform/store"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestASecondOpenFailsWithErrInUse(t *testing.T) {
	path := filepath.Join(t.TempDir(), "satchel.db")
	first := mustOpen(t, path)
	record := store.At[string](store.Key{Partition: "p", Sort: "s"})
	must(t, store.Save(t.Context(), first, record.Put()))
	if _, err := Open(path); !errors.Is(err, ErrInUse) || !strings.Contains(err.Error(), path) {
		t.Errorf("a second Open gave %v", err)
	}

	must(t, first.Close())
	must(t, store.Load(t.Context(), mustOpen(t, path), record))
	if !record.Exists() {
		t.Error("the record did not outlast Close")
	}
}

func TestAnotherKindOfFileIsLeftAlone(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "notes.txt"), strings.Repeat("not a store\n", 2000)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("Open gave %v", err)
	}
	if after, _ := os.ReadFile(path); string(after) != content {
		t.Error("the file was changed")
	}
}

func TestWhatExpiresIsSweptWithoutATrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := mustOpen(t, filepath.Join(t.TempDir(), "satchel.db"))
		soon, later := time.Now().Add(time.Minute), time.Now().Add(24*time.Hour)
		items := make([]store.Item, 2*sweepBatch+1)
		for i := range items {
			items[i] = store.Item{
				Key: store.Key{Partition: "p", Sort: fmt.Sprint(i)}, Version: 1,
				Listing: store.Listing{List: "due", At: soon}, ExpiresAt: soon,
			}
		}
		must(t, s.Import(t.Context(), items))
		extended, permanent := items[0], store.Item{Key: items[1].Key, Version: 2}
		extended.ExpiresAt = later
		must(t, s.Commit(t.Context(), store.Write{Action: store.Put, Item: extended, If: 1}, store.Write{Action: store.Put, Item: permanent, If: 1}))
		_, err := s.Add(t.Context(), permanent.Key, 1, soon)
		must(t, err)

		for _, want := range []int{4, 1} { // The extended item has an entry in a list and among expiries.
			time.Sleep(20 * time.Hour)
			synctest.Wait()
			must(t, s.view(t.Context(), func(bucket *bbolt.Bucket) error {
				if got := bucket.Stats().KeyN; got != want {
					t.Errorf("the file has %d keys, want %d", got, want)
				}
				return nil
			}))
		}
	})
}

func TestAFullDiskFailsTheCommitAndKeepsTheRest(t *testing.T) {
	s := mustOpen(t, filepath.Join(t.TempDir(), "satchel.db"))
	kept, large := store.At[string](store.Key{Partition: "p", Sort: "kept"}), store.At[string](store.Key{Partition: "p", Sort: "large"})
	must(t, store.Save(t.Context(), s, kept.Put()))

	s.db.MaxSize, large.Value = 64<<10, strings.Repeat("x", 200<<10)
	if err := store.Save(t.Context(), s, large.Put()); err == nil || errors.Is(err, store.ErrConflict) {
		t.Fatalf("got %v", err)
	}
	must(t, store.Load(t.Context(), s, kept, large))
	if !kept.Exists() || large.Exists() {
		t.Errorf("kept exists: %v; large exists: %v", kept.Exists(), large.Exists())
	}
	s.db.MaxSize = 0
	must(t, store.Save(t.Context(), s, large.Put()))
}
