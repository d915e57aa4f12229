package purchase_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

func TestAnotherSpellingWaitsWhileTheWalletSaysPending(t *testing.T) {
	for _, url := range []string{item, item + "?", "https://shop.test:443/item"} {
		t.Run(url, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				sellAtOneNode(m, m.paid)
				m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				_, err := m.Engine.Resolve(t.Context(), m.Owner(), m.get(item).Payment.PaymentID, false)
				m.OK(err)
				time.Sleep(time.Hour)
				_, _ = m.ask(purchase.Request{URL: url})
				m.Wallet.Resolve("")
				m.wantDebited(10)
			})
		})
	}
}

func TestAnotherURLAsksAboutAFailureFirst(t *testing.T) {
	for _, url := range []string{item, item + "/", item + "?"} {
		t.Run(url, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				m.front = redirectToItem
				var held simulation.Request
				m.Intercept = func(q simulation.Request) error { held, m.Intercept = q, nil; return nwc.ErrRelayRefused }
				_, _ = m.ask(purchase.Request{URL: item})
				m.Wallet.Handle(held.Method, held.Params)
				m.AnswerLookupsWith(simnet.Reply{Error: &simnet.Error{Code: nwc.CodeRateLimited}})
				time.Sleep(time.Hour)
				_, _ = m.ask(purchase.Request{URL: url})
				m.wantDebited(10)
			})
		})
	}
}

func TestAnotherAppsSpellingIsATwin(t *testing.T) {
	for _, url := range []string{item, item + "?", "https://shop.test:443/item"} {
		t.Run(url, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				sellAtOneNode(m, m.paid)
				m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
				if m.get(item).Payment.Status != ledger.Unknown {
					t.Fatal("not UNKNOWN")
				}
				_, _ = m.purchases.Fetch(t.Context(), m.Agent(paymenttest.OtherApp), purchase.Request{URL: url, MaxSats: 100})
				m.Wallet.Resolve("")
				m.wantDebited(10)
			})
		})
	}
}

// The first order's failure has just been corrected by the check that the join itself makes.
func TestAThirdURLSeesAnUndeliveredPurchase(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.front, m.paid = redirectToItem, badGateway
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
		_, _ = m.ask(purchase.Request{URL: item + "/a"})
		m.Wallet.Resolve("")
		time.Sleep(time.Hour)
		_, _ = m.ask(purchase.Request{URL: item + "/b"})
		m.wantDebited(10)
	})
}

func TestMergedAppsSeeAnUndeliveredRedirect(t *testing.T) {
	for name, boughtBefore := range map[string]bool{"never bought": false, "bought before": true} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				want := int64(10)
				if m.front = redirectToItem; boughtBefore {
					m.get(item)
					want += 10
				}
				time.Sleep(time.Hour)
				m.paid = badGateway
				_, _ = m.purchases.Fetch(t.Context(), m.Agent(paymenttest.OtherApp), purchase.Request{URL: item + "/", MaxSats: 100})
				m.MergeApps()
				_, _ = m.ask(purchase.Request{URL: item})
				m.wantDebited(want)
			})
		})
	}
}

func TestApprovingAPurchaseThatAMergedAppPaidPaysNothing(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.paid = badGateway
		m.get(item)
		m.EditApp(paymenttest.OtherApp, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
		waiting, err := m.purchases.Fetch(t.Context(), m.Agent(paymenttest.OtherApp), purchase.Request{URL: item, MaxSats: 100})
		m.OK(err)
		m.MergeApps()
		m.Approve(waiting.Payment.PaymentID, m.LastCode()).Is(fault.Conflict)
		m.wantDebited(10)
	})
}

func TestAPurchaseThatOverlapsAFailedOnePaysTheSameChallenge(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
		m.front = func(http.ResponseWriter, *http.Request) bool {
			m.front = nil
			_, _ = m.ask(purchase.Request{URL: item})
			return false
		}
		_, _ = m.ask(purchase.Request{URL: item})
		m.Wallet.Resolve("")
		m.wantDebited(10)
	})
}

func TestAFailedAttemptDoesNotHideAnotherURLsPurchase(t *testing.T) {
	for _, urls := range [][2]string{{item + "/a", item + "/a"}, {item + "/a", item + "/b"}, {item + "/a", item}, {item + "?", item}} {
		for _, failsBetween := range []bool{false, true} {
			t.Run(fmt.Sprint(urls, failsBetween), func(t *testing.T) {
				inMarket(t, func(_ *testing.T, m *market) {
					if urls[0] != item+"?" {
						m.front = redirectToItem
					}
					m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
					_, _ = m.ask(purchase.Request{URL: urls[0]})
					time.Sleep(11 * time.Minute)
					if failsBetween {
						m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
						_, _ = m.ask(purchase.Request{URL: urls[1]})
					}
					m.Wallet.Resolve("")
					m.ReconcileAfter(time.Hour)
					m.wantDebited(10)
					time.Sleep(time.Hour)
					_, _ = m.ask(purchase.Request{URL: urls[1]})
					m.wantDebited(10)
				})
			})
		}
	}
}

func TestApprovingAPurchaseAsksAboutAnotherURLsFailure(t *testing.T) {
	for _, url := range []string{item, item + "/"} {
		t.Run(url, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				m.front = redirectToItem
				m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
				_, _ = m.ask(purchase.Request{URL: item})
				time.Sleep(11 * time.Minute)
				m.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
				waiting := m.get(url).Payment
				if waiting.Status != ledger.AwaitingApproval {
					t.Fatal(waiting.Status)
				}
				m.Wallet.Resolve("")
				m.Approve(waiting.PaymentID, m.LastCode())
				m.wantDebited(10)
			})
		})
	}
}

func TestAFailureWhoseInvoiceWasThenPaidHoldsUpNoOtherURL(t *testing.T) {
	for _, code := range []string{"NOT_IMPLEMENTED", "RESTRICTED", nwc.CodeRateLimited} {
		for _, url := range []string{item, item + "/"} {
			t.Run(code+" "+url, func(t *testing.T) {
				inMarket(t, func(_ *testing.T, m *market) {
					m.front = redirectToItem
					m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
					_, _ = m.ask(purchase.Request{URL: item})
					m.wantContent(item, 10)
					m.AnswerLookupsWith(simnet.Reply{Error: &simnet.Error{Code: code}})
					m.ReconcileAfter(48 * time.Hour)
					m.get(url)
				})
			})
		}
	}
}

func TestManyFailedURLsDoNotHideAnUndeliveredPurchase(t *testing.T) {
	for n := range 4 {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				m.front = redirectToItem
				m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
				_, _ = m.ask(purchase.Request{URL: fmt.Sprint(item, "/first", n)})
				for i := range 12 {
					time.Sleep(11 * time.Minute)
					m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
					_, _ = m.ask(purchase.Request{URL: fmt.Sprint(item, "/", i)})
				}
				m.Wallet.Resolve("")
				m.ReconcileAfter(3 * time.Hour)
				time.Sleep(time.Hour)
				_, _ = m.ask(purchase.Request{URL: item})
				m.wantDebited(10)
			})
		})
	}
}

func TestURLsThatWereDeliveredAfterAFailureHoldUpNoOther(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.front = redirectToItem
		for i := range 9 {
			url := fmt.Sprint(item, "/", i)
			m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
			_, _ = m.ask(purchase.Request{URL: url})
			m.Wallet.SetFaults(simnet.Faults{})
			m.ReconcileAfter(11 * time.Minute)
			if _, err := m.ask(purchase.Request{URL: url}); err != nil {
				t.Errorf("URL %d, with every earlier one delivered: %v", i, err)
			}
			m.ReconcileAfter(24 * time.Hour)
		}
	})
}
