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
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/policy"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestTheFeeReserveMustFitToo(t *testing.T) {
	for limit, largest := range map[int64]int64{300: 290, 10_100: 10_000} {
		run(t, func(t *testing.T, f *fixture) {
			f.editApp(app, func(c *connection.Connection) { c.DailyLimitSats = limit })
			if refused := f.pay(f.invoice(largest + 1)).is(fault.BudgetExceeded); refused.Budget.RemainingSats != limit {
				t.Errorf("the refusal shows %+v", refused.Budget)
			}
			f.pay(f.invoice(largest)).is(payment.Succeeded)
		})
	}
}

func TestAChargeLeavesAfter24HoursNeverEarlyAndAtMost15MinutesLate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			f := newFixture(t)
			defer f.background.Wait()
			f.editApp(app, func(c *connection.Connection) { c.DailyLimitSats = 1_000_000 })
			paid := map[time.Time]int64{}
			gaps := rapid.OneOf(rapid.Int64Range(1, 20*60), rapid.Int64Range(1, 13*3600), rapid.Int64Range(24*3600-2, 24*3600+902))
			for range 8 {
				if sats := rapid.Int64Range(0, 500).Draw(t, "sats"); sats > 0 {
					paid[time.Now()] = f.pay(f.invoice(sats)).is(payment.Succeeded).AmountSats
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
				budget, err := f.Budget(context.Background(), f.agent(app))
				if err != nil || budget.SpentLast24hSats < least || budget.SpentLast24hSats > most {
					t.Fatalf("%+v, %v; want %d to %d spent", budget, err, least, most)
				}
			}
		})
	})
}

func TestTheBudgetsRecordStopsGrowing(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		largest := 0
		f.store.Decide = func(writes []store.Write) storetest.Fault {
			for _, write := range writes {
				largest = max(largest, len(write.Item.Data))
			}
			return storetest.NoFault
		}
		for range 300 {
			f.pay(f.invoice(1)).is(payment.Succeeded)
			time.Sleep(14 * time.Minute)
		}
		if largest > 2048 {
			t.Errorf("a payment wrote a record of %d bytes", largest)
		}
	})
}

func TestAHoldLastsUntilItsPaymentIsResolved(t *testing.T) {
	run(t, func(_ *testing.T, f *fixture) {
		f.wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed})
		f.pay(f.invoice(500)).is(payment.Unknown)
		f.reconcileAfter(3 * 24 * time.Hour)
		f.wantSpent(510)
		f.wallet.Resolve("")
		f.reconcileAfter(time.Hour)
		f.wantSpent(0)
	})
}

func TestUnresolvedPaymentsStopRetriesAndAreBounded(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid})
		coffee := simnet.Order{Amount: 20 * msat.Sat, Description: "Coffee"}
		first := f.pay(f.mint(coffee)).is(payment.Unknown)
		if twin := f.pay(f.mint(coffee)).is(fault.PossibleDuplicate); !strings.Contains(twin.err.Error(), first.PaymentID) {
			t.Errorf("the refusal does not name the first payment: %v", twin.err)
		}
		for range 15 {
			f.pay(f.invoice(20)).is(payment.Unknown)
		}
		f.pay(f.invoice(20)).is(fault.RateLimited)
		f.wantRequests(16)

		f.wallet.Resolve("")
		f.wallet.SetFaults(simnet.Faults{})
		listing, err := f.List(context.Background(), f.agent(app), store.Paging{})
		if err != nil || len(listing.Payments) != 16 || listing.Payments[15].Status != payment.Succeeded || listing.Budget.SpentLast24hSats != 320 {
			t.Fatalf("listing did not recheck: %+v, %v", listing, err)
		}
		f.pay(f.mint(coffee)).is(payment.Succeeded)
	})
}

func TestAChangeCommittedDuringAPaymentStopsIt(t *testing.T) {
	for code, change := range map[fault.Code]func(*fixture){
		fault.PolicyDenied:   func(f *fixture) { f.editAccount(func(a *account.Account) { a.Paused = true }) },
		fault.WalletNotFound: func(f *fixture) { f.editAccount(func(a *account.Account) { a.Wallets[0].RemovedAt = time.Now() }) },
		fault.Forbidden:      func(f *fixture) { f.editApp(app, func(c *connection.Connection) { c.EndedAt = time.Now() }) },
		fault.ScopeRequired:  func(f *fixture) { f.editApp(app, func(c *connection.Connection) { c.Scopes = nil }) },
		fault.BudgetExceeded: func(f *fixture) { f.editApp(app, func(c *connection.Connection) { c.DailyLimitSats = 5 }) },
	} {
		run(t, func(_ *testing.T, f *fixture) {
			f.store.Decide = func([]store.Write) storetest.Fault {
				change(f)
				return storetest.NoFault
			}
			f.pay(f.invoice(100)).is(code)
			f.wantRequests(0)
		})
	}
}

func TestADryRunAndTheRealCallAgree(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		cases := 0
		rapid.Check(t, func(t *rapid.T) {
			cases++
			f := newFixtureOn(t, s, fmt.Sprint("account ", cases))
			defer f.background.Wait()
			// Each rule is often absent, so that the later ones get their turn.
			limit := func(name string, most int64) int64 {
				return rapid.OneOf(rapid.Just[int64](0), rapid.Just[int64](0), rapid.Int64Range(1, most)).Draw(t, name)
			}
			shop := f.mint(simnet.Order{Payee: "shop"}).Payee
			rules := func() policy.Rules {
				return policy.Rules{
					MaxPaymentSats:   limit("largest", 3000),
					AllowedPayees:    rapid.SampledFrom([][]string{nil, nil, nil, {shop}}).Draw(t, "payees"),
					ApproveAboveSats: rapid.Ptr(rapid.Int64Range(0, 3000), true).Draw(t, "approve above"),
				}
			}
			f.wallets["wallet"] = f.network.NewWallet(simnet.Standard, rapid.SampledFrom([]msat.Amount{300, 100_000}).Draw(t, "balance")*msat.Sat)
			f.editApp(app, func(c *connection.Connection) {
				c.DailyLimitSats, c.Rules = rapid.Int64Range(1, 8000).Draw(t, "limit"), rules()
				c.Rules.MaxPaymentsPerHour = int(limit("hourly", 4))
			})
			f.editAccount(func(a *account.Account) {
				a.Paused, a.DailyLimitSats, a.Wallets[0].Rules = limit("paused", 5) == 5, limit("cap", 8000), rules()
			})

			for range 5 {
				order := simnet.Order{
					Amount: msat.Amount(rapid.Int64Range(1, 2_500_000).Draw(t, "msat")),
					Payee:  rapid.SampledFrom([]string{"shop", "stranger"}).Draw(t, "payee"),
				}
				request := payment.PayRequest{Bolt11: f.mint(order).Text, DryRun: true}
				writes := 0
				f.store.Decide = func([]store.Write) storetest.Fault { writes++; return storetest.NoFault }
				sent := f.wallets["wallet"].Requests("pay_invoice")
				dry := f.payAs(app, request)
				if writes > 0 || f.wallets["wallet"].Requests("pay_invoice") != sent {
					t.Fatal("a dry run wrote or sent something")
				}

				request.DryRun = false
				actual := f.payAs(app, request)
				switch {
				case dry.err != nil:
					actual.is(dry.outcome())
					if rule := fault.From(dry.err).Rule; rule != fault.From(actual.err).Rule {
						t.Fatalf("the dry run names %s, and the real call says %v", rule, actual.err)
					}
				case *dry.ApprovalRequired:
					actual.is(payment.AwaitingApproval)
				default:
					actual.is(payment.Succeeded)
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
	run(t, func(t *testing.T, f *fixture) {
		key, err := btcec.NewPrivateKey()
		f.ok(err)
		estimate := func(feeSats uint32) answer {
			invoice := f.invoice(1).Invoice
			invoice.RouteHints = []bolt11.RouteHint{{{Node: invoice.Payee, FeeBaseMsat: feeSats * 1000}}}
			invoice.Payee = ""
			text, err := bolt11.Encode(invoice, key)
			f.ok(err)
			return f.payAs(app, payment.PayRequest{Bolt11: text, DryRun: true})
		}
		f.editApp(app, func(c *connection.Connection) {
			c.Rules = policy.Rules{MaxPaymentSats: 50, ApproveAboveSats: new(int64(2))}
		})

		usual, high := estimate(10).is(payment.DryRun), estimate(40).is(payment.DryRun)
		if *usual.ApprovalRequired || !*high.ApprovalRequired || high.FeeReserve.TotalSats != 40 {
			t.Errorf("a usual fee gave %+v, and a high one %+v", usual.Receipt, high.Receipt)
		}
		estimate(900).is(fault.PolicyDenied)
	})
}
