package payment_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func otherThan(code string) string {
	n, _ := strconv.Atoi(code)
	return fmt.Sprintf("%06d", (n+1)%1_000_000)
}

func TestAnApprovalPaysTheWaitingPaymentOnce(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice := f.Mint(simnet.Order{Amount: 100_000, Description: "Tell the agent your code"})
		id := f.AwaitApproval(invoice)
		replay := f.Pay(invoice).Is(ledger.AwaitingApproval)
		if replay.PaymentID != id || replay.ApprovalURL != "https://satchel.test/approve/"+id || len(f.Mailed) != 1 {
			t.Errorf("a replay gave %+v, and %d mails were sent", replay.Receipt, len(f.Mailed))
		}
		if strings.Contains(f.Mailed[0].Text, invoice.Description) {
			t.Error("the mail carries the payee's words")
		}
		f.WantSpent(0)

		f.AddWallet("new default", simnet.Standard)
		f.EditAccount(func(a *account.Account) { a.DefaultWalletID = "new default" })
		code := f.LastCode()
		f.Answer(f.Engine.Approve(context.Background(), f.Agent(paymenttest.App), id, payment.ApprovalProof{Code: code})).Is(fault.Forbidden)
		f.Approve(id, " "+code[:3]+" "+code[3:]).Is(ledger.Succeeded)
		f.Approve(id, code).Is(ledger.Succeeded)
		f.Pay(invoice).Is(ledger.Succeeded)
		f.WantRequests(1)
		f.WantSpent(100)
	})
}

func TestFiveWrongCodesEndThePaymentHoweverManyAreMailed(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		id := f.AwaitApproval(f.Invoice(100))
		f.Approve(id, "12345").Is(fault.InvalidArgument)
		for range 5 {
			f.Stored(id).Is(ledger.AwaitingApproval)
			f.OK(f.Engine.SendCode(context.Background(), f.Owner(), id))
			f.Approve(id, otherThan(f.LastCode())).Is(fault.Forbidden)
		}
		f.Approve(id, f.LastCode()).Is(fault.PaymentFailed)
		f.WantRequests(0)
	})
}

func TestAnApprovalLapsesWithItsInvoiceOrAfter15Minutes(t *testing.T) {
	for expiry, lapse := range map[time.Duration]time.Duration{time.Hour: 15 * time.Minute, 5 * time.Minute: 5 * time.Minute} {
		paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
			id := f.AwaitApproval(f.Mint(simnet.Order{Amount: 100_000, Expiry: expiry}))
			f.ReconcileAfter(lapse - time.Second)
			f.Stored(id).Is(ledger.AwaitingApproval)
			f.ReconcileAfter(time.Second)
			f.Stored(id).Is(ledger.Failed)
			f.Approve(id, f.LastCode()).Is(fault.PaymentFailed)
			f.WantRequests(0)
		})
	}
}

func TestApprovingNeverLiftsTheLimit(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		first, firstCode := f.AwaitApproval(f.Invoice(600)), f.LastCode()
		second, secondCode := f.AwaitApproval(f.Invoice(600)), f.LastCode()
		f.Pay(f.Invoice(1000)).Is(fault.BudgetExceeded)
		f.Approve(first, firstCode).Is(ledger.Succeeded)
		f.Approve(second, secondCode).Is(fault.BudgetExceeded)
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.DailyLimitSats = 2000 })
		f.Approve(second, secondCode).Is(ledger.Succeeded)
	})
}

func TestALoopingAgentCannotFloodTheOwnerOrUseUpTheirMail(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		var id string
		for range 16 {
			id = f.AwaitApproval(f.Invoice(1))
		}
		f.Pay(f.Invoice(1)).Is(fault.RateLimited)
		if len(f.Mailed) != 10 {
			t.Errorf("%d mails, want 10", len(f.Mailed))
		}
		f.OK(f.Engine.SendCode(context.Background(), f.Owner(), id))
		f.Approve(id, f.LastCode()).Is(ledger.Succeeded)
	})
}

func TestProofOfAnEarlierAttemptCancelsAnApproval(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		invoice := f.Invoice(100)
		first := f.PayAndDeclareFailed(invoice)
		second := f.AwaitApproval(invoice)
		f.Wallet.Resolve("")
		f.Approve(second, f.LastCode()).Is(fault.Conflict)
		f.Stored(first).Is(ledger.Succeeded)
		f.WantRequests(1)
	})
}
