package payment_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

func TestAReplyAfterTheCallIsStillRecorded(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		f.wallet.SetFaults(simnet.Faults{Delay: 3*time.Minute + 20*time.Second})
		id := f.pay(f.invoice(100)).is(payment.Unknown).PaymentID
		f.background.Wait()
		f.stored(id).is(payment.Succeeded)
	})
}

func TestReconcilingOutlivesTheConnectionAndTheWallet(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.wallet.SetFaults(simnet.Faults{Silent: true})
		id := f.pay(f.invoice(100)).is(payment.Unknown).PaymentID
		f.editApp(app, func(c *connection.Connection) { c.EndedAt = time.Now() })
		f.editAccount(func(a *account.Account) { a.Wallets[0].RemovedAt = time.Now() })

		if report := f.reconcileAfter(0); report.Due != 0 {
			t.Errorf("checked before its time: %+v", report)
		}
		f.reconcileAfter(time.Minute)
		f.stored(id).is(payment.Succeeded)
		f.wantRequests(1)
		if report := f.reconcileAfter(time.Hour); report.Due != 0 {
			t.Errorf("a final payment is still due: %+v", report)
		}
	})
}

func TestHistoryIsSearchedWhenLookupIsSilentHoweverMuchWasPaidSince(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		f.wallet.SetFaults(simnet.Faults{Silent: true, Times: 1})
		id := f.pay(f.invoice(1)).is(payment.Unknown).PaymentID
		for range 8 * nwc.MaxPage {
			f.pay(f.invoice(2)).is(payment.Succeeded)
			time.Sleep(20 * time.Second)
		}
		f.wallet.SetFaults(simnet.Faults{Silent: true, Method: nwc.MethodLookupInvoice})
		f.reconcileAfter(time.Minute)
		f.stored(id).is(payment.Succeeded)
	})
}

func TestADeadWalletStarvesNobody(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.wallet.SetFaults(simnet.Faults{Silent: true})
		for range 15 {
			f.pay(f.invoice(1)).is(payment.Unknown)
		}
		f.addWallet("alive", simnet.Standard).SetFaults(simnet.Faults{Silent: true})
		id := f.payAs(app, payment.PayRequest{Bolt11: f.invoice(1).Text, WalletID: "alive"}).is(payment.Unknown).PaymentID
		f.wallet.SetFaults(simnet.Faults{Offline: true})

		if report := f.reconcileAfter(2 * time.Hour); report != (payment.Report{Due: 16, Checked: 16, Resolved: 1, Overdue: 15}) {
			t.Errorf("got %+v", report)
		}
		f.stored(id).is(payment.Succeeded)
		if asked := f.wallet.Requests(nwc.MethodLookupInvoice); asked != 1 {
			t.Errorf("the dead wallet was asked %d times in one run", asked)
		}
	})
}

func TestARunStopsInTimeWithTheRestStillDue(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.wallet.SetFaults(simnet.Faults{Silent: true})
		for range 10 {
			f.pay(f.invoice(1)).is(payment.Unknown)
		}
		f.wallet.SetFaults(simnet.Faults{Delay: time.Second, Method: "*"})
		time.Sleep(time.Minute)

		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		first, err := f.Reconcile(ctx)
		if err = errors.Join(err, ctx.Err()); err != nil || first.Resolved == 0 || first.Resolved == 10 {
			t.Fatalf("got %+v, %v", first, err)
		}
		if second := f.reconcileAfter(0); first.Resolved+second.Resolved != 10 {
			t.Errorf("two runs did %+v and %+v", first, second)
		}
	})
}

func TestChecksBackOffAndEndAfter14Days(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid})
		id := f.pay(f.invoice(100)).is(payment.Unknown).PaymentID
		checks, start, last := 0, time.Now(), time.Now()
		for time.Since(start) < 16*24*time.Hour {
			if f.reconcileAfter(10*time.Minute).Checked > 0 {
				checks, last = checks+1, time.Now()
			}
		}
		if days := last.Sub(start).Hours() / 24; checks > 15*24 || days < 13.9 || days > 14.1 {
			t.Errorf("%d checks, the last after %.2f days", checks, days)
		}
		f.wantSpent(110)
		f.wallet.Resolve("")
		f.answer(f.Status(context.Background(), f.agent(app), id)).is(payment.Succeeded)
	})
}

// declaredFailed makes a payment that is in flight, and that the owner writes off.
func (f *fixture) declaredFailed(invoice simnet.Invoice) string {
	id := f.writeOff(func() answer { return f.pay(invoice) })
	f.wantSpent(0)
	return id
}

func TestProofOverridesTheOwnersWord(t *testing.T) {
	for name, learn := range map[string]func(*fixture, simnet.Invoice){
		"by the reconciler":   func(f *fixture, _ simnet.Invoice) { f.reconcileAfter(time.Minute) },
		"on the way to retry": func(f *fixture, invoice simnet.Invoice) { f.pay(invoice).is(payment.Succeeded) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(_ *testing.T, f *fixture) {
				invoice := f.invoice(100)
				id := f.declaredFailed(invoice)
				f.wallet.Resolve("")
				learn(f, invoice)
				f.stored(id).is(payment.Succeeded)
				f.wantSpent(100)
				f.wantRequests(1)
			})
		})
	}
}

func TestAHashIsChargedOnceWhicheverAttemptPaid(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		invoice := f.invoice(100)
		f.declaredFailed(invoice)
		f.pay(invoice).is(payment.Unknown) // The wallet says that it is in flight already.
		f.wallet.Resolve("")
		for range 3 {
			f.reconcileAfter(time.Hour)
		}
		f.wantSpent(100)
		if report := f.reconcileAfter(time.Hour); report.Due != 0 {
			t.Errorf("still checking: %+v", report)
		}
	})
}

func TestOnlyAFreshOwnerDeclaresAnUnknownPaymentFailed(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		ctx := context.Background()
		paid := f.pay(f.invoice(50)).is(payment.Succeeded).PaymentID
		f.wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid})
		open := f.pay(f.invoice(100)).is(payment.Unknown).PaymentID
		stale := f.owner()
		stale.Fresh = false

		if _, err := f.Resolve(ctx, f.agent(app), open, true); !fault.Is(err, fault.Forbidden) {
			t.Errorf("an agent: %v", err)
		}
		if _, err := f.Resolve(ctx, stale, open, false); !errors.Is(err, account.ErrStaleSignIn) {
			t.Errorf("a stale sign-in: %v", err)
		}
		if _, err := f.Resolve(ctx, f.owner(), paid, false); !fault.Is(err, fault.Conflict) {
			t.Errorf("a payment that succeeded: %v", err)
		}
		entry, err := f.Resolve(ctx, stale, open, true)
		if f.answer(entry.Receipt, err).is(payment.Succeeded); !entry.ByOwner || entry.Preimage != nil {
			t.Errorf("got %+v", entry)
		}
		f.wantSpent(160)
	})
}

func TestALateReplyAddsThePreimageAndTheRealFee(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		ctx, invoice := context.Background(), f.invoice(100)
		f.answerLookupsWith(simnet.Reply{Result: fmt.Appendf(nil, `{"type":"outgoing","state":"settled","payment_hash":%q}`, invoice.PaymentHash)})
		f.wallet.SetFaults(simnet.Faults{Delay: 40 * time.Second, Fee: 500_000})
		id := f.pay(invoice).is(payment.Unknown).PaymentID
		f.answer(f.Status(ctx, f.agent(app), id)).is(payment.Succeeded)
		f.wantSpent(110)

		f.background.Wait()
		f.wantSpent(600)
		days, err := f.Spending(ctx, f.owner(), time.Now(), time.Now())
		if err != nil || *f.stored(id).Preimage != invoice.Preimage || days[0].Payments != 1 || days[0].Fees != 500_000 {
			t.Errorf("got %+v, and totals %+v, %v", f.stored(id).Receipt, days, err)
		}
	})
}

func TestAnUnreadableRecordHidesNoOtherPayment(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		newer := store.Item{
			Key: store.Key{Partition: "ledger#other", Sort: "payment#newer"}, Version: 1, Format: store.Format + 1,
			Data: []byte("{}"), Listing: store.Listing{List: "payments-due", At: time.Now()},
		}
		f.ok(f.store.Commit(context.Background(), store.Write{Action: store.Put, Item: newer}))
		f.wallet.SetFaults(simnet.Faults{Silent: true})
		f.pay(f.invoice(100)).is(payment.Unknown)
		time.Sleep(time.Minute)
		if report, err := f.Reconcile(context.Background()); report.Resolved != 1 || !errors.Is(err, store.ErrNewerFormat) {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}
