package ledger

import (
	"encoding/json"
	"maps"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
)

var newYear = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func TestAChargeLeavesAWindowNeverEarlyAndAtMostOneSlotLate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.SampledFrom(spans[:]).Draw(t, "span")
		at := newYear.Add(time.Duration(rapid.Int64Range(0, int64(48*time.Hour)).Draw(t, "at")))
		w, leaves := window[int64]{}.plus(s, 1, at, at), s.leaves(s.slotOf(at))
		if w.sum(s, leaves.Add(-1)) != 1 || w.sum(s, leaves) != 0 || !leaves.After(at.Add(s.length)) || leaves.After(at.Add(s.length+s.slot)) {
			t.Fatalf("a charge at %v leaves at %v", at, leaves)
		}
	})
}

func TestAWindowIsReadAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := window[int64](rapid.MapOf(rapid.Int64Range(0, 1<<32), rapid.Int64Range(1, int64(msat.Max))).Draw(t, "sums"))
		data, _ := json.Marshal(w)
		var read window[int64]
		if err := json.Unmarshal(data, &read); err != nil || !maps.Equal(read, w) {
			t.Fatalf("read %v, %v", read, err)
		}
	})
	if err := json.Unmarshal([]byte(`"gA=="`), new(window[int64])); err == nil {
		t.Error("half a varint was read")
	}
}

func TestFullWindowsOfCostFitInAKiB(t *testing.T) {
	var busy tally
	for now := newYear; now.Before(newYear.AddDate(0, 0, 40)); now = now.Add(15 * time.Minute) {
		p := &Payment{Status: Pending, Amount: 100 * msat.Sat, StartedAt: now}
		for _, period := range policy.Periods {
			busy.moveCost(period, &Payment{}, p, now)
		}
	}
	if data, _ := json.Marshal(busy); len(data) > 1024 {
		t.Errorf("it takes %d bytes", len(data))
	}
}
