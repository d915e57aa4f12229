package payment_test

import (
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

func TestTodaysDebitIsNotPutDownToYesterdaysAttempt(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		var invoices []simnet.Invoice
		var old []string
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		for range 5 {
			invoices = append(invoices, weekLongInvoice(f, 900))
			old = append(old, f.Pay(invoices[len(old)]).Is(fault.PaymentFailed).PaymentID)
		}
		f.ReconcileAfter(26 * time.Hour)
		for i, invoice := range invoices {
			f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, FlightTime: 5 * time.Second, Times: 1})
			f.Pay(invoice)
			time.Sleep(10 * time.Second)
			statusOf(t, f, old[i])
			reconcileForMinutes(f, 10)
		}
		wantEveryDebitCharged(t, f)
	})
}

func TestASecondCopysErrorDoesNotGiveTheDebitToAnotherAppsTrueFailure(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		var invoices []simnet.Invoice
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		for i := range 5 {
			invoices = append(invoices, f.Invoice(900))
			f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: invoices[i].Text}).Is(fault.PaymentFailed)
		}
		f.Wallet.SetFaults(simnet.Faults{})
		reconcileForMinutes(f, 15)
		r := newScriptedRelay(f)
		r.onPay = func(q simulation.Request) error { r.deliver(q); r.reply(q, r.deliver(q)); return nil }
		for _, invoice := range invoices {
			f.Pay(invoice)
		}
		reconcileForMinutes(f, 120)
		wantEveryDebitCharged(t, f)
	})
}

func TestAFirstDebitIsChargedWhenLaterPaymentsBuryTheSecond(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(400)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
		first := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
		reconcileForMinutes(f, 15)
		f.Wallet.SetFaults(simnet.Faults{PayRepeats: true, Times: 1})
		f.Pay(invoice).Is(ledger.Succeeded)
		time.Sleep(time.Minute)
		byHand := payOthersByHand(f, nwc.MaxPage)
		f.Wallet.Resolve("")
		reconcileForMinutes(f, 240)
		status := statusOf(t, f, first).Status
		if lost, charged := f.Wallet.Spent().SatsUp()-byHand, spentBy(f, paymenttest.App); lost > charged {
			t.Errorf("lost %d, charged %d, the first is %s", lost, charged, status)
		}
	})
}

func TestADroppedSiblingsFailureDoesNotWithdrawADebit(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, FlightTime: 6 * time.Minute, Times: 1})
		f.Pay(invoice).Is(fault.PaymentFailed)
		time.Sleep(time.Minute)
		payOthersByHand(f, nwc.MaxPage/2)
		time.Sleep(4 * time.Minute)
		for range 2 {
			f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, PayRepeats: true, Times: 1})
			f.Pay(invoice).Is(fault.PaymentFailed)
			time.Sleep(2 * time.Second)
		}
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Settled, FlightTime: 30 * time.Minute, PayRepeats: true, Times: 1})
		f.Pay(invoice).Is(ledger.Succeeded)
		reconcileForMinutes(f, 15)
		f.WantSpent(200)
		payOthersByHand(f, nwc.MaxPage/2)
		reconcileForMinutes(f, 240)
		if paid, charged := f.Wallet.Truth(invoice.PaymentHash).Spent.SatsUp(), spentBy(f, paymenttest.App); paid > charged {
			t.Errorf("lost %d, charged %d", paid, charged)
		}
	})
}

func TestADebitGoesToTheLatestAttemptThoughItsProcessesClockIsBehind(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		f.Wallet.SetFaults(noRouteOnce)
		first := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
		time.Sleep(2 * time.Second)
		f.Engine.Now = func() time.Time { return time.Now().Add(-30 * time.Second) }
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
		second := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
		f.Wallet.Resolve("")
		statusOf(t, f, first).Is(ledger.Failed)
		f.Stored(second).Is(ledger.Succeeded)
		f.WantSpent(100)
	})
}

func TestARecordThatKeepsAnOldDateIsNotChargedBesideTheRetrysOwnReply(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice, issued := f.Invoice(100), time.Now()
		// This wallet keeps one record of a hash, dated as its invoice.
		f.Engine.Wallets = editedWallets{f.Engine.Wallets, func(report *wallet.PaymentReport) {
			report.Records = report.Records[:1]
			report.Records[0].CreatedAt = issued
		}}
		f.Wallet.SetFaults(noRouteOnce)
		first := f.Pay(invoice).Is(fault.PaymentFailed).PaymentID
		f.Wallet.SetFaults(simnet.Faults{Delay: 2 * time.Second})
		f.Background.Go(func() {
			time.Sleep(time.Second)
			statusOf(t, f, first)
		})
		f.Pay(invoice).Is(ledger.Succeeded)
		reconcileForMinutes(f, 10)
		f.WantSpent(100)
	})
}

func TestAFalseSettledRecordIsTakenBackBesideAnAttemptThatLeftNoRecord(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		for _, faults := range []simnet.Faults{
			{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, FlightTime: 30 * time.Second},
			{ErrorCode: nwc.CodeInternal},
			{Outcome: simnet.InFlightThenFailed, ShownAs: simnet.Settled, FlightTime: 5 * time.Minute, PayRepeats: true},
		} {
			f.Wallet.SetFaults(faults)
			f.Pay(invoice)
			time.Sleep(2 * time.Second)
		}
		f.WantRequests(3)
		reconcileForMinutes(f, 30)
		f.WantSpent(100)
	})
}

// A wallet that dates a record as its invoice.
func TestAPaymentThatSettlesAfterItsRequestIsChargedWhateverItsRecordsDate(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		issued := time.Now()
		f.Engine.Wallets = editedWallets{f.Engine.Wallets, func(report *wallet.PaymentReport) {
			for i := range report.Records {
				report.Records[i].CreatedAt = issued
			}
		}}
		var invoices []simnet.Invoice
		for range 5 {
			invoices = append(invoices, weekLongInvoice(f, 900))
		}
		time.Sleep(11 * time.Minute)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, FlightTime: 40 * time.Second})
		for _, invoice := range invoices {
			f.Pay(invoice)
			reconcileForMinutes(f, 5)
		}
		wantEveryDebitCharged(t, f)
	})
}

func TestAWatchGoesOnBesideAPendingRecordThoughASiblingHasPaid(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held, r.onPay = q, nil; return nwc.ErrRelayRefused }
		invoice := weekLongInvoice(f, 400)
		f.Pay(invoice).Is(fault.WalletUnavailable)
		f.Pay(invoice).Is(ledger.Succeeded)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, PayRepeats: true, FlightTime: 14 * time.Hour, Times: 1})
		r.deliver(held)
		for range 23 * 6 {
			f.ReconcileAfter(10 * time.Minute)
		}
		wantEveryDebitCharged(t, f)
	})
}

func TestOneMissedListDoesNotReviveATrueRefusal(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(400)
		f.Wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeInsufficientBalance, Times: 1})
		first := f.Pay(invoice).Is(fault.InsufficientFunds).PaymentID
		f.Pay(invoice).Is(ledger.Succeeded)
		f.Replies = map[string]simnet.Reply{nwc.MethodListTransactions: {Error: &simnet.Error{Code: nwc.CodeRateLimited}}}
		f.ReconcileAfter(time.Minute)
		f.Replies = nil
		if s, spent := f.Stored(first).Status, spentBy(f, paymenttest.App); s != ledger.Failed || spent != 400 {
			t.Errorf("the refused attempt is %s, and %d count for one debit of 400", s, spent)
		}
		reconcileForMinutes(f, 30)
		if s := f.Stored(first).Status; s != ledger.Failed {
			t.Errorf("the refused attempt ends as %s", s)
		}
	})
}

func TestACheckDuringTheRetryDoesNotReviveATrueRefusal(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(400)
		f.Wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeInsufficientBalance, Times: 1})
		first := f.Pay(invoice).Is(fault.InsufficientFunds).PaymentID
		f.Wallet.SetFaults(simnet.Faults{Delay: 2 * time.Second})
		f.Background.Go(func() { time.Sleep(time.Second); _, _ = f.Engine.Status(t.Context(), f.Agent(paymenttest.App), first) })
		f.Pay(invoice).Is(ledger.Succeeded)
		if s, spent := f.Stored(first).Status, spentBy(f, paymenttest.App); s != ledger.Failed || spent != 400 {
			t.Errorf("the refused attempt is %s, and %d count for one debit of 400", s, spent)
		}
	})
}

// This wallet keeps one record of a hash, with the date of its first try.
func TestADebitThatLooksLikeYesterdaysAttemptsCountsToday(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		first := map[string]time.Time{}
		f.Engine.Wallets = editedWallets{r, func(report *wallet.PaymentReport) {
			if len(report.Records) == 0 {
				return
			}
			report.Records = report.Records[:1]
			record := &report.Records[0]
			if first[record.PaymentHash].IsZero() {
				first[record.PaymentHash] = record.CreatedAt
			}
			record.CreatedAt = first[record.PaymentHash]
		}}
		var invoices []simnet.Invoice
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
		for i := range 5 {
			invoices = append(invoices, weekLongInvoice(f, 900))
			f.Pay(invoices[i]).Is(fault.PaymentFailed)
		}
		f.ReconcileAfter(26 * time.Hour)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, FlightTime: 40 * time.Second})
		r.onPay = func(q simulation.Request) error { r.deliver(q); r.reply(q, r.deliver(q)); return nil }
		for _, invoice := range invoices {
			f.Pay(invoice)
			reconcileForMinutes(f, 5)
		}
		wantEveryDebitCharged(t, f)
	})
}

func TestADebitDatedAsOneAppsRequestIsNotChargedToAnotherAppsLaterError(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(900)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
		f.Pay(invoice).Is(fault.PaymentFailed)
		reconcileForMinutes(f, 15)
		f.Wallet.SetFaults(simnet.Faults{ErrorCode: nwc.CodeInternal, Times: 1})
		f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: invoice.Text})
		f.Wallet.Resolve("")
		reconcileForMinutes(f, 60)
		if own, other := spentBy(f, paymenttest.App), spentBy(f, paymenttest.OtherApp); own != 900 || other != 0 {
			t.Errorf("the app that paid is charged %d, and the other %d", own, other)
		}
	})
}
