package purchase_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func wantNotPendingForEver(t *testing.T, m *market, url string) {
	t.Helper()
	defer time.Sleep(time.Hour)
	var got purchase.Result
	for range 12 {
		if got, _ = m.ask(purchase.Request{URL: url}); !got.Pending {
			return
		}
		time.Sleep(time.Minute)
	}
	t.Errorf("pending 12 times, debited %d: %s", m.Wallet.Spent().SatsUp(), got.Note)
}

func TestALockedPageThatRefusesSlowlyIsReturned(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.get(item)
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			if tokenOf(r) != "" {
				time.Sleep(30 * time.Second)
			}
			w.WriteHeader(http.StatusUnauthorized)
			return true
		}
		wantNotPendingForEver(t, m, "https://shop.test/locked")
	})
}

func TestADeliveredURLIsBoughtAgainFromASlowSeller(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.get("https://shop.test/other")
		m.get(item)
		time.Sleep(time.Hour)
		m.front = func(_ http.ResponseWriter, r *http.Request) bool {
			if tokenOf(r) != "" && m.hostOf[tokenOf(r)] == "" {
				time.Sleep(30 * time.Second)
			}
			return false
		}
		wantNotPendingForEver(t, m, item)
	})
}

func TestARefusalWhereNothingIsSoldLeadsToNoPayment(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.lasting = true
		bad := false
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/latest":
				http.Redirect(w, r, "/a", http.StatusFound)
			case !bad:
				return false
			case tokenOf(r) == "":
				w.WriteHeader(http.StatusForbidden)
			default:
				time.Sleep(13 * time.Second)
				w.WriteHeader(http.StatusInternalServerError)
			}
			return true
		}
		m.get("https://shop.test/latest")
		time.Sleep(time.Hour)
		bad = true
		m.get("https://shop.test/latest")
		bad = false
		time.Sleep(10 * time.Minute)
		m.get("https://shop.test/latest")
		m.wantDebited(10)
	})
}

func TestAQuickRefusalHoldsOnlyForItsRequest(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.lasting = true
		m.get("https://shop.test/b")
		to := "/a"
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/latest":
				http.Redirect(w, r, to, http.StatusFound)
			case r.URL.Path == "/a" && tokenOf(r) != "":
				time.Sleep(10 * time.Second)
				m.challenge(w, r)
			default:
				return false
			}
			return true
		}
		ctx, cancel := context.WithTimeout(context.Background(), 6*time.Second)
		defer cancel()
		_, _ = m.purchases.Fetch(ctx, m.Agent(paymenttest.App), purchase.Request{URL: "https://shop.test/latest", MaxSats: 100})
		to = "/b"
		m.get("https://shop.test/latest")
		m.wantDebited(10)
	})
}
