package purchase_test

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func (m *market) askAsOther(request purchase.Request) (purchase.Result, error) {
	request.MaxSats = 100
	return m.purchases.Fetch(m.t.Context(), m.Agent(paymenttest.OtherApp), request)
}

func TestMergedAppsKeepAPurchaseThatIsOwedAfterAFailedRepeat(t *testing.T) {
	for _, before := range []string{"nothing", "failed", "delivered"} {
		t.Run(before, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				want := int64(10)
				switch before {
				case "failed":
					m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
					_, _ = m.ask(purchase.Request{URL: item})
				case "delivered":
					m.get(item)
					want += 10
				}
				time.Sleep(time.Hour)
				m.paid = badGateway
				first, err := m.askAsOther(purchase.Request{URL: item})
				m.OK(err)
				m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
				_, _ = m.askAsOther(purchase.Request{URL: item, Options: payment.Options{RepeatOf: first.Payment.PaymentID}})
				m.wantDebited(want)
				m.MergeApps()
				_, _ = m.ask(purchase.Request{URL: item})
				m.wantDebited(want)
			})
		})
	}
}

func TestMergedAppsRetryAFailedChallenge(t *testing.T) {
	for _, boughtBefore := range []bool{false, true} {
		t.Run(fmt.Sprint(boughtBefore), func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				want := int64(10)
				if boughtBefore {
					m.get(item)
					want += 10
				}
				time.Sleep(time.Hour)
				m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
				_, _ = m.askAsOther(purchase.Request{URL: item})
				m.MergeApps()
				_, _ = m.ask(purchase.Request{URL: item})
				m.Wallet.Resolve("")
				m.wantDebited(want)
			})
		})
	}
}

func TestMergedAppsKnowWhatEachHadDelivered(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.get(item)
		time.Sleep(time.Hour)
		_, err := m.askAsOther(purchase.Request{URL: item})
		m.OK(err)
		m.MergeApps()
		time.Sleep(time.Hour)
		m.wantContent(item, 30)
	})
}

func TestMergedAppsKeepAnUndeliveredPurchaseThatIsTheOlder(t *testing.T) {
	for _, url := range []string{item, item + "/"} {
		t.Run(url, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				honest := m.paid
				m.front, m.paid = redirectToItem, badGateway
				_, _ = m.askAsOther(purchase.Request{URL: url})
				time.Sleep(time.Hour)
				m.paid = honest
				m.get(item)
				m.MergeApps()
				_, _ = m.ask(purchase.Request{URL: item})
				m.wantDebited(20)
			})
		})
	}
}

// slowOnce makes the seller take 40 seconds over the next credential.
func (m *market) slowOnce() {
	usual := m.front
	var slept atomic.Bool
	m.front = func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "" && !slept.Swap(true) {
			time.Sleep(40 * time.Second)
		}
		return usual != nil && usual(w, r)
	}
}

func TestMergedAppsKeepAnOwedPurchaseBesideAnExchangeThatIsThenRefused(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.get(item)
		time.Sleep(time.Hour)
		m.paid = badGateway
		_, _ = m.askAsOther(purchase.Request{URL: item})
		m.slowOnce()
		if !m.get(item).Pending {
			t.Fatal("not pending")
		}
		m.MergeApps()
		_, _ = m.ask(purchase.Request{URL: item})
		m.wantDebited(20)
	})
}

func TestMergedAppsKeepAnotherURLsOwedPurchaseBesideAnUncollectedAnswer(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.front, m.lasting = redirectToItem, true
		m.get(item)
		m.slowOnce()
		if !m.get(item).Pending {
			t.Fatal("not pending")
		}
		time.Sleep(time.Hour)
		m.Background.Wait()
		m.paid = badGateway
		_, _ = m.askAsOther(purchase.Request{URL: item})
		m.lapseTokens()
		m.wantDebited(20)
		m.MergeApps()
		_, _ = m.ask(purchase.Request{URL: item + "/"})
		m.wantDebited(20)
	})
}

func TestMergedAppsKeepAnOwedPurchaseOfAURLThatLedToTwoRequests(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		latest := "/v1"
		m.paid, m.front = badGateway, func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/item" {
				http.Redirect(w, r, latest, http.StatusFound)
			}
			return r.URL.Path == "/item"
		}
		m.get(item)
		time.Sleep(time.Hour)
		latest = "/v2"
		_, _ = m.askAsOther(purchase.Request{URL: item})
		m.wantDebited(20)
		m.MergeApps()
		_, _ = m.ask(purchase.Request{URL: "https://shop.test/v2"})
		m.wantDebited(20)
	})
}

func TestMergedAppsShowACredentialThatIsNewerThanAFailure(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.lasting = true
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
		_, _ = m.ask(purchase.Request{URL: item})
		time.Sleep(time.Minute)
		_, err := m.askAsOther(purchase.Request{URL: item})
		m.OK(err)
		m.MergeApps()
		m.get(item)
		m.wantDebited(10)
	})
}

func TestMergedAppsFetchAnOwedPurchaseBesideAnUnknownPayment(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		honest := m.paid
		m.lasting, m.paid = true, badGateway
		_, _ = m.askAsOther(purchase.Request{URL: item})
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenFailed, Times: 1})
		m.get(item)
		m.paid = honest
		m.MergeApps()
		time.Sleep(24 * time.Hour)
		if got := m.get(item); got.Body != "content" {
			t.Errorf("got %q, with a payment that is %s", got.Note, got.Payment.Status)
		}
	})
}

func TestMergedAppsThatBothFailedRetryTheLastChallenge(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 2})
		_, _ = m.ask(purchase.Request{URL: item})
		time.Sleep(time.Second)
		_, _ = m.askAsOther(purchase.Request{URL: item})
		m.MergeApps()
		time.Sleep(time.Second)
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
		_, _ = m.ask(purchase.Request{URL: item})
		time.Sleep(time.Second)
		_, _ = m.ask(purchase.Request{URL: item})
		m.Wallet.Resolve("")
		m.wantDebited(10)
	})
}

// raisePrice makes the seller ask for 11 sats, and refuse every credential.
func (m *market) raisePrice() {
	m.front = func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon="token", invoice=%q`, m.Invoice(11).Text))
		w.WriteHeader(http.StatusPaymentRequired)
		return true
	}
}

func TestMergedAppsBuyNothingBesideAnUnknownPayment(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.paid = badGateway
		owed, _ := m.askAsOther(purchase.Request{URL: item})
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Times: 1})
		if got := m.get(item).Payment.Status; got != ledger.Unknown {
			t.Fatal(got)
		}
		m.MergeApps()
		m.raisePrice()
		_, _ = m.ask(purchase.Request{URL: item, Options: payment.Options{RepeatOf: owed.Payment.PaymentID}})
		m.Wallet.Resolve("")
		m.wantDebited(20)
	})
}

func TestMergedAppsFetchTheOwedPurchaseWhoseCredentialWorks(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		honest := m.paid
		m.lasting, m.paid = true, badGateway
		m.get(item)
		time.Sleep(time.Minute)
		m.lasting = false
		_, _ = m.askAsOther(purchase.Request{URL: item})
		m.paid = honest
		m.MergeApps()
		var got purchase.Result
		var err error
		for range 3 {
			if got, err = m.ask(purchase.Request{URL: item}); got.Body == "content" {
				return
			}
		}
		t.Errorf("got %v", err)
	})
}

func TestMergedAppsBuyWithAnotherWalletWhileTheOldOneIsSilent(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.AddWallet("second", simnet.Standard)
		m.Wallet.SetFaults(simnet.Faults{ErrorCode: "INSUFFICIENT_BALANCE"})
		_, _ = m.ask(purchase.Request{URL: item})
		_, _ = m.askAsOther(purchase.Request{URL: item})
		m.Wallet.SetFaults(simnet.Faults{Offline: true})
		m.MergeApps()
		m.ReconcileAfter(30 * 24 * time.Hour)
		if got, err := m.ask(purchase.Request{URL: item, Options: payment.Options{WalletID: "second"}}); got.Body != "content" {
			t.Errorf("got %v", err)
		}
	})
}
