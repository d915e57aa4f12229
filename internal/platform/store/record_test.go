package store_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// Totals is embedded, as some records' parts are.
type Totals struct {
	Slots map[int64]int64
	Names map[string][]byte
}

// everyKind has a field of each kind that records use.
type everyKind struct {
	Totals
	Text    string
	Texts   []string
	Amount  int64
	Counter uint32
	Fee     *int64
	Set     bool
	At      time.Time
}

// One library encodes records and another decodes them.
func TestARecordReadsAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, key := storetest.NewMemory(), store.Key{Partition: "p", Sort: "s"}
		written, read := store.At[everyKind](key), store.At[everyKind](key)
		written.Value = everyKind{
			Totals: rapid.Make[Totals]().Draw(t, "totals"),
			Text:   rapid.String().Draw(t, "text"), Texts: rapid.SliceOf(rapid.String()).Draw(t, "texts"),
			Amount: rapid.Int64().Draw(t, "amount"), Counter: rapid.Uint32().Draw(t, "counter"),
			Fee: rapid.Ptr(rapid.Int64(), true).Draw(t, "fee"), Set: rapid.Bool().Draw(t, "set"),
			At: time.Unix(0, rapid.Int64().Draw(t, "at")).In(time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "zone"))),
		}
		if err := store.Save(t.Context(), s, written.Put()); err != nil {
			t.Fatal(err)
		}
		if err := store.Load(t.Context(), s, read); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(written, read); diff != "" {
			t.Fatal(diff)
		}
	})
}
