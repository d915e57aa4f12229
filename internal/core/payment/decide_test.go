package payment_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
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

func TestADenialCoversOtherFormsOfAnAddress(t *testing.T) {
	for _, blinded := range []bool{false, true} {
		for _, to := range []string{"shop+x@example.com", "shop@www.example.com", "lnurlp://example.com/.well-known/lnurlp/shop?x"} {
			t.Run(fmt.Sprint(to, " blinded ", blinded), func(t *testing.T) {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
						o := simnet.Order{Amount: amount, Payee: "shop"}
						if blinded {
							o.BlindedPaths = []bolt11.BlindedPath{{}}
						}
						return asDecoded(f, f.Mint(o))
					}}
					f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(100)) })
					_, err := f.Engine.Deny(t.Context(), f.Owner(), sendAs(f, paymenttest.App, "shop@example.com", 900, "a").Is(ledger.AwaitingApproval).PaymentID)
					f.OK(err)
					for i := range int64(9) {
						sendAs(f, paymenttest.App, to, 100-i, fmt.Sprint(i))
					}
					wantBillPaidAtMostOnce(t, f, 0)
				})
			})
		}
	}
}

func TestACostlyDomainNeedsApprovalUnderOtherNames(t *testing.T) {
	for _, how := range []string{"blinded", "new node key"} {
		t.Run(how, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				f.EditApp(paymenttest.App, func(c *connection.Connection) {
					c.DailyLimitSats, c.Rules.MaxPaymentSats, c.Rules.AllowedPayees = 10_000, 10, []string{"evil.example"}
				})
				f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(to lnurl.Target, amount msat.Amount) simnet.Invoice {
					if how == "blinded" {
						return asDecoded(f, f.Mint(simnet.Order{Amount: amount, Payee: "one node", BlindedPaths: []bolt11.BlindedPath{{}}}))
					}
					return f.Mint(simnet.Order{Amount: amount, Payee: to.Name})
				}}
				f.Wallet.SetFaults(simnet.Faults{Fee: 900 * msat.Sat})
				for i := range 10 {
					sendAs(f, paymenttest.App, fmt.Sprintf("a%d@evil.example", i), 1, fmt.Sprint(i))
				}
				wantBillPaidAtMostOnce(t, f, 901)
			})
		})
	}
}

func TestASmallExcessFeeDoesNotBearOnACustodiansOtherAddresses(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Fee: 11 * msat.Sat, Times: 1})
		sendAs(f, paymenttest.App, "alice@custodian.example", 500, "a").Is(ledger.Succeeded)
		time.Sleep(29 * 24 * time.Hour)
		sendAs(f, paymenttest.OtherApp, "bob@custodian.example", 1, "b").Is(ledger.Succeeded)
	})
}

func TestARetryDoesNotPayAWalletThatWasTakenAway(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		other := ids.New(wallet.IDKind, time.Now())
		f.AddWallet(other, simnet.Standard)
		f.EditAccount(func(a *account.Account) { a.DefaultWalletID = "wallet" })
		f.Wallet.SetFaults(noRouteOnce)
		sendAs(f, paymenttest.App, other, 900, "a").Is(fault.PaymentFailed)
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.AllWallets, c.WalletIDs = false, []string{"wallet"} })
		sendAs(f, paymenttest.App, other, 900, "a").Is(fault.WalletNotFound)
		wantBillPaidAtMostOnce(t, f, 0)
	})
}
