package activity_test

import (
	"cmp"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestPagesHoldExactlyWhatTheFilterSelects(t *testing.T) {
	t.Parallel()
	moment := func(t *rapid.T) time.Time {
		return start.Add(time.Duration(rapid.IntRange(0, 6).Draw(t, "millisecond")) * time.Millisecond)
	}
	rapid.Check(t, func(t *rapid.T) {
		s := storetest.NewMemory()
		filter := activity.Filter{
			AccountID: rapid.SampledFrom([]string{"", "a"}).Draw(t, "account"),
			Topic:     rapid.SampledFrom([]activity.Topic{"", "payment", "account"}).Draw(t, "topic"),
			Paging:    store.Paging{Limit: rapid.IntRange(1, 5).Draw(t, "limit")},
		}
		if rapid.Bool().Draw(t, "dated") {
			filter.From, filter.Until = moment(t), moment(t)
		}
		var want []string
		for i := range rapid.IntRange(0, 40).Draw(t, "entries") {
			at, entry := moment(t), activity.Entry{
				AccountID: rapid.SampledFrom([]string{"a", "b"}).Draw(t, "owner"), Summary: strconv.Itoa(i),
				Kind: rapid.SampledFrom([]string{"payment.succeeded", "wallet.added", "other.happened"}).Draw(t, "kind"),
			}
			if err := store.Save(t.Context(), s, activity.Record(at, entry)); err != nil {
				t.Fatal(err)
			}
			if cmp.Or(filter.AccountID, entry.AccountID) == entry.AccountID && cmp.Or(filter.Topic, entry.Topic()) == entry.Topic() &&
				!at.Before(filter.From) && (filter.Until.IsZero() || at.Before(filter.Until)) {
				want = append(want, entry.Summary)
			}
		}
		var got []string
		for last, more := "z", true; more; more = filter.Cursor != "" {
			page, err := activity.List(t.Context(), s, filter)
			if err != nil || page.Next != "" && len(page.Items) != filter.Limit || filter.Cursor != "" && len(page.Items) == 0 {
				t.Fatalf("the page is %+v (%v)", page, err)
			}
			for _, entry := range page.Items {
				if entry.ID >= last {
					t.Fatalf("%s comes after %s", entry.ID, last)
				}
				got, last = append(got, entry.Summary), entry.ID
			}
			filter.Cursor = page.Next
		}
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestARareTopicIsFoundWithoutReadingThePayments(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		changes := []store.Change{activity.Record(start, activity.Entry{AccountID: "a", Kind: "wallet.added"})}
		for i := range store.MaxWrites - 1 {
			changes = append(changes, activity.Record(start.Add(time.Duration(i+1)*time.Second), activity.Entry{AccountID: "a", Kind: "payment.succeeded"}))
		}
		if err := store.Save(t.Context(), s, changes...); err != nil {
			t.Fatal(err)
		}
		counter := &storetest.Counter{Store: s}
		for _, accountID := range []string{"", "a"} {
			page, err := activity.List(t.Context(), counter, activity.Filter{AccountID: accountID, Topic: "wallet"})
			if trips := counter.Take(); err != nil || len(page.Items) != 1 || trips != 2 {
				t.Errorf("found %d in %d round trips (%v)", len(page.Items), trips, err)
			}
		}
		for _, bad := range []activity.Filter{{Topic: "weather"}, {Paging: store.Paging{Cursor: "junk"}}} {
			if _, err := activity.List(t.Context(), s, bad); !fault.Is(err, fault.InvalidArgument) {
				t.Errorf("%+v gives %v", bad, err)
			}
		}
	})
}
