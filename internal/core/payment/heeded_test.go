package payment_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func format1Send(id string, invoice simnet.Invoice, at time.Time, rest string) string {
	return fmt.Sprintf(`{"id":%q,"account":"account","connection":"app","wallet":"wallet","invoice":%q,"hash":%q,
		"payee":{"node":%q,"name":"shop@example.com"},"amountMsat":100000,"reserveMsat":10000,"createdAt":%q,%s}`,
		id, invoice.Text, invoice.PaymentHash, invoice.Payee, at.Format(time.RFC3339), rest)
}

func TestAnApprovalInFormat1HeedsTheAttemptThatWasDeclaredFailed(t *testing.T) {
	for _, known := range []bool{false, true} {
		t.Run(fmt.Sprint("already corrected ", known), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				then, a := time.Now().UTC(), f.Invoice(100)
				first := ids.New(ledger.IDKind, then)
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				payFromOwnApp(f, a)
				time.Sleep(time.Hour)
				now, b := time.Now().UTC(), f.Invoice(100)
				second := ids.New(ledger.IDKind, now)
				putFormat1(f, map[string]string{
					"payment#" + first: format1Send(first, a, then, fmt.Sprintf(`"status":"FAILED","byOwner":true,"eventId":"e","startedAt":%[1]q,"resolvedAt":%[1]q`, then.Format(time.RFC3339))),
					"payment#" + second: format1Send(second, b, now, fmt.Sprintf(`"status":"AWAITING_APPROVAL","doubted":[%q],"approval":{"expiresAt":%[2]q},"checkAt":%[2]q`,
						first, now.Add(15*time.Minute).Format(time.RFC3339))),
					"hash#" + a.PaymentHash: fmt.Sprintf(`{"payment":%q}`, first), "hash#" + b.PaymentHash: fmt.Sprintf(`{"payment":%q}`, second),
					"key#app#" + ledger.Digest("key"): fmt.Sprintf(`{"payment":%q,"arguments":%q}`, second, ledger.Digest("shop@example.com", 100000, "", "")),
					"budget":                          `{}`, "budget#app": fmt.Sprintf(`{"unresolved":[{"id":%q,"byNode":"d"}]}`, second),
				})
				f.Wallet.Resolve("")
				if known {
					statusOf(t, f, first).Is(ledger.Succeeded)
					time.Sleep(11 * time.Minute)
				}
				f.OK(f.Engine.SendCode(context.Background(), f.Owner(), second))
				f.Approve(second, f.LastCode())
				wantBillPaidAtMostOnce(t, f, 100)
			})
		})
	}
}

func TestAKeyWhoseApprovalEndedHeedsTheFailureThatHasSincePaid(t *testing.T) {
	for _, how := range []string{"cancelled", "lapsed"} {
		t.Run(how, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				invoicesLasting(f, time.Minute)
				f.Wallet.SetFaults(falseFailure)
				first := sendAs(f, paymenttest.App, "shop@example.com", 100, "first").Is(fault.PaymentFailed)
				time.Sleep(time.Minute)
				invoicesLasting(f, time.Hour)
				f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
				second := f.Send().Is(ledger.AwaitingApproval)
				f.Wallet.Resolve("")
				reconcileForMinutes(f, 13)
				f.Stored(first.PaymentID).Is(ledger.Succeeded)
				if how == "cancelled" {
					f.Approve(second.PaymentID, f.LastCode()).Is(fault.Conflict)
				} else {
					reconcileForMinutes(f, 3)
				}
				f.Send().Is(fault.PossibleDuplicate)
				wantBillPaidAtMostOnce(t, f, 100)
			})
		})
	}
}

func TestAKeysLaterApprovalHeedsWhatItsFirstDid(t *testing.T) {
	for _, how := range []string{"reconciled", "not yet reconciled", "second approval", "any repeatOf"} {
		t.Run(how, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				invoicesLasting(f, time.Minute)
				f.Wallet.SetFaults(falseFailure)
				first := sendAs(f, paymenttest.App, "shop@example.com", 100, "first").Is(fault.PaymentFailed)
				time.Sleep(time.Minute)
				invoicesLasting(f, time.Hour)
				f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
				f.Send().Is(ledger.AwaitingApproval)
				reconcileForMinutes(f, 16)
				var again paymenttest.Answer
				switch how {
				case "reconciled":
					f.Wallet.Resolve("")
					reconcileForMinutes(f, 30)
					again = f.Send()
				case "not yet reconciled":
					f.Wallet.Resolve("")
					again = f.Send()
				case "second approval":
					again = f.Send()
					f.Wallet.Resolve("")
					statusOf(t, f, first.PaymentID).Is(ledger.Succeeded)
					time.Sleep(11 * time.Minute)
				case "any repeatOf":
					f.Wallet.Resolve("")
					reconcileForMinutes(f, 30)
					request := payment.SendRequest{To: "shop@example.com", AmountSats: 100, IdempotencyKey: "key", Yes: true}
					request.RepeatOf = f.Pay(f.Invoice(7)).PaymentID
					again = f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App), request))
				}
				if again.Status == ledger.AwaitingApproval {
					f.Approve(again.PaymentID, f.LastCode())
				}
				wantBillPaidAtMostOnce(t, f, 100)
			})
		})
	}
}
