package purchase_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func TestTheOwnerGetsALinkThatSatchelCannotOpen(t *testing.T) {
	for name, c := range map[string]struct {
		link   string
		answer http.HandlerFunc
	}{
		"bot check":  {shareLink, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }},
		"loop":       {shareLink, redirectingTo(shareLink)},
		"own origin": {"https://shop.test/dl?sig=4711#key", badGateway},
		"sent on":    {shareLink, redirectingTo("tg://blocked")},
		"app":        {"tg://join?invite=4711", nil},
	} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					if r.URL.Path != "/item" {
						c.answer(w, r)
					}
					return r.URL.Path != "/item"
				}
				m.paid = redirectingTo(c.link)
				got := m.insist(purchase.Request{URL: item}, 3)
				files, err := m.purchases.Files(t.Context(), m.Owner(), got.Payment.PaymentID)
				if m.OK(err); len(files) == 0 || !strings.HasPrefix(m.download(files[len(files)-1].ID), c.link+"\n") {
					t.Errorf("the owner has %+v", files)
				}
				if _, err := m.purchases.Read(t.Context(), m.Agent(paymenttest.App), got.Payment.PaymentID+".all", nil); err == nil || got.Location != "" {
					t.Errorf("the app can read the link, or has it in %+v", got)
				}
				m.wantDebited(10)
			})
		})
	}
}

type stalled struct{ r *http.Request }

func (s stalled) Read([]byte) (int, error) {
	<-s.r.Context().Done()
	time.Sleep(time.Millisecond)
	return 0, s.r.Context().Err()
}

// stalling makes an answer with a Stall header wait, after its body, until its request ends.
type stalling struct{ *market }

func (s stalling) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := s.market.RoundTrip(r)
	if err == nil && response.Header.Get("Stall") != "" {
		response.Body = io.NopCloser(io.MultiReader(response.Body, stalled{r}))
	}
	return response, err
}

func TestAStalledErrorDoesNotTakeTheNextLinksTurn(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.purchases.Egress.Client().Transport = stalling{m}
		n := 0
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Host == "cdn.test":
				if r.Context().Err() != nil {
					return true
				}
				if n++; n == 1 {
					w.WriteHeader(http.StatusBadGateway)
				} else {
					fmt.Fprint(w, "content")
				}
			case tokenOf(r) != "" && m.hostOf[tokenOf(r)] == "":
				w.Header().Set("Stall", "yes")
				w.WriteHeader(http.StatusForbidden)
				fmt.Fprint(w, "used")
			default:
				return false
			}
			return true
		}
		m.paid = redirectingTo("https://cdn.test/f")
		if got := m.insist(purchase.Request{URL: item}, 12); got.Body != "content" {
			t.Errorf("never had; link asked %d times", n)
		}
	})
}

func TestAStalledChallengeDoesNotTakeTheLinksTurn(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.purchases.Egress.Client().Transport = stalling{m}
		n := 0
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/f":
				if r.Context().Err() != nil {
					return true
				}
				if n++; n == 1 {
					w.WriteHeader(http.StatusBadGateway)
				} else {
					fmt.Fprint(w, "content")
				}
			case tokenOf(r) != "" && m.hostOf[tokenOf(r)] == "":
				w.Header().Set("Stall", "yes")
				m.challenge(w, r)
			default:
				return false
			}
			return true
		}
		m.paid = redirectingTo("/f")
		if got := m.insist(purchase.Request{URL: item}, 12); got.Body != "content" {
			t.Errorf("never had; link asked %d times", n)
		}
	})
}

func TestALinkTooLongToKeepStillLeavesThePurchaseOwed(t *testing.T) {
	for _, size := range []int{8000, 9000} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				n, used := 0, 0
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					switch {
					case r.URL.Host == "cdn.test":
						if n++; n == 1 {
							badGateway(w, r)
						} else {
							fmt.Fprint(w, "content")
						}
					case tokenOf(r) != "" && m.hostOf[tokenOf(r)] == "" && used == 0:
						used++
						fmt.Fprint(w, "Already used")
					default:
						return false
					}
					return true
				}
				m.paid = redirectingTo("https://cdn.test/f?s=" + strings.Repeat("a", size))
				m.insist(purchase.Request{URL: item}, 5)
				m.wantDebited(10)
			})
		})
	}
}
