package payment_test

import (
	"fmt"
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func TestACostlyNodeNeedsApprovalUnderAnotherName(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.EditApp(paymenttest.App, func(c *connection.Connection) {
			c.DailyLimitSats, c.Rules.MaxPaymentSats, c.Rules.AllowedPayees = 10_000, 10, []string{"evil.example"}
		})
		f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
			return f.Mint(simnet.Order{Amount: amount, Payee: "one node"})
		}}
		f.Wallet.SetFaults(simnet.Faults{Fee: 900 * msat.Sat})
		sendAs(f, paymenttest.App, "a0@evil.example", 1, "first").Is(ledger.Succeeded)
		sendAs(f, paymenttest.App, "a0@evil.example", 2, "control").Is(ledger.AwaitingApproval)
		for i := range 9 {
			sendAs(f, paymenttest.App, fmt.Sprintf("a%d@evil.example", i+1), 1, fmt.Sprint(i))
		}
		if lost := f.Wallet.Spent().SatsUp(); lost > 901 {
			t.Errorf("one node and domain, largest payment 10: lost %d sats with no approval", lost)
		}
	})
}

func TestAReplacedKeyStartsNoPayment(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.KeyDigest = "leaked" })
		f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
			f.EditApp(paymenttest.App, func(c *connection.Connection) { c.KeyDigest = "new" }) // All that ReplaceKey changes.
			return f.Mint(simnet.Order{Amount: amount})
		}}
		got := sendAs(f, paymenttest.App, "thief@example.com", 990, "k")
		if lost := f.Wallet.Spent().SatsUp(); lost > 0 {
			t.Errorf("%s: %d sats left after the key was replaced", got.Outcome(), lost)
		}
	})
}
