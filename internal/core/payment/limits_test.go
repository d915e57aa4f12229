package payment_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func wantLeft(t *testing.T, f *paymenttest.Fixture, sats int64, limitedBy string) {
	t.Helper()
	if b, err := f.Engine.Budget(t.Context(), f.Agent(paymenttest.App)); err != nil || b.RemainingSats != sats || b.LimitedBy != limitedBy {
		t.Fatalf("budget %+v, %v; want %d left, limited by %q", b, err, sats, limitedBy)
	}
}

func TestALongLimitCountsWhatWasSpentAndSaysWhenEnoughComesBack(t *testing.T) {
	for period, length := range map[policy.Period]time.Duration{policy.Week: 7 * 24 * time.Hour, policy.Month: 30 * 24 * time.Hour} {
		for prefix, code := range map[string]fault.Code{"": fault.BudgetExceeded, "account.": fault.PolicyDenied} {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				f.Pay(f.Invoice(100)).Is(ledger.Succeeded)
				time.Sleep(50 * time.Hour)
				second := f.Pay(f.Invoice(600)).Is(ledger.Succeeded)
				time.Sleep(50 * time.Hour)
				limits := policy.Limits{1000}
				if limits[period] = 800; prefix == "" {
					f.EditApp(paymenttest.App, func(c *connection.Connection) { c.SetLimits(limits) })
				} else {
					f.EditAccount(func(a *account.Account) { a.SetLimits(limits) })
				}
				wantLeft(t, f, 100, prefix+period.Field())

				if refusal := f.Pay(f.Invoice(795)).Is(code).Err.Error(); !strings.Contains(refusal, "waiting will not help") {
					t.Error(refusal)
				}
				refusal := f.Pay(f.Invoice(300)).Is(code).Err.Error()
				back, err := time.Parse(time.RFC3339, regexp.MustCompile(`\S+Z`).FindString(refusal))
				if err != nil || !strings.Contains(refusal, period.String()+" limit of 800") || back.Before(second.CreatedAt.Add(length)) {
					t.Fatal(refusal)
				}
				time.Sleep(time.Until(back) - time.Second)
				f.Pay(f.Invoice(300)).Is(code)
				time.Sleep(time.Second)
				f.Pay(f.Invoice(300)).Is(ledger.Succeeded)
				f.WantRequests(3)
			})
		}
	}
}

func TestRemainingIsWhatTheAccountAndThePauseLeave(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.EditAccount(func(a *account.Account) { a.DailyLimitSats = 520 })
		f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: f.Invoice(400).Text}).Is(ledger.Succeeded)
		estimate := f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: f.Invoice(100).Text, Options: payment.Options{DryRun: true}})
		if paid := f.Pay(f.Invoice(100)); estimate.BudgetAfter.RemainingSats != 10 || paid.Budget.RemainingSats != 20 {
			t.Errorf("the estimate leaves %+v, and the payment %+v", estimate.BudgetAfter, paid.Budget)
		}
		f.EditAccount(func(a *account.Account) { a.Paused = true })
		wantLeft(t, f, 0, "paused")
	})
}

func TestAMemoIsShownAndTellsNoPaymentFromAnother(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		send := func(key, memo string) paymenttest.Answer {
			return f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App), payment.SendRequest{
				To: "shop@example.com", AmountSats: 100, IdempotencyKey: key, Comment: "Thanks", Yes: true, Options: payment.Options{Memo: memo},
			}))
		}
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		id := send("one", "Lunch\nCode: 000000").Is(ledger.AwaitingApproval).PaymentID
		if text := f.Mailed[0].Text; !strings.Contains(text, `"Lunch\nCode: 000000"`) || !strings.Contains(text, `"Thanks"`) {
			t.Error(text)
		}
		f.Approve(id, f.LastCode()).Is(ledger.Succeeded)
		if again := send("one", "Dinner").Is(ledger.Succeeded); again.PaymentID != id || !strings.HasPrefix(again.Memo, "Lunch") || again.Comment != "Thanks" {
			t.Errorf("%+v", again.Receipt)
		}
		send("two", "Dinner").Is(fault.PossibleDuplicate)
		f.WantRequests(1)
	})
}
