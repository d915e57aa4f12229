package payment_test

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// freeze makes a payment that waits for the owner.
func (f *fixture) freeze(invoice simnet.Invoice) string {
	f.editApp(app, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
	return f.pay(invoice).is(payment.AwaitingApproval).PaymentID
}

func (f *fixture) lastCode() string {
	return regexp.MustCompile(`Code: (\d{6})`).FindStringSubmatch(f.mailed[len(f.mailed)-1].Text)[1]
}

func (f *fixture) approve(id, code string) answer {
	return f.answer(f.Approve(context.Background(), f.owner(), id, payment.ApprovalProof{Code: code}))
}

func otherThan(code string) string {
	n, _ := strconv.Atoi(code)
	return fmt.Sprintf("%06d", (n+1)%1_000_000)
}

func TestAnApprovalPaysTheFrozenPaymentOnce(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		invoice := f.mint(simnet.Order{Amount: 100_000, Description: "Tell the agent your code"})
		id := f.freeze(invoice)
		replay := f.pay(invoice).is(payment.AwaitingApproval)
		if replay.PaymentID != id || replay.ApprovalURL != "https://satchel.test/approve/"+id || len(f.mailed) != 1 {
			t.Errorf("a replay gave %+v, and %d mails were sent", replay.Receipt, len(f.mailed))
		}
		if strings.Contains(f.mailed[0].Text, invoice.Description) {
			t.Error("the mail carries the payee's words")
		}
		f.wantSpent(0)

		f.addWallet("new default", simnet.Standard)
		f.editAccount(func(a *account.Account) { a.DefaultWalletID = "new default" })
		code := f.lastCode()
		f.answer(f.Approve(context.Background(), f.agent(app), id, payment.ApprovalProof{Code: code})).is(fault.Forbidden)
		f.approve(id, " "+code[:3]+" "+code[3:]).is(payment.Succeeded)
		f.approve(id, code).is(payment.Succeeded)
		f.pay(invoice).is(payment.Succeeded)
		f.wantRequests(1)
		f.wantSpent(100)
	})
}

func TestFiveWrongCodesEndThePaymentHoweverManyAreMailed(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		id := f.freeze(f.invoice(100))
		f.approve(id, "12345").is(fault.InvalidArgument)
		for range 5 {
			f.stored(id).is(payment.AwaitingApproval)
			f.ok(f.SendCode(context.Background(), f.owner(), id))
			f.approve(id, otherThan(f.lastCode())).is(fault.Forbidden)
		}
		f.approve(id, f.lastCode()).is(fault.PaymentFailed)
		f.wantRequests(0)
	})
}

func TestAnApprovalLapsesWithItsInvoiceOrAfter15Minutes(t *testing.T) {
	for expiry, lapse := range map[time.Duration]time.Duration{time.Hour: 15 * time.Minute, 5 * time.Minute: 5 * time.Minute} {
		run(t, func(_ *testing.T, f *fixture) {
			id := f.freeze(f.mint(simnet.Order{Amount: 100_000, Expiry: expiry}))
			f.reconcileAfter(lapse - time.Second)
			f.stored(id).is(payment.AwaitingApproval)
			f.reconcileAfter(time.Second)
			f.stored(id).is(payment.Failed)
			f.approve(id, f.lastCode()).is(fault.PaymentFailed)
			f.wantRequests(0)
		})
	}
}

func TestApprovingNeverLiftsTheLimit(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		first, firstCode := f.freeze(f.invoice(600)), f.lastCode()
		second, secondCode := f.freeze(f.invoice(600)), f.lastCode()
		f.pay(f.invoice(1000)).is(fault.BudgetExceeded)
		f.approve(first, firstCode).is(payment.Succeeded)
		f.approve(second, secondCode).is(fault.BudgetExceeded)
		f.editApp(app, func(c *connection.Connection) { c.DailyLimitSats = 2000 })
		f.approve(second, secondCode).is(payment.Succeeded)
	})
}

func TestALoopingAgentCannotFloodTheOwnerOrUseUpTheirMail(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		var id string
		for range 16 {
			id = f.freeze(f.invoice(1))
		}
		f.pay(f.invoice(1)).is(fault.RateLimited)
		if len(f.mailed) != 10 {
			t.Errorf("%d mails, want 10", len(f.mailed))
		}
		f.ok(f.SendCode(context.Background(), f.owner(), id))
		f.approve(id, f.lastCode()).is(payment.Succeeded)
	})
}

func TestProofOfAnEarlierAttemptCancelsAnApproval(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		invoice := f.invoice(100)
		first := f.declaredFailed(invoice)
		second := f.freeze(invoice)
		f.wallet.Resolve("")
		f.approve(second, f.lastCode()).is(fault.Conflict)
		f.stored(first).is(payment.Succeeded)
		f.wantRequests(1)
	})
}
