package payment_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

func TestARelayThatHoldsSeveralAppsRequestsGetsNoMoreThanTwiceTheAccountsLimit(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.EditAccount(func(a *account.Account) { a.DailyLimitSats = 1000 })
		r := newScriptedRelay(f)
		var held []simulation.Request
		r.onPay = func(q simulation.Request) error { held = append(held, q); return nwc.ErrRelayRefused }
		start := time.Now()
		for i := range 4 {
			id := fmt.Sprint("app ", i)
			f.EditApp(id, func(c *connection.Connection) {
				c.ID, c.ClientName, c.Scopes, c.AllWallets, c.DailyLimitSats = id, id, []connection.Scope{connection.Spend}, true, 1000
			})
			for range 3 {
				f.PayAs(id, payment.InvoiceRequest{Bolt11: f.Invoice(900).Text})
			}
		}
		for _, q := range held {
			r.deliver(q)
		}
		if spent := f.Wallet.Spent().SatsUp(); spent > 2000 {
			t.Errorf("account limit 1000: lost %d sats, all delivered within %s", spent, time.Since(start))
		}
	})
}

func wantBillPaidAtMostOnce(t *testing.T, f *paymenttest.Fixture, sats int64) {
	t.Helper()
	if spent := f.Wallet.Spent().SatsUp(); spent > sats {
		t.Errorf("one bill of %d sats cost %d", sats, spent)
	}
}

func TestAnotherInvoiceOfOneBillWaitsAfterARelaysRefusal(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held, r.onPay = q, nil; return nwc.ErrRelayRefused }
		bill := simnet.Order{Amount: 400 * msat.Sat, Payee: "shop", Description: "Order 17"}
		f.Pay(f.Mint(bill)).Is(fault.WalletUnavailable)
		f.Pay(f.Mint(bill))
		r.deliver(held)
		wantBillPaidAtMostOnce(t, f, 400)
	})
}

func TestLaterFailuresDoNotHideARequestThatARelayHolds(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		send := func(key, comment string) paymenttest.Answer {
			return f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App),
				payment.SendRequest{To: "shop@example.com", AmountSats: 400, IdempotencyKey: key, Comment: comment, Yes: true}))
		}
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
		send("key", "").Is(fault.WalletUnavailable)
		send("other", "again").Is(fault.WalletUnavailable)
		r.onPay = func(q simulation.Request) error {
			r.reply(q, simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRateLimited}})
			return nil
		}
		for range 4 {
			time.Sleep(time.Second)
			send("key", "").Is(fault.PaymentFailed)
		}
		r.onPay = nil
		send("other", "again")
		r.deliver(held)
		wantBillPaidAtMostOnce(t, f, 400)
	})
}

func TestAnotherInvoiceWithNoDescriptionIsPaidAtOnceAfterARelaysRefusal(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		r.onPay = func(simulation.Request) error { r.onPay = nil; return nwc.ErrRelayRefused }
		bare := simnet.Order{Amount: 400 * msat.Sat, Payee: "custodian"}
		f.Pay(f.Mint(bare)).Is(fault.WalletUnavailable)
		f.Pay(f.Mint(bare)).Is(ledger.Succeeded)
	})
}

func TestAFullIndexKeepsEveryUnresolvedPaymentsBlock(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed})
		tip := func(node int) simnet.Invoice {
			return f.Mint(simnet.Order{Amount: msat.Sat, Payee: fmt.Sprint("node ", node), Description: "Tip"})
		}
		for node := range 64 {
			f.Pay(tip(node)).Is(ledger.Unknown)
			time.Sleep(2 * time.Hour) // An app has at most 16 unresolved in a day.
		}
		f.Pay(tip(64)).Is(fault.RateLimited)
		f.Pay(tip(0)).Is(fault.PossibleDuplicate)
	})
}

func TestARetrysFailedRecordDoesNotClearARequestThatARelayHolds(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held, r.onPay = q, nil; return nwc.ErrRelayRefused }
		bill := simnet.Order{Amount: 400 * msat.Sat, Payee: "shop", Description: "Order 17"}
		first := f.Mint(bill)
		f.Pay(first).Is(fault.WalletUnavailable)
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
		f.Pay(first).Is(fault.PaymentFailed)
		f.Pay(f.Mint(bill))
		r.deliver(held)
		wantBillPaidAtMostOnce(t, f, 400)
	})
}

func TestRetriesThatFailDoNotLetARelayHoldMoreThanTwiceTheLimit(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		var held []simulation.Request
		for range 6 {
			r.onPay = func(q simulation.Request) error { held, r.onPay = append(held, q), nil; return nwc.ErrRelayRefused }
			invoice := f.Invoice(900)
			refused := f.Pay(invoice)
			f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
			f.Pay(invoice)
			_, _ = f.Engine.Status(t.Context(), f.Agent(paymenttest.App), refused.PaymentID)
		}
		f.Wallet.SetFaults(simnet.Faults{})
		for _, q := range held {
			r.deliver(q)
		}
		if spent := f.Wallet.Spent().SatsUp(); spent > 2000 {
			t.Errorf("limit 1000: lost %d sats", spent)
		}
	})
}

func TestAnEarlierRequestsFailedRecordDoesNotClearTheRetryThatARelayHolds(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		r := newScriptedRelay(f)
		var held simulation.Request
		r.onPay = func(q simulation.Request) error { held = q; return nwc.ErrRelayRefused }
		bill := simnet.Order{Amount: 400 * msat.Sat, Payee: "shop", Description: "Order 17", Expiry: time.Hour}
		first := f.Mint(bill)
		f.Pay(first).Is(fault.WalletUnavailable)
		time.Sleep(9 * time.Minute)
		r.onPay = func(q simulation.Request) error {
			f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
			r.deliver(held)
			held, r.onPay = q, nil
			return nwc.ErrRelayRefused
		}
		f.Pay(first)
		time.Sleep(2 * time.Minute)
		f.Pay(f.Mint(bill))
		r.deliver(held)
		wantBillPaidAtMostOnce(t, f, 400)
	})
}

func TestAnotherRequestSeenInFlightDoesNotClearOneThatARelayHolds(t *testing.T) {
	for _, holdsRetry := range []bool{true, false} {
		paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
			r := newScriptedRelay(f)
			var held simulation.Request
			r.onPay = func(q simulation.Request) error { held, r.onPay = q, nil; return nwc.ErrRelayRefused }
			bill := simnet.Order{Amount: 400 * msat.Sat, Payee: "shop", Description: "Order 17", Expiry: time.Hour}
			first := f.Mint(bill)
			heldID := f.Pay(first).Is(fault.WalletUnavailable).PaymentID
			status := func() paymenttest.Answer {
				return f.Answer(f.Engine.Status(t.Context(), f.Agent(paymenttest.App), heldID))
			}
			f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
			if holdsRetry {
				time.Sleep(9 * time.Minute)
				r.onPay = func(q simulation.Request) error {
					r.deliver(held)
					held, r.onPay = q, nil
					return nwc.ErrRelayRefused
				}
				heldID = f.Pay(first).PaymentID
			} else {
				_, err := f.Engine.Resolve(t.Context(), f.Owner(), f.Pay(first).Is(ledger.Unknown).PaymentID, false)
				f.OK(err)
			}
			status().Is(ledger.Unknown)
			f.Wallet.Resolve(first.PaymentHash)
			time.Sleep(2 * time.Minute)
			status()
			f.Pay(f.Mint(bill))
			r.deliver(held)
			if spent := f.Wallet.Spent().SatsUp(); spent > 400 {
				t.Errorf("one bill of 400 sats cost %d (retry held: %t)", spent, holdsRetry)
			}
			time.Sleep(ledger.RepeatWindow)
			status().Is(ledger.Succeeded)
		})
	}
}

func TestALateReplyToARefusedRequestDoesNotClearTheRetryThatARelayHolds(t *testing.T) {
	for name, faults := range map[string]simnet.Faults{
		"failed":    {Outcome: simnet.NoRoute, Times: 1},
		"in flight": {Outcome: simnet.InFlightThenFailed, Times: 1},
	} {
		for _, relaySays := range []error{nil, nwc.ErrRelayRefused} {
			for _, code := range []string{nwc.CodePaymentFailed, nwc.CodeInsufficientBalance} {
				paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
					r := newScriptedRelay(f)
					var earlier, held simulation.Request
					r.onPay = func(q simulation.Request) error { earlier = q; return nwc.ErrRelayRefused }
					bill := simnet.Order{Amount: 400 * msat.Sat, Payee: "shop", Description: "Order 17"}
					first := f.Mint(bill)
					earlierID := f.Pay(first).Is(fault.WalletUnavailable).PaymentID
					r.onPay = func(q simulation.Request) error {
						f.Wallet.SetFaults(faults)
						r.deliver(earlier)
						held, r.onPay = q, nil
						return relaySays
					}
					heldID := f.Pay(first).PaymentID
					f.Wallet.Resolve(first.PaymentHash)
					r.reply(earlier, simnet.Reply{Error: &simnet.Error{Code: code}})
					time.Sleep(time.Second)
					for _, id := range []string{earlierID, heldID, earlierID} {
						_, _ = f.Engine.Status(t.Context(), f.Agent(paymenttest.App), id)
					}
					f.Pay(f.Mint(bill))
					r.deliver(held)
					if spent := f.Wallet.Spent().SatsUp(); spent > 400 {
						t.Errorf("one bill of 400 sats cost %d (%s, %v, %s)", spent, name, relaySays, code)
					}
				})
			}
		}
	}
}
