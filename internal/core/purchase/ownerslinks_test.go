package purchase_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func (m *market) ownerHas(paymentID, link string) bool {
	files, err := m.purchases.Files(m.t.Context(), m.Owner(), paymentID)
	m.OK(err)
	for _, f := range files {
		if strings.Contains(m.download(f.ID), link) {
			return true
		}
	}
	return false
}

const shareLink = "https://drive.test/share/4711"

func botCheck(w http.ResponseWriter, r *http.Request) bool {
	if r.URL.Host == "drive.test" {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "Enable JavaScript")
	}
	return r.URL.Host == "drive.test"
}

func TestManyAnswersDoNotHideTheOwnersLinks(t *testing.T) {
	for _, n := range []int{19, 20, 21} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				m.lasting, m.front, m.paid = true, botCheck, redirectingTo(shareLink)
				var got purchase.Result
				for range n {
					got, _ = m.ask(purchase.Request{URL: item})
					time.Sleep(3 * time.Second)
				}
				if !m.ownerHas(got.Payment.PaymentID, shareLink) {
					t.Errorf("nobody has the link: %s", got.Note)
				}
			})
		})
	}
}

func TestTheOwnerGetsAReusedCredentialsLink(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.lasting, m.front = true, botCheck
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/catalog" {
				fmt.Fprint(w, "content")
			} else {
				redirectingTo(shareLink)(w, r)
			}
		}
		m.get("https://shop.test/catalog")
		got := m.insist(purchase.Request{URL: item}, 3)
		if !m.ownerHas(got.Payment.PaymentID, shareLink) {
			t.Errorf("nobody has the link: %s", got.Note)
		}
		m.wantDebited(10)
	})
}

func TestALinkThatComesAgainIsKeptAgain(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.lasting, m.front, m.paid = true, botCheck, redirectingTo(shareLink)
		m.get(item)
		time.Sleep(8 * 24 * time.Hour)
		got := m.get(item)
		if !m.ownerHas(got.Payment.PaymentID, shareLink) {
			t.Errorf("nobody has the link: %s", got.Note)
		}
	})
}

func TestNoLinksArePromisedForAnotherPayment(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.front, m.paid = botCheck, redirectingTo(shareLink)
		first := m.get(item)
		m.paid = badGateway
		got, _ := m.ask(repeating(first.Payment.PaymentID))
		if strings.Contains(got.Note, "seller's links") && !m.ownerHas(got.Payment.PaymentID, shareLink) {
			t.Errorf("no links on that page: %s", got.Note)
		}
	})
}

func TestATokenInAKeptLinkStaysFromTheApp(t *testing.T) {
	for _, form := range []string{"https://cdn.test/f#t=%s", "https://CDN.test?t=%s", "app://open?t=%s", "app:%s", "app://%s", "/dl/%s#x"} {
		inMarket(t, func(t *testing.T, m *market) {
			n, token := 0, ""
			m.front = func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Path == "/item" {
					return false
				}
				if r.URL.Host != "shop.test" && r.Header.Get("Authorization")+r.Header.Get("X-Api-Key")+r.Referer() != "" {
					t.Errorf("%s got %v", r.URL, r.Header)
				}
				if n++; n < 3 {
					badGateway(w, r)
				}
				fmt.Fprint(w, r.URL)
				return true
			}
			m.paid = func(w http.ResponseWriter, r *http.Request) {
				token = tokenOf(r)
				redirectingTo(fmt.Sprintf(form, token))(w, r)
			}
			for range 5 {
				got, err := m.ask(purchase.Request{URL: item, Headers: []string{"X-Api-Key: k"}})
				if s := fmt.Sprintf("%+v %v", got, err); strings.Contains(s, token) {
					t.Errorf("%s: %v", form, err)
					break
				}
				for _, id := range []string{".all", ".ALL", ".all.location"} {
					if _, err := m.purchases.Read(t.Context(), m.Agent(paymenttest.App), got.Payment.PaymentID+id, new(int64(0))); err == nil {
						t.Error("read", id)
					}
				}
			}
			m.wantDebited(10)
		})
	}
}
