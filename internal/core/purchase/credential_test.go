package purchase_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/purchase"
)

func TestAnOutageBuysNothingAndKeepsALastingCredential(t *testing.T) {
	for status, sats := range map[int]int64{http.StatusServiceUnavailable: 10, http.StatusTooManyRequests: 20} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				honest := m.paid
				m.lasting = true
				m.get(item + "?q=0")
				m.paid = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
				m.get(item + "?q=1")
				m.paid = honest
				m.wantContent(item+"?q=2", sats)
			})
		})
	}
}

func TestOfTwoOwedPurchasesEachCredentialIsShown(t *testing.T) {
	for _, good := range []string{"/a", "/b"} {
		t.Run(good, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				honest := m.paid
				m.paid = badGateway
				m.lasting = true
				m.front = redirectToItem
				_, _ = m.ask(purchase.Request{URL: item + "/a"})
				tokenA := ""
				for k := range m.hostOf {
					tokenA = k
				}
				_, _ = m.askAsOther(purchase.Request{URL: item + "/b"})
				for k := range m.hostOf {
					if (k == tokenA) != (good == "/a") {
						delete(m.hostOf, k)
					}
				}
				m.MergeApps()
				m.paid = honest
				for range 3 {
					r, _ := m.ask(purchase.Request{URL: item})
					if r.Body == "content" {
						return
					}
				}
				t.Error("the credential that works was never shown")
			})
		})
	}
}

// The seller has used up the token of another body, and its gateway reports that as a 502.
func TestTheAdvisedRepeatOfBuysAfterA502ToAnotherBodysCredential(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			token, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "L402 "), ":")
			if token != "" && m.hostOf[token] == "" {
				w.WriteHeader(http.StatusBadGateway)
				return true
			}
			return false
		}
		for _, body := range []string{"fox", "cat", "dog", "cat"} {
			time.Sleep(time.Minute)
			ask := purchase.Request{URL: item, Method: "POST", Body: body}
			for range 4 {
				r, _ := m.ask(ask)
				if r.Body == "content" || r.Payment == nil {
					break
				}
				ask.RepeatOf = r.Payment.PaymentID
			}
		}
		m.wantDebited(40)
	})
}

func TestOwedPurchasesAreTriedInTurn(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		honest := m.paid
		m.paid, m.lasting = badGateway, true
		_, _ = m.ask(purchase.Request{URL: item})
		var first string
		for k := range m.hostOf {
			first = k
		}
		time.Sleep(time.Minute)
		_, _ = m.askAsOther(purchase.Request{URL: item})
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			if k := tokenOf(r); k != "" && k != first {
				w.WriteHeader(http.StatusForbidden)
				return true
			}
			return false
		}
		m.MergeApps()
		m.paid = honest
		if m.insist(purchase.Request{URL: item}, 4).Body != "content" {
			t.Error("the credential that works was never shown")
		}
	})
}
