package purchase_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/core/wallet/nwcwallet"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
	"github.com/satchel-mcp/satchel/local/test/simulation"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

// slowLookup delays the wallet's answer to the next lookup by a second.
type slowLookup struct {
	payment.Wallets
	m     *market
	relay simulation.Relay
	done  atomic.Bool
}

func (s *slowLookup) Open(string, account.Wallet) (wallet.Remote, error) {
	return nwcwallet.New(&nwc.Wallet{Link: s.relay.Link(func(_ context.Context, q simulation.Request) error {
		reply := s.m.Wallet.Handle(q.Method, q.Params)
		slow := q.Method == nwc.MethodLookupInvoice && !s.done.Swap(true)
		s.m.Background.Go(func() {
			if slow {
				time.Sleep(time.Second)
			}
			s.relay.Reply(q.EventID, reply)
		})
		return nil
	})}), nil
}

// The second retry pays and is delivered while the first still asks the wallet about the failure.
func TestConcurrentRetriesShareAPaymentWhenALookupIsSlow(t *testing.T) {
	for name, urls := range map[string][2]string{"direct": {item, item}, "redirected": {item + "/", item + "/"}, "joined": {item + "/", item}} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(_ *testing.T, m *market) {
				m.front = redirectToItem
				m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
				_, _ = m.ask(purchase.Request{URL: urls[0]})
				time.Sleep(time.Minute)
				m.Engine.Wallets = &slowLookup{Wallets: m.Engine.Wallets, m: m}
				m.Background.Go(func() { _, _ = m.ask(purchase.Request{URL: urls[1]}) })
				time.Sleep(10 * time.Millisecond)
				_, _ = m.ask(purchase.Request{URL: urls[1]})
				m.Background.Wait()
				m.wantDebited(10)
			})
		})
	}
}

// A third call shows the used credential before the first gets its challenge.
func TestAConcurrentRepeatIsNotToldThatADeliveredPurchaseIsOwed(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.front = func(http.ResponseWriter, *http.Request) bool {
			m.front = nil
			m.get(item)
			_, _ = m.ask(purchase.Request{URL: item, BoughtOnly: true})
			return false
		}
		if got, err := m.ask(purchase.Request{URL: item}); got.Body != "content" {
			t.Errorf("got %v", err)
		}
		m.wantDebited(10)
	})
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

// While the first call waits for its challenge, a second is delivered, and a third fails to buy again.
func TestConcurrentRepeatsShareAPaymentAfterALaterPurchaseFailed(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.front = func(http.ResponseWriter, *http.Request) bool {
			m.front = nil
			m.get(item)
			time.Sleep(time.Second)
			m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
			_, _ = m.ask(purchase.Request{URL: item})
			return false
		}
		m.get(item)
		m.wantDebited(10)
	})
}
