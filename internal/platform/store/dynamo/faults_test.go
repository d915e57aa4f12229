//go:build integration

package dynamo_test

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/dynamo"
	"github.com/satchel-mcp/satchel/local/test/emulator"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// open returns a table twice: as it is, and with one fault for each of its first
// calls. Before each later call it runs meanwhile.
func open(t *testing.T, meanwhile func(sound store.Store), faults ...emulator.Fault) (sound, faulty store.Store) {
	table := testenv.NewTable(t)
	sound = dynamo.New(table.Config, table.Name)
	proxy := &emulator.DynamoDB{Endpoint: table.Endpoint}
	var mu sync.Mutex
	proxy.Inject(func(string, []byte) (fault emulator.Fault) {
		mu.Lock()
		defer mu.Unlock()
		if len(faults) > 0 {
			fault, faults = faults[0], faults[1:]
		} else if meanwhile != nil {
			meanwhile(sound)
		}
		return fault
	})
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return sound, dynamo.New(testenv.AWSConfig(server.URL), table.Name)
}

func record(n int) *store.Record[int] {
	return store.At[int](store.Key{Partition: "p", Sort: fmt.Sprint(n)})
}

func TestAConflictIsReportedOnlyWhenNothingWasApplied(t *testing.T) {
	const done, conflict, unclear = "done", "conflict", "unclear"
	overwrite := func(sound store.Store) {
		first := record(0)
		if err := store.Load(t.Context(), sound, first); err != nil || store.Save(t.Context(), sound, first.Put()) != nil {
			t.Error("the other writer failed")
		}
	}
	type faults = []emulator.Fault
	for name, c := range map[string]struct {
		faults    faults
		meanwhile func(store.Store)
		// The outcomes of a lone write and of a transaction.
		want    [2]string
		applied bool
	}{
		"conflict":                 {faults{emulator.Conflict}, nil, [2]string{conflict, conflict}, false},
		"throttled":                {faults{emulator.Throttle, emulator.Throttle}, nil, [2]string{done, done}, true},
		"throttled, then conflict": {faults{emulator.Throttle, emulator.Conflict}, nil, [2]string{conflict, conflict}, false},
		"request lost":             {faults{emulator.LoseRequest}, nil, [2]string{done, done}, true},
		"answer lost":              {faults{emulator.LoseAnswer}, nil, [2]string{done, done}, true},
		"answer lost, overwritten": {faults{emulator.LoseAnswer}, overwrite, [2]string{unclear, done}, true},
		"answer lost, conflict":    {faults{emulator.LoseAnswer, emulator.Throttle, emulator.Conflict}, nil, [2]string{unclear, unclear}, true},
	} {
		for extra, want := range c.want {
			t.Run(fmt.Sprintf("%s, %d writes", name, 1+extra), func(t *testing.T) {
				t.Parallel()
				sound, faulty := open(t, c.meanwhile, c.faults...)
				got, first := done, record(0)
				err := store.Save(t.Context(), faulty, []store.Change{record(0).Put(), record(1).Put()}[:1+extra]...)
				if errors.Is(err, store.ErrConflict) {
					got = conflict
				} else if err != nil {
					got = unclear
				}
				if err := store.Load(t.Context(), sound, first); err != nil {
					t.Fatal(err)
				}
				if got != want || first.Exists() != c.applied {
					t.Errorf("got %s (%v), applied %v; want %s, applied %v", got, err, first.Exists(), want, c.applied)
				}
			})
		}
	}
}

func TestAnUnprocessedKeyIsNeverTakenForAbsent(t *testing.T) {
	t.Parallel()
	u := emulator.Unprocessed
	sound, faulty := open(t, nil, u, emulator.Throttle, u, emulator.LoseAnswer, u, emulator.NoFault, u, u, u, u, u, u, u, u)
	if err := store.Save(t.Context(), sound, record(0).Put(), record(1).Put(), record(2).Put()); err != nil {
		t.Fatal(err)
	}
	found, err := store.LoadExisting[int](t.Context(), faulty, []store.Key{record(0).Key, record(1).Key, record(2).Key})
	if err != nil || len(found) != 3 {
		t.Errorf("found %d of 3 records: %v", len(found), err)
	}
	if err := store.Load(t.Context(), faulty, record(0)); err == nil {
		t.Error("a key that was never processed gave no error")
	}
}

// noise does not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data) // It never fails.
	return data
}

func TestCapacityUnitsFollowAWSRules(t *testing.T) {
	t.Parallel()
	table := testenv.NewTable(t)
	proxy := &emulator.DynamoDB{Endpoint: table.Endpoint}
	server := httptest.NewServer(proxy)
	defer server.Close()
	s := dynamo.New(testenv.AWSConfig(server.URL), table.Name)

	small := store.Item{Key: record(0).Key, Version: 1, Data: noise(990)}
	listed := store.Item{Key: record(1).Key, Version: 1, Data: noise(5000), Listing: store.Listing{List: "due", At: time.Now()}}
	for _, c := range []struct {
		name string
		call func() error
		want emulator.Units
	}{
		{"a lone write is no transaction", func() error { return s.Commit(t.Context(), store.Write{Action: store.Put, Item: small}) }, emulator.Units{Write: 1}},
		{"a transaction doubles all but the index", func() error {
			return s.Commit(t.Context(), store.Write{Item: small, If: 1}, store.Write{Action: store.Put, Item: listed})
		}, emulator.Units{Write: 2*1 + 2*5 + 1}},
		{"each key is read once", func() error {
			_, err := s.Get(t.Context(), small.Key, small.Key, listed.Key, record(2).Key)
			return err
		}, emulator.Units{Read: 1 + 2 + 1}},
		{"hex of over one KiB is stored in less, and read back whole", func() error {
			text := store.Item{Key: record(3).Key, Version: 1, Data: []byte(hex.EncodeToString(noise(700)))}
			if err := s.Commit(t.Context(), store.Write{Action: store.Put, Item: text}); err != nil {
				return err
			}
			read, err := s.Get(t.Context(), text.Key)
			if err == nil && !bytes.Equal(read[0].Data, text.Data) {
				t.Errorf("read back %q", read[0].Data)
			}
			return err
		}, emulator.Units{Read: 1, Write: 1}},
		{"a list holds only keys", func() error {
			_, err := s.Listed(t.Context(), store.ListRange{List: "due"})
			return err
		}, emulator.Units{Read: 0.5}},
	} {
		var err error
		if got := proxy.Measure(func() { err = c.call() }); err != nil || got != c.want {
			t.Errorf("%s: got %+v (%v), want %+v", c.name, got, err, c.want)
		}
	}
}
