package purchase_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

// movingItem redirects each request to a new page.
const movingItem = "https://shop.test/latest"

// refuseAfter makes the seller take that long over a used token, and counts how often it is shown one.
func (m *market) refuseAfter(lag time.Duration) (shown *atomic.Int64) {
	shown, pages := new(atomic.Int64), new(atomic.Int64)
	m.front = func(w http.ResponseWriter, r *http.Request) bool {
		if r.URL.String() == movingItem {
			http.Redirect(w, r, fmt.Sprint("/p", pages.Add(1)), http.StatusFound)
			return true
		}
		m.mu.Lock()
		used := tokenOf(r) != "" && m.hostOf[tokenOf(r)] == ""
		m.mu.Unlock()
		if used {
			shown.Add(1)
			time.Sleep(lag)
		}
		return false
	}
	return shown
}

// askTwice makes two calls, the second after gap.
func (m *market) askTwice(url string, gap time.Duration) (results [2]purchase.Result) {
	var calls sync.WaitGroup
	for i := range results {
		calls.Go(func() { results[i], _ = m.ask(purchase.Request{URL: url}) })
		time.Sleep(gap)
	}
	calls.Wait()
	return results
}

// takeRoomOnceDebited has other work take all the room that is free, once the wallet has paid that much.
func (m *market) takeRoomOnceDebited(sats int64) {
	var taken atomic.Bool
	m.purchases.Now = func() time.Time {
		for paid := m.Wallet.Spent().SatsUp() >= sats && !taken.Swap(true); paid; {
			ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
			room, err := m.purchases.Egress.Reserve(ctx, egress.Limits{Bytes: egress.LargestBody})
			if cancel(); err != nil {
				break
			}
			m.t.Cleanup(room.Release)
		}
		return time.Now()
	}
}

func TestConcurrentCallsShowAUsedTokenOnceEach(t *testing.T) {
	for _, url := range []string{movingItem, item} {
		for _, lag := range []time.Duration{100 * time.Millisecond, 700 * time.Millisecond, 2 * time.Second} {
			for gap := 3 * time.Millisecond; gap < 100*time.Millisecond; gap += 19 * time.Millisecond {
				inMarket(t, func(t *testing.T, m *market) {
					m.get("https://shop.test/other")
					m.get(item)
					time.Sleep(time.Hour)
					shown := m.refuseAfter(lag)
					if got := m.askTwice(url, gap); got[0].Body != "content" || got[1].Body != "content" || shown.Load() > 4 {
						t.Errorf("%s, lag %v, gap %v: two tokens were shown %d times, and the calls got %+v", url, lag, gap, shown.Load(), got)
					}
					m.wantDebited(30)
				})
			}
		}
	}
}

func TestACallThatPaidSaysSoWhileItWaitsBehindAnother(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.get("https://shop.test/other")
		m.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, FlightTime: time.Second})
		m.refuseAfter(14 * time.Second)
		got := m.askTwice(movingItem, 100*time.Millisecond)[0]
		m.wantDebited(20)
		if !got.Pending || !strings.HasPrefix(got.Note, "This is paid for and not fetched yet") {
			t.Fatalf("got %+v", got)
		}
		if repeat := m.get(movingItem); repeat.Body != "content" || repeat.Payment.PaymentID != got.Payment.PaymentID {
			t.Errorf("the repeat got %+v, after %+v", repeat, got.Payment)
		}
		m.wantDebited(20)
	})
}

func TestASlowRefusalDoesNotCostAPurchaseItsRoom(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.takeRoomOnceDebited(20)
		m.get("https://shop.test/other")
		m.refuseAfter(30 * time.Second)
		if !m.get(item).Pending {
			t.Fatal("the refusal was not slow")
		}
		time.Sleep(time.Minute)
		m.wantContent(item, 20)
	})
}

func TestAnEarlierCallsQuickRefusalDoesNotCostAPurchaseItsRoom(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		m.takeRoomOnceDebited(20)
		first := m.get(item)
		time.Sleep(time.Hour)
		m.refuseAfter(8 * time.Second)
		ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
		defer cancel()
		if got, err := m.purchases.Fetch(ctx, m.Agent(paymenttest.App), purchase.Request{URL: item, MaxSats: 100}); !got.Pending {
			t.Fatalf("got %+v (%v)", got, err)
		}
		if got, err := m.ask(repeating(first.Payment.PaymentID)); got.Body != "content" {
			t.Errorf("got %+v (%v)", got, err)
		}
		m.wantDebited(20)
	})
}

func TestACallDoesNotPayOnTheRefusalOfAnotherThatTookItsPlace(t *testing.T) {
	inMarket(t, func(_ *testing.T, m *market) {
		m.lasting = true
		m.get("https://shop.test/other")
		var broke, locked atomic.Bool
		done := make(chan struct{})
		m.front = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case tokenOf(r) != "" && !broke.Swap(true):
				time.Sleep(5 * time.Second)
				locked.Store(true)
				time.AfterFunc(time.Millisecond, func() {
					_, _ = m.ask(purchase.Request{URL: item})
					locked.Store(false)
					close(done)
				})
				http.Redirect(w, r, "http://shop.test/x", http.StatusFound) // It cannot be followed.
			case locked.Load():
				w.WriteHeader(http.StatusForbidden)
			default:
				return false
			}
			return true
		}
		_, _ = m.ask(purchase.Request{URL: item})
		<-done
		m.wantDebited(10)
	})
}
