package main

import (
	"strings"
	"testing"
)

func TestDemoPlaysToItsEnd(t *testing.T) {
	var printed strings.Builder
	if err := run(t.Context(), &printed); err != nil {
		t.Fatalf("%v\n%s", err, &printed)
	}
	for _, want := range []string{"alreadyPaid: true", "has seen 1 request", "scattered lightning", "after 1 request for it", "PAID: 2,000 sats", "got 6 payment requests and spent 1,115 sats"} {
		if !strings.Contains(printed.String(), want) {
			t.Errorf("no %q in:\n%s", want, &printed)
		}
	}
}
