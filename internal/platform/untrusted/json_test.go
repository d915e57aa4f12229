package untrusted

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestNoTextInAStringChangesTheCount(t *testing.T) {
	text := rapid.StringOf(rapid.RuneFrom([]rune(`"\,[{}]:a`)))
	rapid.Check(t, func(t *rapid.T) {
		lists := rapid.MapOfN(text, rapid.SliceOfN(text, 1, 5), 1, 5).Draw(t, "lists")
		want := 1
		for _, list := range lists {
			want += 1 + len(list)
		}
		data, _ := json.Marshal(lists)
		if got := Values(data); got != want {
			t.Fatalf("%s: counted %d values of %d", data, got, want)
		}
	})
}

func TestPastTheLimitNothingIsDecoded(t *testing.T) {
	list := func(n int) []byte { return []byte("[" + strings.Repeat("0,", n-1) + "0]") }
	var decoded []int
	if err := Unmarshal(list(MaxValues), &decoded); !errors.Is(err, ErrTooManyValues) || decoded != nil {
		t.Errorf("past the limit: %v", err)
	}
	if err := Unmarshal(list(MaxValues-1), &decoded); err != nil || len(decoded) != MaxValues-1 {
		t.Errorf("at the limit: %v", err)
	}
}
