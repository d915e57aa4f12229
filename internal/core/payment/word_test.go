package payment_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

func TestTheOwnersCorrectionIsCheckedSoonThoughTheWalletMissesACheck(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed})
		id := f.Pay(f.Invoice(100)).Is(ledger.Unknown).PaymentID
		f.ReconcileAfter(10 * time.Hour)
		f.AnswerLookupsWith(simnet.Reply{Silent: true})
		_, err := f.Engine.Resolve(t.Context(), f.Owner(), id, true)
		f.OK(err)
		f.Wallet.Resolve("")
		f.ReconcileAfter(time.Minute)
		f.Replies = nil
		reconcileForMinutes(f, 5)
		f.Stored(id).Is(ledger.Failed)
	})
}

func TestThePayeeIsAskedAboutARefusalThatTheWalletsRecordsCannotConfirm(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		receiver := ids.New(wallet.IDKind, time.Now())
		f.AddWallet(receiver, simnet.Standard)
		useWallet(f, simnet.CashuMe)
		var kept simulation.Request
		f.Intercept = func(q simulation.Request) error {
			kept = q
			f.Reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeQuotaExceeded}})
			return nil
		}
		sendAs(f, paymenttest.App, receiver, 100, "key").Is(fault.PaymentFailed)
		f.Wallet.Handle(kept.Method, kept.Params)
		reconcileForMinutes(f, 5)
		wantEveryDebitCharged(t, f)
	})
}

func TestThePayeesWordIsTakenBackThoughTheAttemptsFailureNowShowsAsExpired(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		receiver := ids.New(wallet.IDKind, time.Now())
		f.AddWallet(receiver, simnet.Standard)
		f.Wallet.SetFaults(noRouteOnce)
		first := sendAs(f, paymenttest.App, receiver, 100, "key").Is(fault.PaymentFailed).PaymentID
		time.Sleep(2 * time.Second)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		second := sendAs(f, paymenttest.App, receiver, 100, "key").Is(ledger.Unknown).PaymentID
		_, err := f.Engine.Resolve(t.Context(), f.Owner(), second, false)
		f.OK(err)

		// It settles between the payer's answer and the receiver's.
		plain := f.Engine.Wallets
		f.Engine.Wallets = editedWallets{plain, func(*wallet.PaymentReport) { f.Wallet.Resolve("") }}
		statusOf(t, f, first).Is(ledger.Succeeded)
		f.Engine.Wallets = plain
		statusOf(t, f, second).Is(ledger.Succeeded)
		f.WantSpent(210)

		f.Engine.Wallets = editedWallets{plain, func(report *wallet.PaymentReport) {
			for i, record := range report.Records {
				if record.State == wallet.Failed {
					report.Records[i].State = wallet.Unknown
				}
			}
		}}
		reconcileForMinutes(f, 5)
		f.WantSpent(100)
	})
}

func TestTheOwnersTrueWordStandsBesideAnUnclearRecordInTheSecondOfAnOldFailure(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		useWallet(f, simnet.AlbyHub)
		f.HidesPending = true
		f.Wallet.SetFaults(noRouteOnce)
		f.Send().Is(fault.PaymentFailed)
		time.Sleep(300 * time.Millisecond)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		id := f.Send().Is(ledger.Unknown).PaymentID
		_, err := f.Engine.Resolve(t.Context(), f.Owner(), id, true)
		f.OK(err)
		reconcileForMinutes(f, 70)
		status := f.Stored(id).Status
		f.Send()
		f.Wallet.Resolve("")
		if spent := f.Wallet.Spent().SatsUp(); spent > 100 {
			t.Errorf("declared paid, then %s: one key of 100 sats cost %d", status, spent)
		}
	})
}

func TestThePayeesWordOnARefusalIsTakenBackOnceAnotherWalletProvesTheDebit(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		receiver := ids.New(wallet.IDKind, time.Now())
		f.AddWallet(receiver, simnet.Standard)
		second := f.AddWallet("second", simnet.Standard)
		f.Wallet.SetFaults(simnet.Faults{Method: "*", ErrorCode: nwc.CodeExpired})
		first := sendAs(f, paymenttest.App, receiver, 100, "key").Is(fault.WalletCannotSend).PaymentID
		entry, err := f.Engine.Details(t.Context(), f.Owner(), first)
		f.OK(err)
		second.SetFaults(falseFailure)
		f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: entry.Bolt11, Options: payment.Options{WalletID: "second"}}).Is(fault.PaymentFailed)
		second.Resolve("")
		statusOf(t, f, first)
		reconcileForMinutes(f, 120)
		if lost, charged := (f.Wallet.Spent() + second.Spent()).SatsUp(), spentBy(f, paymenttest.App); charged != lost {
			t.Errorf("lost %d, charged %d", lost, charged)
		}
	})
}

func TestOneSilentCheckDoesNotReleaseADebitThatThePayeeConfirmed(t *testing.T) {
	for _, kind := range []*simnet.Personality{simnet.CashuMe, simnet.LNbits, simnet.Coinos} {
		for _, silent := range []bool{false, true} {
			t.Run(fmt.Sprint(kind.Name, " silent ", silent), func(t *testing.T) {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					receiver := ids.New(wallet.IDKind, time.Now())
					f.AddWallet(receiver, kind)
					second := f.AddWallet("second", kind)
					f.Wallet.SetFaults(falseFailure)
					first := sendAs(f, paymenttest.App, receiver, 100, "key").Is(fault.PaymentFailed).PaymentID
					entry, err := f.Engine.Details(t.Context(), f.Owner(), first)
					f.OK(err)
					retry := f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: entry.Bolt11, Options: payment.Options{WalletID: "second"}})
					f.Wallet.Resolve("")
					statusOf(t, f, first)
					if silent {
						f.AnswerLookupsWith(simnet.Reply{Silent: true})
					}
					statusOf(t, f, retry.PaymentID)
					f.Replies = nil
					reconcileForMinutes(f, 30)
					if lost, charged := (f.Wallet.Spent() + second.Spent()).SatsUp(), spentBy(f, paymenttest.App); charged < lost {
						t.Errorf("lost %d, charged %d (%s)", lost, charged, retry.Outcome())
					}
				})
			})
		}
	}
}
