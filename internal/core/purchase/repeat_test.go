package purchase_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

func TestAUsedRepeatOfBuysNothingThoughItsRepeatIsDatedEarlier(t *testing.T) {
	for _, url := range []string{item, item + "/"} {
		for _, behind := range []time.Duration{0, 3 * time.Second} {
			for _, wait := range []time.Duration{time.Second, 11 * time.Minute} {
				t.Run(fmt.Sprint(url[17:], behind, wait), func(t *testing.T) {
					inMarket(t, func(_ *testing.T, m *market) {
						honest := m.paid
						m.lasting, m.front, m.paid = true, redirectToItem, badGateway
						first := m.get(url)
						time.Sleep(time.Second)
						m.Engine.Now = func() time.Time { return time.Now().Add(-behind) }
						m.paid = honest
						again := purchase.Request{URL: url, Options: payment.Options{RepeatOf: first.Payment.PaymentID}}
						_, _ = m.ask(again)
						m.wantDebited(20)
						time.Sleep(wait)
						m.paid = badGateway
						_, _ = m.ask(again)
						m.wantDebited(20)
					})
				})
			}
		}
	}
}

func TestARepeatOfThatNamesAnotherSellersPurchaseBuysNothing(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.lasting = true
		m.get(item)
		time.Sleep(time.Second)
		other := m.get("https://other.test/x").Payment.PaymentID
		m.paid = badGateway
		_, _ = m.ask(purchase.Request{URL: item, Options: payment.Options{RepeatOf: other}})
		m.wantDebited(20)
	})
}

// The token lasts, and the seller is down for a moment when it is shown again.
func TestAUsedRepeatOfBuysNothingAfterAnErrorUnderAnotherSpelling(t *testing.T) {
	for _, url := range []string{item, item + "/", item + "?", "https://shop.test:443/item"} {
		t.Run(url, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				honest := m.paid
				m.front, m.paid = redirectToItem, badGateway
				first := m.get(item)
				m.lasting, m.paid = true, honest
				again := payment.Options{RepeatOf: first.Payment.PaymentID}
				_, _ = m.ask(purchase.Request{URL: item, Options: again})
				time.Sleep(time.Hour)
				m.paid = badGateway
				_, _ = m.ask(purchase.Request{URL: url, Options: again})
				m.wantDebited(20)
			})
		})
	}
}

func TestARetryOfAFailedRepeatPaysTheSameChallengeAfterARedirect(t *testing.T) {
	for _, url := range []string{item, item + "/"} {
		t.Run(url, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				honest := m.paid
				m.front, m.lasting, m.paid = redirectToItem, true, badGateway
				first := m.get(url)
				m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, ShownAs: simnet.Failed, Times: 1})
				_, _ = m.ask(purchase.Request{URL: url, Options: payment.Options{RepeatOf: first.Payment.PaymentID}})
				m.lasting, m.paid = false, honest
				m.get(url)
				_, _ = m.ask(purchase.Request{URL: url})
				m.Wallet.Resolve("")
				m.wantDebited(20)
			})
		})
	}
}

func TestAUsedRepeatOfBuysNothingWhileTheCredentialWorks(t *testing.T) {
	for name, urls := range map[string][2]string{"direct": {item, item}, "redirected": {item + "/", item + "/"}, "joined": {item + "/", item}} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				honest := m.paid
				m.front, m.paid = redirectToItem, badGateway
				first := m.get(urls[0])
				m.lasting, m.paid = true, honest
				for range 4 {
					_, err := m.ask(purchase.Request{URL: urls[1], Options: payment.Options{RepeatOf: first.Payment.PaymentID}})
					m.OK(err)
				}
				m.wantDebited(20)
			})
		})
	}
}

// The seller answers a used token with 410, and the agent adds each repeatOf that it is told to.
func TestTheAdvisedRepeatOfBuysBesideAnOlderCredential(t *testing.T) {
	for name, url := range map[string]string{"redirected": item + "/a", "direct": item} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				honest := m.paid
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					token, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "L402 "), ":")
					if token != "" && m.hostOf[token] == "" {
						w.WriteHeader(http.StatusGone)
						return true
					}
					return redirectToItem(w, r)
				}
				m.get(url)
				time.Sleep(time.Hour)
				m.paid = badGateway
				m.get(item + "/b")
				time.Sleep(time.Hour)
				m.paid = honest
				repeatOf := ""
				for range 6 {
					got, err := m.ask(purchase.Request{URL: url, Options: payment.Options{RepeatOf: repeatOf}})
					if got.Body == "content" {
						m.wantDebited(30)
						return
					}
					advice := got.Note
					if err != nil {
						advice = err.Error()
					}
					repeatOf = regexp.MustCompile(`repeatOf: "(.*?)"`).FindStringSubmatch(advice)[1]
				}
				t.Error("no repeatOf that was advised bought the content")
			})
		})
	}
}

// Each token opens only its own path, for good. Four other purchases push the repeat's out of the origin's list.
func TestAUsedRepeatOfBuysNothingAfterOtherPurchasesAtTheOrigin(t *testing.T) {
	for name, urls := range map[string][2]string{"direct": {item, item}, "redirected": {item + "/", item + "/"}, "joined": {item + "/", item}} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				honest := m.paid
				m.front, m.paid = redirectToItem, badGateway
				first := m.get(urls[0])
				m.lasting, m.paid = true, honest
				pathOf := map[string]string{}
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					if auth := r.Header.Get("Authorization"); auth != "" && pathOf[auth] == "" {
						pathOf[auth] = r.URL.Path
					} else if auth != "" && pathOf[auth] != r.URL.Path {
						m.challenge(w, r)
						return true
					}
					return strings.HasPrefix(r.URL.Path, "/item") && redirectToItem(w, r)
				}
				again := purchase.Request{URL: urls[1], Options: payment.Options{RepeatOf: first.Payment.PaymentID}}
				_, _ = m.ask(again)
				for _, other := range []string{"a", "b", "c", "d"} {
					m.get("https://shop.test/" + other)
				}
				m.wantDebited(60)
				time.Sleep(time.Minute)
				_, _ = m.ask(again)
				m.wantDebited(60)
			})
		})
	}
}

// The last token lasts, and the seller is down for a moment when the used repeatOf comes again.
func TestAUsedRepeatOfBuysNothingAfterALaterPurchase(t *testing.T) {
	for name, urls := range map[string][2]string{"one URL": {item, item}, "two URLs": {item + "/", item}} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				m.front = redirectToItem
				again := purchase.Request{URL: urls[1], Options: payment.Options{RepeatOf: m.get(urls[0]).Payment.PaymentID}}
				time.Sleep(time.Minute)
				_, _ = m.ask(again)
				time.Sleep(time.Minute)
				m.lasting = true
				m.get(urls[1])
				m.wantDebited(30)
				time.Sleep(time.Hour)
				m.paid = badGateway
				_, _ = m.ask(again)
				m.wantDebited(30)
			})
		})
	}
}

// The repeat fails, and the agent's retry of that challenge leaves repeatOf out.
func TestARepeatOfIsUsedOnceItsFailedChallengeIsPaid(t *testing.T) {
	for name, url := range map[string]string{"one URL": item, "two URLs": item + "/"} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				m.front = redirectToItem
				again := purchase.Request{URL: item, Options: payment.Options{RepeatOf: m.get(url).Payment.PaymentID}}
				time.Sleep(time.Hour)
				m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
				_, _ = m.ask(again)
				time.Sleep(time.Minute)
				m.lasting = true
				m.get(item)
				m.wantDebited(20)
				time.Sleep(11 * time.Minute)
				m.paid = badGateway
				_, _ = m.ask(again)
				m.wantDebited(20)
			})
		})
	}
}

func TestARepeatOfThatNamesAnotherBodysPurchaseBuysNothing(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		fox, _ := m.ask(purchase.Request{URL: item, Method: "POST", Body: "fox"})
		time.Sleep(time.Hour)
		m.lasting = true
		cat := purchase.Request{URL: item, Method: "POST", Body: "cat"}
		_, _ = m.ask(cat)
		m.wantDebited(20)
		time.Sleep(time.Hour)
		m.paid, cat.RepeatOf = badGateway, fox.Payment.PaymentID
		_, _ = m.ask(cat)
		m.wantDebited(20)
	})
}

func TestAUsedRepeatOfBuysNothingAfterItsRepeatWasRepeated(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		honest := m.paid
		m.front = redirectToItem
		first := purchase.Request{URL: item, Options: payment.Options{RepeatOf: m.get(item + "/").Payment.PaymentID}}
		time.Sleep(time.Minute)
		m.lasting, m.paid = true, badGateway
		second, _ := m.ask(first)
		m.paid = honest
		_, _ = m.ask(purchase.Request{URL: item, Options: payment.Options{RepeatOf: second.Payment.PaymentID}})
		m.wantDebited(30)
		time.Sleep(11 * time.Minute)
		m.paid = badGateway
		_, _ = m.ask(first)
		m.wantDebited(30)
	})
}

// The seller repeats its challenge until that is paid.
func TestAPurchaseCanBeMadeAfterAnotherAppPaidItsFailedChallenge(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.repeatChallenge()
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
		failed, _ := m.ask(purchase.Request{URL: item})
		time.Sleep(time.Minute)
		if got, err := m.askAsOther(purchase.Request{URL: item}); got.Body != "content" {
			t.Fatalf("the other app got %v", err)
		}
		if _, err := m.ask(purchase.Request{URL: item}); !fault.Is(err, fault.Conflict) || !strings.Contains(err.Error(), failed.Payment.PaymentID) {
			t.Errorf("a plain repeat gave %v", err)
		}
		m.wantDebited(10)
		if got, err := m.ask(purchase.Request{URL: item, Options: payment.Options{RepeatOf: failed.Payment.PaymentID}}); got.Body != "content" {
			t.Errorf("got %v", err)
		}
		m.wantDebited(20)
	})
}

// The last token lasts. It was bought under another URL, and the seller is down when it is shown.
func TestASellerThatIsDownIsNotPaidAgainUnderAnEarlierURL(t *testing.T) {
	for _, status := range []int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout} {
		inMarket(t, func(_ *testing.T, m *market) {
			m.front = redirectToItem
			again := payment.Options{RepeatOf: m.get(item + "/").Payment.PaymentID}
			time.Sleep(time.Minute)
			_, _ = m.ask(purchase.Request{URL: item, Options: again})
			time.Sleep(time.Minute)
			m.lasting = true
			m.get(item)
			m.wantDebited(30)
			m.paid = func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
			for _, options := range []payment.Options{again, {}} {
				time.Sleep(time.Hour)
				_, _ = m.ask(purchase.Request{URL: item + "/", Options: options})
				m.wantDebited(30)
			}
		})
	}
}

func TestAPurchaseIsStillOwedAfterAnotherAppPaidItsFailedRepeat(t *testing.T) {
	for _, lasting := range []bool{true, false} {
		t.Run(fmt.Sprint("lasting: ", lasting), func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				honest := m.paid
				m.repeatChallenge()
				m.lasting, m.paid = lasting, badGateway
				again := purchase.Request{URL: item, Options: payment.Options{RepeatOf: m.get(item).Payment.PaymentID}}
				m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
				_, _ = m.ask(again)
				time.Sleep(time.Minute)
				m.paid = honest
				_, err := m.askAsOther(purchase.Request{URL: item})
				m.OK(err)
				if lasting {
					m.wantContent(item, 10)
					return
				}
				m.wantError(fault.PossibleDuplicate, again.RepeatOf)
				if got, err := m.ask(again); got.Body != "content" {
					t.Errorf("got %v", err)
				}
				m.wantDebited(30)
			})
		})
	}
}

func TestAPurchaseCanBeRepeatedAfterAnotherAppPaidTwoOfItsFailedRepeats(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		honest := m.paid
		var challenges []string
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			if tokenOf(r) != "" {
				return false
			}
			if r.URL.RawQuery != "" {
				w.Header().Set("WWW-Authenticate", challenges[r.URL.RawQuery[0]-'0'])
				w.WriteHeader(http.StatusPaymentRequired)
			} else {
				m.challenge(w, r)
				challenges = append(challenges, w.Header().Get("WWW-Authenticate"))
			}
			return true
		}
		m.paid = badGateway
		again := purchase.Request{URL: item, Options: payment.Options{RepeatOf: m.get(item).Payment.PaymentID}}
		m.paid = honest
		for range 2 {
			m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
			_, _ = m.ask(again)
			time.Sleep(11 * time.Minute)
		}
		for _, q := range []string{"?1", "?2"} {
			_, err := m.askAsOther(purchase.Request{URL: item + q})
			m.OK(err)
		}
		_, _ = m.ask(purchase.Request{URL: item})
		if m.insist(again, 3).Body != "content" {
			t.Error("cannot buy")
		}
	})
}
