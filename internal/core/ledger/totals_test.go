package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

type fataler interface{ Fatal(...any) }

func must(t fataler, errs ...error) {
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func pendingAt(at time.Time, appID string, amount msat.Amount) Payment {
	id := ids.New(IDKind, at)
	return Payment{
		ID: id, AccountID: "account", ConnectionID: appID, Hash: id, Payee: Payee{Name: id},
		Amount: amount, Reserve: 10_000, Status: Pending, RequestID: id, CreatedAt: at, StartedAt: at,
	}
}

func move(t fataler, s store.Store, p Payment, now time.Time) {
	books := BooksOf(new(account.Account), &p)
	must(t, books.Load(context.Background(), s))
	must(t, books.Commit(context.Background(), s, books.Move(p, now)...))
}

func putFormat1(t fataler, s store.Store, sort string, value any) {
	data, err := json.Marshal(value)
	must(t, err, s.Commit(context.Background(), store.Write{Action: store.Put, Item: store.Item{Key: keyOf("account", sort), Version: 1, Format: 1, Data: data}}))
}

func TestTotalsAreExactForAnyRangeStatusAppAndZone(t *testing.T) {
	bases := slices.Sorted(maps.Keys(outcomes))
	rapid.Check(t, func(t *rapid.T) {
		s, apps := storetest.NewMemory(), []string{"a", "b"}
		// Times cluster, so that ranges cut quarters that hold payments.
		times := rapid.Custom(func(t *rapid.T) time.Time {
			return newYear.Add(time.Duration(rapid.IntRange(0, 9).Draw(t, "hours"))*7*time.Hour + time.Duration(rapid.IntRange(0, 8).Draw(t, "minutes"))*5*time.Minute)
		})
		var all []Payment
		for range rapid.IntRange(0, 25).Draw(t, "payments") {
			p := pendingAt(times.Draw(t, "at"), rapid.SampledFrom(apps).Draw(t, "app"), msat.Amount(rapid.IntRange(1, 99_999).Draw(t, "amount")))
			move(t, s, p, p.CreatedAt)
			for _, basis := range rapid.SliceOfN(rapid.SampledFrom(bases), 0, 3).Draw(t, "evidence") {
				p = p.After(Finding{Basis: basis, Proof: Proof{Fee: new(msat.Amount(1050))}}, p.CreatedAt, time.Minute)
				move(t, s, p, p.CreatedAt)
			}
			all = append(all, p)
		}
		bounds := rapid.OneOf(times, rapid.Just(time.Time{}))
		q := Query{
			From: bounds.Draw(t, "from"), Until: bounds.Draw(t, "until"), AppIDs: apps[:rapid.IntRange(0, 2).Draw(t, "apps")],
			Status: rapid.SampledFrom(append([]Status{""}, Statuses...)).Draw(t, "status"),
		}
		zone := time.FixedZone("", rapid.SampledFrom([]int{0, -480, 345, 780}).Draw(t, "offset")*60)

		want, got := map[string]Total{}, map[string]Total{}
		for _, p := range all {
			if p.CreatedAt.Before(q.From) || !q.Until.IsZero() && !p.CreatedAt.Before(q.Until) || q.Status != "" && p.Status != q.Status ||
				len(q.AppIDs) > 0 && !slices.Contains(q.AppIDs, p.AppID()) || p.Status == Succeeded && !p.Charged() {
				continue
			}
			key := fmt.Sprint(p.CreatedAt.In(zone).Format(time.DateOnly), p.AppID(), p.Status)
			sum := want[key]
			if sum.Payments, sum.Amount = sum.Payments+1, sum.Amount+p.Amount; p.Status == Succeeded && p.Proof.Fee != nil {
				sum.Fees += *p.Proof.Fee
			}
			want[key] = sum
		}
		groups, err := Totals(t.Context(), s, "account", q, zone, newYear)
		must(t, err)
		for _, g := range groups {
			got[fmt.Sprint(g.Day.Format(time.DateOnly), g.AppID, g.Status)] = g.Total
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

type countingStore struct {
	store.Store
	read int
}

func (c *countingStore) Query(ctx context.Context, r store.Range) (store.Page[store.Item], error) {
	page, err := c.Store.Query(ctx, r)
	c.read += len(page.Items)
	return page, err
}

func TestFormat1IsCountedOnceThroughFailuresAndCorrections(t *testing.T) {
	faulty, now := &storetest.Faulty{Store: storetest.NewMemory()}, newYear.AddDate(0, 0, 100)
	s := &countingStore{Store: faulty}
	var all []Payment
	for age := time.Duration(0); len(all) < 1200; age += 2 * time.Hour {
		p := pendingAt(now.Add(-age-time.Hour), "app", 1000)
		p.Status, p.Basis = Succeeded, SettledRecord // With no fee named, it costs its reserve too.
		putFormat1(t, s, paymentPrefix+p.ID, p)
		all = append(all, p)
	}
	putFormat1(t, s, "budget", struct{}{})

	faulty.Inject(storetest.LoseAnswer)
	if err := Migrate(t.Context(), s, "account", now); err == nil {
		t.Fatal("the lost answer went unnoticed")
	}
	// One of these has been counted by now, and the other has not.
	for _, p := range []Payment{all[50], all[1100]} {
		p.Status, p.Basis = Failed, FailedRecord
		move(t, s, p, now)
	}
	tallies := TalliesOf("account", "app")
	must(t, Migrate(t.Context(), s, "account", now), tallies.Load(t.Context(), s))
	for period, payments := range map[policy.Period]msat.Amount{policy.Week: 7*12 - 1, policy.Month: 30*12 - 1} {
		if app, account := tallies.App(now, "app").Spent[period], tallies.Account(now).Spent[period]; app != payments*11_000 || account != app || tallies.NeedMigration(now) {
			t.Errorf("%s: the app has spent %d and the account %d, want %d", period, app, account, payments*11_000)
		}
	}

	for status, want := range map[Status]int{Succeeded: 1198, Failed: 2} {
		groups, err := Totals(t.Context(), s, "account", Query{Status: status}, time.UTC, now)
		var sum Total
		for _, g := range groups {
			sum = sum.Plus(g.Total)
		}
		if err != nil || sum.Payments != want {
			t.Errorf("%s totals %+v, %v", status, sum, err)
		}
	}
	s.read = 0
	if _, err := Totals(t.Context(), s, "account", Query{From: newYear.Add(time.Minute)}, time.UTC, now); err != nil || s.read > 100 {
		t.Errorf("totalling 100 days read %d records, %v", s.read, err)
	}
}
