package payment_test

import (
	"context"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func TestAWalletThatIsSlowToWakeLeavesTimeToSendAndRecord(t *testing.T) {
	for wake, want := range map[time.Duration]any{
		13 * time.Second: ledger.Succeeded, 21 * time.Second: ledger.Succeeded, 23 * time.Second: fault.WalletUnavailable,
	} {
		paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
			f.Wallet.SetFaults(simnet.Faults{Method: nwc.MethodGetBalance, Delay: wake})
			ctx, cancel := context.WithTimeout(t.Context(), 28*time.Second)
			defer cancel()
			f.Answer(f.Engine.PayInvoice(ctx, f.Agent(paymenttest.App), payment.InvoiceRequest{Bolt11: f.Invoice(21).Text})).Is(want)
			if deadline, _ := ctx.Deadline(); time.Until(deadline) < 5*time.Second {
				t.Errorf("after %v only %v was left", wake, time.Until(deadline))
			}
			if want == fault.WalletUnavailable {
				f.WantRequests(0)
			} else {
				f.WantSpent(21)
			}
		})
	}
}
