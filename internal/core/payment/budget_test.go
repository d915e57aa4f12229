package payment_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/btcec/v2"
	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestTheFeeReserveMustFitToo(t *testing.T) {
	for limit, largest := range map[int64]int64{300: 290, 10_100: 10_000} {
		paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
			f.EditApp(paymenttest.App, func(c *connection.Connection) { c.DailyLimitSats = limit })
			if refused := f.Pay(f.Invoice(largest + 1)).Is(fault.BudgetExceeded); refused.Budget.RemainingSats != limit {
				t.Errorf("the refusal shows %+v", refused.Budget)
			}
			f.Pay(f.Invoice(largest)).Is(ledger.Succeeded)
		})
	}
}

func TestAChargeLeavesAfter24HoursNeverEarlyAndAtMost15MinutesLate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			f := paymenttest.New(t)
			defer f.Background.Wait()
			f.EditApp(paymenttest.App, func(c *connection.Connection) { c.DailyLimitSats = 1_000_000 })
			paid := map[time.Time]int64{}
			gaps := rapid.OneOf(rapid.Int64Range(1, 20*60), rapid.Int64Range(1, 13*3600), rapid.Int64Range(24*3600-2, 24*3600+902))
			for range 8 {
				if sats := rapid.Int64Range(0, 500).Draw(t, "sats"); sats > 0 {
					paid[time.Now()] = f.Pay(f.Invoice(sats)).Is(ledger.Succeeded).AmountSats
				}
				time.Sleep(time.Duration(gaps.Draw(t, "seconds")) * time.Second)

				var least, most int64
				for at, sats := range paid {
					if time.Since(at) < 24*time.Hour {
						least += sats
					}
					if time.Since(at) < 24*time.Hour+15*time.Minute {
						most += sats
					}
				}
				budget, err := f.Engine.Budget(context.Background(), f.Agent(paymenttest.App))
				if err != nil || budget.SpentLast24hSats < least || budget.SpentLast24hSats > most {
					t.Fatalf("%+v, %v; want %d to %d spent", budget, err, least, most)
				}
			}
		})
	})
}

func TestTheBudgetsRecordStopsGrowing(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		largest := 0
		f.Store.Decide = func(writes []store.Write) storetest.Fault {
			for _, write := range writes {
				largest = max(largest, len(write.Item.Data))
			}
			return storetest.NoFault
		}
		for range 300 {
			f.Pay(f.Invoice(1)).Is(ledger.Succeeded)
			time.Sleep(14 * time.Minute)
		}
		if largest > 2048 {
			t.Errorf("a payment wrote a record of %d bytes", largest)
		}
	})
}

func TestAnUnknownPaymentLeavesTheBudgetAndTheSixteenAfter24HoursButStillBlocksItsTwin(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed})
		coffee := simnet.Order{Amount: 20 * msat.Sat, Description: "Coffee"}
		f.Pay(f.Mint(coffee)).Is(ledger.Unknown)
		for range 15 {
			f.Pay(f.Invoice(20)).Is(ledger.Unknown)
		}
		f.Wallet.SetFaults(simnet.Faults{})
		f.ReconcileAfter(23 * time.Hour)
		f.WantSpent(16 * 30)
		f.Pay(f.Invoice(20)).Is(fault.RateLimited)

		f.ReconcileAfter(time.Hour + 30*time.Minute)
		f.WantSpent(0)
		f.Pay(f.Invoice(20)).Is(ledger.Succeeded)
		f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: f.Mint(coffee).Text}).Is(fault.PossibleDuplicate)
		f.Wallet.Resolve("")
		f.ReconcileAfter(time.Hour)
		f.WantSpent(20)
	})
}

func TestAnAppThatOnlyFailsIsStoppedAfterAThousandPaymentsInADay(t *testing.T) {
	paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
		f.Intercept = func(simulation.Request) error { return nwc.ErrNotSent }
		invoice := f.Invoice(1)
		for range 1000 {
			f.Pay(invoice).Is(fault.WalletUnavailable)
		}
		f.Intercept = nil
		f.Pay(invoice).Is(fault.RateLimited)
		f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: invoice.Text}).Is(ledger.Succeeded)
	})
}

func TestUnresolvedPaymentsStopRetriesAndAreBounded(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid})
		coffee := simnet.Order{Amount: 20 * msat.Sat, Description: "Coffee"}
		first := f.Pay(f.Mint(coffee)).Is(ledger.Unknown)
		if twin := f.Pay(f.Mint(coffee)).Is(fault.PossibleDuplicate); !strings.Contains(twin.Err.Error(), first.PaymentID) {
			t.Errorf("the refusal does not name the first payment: %v", twin.Err)
		}
		for range 15 {
			f.Pay(f.Invoice(20)).Is(ledger.Unknown)
		}
		f.Pay(f.Invoice(20)).Is(fault.RateLimited)
		f.WantRequests(16)

		f.Wallet.Resolve("")
		f.Wallet.SetFaults(simnet.Faults{})
		listing, err := f.Engine.List(context.Background(), f.Agent(paymenttest.App), payment.Filter{})
		if err != nil || len(listing.Payments) != 16 || listing.Payments[15].Status != ledger.Succeeded || listing.Budget.SpentLast24hSats != 320 {
			t.Fatalf("listing did not recheck: %+v, %v", listing, err)
		}
		f.Pay(f.Mint(coffee)).Is(ledger.Succeeded)
	})
}

func TestAChangeCommittedDuringAPaymentStopsIt(t *testing.T) {
	for code, change := range map[fault.Code]func(*paymenttest.Fixture){
		fault.PolicyDenied: func(f *paymenttest.Fixture) { f.EditAccount(func(a *account.Account) { a.Paused = true }) },
		fault.WalletNotFound: func(f *paymenttest.Fixture) {
			f.EditAccount(func(a *account.Account) { a.Wallets[0].RemovedAt = time.Now() })
		},
		fault.Forbidden: func(f *paymenttest.Fixture) {
			f.EditApp(paymenttest.App, func(c *connection.Connection) { c.EndedAt = time.Now() })
		},
		fault.ScopeRequired: func(f *paymenttest.Fixture) {
			f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Scopes = nil })
		},
		fault.BudgetExceeded: func(f *paymenttest.Fixture) {
			f.EditApp(paymenttest.App, func(c *connection.Connection) { c.DailyLimitSats = 5 })
		},
	} {
		paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
			f.Store.Decide = func([]store.Write) storetest.Fault {
				change(f)
				return storetest.NoFault
			}
			f.Pay(f.Invoice(100)).Is(code)
			f.WantRequests(0)
		})
	}
}

func TestADryRunAndTheRealCallAgree(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		cases := 0
		rapid.Check(t, func(t *rapid.T) {
			cases++
			f := paymenttest.NewOn(t, s, fmt.Sprint("account ", cases))
			defer f.Background.Wait()
			// Each rule is often absent, so that the later ones get their turn.
			limit := func(name string, most int64) int64 {
				return rapid.OneOf(rapid.Just[int64](0), rapid.Just[int64](0), rapid.Int64Range(1, most)).Draw(t, name)
			}
			shop := f.Mint(simnet.Order{Payee: "shop"}).Payee
			rules := func() policy.Rules {
				return policy.Rules{
					MaxPaymentSats:   limit("largest", 3000),
					AllowedPayees:    rapid.SampledFrom([][]string{nil, nil, nil, {shop}}).Draw(t, "payees"),
					ApproveAboveSats: rapid.Ptr(rapid.Int64Range(0, 3000), true).Draw(t, "approve above"),
				}
			}
			f.Wallets["wallet"] = f.Network.NewWallet(simnet.Standard, rapid.SampledFrom([]msat.Amount{300, 100_000}).Draw(t, "balance")*msat.Sat)
			f.EditApp(paymenttest.App, func(c *connection.Connection) {
				c.DailyLimitSats, c.Rules = rapid.Int64Range(1, 8000).Draw(t, "limit"), rules()
				c.Rules.MaxPaymentsPerHour = int(limit("hourly", 4))
			})
			f.EditAccount(func(a *account.Account) {
				a.Paused, a.DailyLimitSats, a.Wallets[0].Rules = limit("paused", 5) == 5, limit("cap", 8000), rules()
			})

			for range 5 {
				order := simnet.Order{
					Amount: msat.Amount(rapid.Int64Range(1, 2_500_000).Draw(t, "msat")),
					Payee:  rapid.SampledFrom([]string{"shop", "stranger"}).Draw(t, "payee"),
				}
				request := payment.InvoiceRequest{Bolt11: f.Mint(order).Text, Options: payment.Options{DryRun: true}}
				writes := 0
				f.Store.Decide = func([]store.Write) storetest.Fault { writes++; return storetest.NoFault }
				sent := f.Wallets["wallet"].Requests("pay_invoice")
				dry := f.PayAs(paymenttest.App, request)
				if writes > 0 || f.Wallets["wallet"].Requests("pay_invoice") != sent {
					t.Fatal("a dry run wrote or sent something")
				}

				request.DryRun = false
				actual := f.PayAs(paymenttest.App, request)
				switch {
				case dry.Err != nil:
					actual.Is(dry.Outcome())
					if rule := fault.From(dry.Err).Rule; rule != fault.From(actual.Err).Rule {
						t.Fatalf("the dry run names %s, and the real call says %v", rule, actual.Err)
					}
				case *dry.ApprovalRequired:
					actual.Is(ledger.AwaitingApproval)
				default:
					actual.Is(ledger.Succeeded)
					// No fee was charged, so the reserve comes back, give or take rounding.
					if back := actual.Budget.RemainingSats - dry.BudgetAfter.RemainingSats; back != dry.FeeReserve.TotalSats && back != dry.FeeReserve.TotalSats-1 {
						t.Fatal(fmt.Sprint("estimated ", dry.BudgetAfter, dry.FeeReserve, ", got ", actual.Budget))
					}
				}
			}
		})
	})
}

func TestAFeeAskedThroughARouteHintCountsTowardsThePrice(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		key, err := btcec.NewPrivateKey()
		f.OK(err)
		estimate := func(feeSats uint32) paymenttest.Answer {
			invoice := f.Invoice(1).Invoice
			invoice.RouteHints = []bolt11.RouteHint{{{Node: invoice.Payee, FeeBaseMsat: feeSats * 1000}}}
			invoice.Payee = ""
			text, err := bolt11.Encode(invoice, key)
			f.OK(err)
			return f.PayAs(paymenttest.App, payment.InvoiceRequest{Bolt11: text, Options: payment.Options{DryRun: true}})
		}
		f.EditApp(paymenttest.App, func(c *connection.Connection) {
			c.Rules = policy.Rules{MaxPaymentSats: 50, ApproveAboveSats: new(int64(2))}
		})

		usual, high := estimate(10).Is(payment.DryRun), estimate(40).Is(payment.DryRun)
		if *usual.ApprovalRequired || !*high.ApprovalRequired || high.FeeReserve.TotalSats != 40 {
			t.Errorf("a usual fee gave %+v, and a high one %+v", usual.Receipt, high.Receipt)
		}
		estimate(900).Is(fault.PolicyDenied)
	})
}
