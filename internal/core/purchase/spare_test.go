package purchase_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// spare has a payment fail falsely, and settle after a second has been made and its token used.
func (m *market) spare(second http.HandlerFunc) {
	honest := m.paid
	m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
	m.wantError(fault.PaymentFailed, "")
	time.Sleep(11 * time.Minute)
	m.paid = second
	m.get(item)
	m.paid = honest
	m.Wallet.Resolve("")
	m.ReconcileAfter(time.Hour)
}

func TestTheCredentialOfAFailureThatProvedPaidIsShown(t *testing.T) {
	for name, second := range map[string]http.HandlerFunc{"delivered": saying("text/plain", "content"), "owed": badGateway} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				m.spare(second)
				m.wantContent(item, 20)
				time.Sleep(11 * time.Minute)
				m.wantContent(item, 30)
			})
		})
	}
}

func TestAPassingErrorDoesNotRefuseASpareCredential(t *testing.T) {
	for name, second := range map[string]http.HandlerFunc{"delivered": saying("text/plain", "content"), "owed": badGateway} {
		for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
			for _, repeats := range []bool{false, true} {
				t.Run(fmt.Sprint(name, status, repeats), func(t *testing.T) {
					inMarket(t, func(t *testing.T, m *market) {
						m.spare(second)
						time.Sleep(11 * time.Minute)
						m.front = func(w http.ResponseWriter, r *http.Request) bool {
							good := m.hostOf[tokenOf(r)] != ""
							if good {
								w.WriteHeader(status)
							}
							return good
						}
						shown := m.get(item)
						m.front = nil
						if !repeats {
							m.wantContent(item, 20)
						} else if got, err := m.ask(purchase.Request{URL: item, Options: payment.Options{RepeatOf: shown.Payment.PaymentID}}); got.Body != "content" {
							t.Errorf("the advised repeatOf gave %v", err)
						}
					})
				})
			}
		}
	}
}

func TestASpareCredentialsLinkIsKept(t *testing.T) {
	for _, delivered := range []bool{true, false} {
		t.Run(fmt.Sprint(delivered), func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				if delivered {
					m.spare(m.paid)
				} else {
					m.spare(badGateway)
				}
				n := 0
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					if r.URL.Host != "cdn.test" {
						return false
					}
					if n++; n == 1 {
						w.WriteHeader(http.StatusBadGateway)
					} else {
						fmt.Fprint(w, "content")
					}
					return true
				}
				m.paid = func(w http.ResponseWriter, r *http.Request) {
					http.Redirect(w, r, "https://cdn.test/f", http.StatusSeeOther)
				}
				if m.insist(purchase.Request{URL: item}, 3).Body != "content" {
					t.Error("never delivered")
				}
				m.wantDebited(20)
			})
		})
	}
}

func TestAUsedRepeatOfThatBecomesASpareBuysNothing(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.lasting = true
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
		again := repeating(m.wantError(fault.PaymentFailed, "").Payment.PaymentID)
		time.Sleep(11 * time.Minute)
		honest := m.paid
		m.paid = badGateway
		_, _ = m.ask(again)
		_, _ = m.ask(again)
		m.Wallet.Resolve("")
		m.ReconcileAfter(time.Hour)
		m.wantDebited(20)
		m.paid = honest
		if got, err := m.ask(again); got.Body != "content" {
			t.Errorf("got %+v, %v", got, err)
		}
		m.wantDebited(20)
	})
}

func TestASpareIsShownAfterARefusalWithNoChallenge(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.spare(badGateway)
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			used := tokenOf(r) != "" && m.hostOf[tokenOf(r)] == ""
			if used {
				w.WriteHeader(http.StatusUnauthorized)
			}
			return used
		}
		if got := m.insist(purchase.Request{URL: item}, 4); got.Body != "content" {
			t.Errorf("never had: %d %s", got.HTTPStatus, got.Note)
		}
	})
}

func TestASparesLinksAreTriedInTurn(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.spare(saying("text/plain", "second"))
		hops, downloads := 0, 0
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Path == "/d/1":
				if hops++; hops == 1 {
					redirectingTo("https://cdn.test/f")(w, r)
				} else {
					fmt.Fprint(w, "This link was used")
				}
			case r.URL.Host == "cdn.test":
				if downloads++; downloads == 1 {
					w.WriteHeader(http.StatusBadGateway)
				} else {
					fmt.Fprint(w, "content")
				}
			default:
				return false
			}
			return true
		}
		m.paid = redirectingTo("/d/1")
		if got := m.insist(purchase.Request{URL: item}, 12); got.Body != "content" {
			t.Errorf("never had: %q; hop asked %d times, file %d", got.Body, hops, downloads)
		}
		m.wantDebited(20)
	})
}

func TestAPageAboutAUsedTokenDoesNotHideTheSpare(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Host == "cdn.test":
				w.WriteHeader(http.StatusGone)
			case r.URL.Path == "/pricing":
				fmt.Fprint(w, "Welcome")
			case tokenOf(r) != "" && m.hostOf[tokenOf(r)] == "":
				redirectingTo("/pricing")(w, r)
			default:
				return false
			}
			return true
		}
		m.spare(redirectingTo("https://cdn.test/f"))
		if got := m.insist(purchase.Request{URL: item}, 12); got.Body != "content" {
			t.Errorf("never had: %q; tokens honoured %d", got.Body, m.served)
		}
		m.wantDebited(20)
	})
}

func TestAPageInAnswerToASpareDoesNotEndThePurchase(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		up, outage := false, false
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case r.URL.Host == "cdn.test" && up:
				fmt.Fprint(w, "content")
			case r.URL.Host == "cdn.test":
				w.WriteHeader(http.StatusBadGateway)
			case outage:
				fmt.Fprint(w, "Back soon")
			default:
				return false
			}
			return true
		}
		m.spare(redirectingTo("https://cdn.test/f"))
		outage = true
		m.insist(purchase.Request{URL: item}, 3)
		up, outage = true, false
		for range 4 {
			m.get(item)
			time.Sleep(10 * time.Minute)
			if m.Wallet.Spent().SatsUp() > 20 {
				t.Fatalf("paid a third time with the second's link never had")
			}
		}
	})
}

func TestALinkLeftUntriedIsNoRefusal(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		moved := func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/item" {
				redirectingTo("/real")(w, r)
			}
			return r.URL.Path == "/item"
		}
		m.front = moved
		m.spare(m.paid)
		time.Sleep(11 * time.Minute)
		m.purchases.Egress.Client().Transport = stalling{m}
		n, spare, stall := 0, "", true
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case moved(w, r):
			case r.URL.Host == "cdn.test":
				if r.Context().Err() != nil {
					return true
				}
				if n++; n == 1 {
					badGateway(w, r)
				} else {
					fmt.Fprint(w, "content")
				}
			case spare != "" && tokenOf(r) == spare && stall:
				stall = false
				w.Header().Set("Stall", "yes")
				m.challenge(w, r)
			default:
				return false
			}
			return true
		}
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			spare = tokenOf(r)
			redirectingTo("https://cdn.test/f")(w, r)
		}
		for range 20 {
			got, _ := m.ask(purchase.Request{URL: item})
			if got.Body == "content" {
				break
			}
		}
		m.wantDebited(20)
	})
}
