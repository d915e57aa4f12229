// Package storetest gives tests stores to run on, and wrappers that count
// round trips and inject faults. Its own tests are the adapters' contract.
package storetest

import (
	"path/filepath"
	"testing"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/store/bolt"
)

type kind struct {
	name string
	open func(testing.TB) store.Store
}

// Bolt returns an empty bbolt store that does not wait for the disk.
func Bolt(t testing.TB) store.Store {
	t.Helper()
	s, err := bolt.OpenUnsynced(filepath.Join(t.TempDir(), "satchel.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Each runs test on an empty store of each kind: bbolt, and DynamoDB too under
// the integration tag.
func Each(t *testing.T, test func(*testing.T, store.Store)) {
	t.Helper()
	for _, k := range kinds() {
		t.Run(k.name, func(t *testing.T) { test(t, k.open(t)) })
	}
}
