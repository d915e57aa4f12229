package payment_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

func TestAnotherAppsSuccessDoesNotStopARetryFromReusingItsInvoice(t *testing.T) {
	for _, otherPays := range []bool{false, true} {
		t.Run(fmt.Sprint(otherPays), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
				first := sendAs(f, paymenttest.App, "shop@example.com", 100, "a").Is(fault.PaymentFailed)
				time.Sleep(time.Second)
				var others int64
				if otherPays {
					sendAs(f, paymenttest.OtherApp, "shop@example.com", 100, "own").Is(ledger.Succeeded)
					others = 100
				}
				again := sendAs(f, paymenttest.App, "shop@example.com", 100, "b")
				f.Wallet.Resolve("")
				if lost := f.Wallet.Spent().SatsUp() - others; lost > 100 {
					t.Errorf("one send of 100 cost %d; same invoice: %t", lost, again.PaymentHash == first.PaymentHash)
				}
			})
		})
	}
}

func TestAnInvoiceFetchedByAnAppThatCannotSpendCountsAsItsAddress(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		f.Send().Is(ledger.Unknown)
		f.EditApp(paymenttest.OtherApp, func(c *connection.Connection) { c.Scopes = []connection.Scope{connection.Read} })
		invoice := f.Invoice(100)
		f.OK(f.Engine.RememberSource(t.Context(), f.Agent(paymenttest.OtherApp), payment.FetchedInvoice{Address: "shop@example.com", Bolt11: invoice.Text}))
		f.Pay(invoice)
		f.Wallet.Resolve("")
		wantBillPaidAtMostOnce(t, f, 100)
	})
}

func TestAKeyThatTwoReplacedConnectionsUsedDifferentlyTakesNoNewAttempt(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(noRouteOnce)
		sendAs(f, paymenttest.App, "shop@example.com", 100, "key").Is(fault.PaymentFailed)
		sendAs(f, paymenttest.OtherApp, "shop@example.com", 101, "key").Is(ledger.Succeeded)
		f.MergeApps()
		sendAs(f, paymenttest.App, "shop@example.com", 100, "key").Is(fault.IdempotencyConflict)
		sendAs(f, paymenttest.App, "shop@example.com", 101, "key").Is(ledger.Succeeded)
		f.WantRequests(2)
	})
}

func TestApprovingAKeyThatAnotherReplacedConnectionPaidPaysNothing(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Send().Is(ledger.Succeeded)
		time.Sleep(time.Hour)
		f.EditApp(paymenttest.OtherApp, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		waiting := sendAs(f, paymenttest.OtherApp, "shop@example.com", 100, "key").Is(ledger.AwaitingApproval).PaymentID
		f.MergeApps()
		f.Approve(waiting, f.LastCode()).Is(fault.Conflict)
		f.WantRequests(1)
	})
}

func TestALinkWhosePriceMovesIsOneSend(t *testing.T) {
	for name, faults := range map[string]simnet.Faults{"paid": {}, "UNKNOWN": {Outcome: simnet.InFlightThenPaid}} {
		for _, amounts := range [][2]int64{{0, 0}, {200, 0}, {0, 201}, {200, 201}} {
			t.Run(fmt.Sprint(name, amounts), func(t *testing.T) {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					price := 199 * msat.Sat
					f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(lnurl.Target, msat.Amount) simnet.Invoice {
						price += msat.Sat
						return f.Mint(simnet.Order{Amount: price, Payee: "shop", Description: "One coffee"})
					}}
					f.Wallet.SetFaults(faults)
					for i, sats := range amounts {
						sendAs(f, paymenttest.App, "lnurlp://shop.example/lnurlp/coffee", sats, fmt.Sprint(i))
					}
					f.Wallet.Resolve("")
					wantBillPaidAtMostOnce(t, f, 201)
				})
			})
		}
	}
}

func TestEverySpellingOfAPayeeWaitsForAnUnknownSend(t *testing.T) {
	const link = "lnurlp://shop.example/lnurlp/coffee"
	for _, to := range [][2]string{
		{link, link}, {link, link + "?"}, {link, "lnurlp://shop.example/lnurlp/%63offee"}, {link, "lnurlp://shop.example/a/../lnurlp/coffee"},
		{"shop@example.com", "shop+retry@example.com"}, {"shop@example.com", "shop@www.example.com"},
	} {
		t.Run(to[1], func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
					return f.Mint(simnet.Order{Amount: amount, Payee: "shop", Description: "One coffee"})
				}}
				f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				sendAs(f, paymenttest.App, to[0], 400, "a").Is(ledger.Unknown)
				sendAs(f, paymenttest.App, to[1], 400, "b")
				f.Wallet.Resolve("")
				wantBillPaidAtMostOnce(t, f, 400)
			})
		})
	}
}

func TestEverySpellingIsTheSameSend(t *testing.T) {
	const link, address = "lnurlp://shop.example/lnurlp/coffee", "shop@example.com"
	for _, first := range []string{"paid", "unknown", "false failure", "relay"} {
		for _, to := range [][2]string{
			{address, address}, {link, link + "#x"}, {address, "shop@example.com."}, {address, "shop@example.com:443"}, {address, "shop+retry@example.com"},
			{address, "lnurlp://example.com/.well-known/lnurlp/shop"}, {address, "lnurlp://example.com/.well-known/lnurlp/shop?"},
			{address, "lnurlp://example.com/.well-known/lnurlp/%73hop"},
		} {
			if (first == "paid" || first == "false failure") && to[1] == "shop+retry@example.com" {
				continue // A tag can name another bill, once the wallet has answered for the first.
			}
			t.Run(first+" "+to[1], func(t *testing.T) {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(to lnurl.Target, amount msat.Amount) simnet.Invoice {
						description := "Pay shop"
						if to.Name == "shop+retry" {
							description = "Pay shop+retry"
						}
						return f.Mint(simnet.Order{Amount: amount, Payee: "shop", Description: description})
					}}
					var held *simulation.Request
					switch first {
					case "unknown":
						f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
					case "false failure":
						f.Wallet.SetFaults(falseFailure)
					case "relay":
						f.Intercept = func(q simulation.Request) error { held, f.Intercept = &q, nil; return nwc.ErrRelayRefused }
					}
					sendAs(f, paymenttest.App, to[0], 400, "a")
					time.Sleep(time.Minute)
					sendAs(f, paymenttest.App, to[1], 400, "b")
					if held != nil {
						f.Wallet.Handle(held.Method, held.Params)
					}
					f.Wallet.Resolve("")
					wantBillPaidAtMostOnce(t, f, 400)
				})
			})
		}
	}
}

func TestAddressesThatStartWithAPlusAreDifferentPayees(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		sendAs(f, paymenttest.App, "+254700000001@example.com", 100, "a").Is(ledger.Unknown)
		sendAs(f, paymenttest.App, "+254700000002@example.com", 100, "b").Is(ledger.Succeeded)
	})
}

func TestASendsInvoicePaidBareStillCountsAsItsAddress(t *testing.T) {
	for name, c := range map[string]struct {
		expiry, before, after time.Duration
		bare                  simnet.Faults
		numbered              bool
	}{
		"paid, short invoice":    {expiry: time.Minute, before: 10 * time.Second, after: 30 * time.Second},
		"paid, late":             {expiry: time.Hour, before: 9 * time.Minute, after: 2 * time.Minute},
		"unknown, short invoice": {time.Minute, 10 * time.Second, 30 * time.Second, simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1}, true},
		"unknown, 11 minutes on": {time.Hour, 10 * time.Second, 11 * time.Minute, simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1}, true},
	} {
		t.Run(name, func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				var minted []simnet.Invoice
				f.Engine.LNURL = scriptedPayee{f.Engine.LNURL, func(_ lnurl.Target, amount msat.Amount) simnet.Invoice {
					order := simnet.Order{Amount: amount, Payee: "shop", Description: "Shop", Expiry: c.expiry}
					if c.numbered {
						order.Description = fmt.Sprint("Order ", len(minted))
					}
					minted = append(minted, f.Mint(order))
					return minted[len(minted)-1]
				}}
				f.Wallet.SetFaults(noRouteOnce)
				sendAs(f, paymenttest.App, "shop@example.com", 400, "a").Is(fault.PaymentFailed)
				time.Sleep(c.before)
				f.Wallet.SetFaults(c.bare)
				f.Pay(minted[0])
				time.Sleep(c.after)
				sendAs(f, paymenttest.App, "shop@example.com", 400, "b")
				f.Wallet.Resolve("")
				wantBillPaidAtMostOnce(t, f, 400)
			})
		})
	}
}

func TestAKeyKnowsThatItsUnsentInvoiceWasPaidBare(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		minted := invoicesLasting(f, time.Hour)
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		f.Send().Is(ledger.AwaitingApproval)
		f.ReconcileAfter(16 * time.Minute)
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = nil })
		f.Pay((*minted)[0]).Is(ledger.Succeeded)
		f.Send()
		wantBillPaidAtMostOnce(t, f, 100)
	})
}
