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
	"github.com/satchel-mcp/satchel/internal/platform/store"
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

// buyUndelivered pays for the item while its seller is down, and lets an hour pass.
func (m *market) buyUndelivered() (paymentID, token string) {
	m.front = func(w http.ResponseWriter, r *http.Request) bool {
		if token = tokenOf(r); token != "" {
			badGateway(w, r)
		}
		return token != ""
	}
	got, _ := m.ask(purchase.Request{URL: item})
	time.Sleep(time.Hour)
	return got.Payment.PaymentID, token
}

// askBoth makes two calls, the second after gap.
func (m *market) askBoth(first, second purchase.Request, gap time.Duration) (results [2]purchase.Result) {
	var calls sync.WaitGroup
	for i, request := range []purchase.Request{first, second} {
		calls.Go(func() { results[i], _ = m.ask(request) })
		time.Sleep(gap)
	}
	calls.Wait()
	return results
}

func (m *market) askTwice(url string, gap time.Duration) [2]purchase.Result {
	return m.askBoth(purchase.Request{URL: url}, purchase.Request{URL: url}, gap)
}

// atEachTiming varies how long the seller takes and how far apart two calls start.
func atEachTiming(t *testing.T, test func(t *testing.T, m *market, lag, gap time.Duration)) {
	t.Helper()
	for _, lag := range []time.Duration{100 * time.Millisecond, 700 * time.Millisecond, 2 * time.Second} {
		for gap := 3 * time.Millisecond; gap < 100*time.Millisecond; gap += 19 * time.Millisecond {
			t.Run(fmt.Sprint(lag, " ", gap), func(t *testing.T) {
				inMarket(t, func(t *testing.T, m *market) { test(t, m, lag, gap) })
			})
		}
	}
}

// takeRoom takes all the room that is free until release, and says how many downloads that is.
func (m *market) takeRoom() (n int, release func()) {
	var rooms []*egress.Room
	for {
		ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
		room, err := m.purchases.Egress.Reserve(ctx, egress.Limits{Bytes: egress.LargestBody})
		if cancel(); err != nil {
			break
		}
		rooms = append(rooms, room)
	}
	return len(rooms), func() {
		for _, room := range rooms {
			room.Release()
		}
	}
}

// takeRoomOnceDebited has other work take all the room that is free, once the wallet has paid that much.
func (m *market) takeRoomOnceDebited(sats int64) {
	var taken atomic.Bool
	m.purchases.Now = func() time.Time {
		if m.Wallet.Spent().SatsUp() >= sats && !taken.Swap(true) {
			_, release := m.takeRoom()
			m.t.Cleanup(release)
		}
		return time.Now()
	}
}

func TestConcurrentCallsShowAUsedTokenOnceEach(t *testing.T) {
	for _, url := range []string{movingItem, item} {
		atEachTiming(t, func(t *testing.T, m *market, lag, gap time.Duration) {
			m.get("https://shop.test/other")
			m.get(item)
			time.Sleep(time.Hour)
			shown := m.refuseAfter(lag)
			if got := m.askTwice(url, gap); got[0].Body != "content" || got[1].Body != "content" || shown.Load() > 4 {
				t.Errorf("%s: two tokens were shown %d times, and the calls got %+v", url, shown.Load(), got)
			}
			m.wantDebited(30)
		})
	}
}

// One call buys again with RepeatOf while another repeats the first purchase.
func TestCallsThatAreOwedDifferentPaymentsLoseNoAnswer(t *testing.T) {
	for _, firstWorks := range []bool{false, true} {
		atEachTiming(t, func(t *testing.T, m *market, lag, gap time.Duration) {
			var served atomic.Int64
			m.paid = func(w http.ResponseWriter, r *http.Request) {
				saying("text/plain", fmt.Sprint("goods ", served.Add(1)))(w, r)
			}
			firstID, firstToken := m.buyUndelivered()
			m.front = func(w http.ResponseWriter, r *http.Request) bool {
				if tokenOf(r) == "" {
					time.Sleep(100 * time.Millisecond)
					return false
				}
				time.Sleep(lag)
				fails := tokenOf(r) == firstToken && !firstWorks
				if fails {
					w.WriteHeader(http.StatusInternalServerError)
				}
				return fails
			}
			got := m.askBoth(repeating(firstID), purchase.Request{URL: item}, gap)
			for n := range served.Load() {
				if want := fmt.Sprint("goods ", n+1); got[0].Body != want && got[1].Body != want {
					t.Errorf("no call got %q: %+v", want, got)
				}
			}
			if served.Load() == 0 {
				t.Errorf("nothing was served: %+v", got)
			}
			m.wantDebited(20)
		})
	}
}

type beforeReadKey struct{}

// watchedReads calls a function of the context, if it has one, before each read.
type watchedReads struct{ store.Store }

func (s watchedReads) Get(ctx context.Context, keys ...store.Key) ([]store.Item, error) {
	if before, ok := ctx.Value(beforeReadKey{}).(func()); ok {
		before()
	}
	return s.Store.Get(ctx, keys...)
}

// One read of a repeat takes two seconds. Meanwhile a call with RepeatOf buys again, and its download fails.
func TestAStalledRepeatKeepsTheLinkOfALaterPurchase(t *testing.T) {
	for stalled := range int64(3) { // The reads before it shows its token.
		inMarket(t, func(t *testing.T, m *market) {
			m.purchases.Store, m.Engine.Store = watchedReads{m.purchases.Store}, watchedReads{m.Engine.Store}
			firstID, _ := m.buyUndelivered()
			var served, reads atomic.Int64
			var up atomic.Bool
			m.paid = func(w http.ResponseWriter, r *http.Request) {
				if served.Add(1) == 1 {
					redirectingTo("https://cdn.test/1")(w, r)
				} else {
					saying("text/plain", "the first purchase")(w, r)
				}
			}
			m.front = func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.Host == "cdn.test" && up.Load() {
					saying("text/plain", "content")(w, r)
				} else if r.URL.Host == "cdn.test" {
					badGateway(w, r)
				}
				return r.URL.Host == "cdn.test"
			}
			var repeat sync.WaitGroup
			repeat.Go(func() {
				ctx := context.WithValue(t.Context(), beforeReadKey{}, func() {
					if reads.Add(1) == stalled+1 {
						time.Sleep(2 * time.Second)
					}
				})
				_, _ = m.purchases.Fetch(ctx, m.Agent(paymenttest.App), purchase.Request{URL: item, MaxSats: 100})
			})
			time.Sleep(100 * time.Millisecond)
			_, _ = m.ask(repeating(firstID))
			repeat.Wait()
			up.Store(true)
			time.Sleep(time.Minute)
			m.wantContent(item, 20)
		})
	}
}

// While one call's unpaid request is out, another has the old token refused and stops at its maxSats.
func TestACallThatLosesItsTurnGivesItsRoomBack(t *testing.T) {
	inMarket(t, func(t *testing.T, m *market) {
		before, release := m.takeRoom()
		release()
		m.get("https://shop.test/other")
		var once atomic.Bool
		m.front = func(http.ResponseWriter, *http.Request) bool {
			if !once.Swap(true) {
				time.Sleep(time.Second)
			}
			return false
		}
		var call sync.WaitGroup
		call.Go(func() { m.get(item) })
		time.Sleep(100 * time.Millisecond)
		_, _ = m.purchases.Fetch(t.Context(), m.Agent(paymenttest.App), purchase.Request{URL: item, MaxSats: 1})
		call.Wait()
		time.Sleep(time.Hour)
		after, release := m.takeRoom()
		if release(); after != before {
			t.Errorf("there was room for %d downloads, and now for %d", before, after)
		}
	})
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
