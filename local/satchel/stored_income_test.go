//go:build unix

package main

import (
	"slices"
	"testing"
)

// The first release kept invoices under their addresses, and had no totals.
func TestInvoicesOfTheFirstReleaseAreListedAndTotalled(t *testing.T) {
	t.Parallel()
	checked := false
	for path, stored := range committedStores(t) {
		owner := slices.IndexFunc(stored.then.Questions, func(q question) bool { return q.Path == "/api/lightning-addresses/tips/invoices" })
		if path != "testdata/store-first.zip" || owner < 0 {
			continue
		}
		cookie := stored.then.Questions[owner].Headers
		paid := map[string]any{"status": "PAID", "amountSats": 21.0, "username": "tips", "comment": "Thanks"}
		stored.then.Questions = []question{
			{Method: "GET", Path: "/wallet", Headers: cookie, Status: 200, Shows: "21 sats this month", Answer: true},
			{Method: "GET", Path: "/api/wallet/invoices", Headers: cookie, Status: 200, Answer: map[string]any{"invoices": []any{paid}}},
		}
		check(t, stored.answersAsBefore())
		checked = true
	}
	if !checked {
		t.Error("the first release's store was not asked")
	}
}
