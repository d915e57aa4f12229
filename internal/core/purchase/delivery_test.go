package purchase_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

func TestWhatWasNotDeliveredIsBoughtAgainOnlyWithRepeatOf(t *testing.T) {
	for name, failing := range map[string]func(*market) http.HandlerFunc{
		"refused": func(m *market) http.HandlerFunc { return m.challenge },
		"an error": func(*market) http.HandlerFunc {
			return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }
		},
		"broken off": func(*market) http.HandlerFunc {
			return func(w http.ResponseWriter, _ *http.Request) { w.Header().Set(breakOff, "yes"); fmt.Fprint(w, "cont") }
		},
		"too slow": func(*market) http.HandlerFunc {
			return func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
		},
		"too long": func(*market) http.HandlerFunc { return saying("text/plain", strings.Repeat("x", 5<<20+1)) },
	} {
		t.Run(name, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				honest := m.paid
				m.paid = failing(m)
				first, err := m.ask(purchase.Request{URL: item})
				if said := first.Note + fmt.Sprint(err); first.Payment == nil || !strings.Contains(said, "does not pay again") {
					t.Fatalf("got %q", said)
				}
				for range 3 {
					time.Sleep(time.Hour)
					m.wantError(fault.PossibleDuplicate, "paid and not delivered")
				}
				m.WantSpent(10)

				m.paid = honest
				again := purchase.Request{URL: item, Options: payment.Options{RepeatOf: first.Payment.PaymentID}}
				if got, err := m.ask(again); err != nil || got.Body != "content" {
					t.Fatalf("got %+v, %v", got, err)
				}
				m.WantSpent(20)
			})
		})
	}
}

func TestEachDeliveredCallIsPaidFor(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		for i, url := range []string{item, item, item + "?a", item + "?b", item} {
			m.wantContent(url, int64(10*(i+1)))
		}
	})
}

func TestASlowAnswerIsCollectedByARepeatOfTheConnectionThatInheritsIt(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		honest := m.paid
		m.paid = func(w http.ResponseWriter, r *http.Request) { time.Sleep(170 * time.Second); honest(w, r) }
		for range 2 {
			if got := m.get(item); !got.Pending || got.Payment.Preimage == nil || !strings.Contains(got.Note, "paid and on its way") {
				t.Fatalf("got %+v", got)
			}
		}
		time.Sleep(6 * 24 * time.Hour)
		m.EditApp(paymenttest.OtherApp, func(c *connection.Connection) { c.InheritedAppIDs = []string{"older", paymenttest.App} })
		got, err := m.purchases.Fetch(t.Context(), m.Agent(paymenttest.OtherApp), purchase.Request{URL: item, MaxSats: 10})
		if err != nil || got.Body != "content" || m.served != 1 {
			t.Errorf("got %+v, %v after %d requests", got, err, m.served)
		}
		m.WantRequests(1)
	})
}

func TestALostOrRepeatedHandOffShowsTheCredentialOnce(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		handOff, lost := m.purchases.HandOff, false
		m.purchases.HandOff = func(ctx context.Context, job purchase.Job) {
			job.Release()
			for i := 0; lost && i < 2; i++ {
				handOff(ctx, purchase.Job{AccountID: job.AccountID, Delivery: job.Delivery, ID: job.ID})
			}
			lost = true
		}
		m.lasting = true
		if m.wantContent(item, 10); m.served != 1 {
			t.Errorf("the seller served %d requests", m.served)
		}
	})
}

func TestConcurrentRepeatsShareOnePurchase(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		honest := m.paid
		m.paid = func(w http.ResponseWriter, r *http.Request) { time.Sleep(time.Second); honest(w, r) }
		for round := 1; round <= 3; round++ {
			var calls sync.WaitGroup
			for range 12 {
				calls.Go(func() {
					if got, err := m.ask(purchase.Request{URL: item}); err != nil || got.Body != "content" {
						t.Errorf("got %+v, %v", got, err)
					}
				})
			}
			calls.Wait()
			m.WantSpent(int64(10 * round))
		}
	})
}

func TestACredentialOfTheOriginIsTriedBeforeBuying(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		turn := 0
		m.lasting, m.front = true, func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Host == "front.test" {
				turn++
				http.Redirect(w, r, fmt.Sprintf("https://mirror%d.test/file?turn=%d", turn%2, turn), http.StatusFound)
			}
			return r.URL.Host == "front.test"
		}
		for _, url := range []string{item, item + "?page=2", "https://SHOP.test/other"} {
			m.wantContent(url, 10)
		}
		for _, spent := range []int64{20, 30, 30, 30, 30} {
			m.wantContent("https://front.test/file", spent)
		}
	})
}

func TestACredentialThatIsOwedItsAnswerIsNotSpentOnAnotherURL(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			down := r.Header.Get("Authorization") != ""
			if down {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			return down
		}
		m.get(item)
		m.front = nil
		m.wantContent(item+"?other", 20)
		m.wantContent(item, 20)
	})
}

func TestARetryAfterAFailureThatMayYetPayUsesTheSameChallenge(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
		failed := m.wantError(fault.PaymentFailed, "")
		if got := m.get(item); got.Body != "content" || got.Payment.PaymentHash != failed.Payment.PaymentHash {
			t.Errorf("after %+v came %+v", failed.Payment, got.Payment)
		}
	})
}

func TestHeadersAndALongBodyReachOnlyTheOriginThatWasNamed(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		sent := strings.Repeat("a=b&", 200_000)
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			named := r.URL.Host == "shop.test"
			if named != (r.Header.Get("X-Key") == "k: 1") || named != (r.Header.Get("Content-Type") == "application/x-www-form-urlencoded") {
				t.Errorf("%s got %v", r.URL, r.Header)
			}
			if r.URL.Path == "/away" {
				http.Redirect(w, r, "https://sub.shop.test/item", http.StatusTemporaryRedirect)
			}
			return r.URL.Path == "/away"
		}
		m.paid = func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprint(w, string(body) == sent)
		}
		request := purchase.Request{Method: "POST", Body: sent, Headers: []string{" x-key : k: 1 ", "Content-Type:application/x-www-form-urlencoded", "Accept-Encoding: br"}}
		for _, request.URL = range []string{item, "https://shop.test/away"} {
			if got, err := m.ask(request); err != nil || got.Body != "true" {
				t.Errorf("got %+v, %v", got, err)
			}
		}
		for _, line := range []string{"authorization: Bearer secret", "Host: secret", "TE: secret", "Proxy-Authorization: secret", "secret", "A: secret\r\nB: c", "A: " + strings.Repeat("secret", 2000)} {
			if _, err := m.ask(purchase.Request{URL: item, Headers: []string{line}}); !fault.Is(err, fault.InvalidArgument) || strings.Contains(err.Error(), "secret") {
				t.Errorf("%.30q: got %v", line, err)
			}
		}
	})
}

func TestASellerThatAnswersAUsedTokenWithAnErrorCanBeBoughtFromAgain(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusGone, http.StatusTooManyRequests, http.StatusInternalServerError} {
		inMarket(t, func(t *testing.T, m *market) {
			m.wantContent(item, 10)
			used := ""
			m.front = func(w http.ResponseWriter, r *http.Request) bool {
				shown := r.Header.Get("Authorization")
				if used == "" {
					used = shown
				}
				if shown != "" && shown == used {
					w.WriteHeader(status)
					return true
				}
				return false
			}
			var got purchase.Result
			for range 3 {
				time.Sleep(30 * 24 * time.Hour)
				if got = m.get("https://shop.test/other"); got.Body == "content" {
					return
				}
			}
			t.Errorf("status %d: another item is never bought: %d %q", status, got.HTTPStatus, got.Note)
		})
	}
}

func TestACallThatWaitsOnAnEarlierCredentialDoesNotSayThatItPaid(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.wantContent(item, 10)
		slow := true
		m.front = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Authorization") != "" && slow {
				slow = false
				time.Sleep(40 * time.Second)
			}
			return false
		}
		if got := m.get(item + "?b"); !got.Pending || !strings.Contains(got.Note, "paid nothing") || strings.Contains(got.Note, "does not pay again") {
			t.Errorf("got %+v", got)
		}
		m.wantDebited(10)
		m.wantContent(item+"?b", 20)
	})
}
