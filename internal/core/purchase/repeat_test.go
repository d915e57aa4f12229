package purchase_test

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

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

// The first purchase is collected, and another URL then buys, while a joined repeat waits for the seller.
func TestAJoinedRepeatSeesAnotherURLsNewPurchase(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		honest := m.paid
		m.front, m.lasting, m.paid = redirectToItem, true, badGateway
		first := m.get(item + "/a")
		m.lasting = false
		asked := 0
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Path == "/item/b" {
				if asked++; asked == 2 {
					m.paid = honest
					m.get(item + "/a")
					m.paid = badGateway
					m.get(item + "/c")
				}
			}
			return redirectToItem(w, r)
		}
		_, _ = m.ask(purchase.Request{URL: item + "/b", Options: payment.Options{RepeatOf: first.Payment.PaymentID}})
		m.wantDebited(20)
	})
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

// The second call starts and ends while the first waits for the seller's challenge.
func TestConcurrentRepeatsShareThePaymentOfAnOrderThatTheyJoin(t *testing.T) {
	for _, before := range []string{"nothing", "failed", "undelivered"} {
		t.Run(before, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				honest := m.paid
				m.front = redirectToItem
				switch before {
				case "failed":
					m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
					_, _ = m.ask(purchase.Request{URL: item + "/"})
				case "undelivered":
					m.lasting, m.paid = true, badGateway
					m.get(item + "/")
					m.lasting, m.paid = false, honest
				}
				overlapped := false
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					if !overlapped {
						overlapped = true
						m.get(item + "/b")
					}
					return redirectToItem(w, r)
				}
				_, _ = m.ask(purchase.Request{URL: item + "/b"})
				m.wantDebited(10)
			})
		})
	}
}

// lateCommit loses the answer to a payment's commit, which then lands in the middle of the next read, before its tallies.
type lateCommit struct {
	store.Store
	held []store.Write
	done bool
}

func (s *lateCommit) Commit(ctx context.Context, writes ...store.Write) error {
	if !s.done {
		s.held, s.done = writes, true
		return storetest.ErrInjected
	}
	return s.Store.Commit(ctx, writes...)
}

func (s *lateCommit) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	items, err := s.Store.Get(ctx, keys...)
	if s.held == nil || err != nil {
		return items, err
	}
	if err, s.held = s.Store.Commit(ctx, s.held...), nil; err != nil {
		return nil, err
	}
	after, err := s.Store.Get(ctx, keys...)
	for i, key := range keys {
		if strings.HasPrefix(key.Sort, "budget") {
			items[i] = after[i]
		}
	}
	return items, err
}

func TestAPurchaseKnowsItsOwnCommitInATornRead(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.EditApp(paymenttest.App, func(c *connection.Connection) { c.DailyLimitSats = 30 })
		m.Engine.Store = &lateCommit{Store: m.Store}
		if got, err := m.ask(purchase.Request{URL: item}); got.Body != "content" {
			t.Errorf("the wallet paid %d sats, and the call gave %v", m.Wallet.Spent().SatsUp(), err)
		}
	})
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

// A third call shows the used credential, and pays nothing, before the first gets its challenge.
func TestConcurrentRepeatsShareAPaymentAfterItsCredentialWasShownAgain(t *testing.T) {
	for name, url := range map[string]string{"own order": item + "/", "joined": item + "/b"} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				m.front = redirectToItem
				m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
				_, _ = m.ask(purchase.Request{URL: item + "/"})
				if url == item+"/" {
					time.Sleep(2 * time.Hour)
				}
				overlapped := false
				m.front = func(w http.ResponseWriter, r *http.Request) bool {
					if !overlapped {
						overlapped = true
						m.get(url)
						_, _ = m.ask(purchase.Request{URL: item + "/", BoughtOnly: true})
					}
					return redirectToItem(w, r)
				}
				_, _ = m.ask(purchase.Request{URL: url})
				m.wantDebited(10)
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
