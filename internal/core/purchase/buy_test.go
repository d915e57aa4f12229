package purchase_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

func redirectToItem(w http.ResponseWriter, r *http.Request) bool {
	switch r.URL.Path {
	case "/item":
		return false
	case "/item/anchor":
		http.Redirect(w, r, item+"#top", http.StatusFound)
	case "/item/port":
		http.Redirect(w, r, "https://shop.test:443/item", http.StatusFound)
	default:
		http.Redirect(w, r, item, http.StatusFound)
	}
	return true
}

func TestAnUndeliveredRequestIsNotBoughtAgainUnderAnotherURL(t *testing.T) {
	for _, urls := range [][2]string{{item + "/", item}, {item, item + "/"}, {item + "/a", item + "/b"}, {item + "/anchor", item}, {item + "/port", item}, {item, item + "/port"}} {
		inMarket(t, func(t *testing.T, m *market) {
			honest := m.paid
			m.front, m.paid = redirectToItem, badGateway
			first := m.get(urls[0])
			if _, err := m.ask(purchase.Request{URL: urls[1]}); !fault.Is(err, fault.PossibleDuplicate) {
				t.Errorf("%s: got %v", urls, err)
			}
			m.wantDebited(10)

			m.paid = honest
			if got, err := m.ask(purchase.Request{URL: urls[1], Options: payment.Options{RepeatOf: first.Payment.PaymentID}}); got.Body != "content" {
				t.Errorf("%s: got %+v, %v", urls, got, err)
			}
			m.wantContent(urls[1], 30)
			m.wantContent(urls[0], 40)
		})
	}
}

func TestConcurrentCallsUnderSeveralURLsLeaveOneRequestUndelivered(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.front, m.paid = redirectToItem, badGateway
		var calls sync.WaitGroup
		for _, url := range []string{item, item + "/a", item + "/b", item + "/c"} {
			calls.Go(func() { _, _ = m.ask(purchase.Request{URL: url}) })
		}
		calls.Wait()
		m.wantDebited(10)
	})
}

func TestAFailedRepeatKeepsTheUndeliveredPurchase(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		honest := m.paid
		m.lasting, m.paid = true, badGateway
		first := m.get(item)
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
		if _, err := m.ask(purchase.Request{URL: item, Options: payment.Options{RepeatOf: first.Payment.PaymentID}}); !fault.Is(err, fault.PaymentFailed) {
			t.Fatal(err)
		}
		time.Sleep(48 * time.Hour)
		m.paid = honest
		m.get(item)
		m.wantDebited(10)
	})
}

func TestAnOldChallengeIsNotPaidOnceItsFailureIsSettled(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		issued := map[string]time.Time{}
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			token, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "L402 "), ":")
			if at, ok := issued[token]; ok && time.Since(at) < time.Hour {
				m.paid(w, r)
				return true
			}
			invoice := m.Mint(simnet.Order{Amount: 10 * msat.Sat, Expiry: 24 * time.Hour})
			issued[invoice.PaymentHash] = time.Now()
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon=%q, invoice=%q`, invoice.PaymentHash, invoice.Text))
			w.WriteHeader(http.StatusPaymentRequired)
			return true
		}
		m.Wallet.SetFaults(simnet.Faults{ErrorCode: "INSUFFICIENT_BALANCE", Times: 1})
		m.wantError(fault.InsufficientFunds, "")
		for range 20 {
			m.ReconcileAfter(time.Hour)
		}
		if got, err := m.ask(purchase.Request{URL: item}); got.Body != "content" {
			t.Errorf("the wallet paid %d sats for: %v", m.Wallet.Spent().SatsUp(), err)
		}
	})
}

func TestAPurchaseMadeOnASlowerClockIsNotTakenForAnOlderOne(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.wantContent(item, 10)
		m.paid = badGateway
		raced := false
		m.front = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Authorization") == "" && !raced {
				raced = true
				m.Engine.Now = func() time.Time { return time.Now().Add(-2 * time.Second) }
				m.get(item)
				m.Engine.Now = time.Now
			}
			return false
		}
		_, _ = m.ask(purchase.Request{URL: item})
		m.wantDebited(20)
	})
}

func TestARepeatThatFailedIsRetriedAndThenTakesThePurchasesPlace(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		honest := m.paid
		m.paid = badGateway
		again := purchase.Request{URL: item, Options: payment.Options{RepeatOf: m.get(item).Payment.PaymentID}}
		m.paid = honest
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
		failed, _ := m.ask(again)
		m.wantError(fault.PossibleDuplicate, "paid and not delivered")
		if got, err := m.ask(again); got.Body != "content" || got.Payment.PaymentHash != failed.Payment.PaymentHash {
			t.Errorf("got %+v, %v", got, err)
		}
		m.wantContent(item, 30)
	})
}

func TestTwoUndeliveredPurchasesThatLeadToOneRequestCanBeRepeated(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		const front = "https://front.test/item"
		honest, mirror := m.paid, "https://mirror.test/item"
		m.paid = badGateway
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Host == "front.test" {
				http.Redirect(w, r, mirror, http.StatusFound)
			}
			return r.URL.Host == "front.test"
		}
		first := m.get(front)
		m.get(item)
		m.paid, mirror = honest, item
		if got, err := m.ask(purchase.Request{URL: front, Options: payment.Options{RepeatOf: first.Payment.PaymentID}}); got.Body != "content" {
			t.Errorf("got %+v, %v", got, err)
		}
		m.wantError(fault.PossibleDuplicate, "paid and not delivered")
		m.wantDebited(30)
	})
}
