package payment_test

import (
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

func markReplaced(f *paymenttest.Fixture) {
	f.EditAccount(func(a *account.Account) { a.Wallets[0].ReplacedAt = time.Now() })
}

func TestANewConnectionDoesNotFailWhatItCannotSee(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r, old := newScriptedRelay(f), f.Wallet
		r.onPay = func(q simulation.Request) error {
			r.deliver(q)
			old.SetFaults(simnet.Faults{Offline: true})
			return nwc.ErrRelayRefused
		}
		id := f.Send().Is(ledger.Unknown).PaymentID
		r.onPay = nil
		useWallet(f, simnet.Standard)
		markReplaced(f)
		reconcileForMinutes(f, 15)
		f.Stored(id).Is(ledger.Unknown)
		f.Send().Is(ledger.Unknown)
		wantBillPaidAtMostOnce(t, f, 0)
	})
}

func TestAPaymentThatAnEndedConnectionRefusedIsRetriedAtOnceByItsReplacement(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Method: "*", ErrorCode: nwc.CodeExpired})
		f.Send().Is(fault.WalletCannotSend)
		time.Sleep(time.Minute)
		useWallet(f, simnet.Standard)
		markReplaced(f)
		f.Send().Is(ledger.Succeeded)
	})
}

func TestTheOwnersWordFreesWhatAReplacedConnectionShowedPending(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
		id := f.Send().Is(ledger.Unknown).PaymentID
		statusOf(t, f, id).Is(ledger.Unknown)
		time.Sleep(time.Second)
		useWallet(f, simnet.Standard)
		markReplaced(f)
		_, err := f.Engine.Resolve(t.Context(), f.Owner(), id, false)
		f.OK(err)
		f.Send().Is(ledger.Succeeded)
	})
}

func TestARetryWaitsForANewConnectionToAnswer(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoicesLasting(f, 10*time.Minute)
		f.Wallet.SetFaults(falseFailure)
		f.Send().Is(fault.PaymentFailed)
		reconcileForMinutes(f, 11)
		markReplaced(f)
		f.Wallet.Resolve("")
		f.AnswerLookupsWith(simnet.Reply{Error: &simnet.Error{Code: "RATE_LIMITED", Message: "slow down"}})
		f.Send().Is(fault.WalletUnavailable)
	})
}
