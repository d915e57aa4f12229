package payment_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func TestAReplyAfterTheCallIsStillRecorded(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Delay: 3*time.Minute + 20*time.Second})
		id := f.Pay(f.Invoice(100)).Is(ledger.Unknown).PaymentID
		f.Background.Wait()
		f.Stored(id).Is(ledger.Succeeded)
	})
}

func TestReconcilingOutlivesTheConnectionAndTheWallet(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Silent: true})
		id := f.Pay(f.Invoice(100)).Is(ledger.Unknown).PaymentID
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.EndedAt = time.Now() })
		f.EditAccount(func(a *account.Account) { a.Wallets[0].RemovedAt = time.Now() })

		if report := f.ReconcileAfter(0); report.Due != 0 {
			t.Errorf("checked before its time: %+v", report)
		}
		f.ReconcileAfter(time.Minute)
		f.Stored(id).Is(ledger.Succeeded)
		f.WantRequests(1)
		if report := f.ReconcileAfter(time.Hour); report.Due != 0 {
			t.Errorf("a final payment is still due: %+v", report)
		}
	})
}

func TestHistoryIsSearchedWhenLookupIsSilentHoweverMuchWasPaidSince(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Silent: true, Times: 1})
		id := f.Pay(f.Invoice(1)).Is(ledger.Unknown).PaymentID
		for range 8 * nwc.MaxPage {
			f.Pay(f.Invoice(2)).Is(ledger.Succeeded)
			time.Sleep(20 * time.Second)
		}
		f.Wallet.SetFaults(simnet.Faults{Silent: true, Method: nwc.MethodLookupInvoice})
		f.ReconcileAfter(time.Minute)
		f.Stored(id).Is(ledger.Succeeded)
	})
}

func TestADeadWalletStarvesNobody(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Silent: true})
		for range 15 {
			f.Pay(f.Invoice(1)).Is(ledger.Unknown)
		}
		f.AddWallet("alive", simnet.Standard).SetFaults(simnet.Faults{Silent: true})
		id := f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: f.Invoice(1).Text, Options: payment.Options{WalletID: "alive"}}).Is(ledger.Unknown).PaymentID
		f.Wallet.SetFaults(simnet.Faults{Offline: true})

		if report := f.ReconcileAfter(2 * time.Hour); report != (payment.Report{Due: 16, Checked: 16, Resolved: 1, Overdue: 15}) {
			t.Errorf("got %+v", report)
		}
		f.Stored(id).Is(ledger.Succeeded)
		if asked := f.Wallet.Requests(nwc.MethodLookupInvoice); asked != 1 {
			t.Errorf("the dead wallet was asked %d times in one run", asked)
		}
	})
}

func TestARunStopsInTimeWithTheRestStillDue(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Silent: true})
		for range 10 {
			f.Pay(f.Invoice(1)).Is(ledger.Unknown)
		}
		f.Wallet.SetFaults(simnet.Faults{Delay: time.Second, Method: "*"})
		time.Sleep(time.Minute)

		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		first, err := f.Engine.Reconcile(ctx)
		if err = errors.Join(err, ctx.Err()); err != nil || first.Resolved == 0 || first.Resolved == 10 {
			t.Fatalf("got %+v, %v", first, err)
		}
		if second := f.ReconcileAfter(0); first.Resolved+second.Resolved != 10 {
			t.Errorf("two runs did %+v and %+v", first, second)
		}
	})
}

func TestChecksBackOffAndEndAfter14Days(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid})
		id := f.Pay(f.Invoice(100)).Is(ledger.Unknown).PaymentID
		checks, start, last := 0, time.Now(), time.Now()
		for time.Since(start) < 16*24*time.Hour {
			if f.ReconcileAfter(10*time.Minute).Checked > 0 {
				checks, last = checks+1, time.Now()
			}
		}
		if days := last.Sub(start).Hours() / 24; checks > 15*24 || days < 13.9 || days > 14.1 {
			t.Errorf("%d checks, the last after %.2f days", checks, days)
		}
		f.Wallet.Resolve("")
		f.Answer(f.Engine.Status(context.Background(), f.Agent(paymenttest.App), id)).Is(ledger.Succeeded)
	})
}

func TestProofOverridesTheOwnersWord(t *testing.T) {
	for name, learn := range map[string]func(*paymenttest.Fixture, simnet.Invoice){
		"by the reconciler":   func(f *paymenttest.Fixture, _ simnet.Invoice) { f.ReconcileAfter(time.Minute) },
		"on the way to retry": func(f *paymenttest.Fixture, invoice simnet.Invoice) { f.Pay(invoice).Is(ledger.Succeeded) },
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
				invoice := f.Invoice(100)
				id := f.PayAndDeclareFailed(invoice)
				f.Wallet.Resolve("")
				learn(f, invoice)
				f.Stored(id).Is(ledger.Succeeded)
				f.WantSpent(100)
				f.WantRequests(1)
			})
		})
	}
}

func TestAHashIsChargedOnceWhicheverAttemptPaid(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		f.PayAndDeclareFailed(invoice)
		f.Pay(invoice).Is(ledger.Unknown) // The wallet says that it is in flight already.
		f.Wallet.Resolve("")
		for range 3 {
			f.ReconcileAfter(time.Hour)
		}
		f.WantSpent(100)
		f.ReconcileAfter(15 * 24 * time.Hour)
		if report := f.ReconcileAfter(30 * 24 * time.Hour); report.Due != 0 {
			t.Errorf("still checking: %+v", report)
		}
	})
}

func TestOnlyAFreshOwnerDeclaresAnUnknownPaymentFailed(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		ctx := context.Background()
		paid := f.Pay(f.Invoice(50)).Is(ledger.Succeeded).PaymentID
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid})
		open := f.Pay(f.Invoice(100)).Is(ledger.Unknown).PaymentID
		stale := f.Owner()
		stale.Fresh = false

		if _, err := f.Engine.Resolve(ctx, f.Agent(paymenttest.App), open, true); !fault.Is(err, fault.Forbidden) {
			t.Errorf("an agent: %v", err)
		}
		if _, err := f.Engine.Resolve(ctx, stale, open, false); !errors.Is(err, account.ErrStaleSignIn) {
			t.Errorf("a stale sign-in: %v", err)
		}
		if _, err := f.Engine.Resolve(ctx, f.Owner(), paid, false); !fault.Is(err, fault.Conflict) {
			t.Errorf("a payment that succeeded: %v", err)
		}
		entry, err := f.Engine.Resolve(ctx, stale, open, true)
		if f.Answer(entry.Receipt, err).Is(ledger.Succeeded); !entry.ByOwner || entry.Preimage != nil {
			t.Errorf("got %+v", entry)
		}
		f.WantSpent(160)
	})
}

func TestALateReplyAddsThePreimageAndTheRealFee(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		ctx, invoice := context.Background(), f.Invoice(100)
		f.AnswerLookupsWith(simnet.Reply{Result: fmt.Appendf(nil, `{"type":"outgoing","state":"settled","payment_hash":%q}`, invoice.PaymentHash)})
		f.Wallet.SetFaults(simnet.Faults{Delay: 40 * time.Second, Fee: 500_000})
		id := f.Pay(invoice).Is(ledger.Unknown).PaymentID
		f.Answer(f.Engine.Status(ctx, f.Agent(paymenttest.App), id)).Is(ledger.Succeeded)
		f.WantSpent(110)

		f.Background.Wait()
		f.WantSpent(600)
		days, err := f.Engine.Spending(ctx, f.Owner(), payment.Filter{Status: ledger.Succeeded}, time.UTC)
		if err != nil || *f.Stored(id).Preimage != invoice.Preimage || days[0].Payments != 1 || days[0].Fees != 500_000 {
			t.Errorf("got %+v, and totals %+v, %v", f.Stored(id).Receipt, days, err)
		}
	})
}

func TestAnUnreadableRecordHidesNoOtherPayment(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		newer := store.Item{
			Key: store.Key{Partition: "ledger#other", Sort: "payment#newer"}, Version: 1, Format: store.Format + 1,
			Data: []byte("{}"), Listing: store.Listing{List: "payments-due", At: time.Now()},
		}
		f.OK(f.Store.Commit(context.Background(), store.Write{Action: store.Put, Item: newer}))
		f.Wallet.SetFaults(simnet.Faults{Silent: true})
		f.Pay(f.Invoice(100)).Is(ledger.Unknown)
		time.Sleep(time.Minute)
		if report, err := f.Engine.Reconcile(context.Background()); report.Resolved != 1 || !errors.Is(err, store.ErrNewerFormat) {
			t.Errorf("got %+v, %v", report, err)
		}
	})
}
