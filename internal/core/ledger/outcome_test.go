package ledger

import (
	"errors"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestNoProvenOutcomeIsEverReversed(t *testing.T) {
	for old, row := range outcomes {
		for next := range outcomes {
			if row.watch == 0 && next.Replaces(old) && next.Status() != row.status {
				t.Errorf("%s reverses %s", next, old)
			}
		}
	}
}

func TestAPreimageCorrectsEveryProvisionalOutcome(t *testing.T) {
	for old, row := range outcomes {
		if row.watch > 0 && !Preimage.Replaces(old) {
			t.Errorf("a preimage does not replace %s", old)
		}
	}
}

func TestTheBooksFollowAPaymentThroughAnyEvidence(t *testing.T) {
	bases := slices.Sorted(maps.Keys(outcomes))
	rapid.Check(t, func(t *rapid.T) {
		ctx, s, now := t.Context(), storetest.NewMemory(), time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC)
		p := Payment{
			ID: ids.New(IDKind, now), AccountID: "account", ConnectionID: "app", Hash: "hash", Payee: Payee{Name: "shop@example.com"},
			Amount: 100_000, Reserve: 10_000, Status: Pending, RequestID: "request", CreatedAt: now, StartedAt: now,
		}
		for step := range 8 {
			books := BooksOf(new(account.Account), &p)
			if step > 0 {
				now = now.Add(time.Minute)
				fee := rapid.Ptr(rapid.SampledFrom([]msat.Amount{0, 1500, 50_000}), true).Draw(t, "fee")
				f := Finding{Basis: rapid.SampledFrom(bases).Draw(t, "basis")}
				if f.Basis.Status() == Succeeded {
					f.Proof.Fee = fee
				}
				p = p.After(f, now, time.Minute)
			}
			if err := books.Load(ctx, s); err != nil {
				t.Fatal(err)
			}
			if err := errors.Join(books.Commit(ctx, s, books.Move(p, now)...), books.Load(ctx, s)); err != nil {
				t.Fatal(err)
			}

			want := Usage{Spent: [...]msat.Amount{p.Cost(), p.Cost(), p.Cost()}, StartedLastHour: 1, Unresolved: int(count(p.Status.Unresolved())), Failed: int(count(p.Status == Failed))}
			got := books.App(now, "app")
			if got.Refused = 0; got != want || books.Account(now).Spent != want.Spent {
				t.Fatalf("%s: the app has used %+v and the account %+v, want %+v", p.Basis, got, books.Account(now), want)
			}
			days, err := Totals(ctx, s, "account", Query{Status: Succeeded}, time.UTC, now)
			if err != nil || p.Charged() != (len(days) == 1) || p.Charged() && (days[0].Payments != 1 || days[0].Fees != totalOf(&p).Fees) {
				t.Fatalf("%s: the totals are %+v, %v", p.Basis, days, err)
			}
			for _, status := range Statuses {
				if page, err := Find(ctx, s, "account", Query{Status: status}); err != nil || (len(page.Items) == 1) != (status == p.Status) {
					t.Fatalf("%s: %s lists %d, %v", p.Basis, status, len(page.Items), err)
				}
			}
			if p.MayChange() && p.CheckAt.IsZero() {
				t.Fatalf("%s is not watched", p.Basis)
			}
		}
	})
}
