package ids_test

import (
	"slices"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/ids"
)

func TestIDsOfOneMillisecondStayInOrderAmongThoseOfOtherTimes(t *testing.T) {
	at := time.Unix(1_800_000_000, 0)
	var made []string
	for range 100 {
		made = append(made, ids.New("pay", at))
		if later := ids.New("pay", at.Add(time.Millisecond)); later < ids.Floor("pay", at.Add(time.Millisecond)) || !ids.Valid("pay", later) {
			t.Fatalf("%s is not an ID of its time", later)
		}
	}
	if !slices.IsSorted(made) {
		t.Errorf("got %q", made)
	}
}
