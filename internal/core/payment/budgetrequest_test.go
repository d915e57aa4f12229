package payment_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func ask(t *testing.T, f *paymenttest.Fixture, sats int64) payment.BudgetRequest {
	t.Helper()
	request, err := f.Engine.RequestBudget(t.Context(), f.Agent(paymenttest.App), sats, "More data")
	f.OK(err)
	return request
}

// answer gives the newest code with the owner's answer.
func answer(t *testing.T, f *paymenttest.Fixture, id string, given payment.BudgetAnswer) error {
	given.Proof.Code = f.LastCode()
	_, err := f.Engine.AnswerBudgetRequest(t.Context(), f.Owner(), id, given)
	return err
}

var once = payment.BudgetAnswer{Choice: payment.GrantOnce}

func TestAGrantIsSpentOnceAndLapses(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.MonthlyLimitSats = 500 })
		f.Pay(f.Invoice(400)).Is(ledger.Succeeded)
		id := ask(t, f, 300).RequestID
		wantLeft(t, f, 100, "monthlyLimitSats")
		f.Store.Inject(storetest.LoseAnswer)
		if answer(t, f, id, once) == nil {
			t.Fatal("the lost answer went unnoticed")
		}
		f.OK(answer(t, f, id, once))
		if again := ask(t, f, 300); again.RequestID != id || again.Status != ledger.RequestGranted {
			t.Errorf("a retry gave %+v", again)
		}
		wantLeft(t, f, 400, "monthlyLimitSats")

		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
		f.Pay(f.Invoice(380)).Is(fault.PaymentFailed)
		wantLeft(t, f, 400, "monthlyLimitSats")
		f.Pay(f.Invoice(350)).Is(ledger.Succeeded)
		f.Pay(f.Invoice(41)).Is(fault.BudgetExceeded)
		wantLeft(t, f, 50, "monthlyLimitSats")
		time.Sleep(24 * time.Hour)
		wantLeft(t, f, 0, "monthlyLimitSats")

		// A later grant is whole, although the month is past its limit.
		id = ask(t, f, 200).RequestID
		f.OK(answer(t, f, id, once))
		wantLeft(t, f, 200, "monthlyLimitSats")
		f.OK(answer(t, f, id, payment.BudgetAnswer{Choice: payment.Withdraw}))
		f.Pay(f.Invoice(1)).Is(fault.BudgetExceeded)
	})
}

func TestAGrantPassesTheAccountsLimitOnlyByChoiceAndOnlyForItsApp(t *testing.T) {
	for over, want := range map[bool]any{false: fault.PolicyDenied, true: ledger.Succeeded} {
		paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
			f.EditAccount(func(a *account.Account) { a.WeeklyLimitSats = 100 })
			f.OK(answer(t, f, ask(t, f, 300).RequestID, payment.BudgetAnswer{Choice: payment.GrantOnce, OverAccount: over}))
			f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: f.Invoice(200).Text}).Is(fault.PolicyDenied)
			f.Pay(f.Invoice(390)).Is(want)
			f.Pay(f.Invoice(200)).Is(fault.PolicyDenied)
		})
	}
}

func TestOnlyTheOwnerRaisesLimitsAndOnlyAfterAFreshSignIn(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.WeeklyLimitSats = 2000 })
		id, stale := ask(t, f, 300).RequestID, f.Owner()
		stale.Fresh = false
		proof := payment.ApprovalProof{Code: f.LastCode()}
		raise := payment.BudgetAnswer{Choice: payment.RaiseLimits, Proof: proof}
		for _, widening := range []payment.BudgetAnswer{raise, {Choice: payment.GrantOnce, OverAccount: true, Proof: proof}} {
			if _, err := f.Engine.AnswerBudgetRequest(t.Context(), stale, id, widening); !errors.Is(err, account.ErrStaleSignIn) {
				t.Errorf("%s after a stale sign-in: %v", widening.Choice, err)
			}
		}
		if _, err := f.Engine.AnswerBudgetRequest(t.Context(), f.Agent(paymenttest.App), id, raise); !fault.Is(err, fault.Forbidden) {
			t.Errorf("the agent's own answer: %v", err)
		}
		f.OK(errors.Join(answer(t, f, id, raise), answer(t, f, id, raise)))
		if limits := f.Agent(paymenttest.App).Connection.Value.Limits(); limits != (policy.Limits{1300, 2300, 0}) {
			t.Error(limits)
		}
	})
}

// whileConfirming accepts any signature, and runs as it is checked.
type whileConfirming func()

func (run whileConfirming) Confirm(context.Context, string, string, signin.Proof) error {
	run()
	return nil
}

func TestAnAppThatIsRevokedDuringASignedAnswerGetsNothing(t *testing.T) {
	for _, choice := range []payment.BudgetChoice{payment.GrantOnce, payment.RaiseLimits} {
		paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
			f.EditAccount(func(a *account.Account) { a.Email = "" })
			id := ask(t, f, 300).RequestID
			f.Engine.SignIns = whileConfirming(func() {
				f.EditApp(paymenttest.App, func(c *connection.Connection) { c.EndedAt = time.Now() })
			})
			if entry, err := f.Engine.AnswerBudgetRequest(t.Context(), f.Owner(), id, payment.BudgetAnswer{Choice: choice}); !fault.Is(err, fault.Conflict) {
				t.Errorf("%s gave %s, %v", choice, entry.Status, err)
			}
		})
	}
}

func TestOneRequestIsOpenAndADeclinedOneMustWait(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		first := ask(t, f, 300)
		if second := ask(t, f, 9000); second.RequestID != first.RequestID || second.AmountSats != 300 || len(f.Mailed) != 1 || !strings.Contains(f.Mailed[0].Text, first.ApprovalURL) {
			t.Errorf("%+v, after %q", second, f.Mailed)
		}
		for try := range 5 {
			wrong := payment.ApprovalProof{Code: fmt.Sprint((int(f.LastCode()[0])+1)%10, f.LastCode()[1:])}
			if _, err := f.Engine.AnswerBudgetRequest(t.Context(), f.Owner(), first.RequestID, payment.BudgetAnswer{Choice: payment.GrantOnce, Proof: wrong}); !fault.Is(err, fault.Forbidden) {
				t.Fatalf("try %d: %v", try, err)
			}
		}
		f.OK(answer(t, f, first.RequestID, once))
		wantLeft(t, f, 1000, "")

		// Connecting again does not end the wait.
		f.EditApp(paymenttest.OtherApp, func(c *connection.Connection) { c.InheritedAppIDs = []string{"another", paymenttest.App} })
		for _, app := range []string{paymenttest.App, paymenttest.OtherApp} {
			if _, err := f.Engine.RequestBudget(t.Context(), f.Agent(app), 1, "Please"); !fault.Is(err, fault.RateLimited) {
				t.Errorf("%s asked again: %v", app, err)
			}
		}
		time.Sleep(time.Hour)
		unanswered := ask(t, f, 300)
		time.Sleep(24 * time.Hour)
		f.OK(answer(t, f, unanswered.RequestID, once))
		wantLeft(t, f, 1000, "")
		if next := ask(t, f, 300); next.RequestID == unanswered.RequestID {
			t.Errorf("a lapsed request is still open: %+v", next)
		}
	})
}

func TestOnlyWhatWasGrantedOverTheAccountsLimitPassesIt(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.EditAccount(func(a *account.Account) { a.DailyLimitSats = 1000 })
		f.OK(answer(t, f, ask(t, f, 50_000).RequestID, once))
		f.OK(answer(t, f, ask(t, f, 1).RequestID, payment.BudgetAnswer{Choice: payment.GrantOnce, OverAccount: true}))
		f.Pay(f.Invoice(50_000))
		if spent := f.Wallet.Spent().SatsUp(); spent > 1001 {
			t.Errorf("the account's limit is 1000, and 1 sat was granted over it: the wallet paid %d", spent)
		}
	})
}

func TestAGrantStaysSpentWhenAnotherPaymentsHoldComesBack(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.OK(answer(t, f, ask(t, f, 500).RequestID, once))
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
		f.Pay(f.Invoice(990)).Is(ledger.Unknown)
		f.Pay(f.Invoice(490)).Is(ledger.Succeeded)
		f.Wallet.Resolve("")
		reconcileForMinutes(f, 5)
		f.WantSpent(490)
		wantLeft(t, f, 520, "")
	})
}

func TestAGrantStaysListedAfterALaterRequestIsDeclined(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.OK(answer(t, f, ask(t, f, 5000).RequestID, once))
		f.OK(answer(t, f, ask(t, f, 1).RequestID, payment.BudgetAnswer{Choice: payment.Decline}))
		wantLeft(t, f, 6000, "")
		if listed, err := f.Engine.BudgetRequests(t.Context(), f.Owner()); err != nil || len(listed) != 1 || listed[0].GrantedSats != 5000 {
			t.Errorf("a grant of 5000 is in force, and the owner's list is %v, %v", listed, err)
		}
	})
}

func TestLeaveToPassTheAccountsLimitIsNotRenewedByALaterGrant(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.EditAccount(func(a *account.Account) { a.DailyLimitSats = 100 })
		f.OK(answer(t, f, ask(t, f, 300).RequestID, payment.BudgetAnswer{Choice: payment.GrantOnce, OverAccount: true}))
		time.Sleep(23 * time.Hour)
		f.OK(answer(t, f, ask(t, f, 5000).RequestID, once))
		wantLeft(t, f, 400, "account.dailyLimitSats")
		time.Sleep(time.Hour)
		wantLeft(t, f, 100, "account.dailyLimitSats")
	})
}

// reconnect has OtherApp replace App, after any other apps.
func reconnect(f *paymenttest.Fixture, resumedFrom string, others ...string) {
	f.EditApp(paymenttest.App, func(c *connection.Connection) { c.EndedAt, c.ReplacedBy = time.Now(), paymenttest.OtherApp })
	f.EditApp(paymenttest.OtherApp, func(c *connection.Connection) {
		c.InheritedAppIDs, c.ResumedFrom = slices.Concat(others, []string{paymenttest.App}), map[string]string{paymenttest.App: resumedFrom}
	})
}

func TestAGrantOutlastsAReplacementButNotTheEndOfItsConnection(t *testing.T) {
	for resumedFrom, kept := range map[string]int64{"": 5000, paymenttest.App: 0} {
		paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
			f.OK(answer(t, f, ask(t, f, 5000).RequestID, once))
			reconnect(f, resumedFrom)
			if listed, err := f.Engine.BudgetRequests(t.Context(), f.Owner()); err != nil || listed[0].GrantedSats != kept {
				t.Errorf("the owner's list is %+v, %v; want %d granted", listed, err, kept)
			}
			pay := func(sats int64) paymenttest.Answer {
				return f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: f.Invoice(sats).Text, Options: payment.Options{DryRun: true}})
			}
			pay(kept + 900).Is(payment.DryRun)
			pay(kept + 1000).Is(fault.BudgetExceeded)

			request, err := f.Engine.RequestBudget(t.Context(), f.Agent(paymenttest.OtherApp), 100, "A little more")
			f.OK(errors.Join(err, answer(t, f, request.RequestID, once)))
			pay(kept + 1000).Is(payment.DryRun)
			pay(kept + 1100).Is(fault.BudgetExceeded)
		})
	}
}

func TestAGrantCanBeWithdrawnAfterSeveralConnectionsWereReplacedAtOnce(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		id := ask(t, f, 5000).RequestID
		f.OK(answer(t, f, id, once))
		waiting, code := f.AwaitApproval(f.Invoice(3000)), f.LastCode()
		reconnect(f, "", "newer")
		f.OK(answer(t, f, id, payment.BudgetAnswer{Choice: payment.Withdraw}))
		f.Approve(waiting, code).Is(fault.BudgetExceeded)
	})
}

func TestAWaitingPaymentCannotDrawOnAGrantThatEndedWithItsConnection(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.OK(answer(t, f, ask(t, f, 5000).RequestID, once))
		waiting, code := f.AwaitApproval(f.Invoice(3000)), f.LastCode()
		reconnect(f, paymenttest.App, "live")
		f.Approve(waiting, code).Is(fault.BudgetExceeded)
	})
}

func TestPermissionToPassTheAccountsLimitIsNotRenewedByASmallerOne(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		over := payment.BudgetAnswer{Choice: payment.GrantOnce, OverAccount: true}
		f.EditAccount(func(a *account.Account) { a.DailyLimitSats = 100 })
		f.OK(answer(t, f, ask(t, f, 5000).RequestID, over))
		time.Sleep(23 * time.Hour)
		f.OK(answer(t, f, ask(t, f, 50).RequestID, over))
		time.Sleep(2 * time.Hour)
		f.Pay(f.Invoice(141)).Is(fault.PolicyDenied)
		f.Pay(f.Invoice(140)).Is(ledger.Succeeded)
	})
}

func TestALapsedPermissionToPassTheAccountsLimitRefillsNoLaterOne(t *testing.T) {
	for held, want := range map[bool]int64{false: 120, true: 80} {
		paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
			over := payment.BudgetAnswer{Choice: payment.GrantOnce, OverAccount: true}
			f.EditAccount(func(a *account.Account) { a.DailyLimitSats = 100 })
			f.OK(answer(t, f, ask(t, f, 5000).RequestID, over))
			time.Sleep(23 * time.Hour)
			if held {
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
				f.Pay(f.Invoice(4000)).Is(ledger.Unknown)
			}
			f.OK(answer(t, f, ask(t, f, 50).RequestID, over))
			time.Sleep(2 * time.Hour)
			f.Pay(f.Invoice(40)).Is(ledger.Succeeded)
			f.Wallet.Resolve("")
			f.ReconcileAfter(time.Hour)
			for range 10 {
				f.Pay(f.Invoice(40))
			}
			if lost := f.Wallet.Spent().SatsUp(); lost != want {
				t.Errorf("with a limit of 100, and 50 over it, payments of 40 took %d, want %d", lost, want)
			}
		})
	}
}

func TestAFailedPaymentGoesBackToThePermissionThatItDrewOn(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		over := payment.BudgetAnswer{Choice: payment.GrantOnce, OverAccount: true}
		f.EditAccount(func(a *account.Account) { a.DailyLimitSats = 100 })
		f.OK(answer(t, f, ask(t, f, 50).RequestID, over))
		f.Pay(f.Invoice(140)).Is(ledger.Succeeded)
		time.Sleep(23 * time.Hour)
		f.OK(answer(t, f, ask(t, f, 5000).RequestID, over))
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
		invoice := weekLongInvoice(f, 4000)
		id := f.Pay(invoice).Is(ledger.Unknown).PaymentID
		time.Sleep(2 * time.Hour)
		f.Wallet.Resolve("")
		f.ReconcileAfter(time.Minute)
		f.Stored(id).Is(ledger.Failed)
		f.Pay(invoice).Is(ledger.Succeeded)
	})
}

func TestTwoFailuresDoNotCarryAPermissionPastItsDeadline(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		over := payment.BudgetAnswer{Choice: payment.GrantOnce, OverAccount: true}
		f.EditAccount(func(a *account.Account) { a.MonthlyLimitSats = 100 })
		f.Pay(f.Invoice(90)).Is(ledger.Succeeded)
		f.OK(answer(t, f, ask(t, f, 500).RequestID, over))
		time.Sleep(23 * time.Hour)
		f.OK(answer(t, f, ask(t, f, 501).RequestID, over))
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 2})
		a, b := weekLongInvoice(f, 500), weekLongInvoice(f, 490)
		idA, idB := f.Pay(a).Is(ledger.Unknown).PaymentID, f.Pay(b).Is(ledger.Unknown).PaymentID
		f.Wallet.Resolve(a.PaymentHash)
		statusOf(t, f, idA)
		f.Stored(idA).Is(ledger.Failed)
		time.Sleep(2 * time.Hour) // The first permission lapses.
		f.Pay(f.Invoice(480))
		f.Wallet.Resolve(b.PaymentHash)
		statusOf(t, f, idB)
		f.Stored(idB).Is(ledger.Failed)
		f.Pay(f.Invoice(481))
		if lost := f.Wallet.Spent().SatsUp(); lost > 100+501 {
			t.Errorf("limit 100, and 501 permitted: lost %d", lost)
		}
	})
}
