package price_test

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/test/pricetest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

const down, silent, unavailable = pricetest.Down, pricetest.Silent, string(fault.PriceUnavailable)

// wantPrice takes the price of a bitcoin to the cent, or an error code.
func wantPrice(t *testing.T, s *price.Service, code, want string) {
	t.Helper()
	var got string
	if rate, err := s.Rate(t.Context(), "account", code); err != nil {
		got = string(fault.From(err).Code)
	} else {
		got = rate.Value(1e11).Amount
	}
	if got != want {
		t.Errorf("the price in %s is %s, want %s", code, got, want)
	}
}

func TestTwoSourcesMustAgree(t *testing.T) {
	for prices, want := range map[string]string{
		"100 101 101.5 102":      "101.25",
		"100 102 down down":      "101.00",
		"down down 100 102":      "101.00",
		"100 102.01 down down":   unavailable,
		"100 down silent down":   unavailable,
		"100 1 100 900":          "100.00",
		"50 100 100 100":         "100.00",
		"50 50 100 100":          unavailable,
		"0 0 -1 -1":              unavailable,
		"NaN NaN 1e999999 1e999": unavailable,
		"100 100 silent silent":  "100.00",
	} {
		t.Run(prices, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				wantPrice(t, pricetest.New(strings.Fields(prices)...).Service(storetest.NewMemory()), "USD", want)
				if took := time.Since(start); took > 3*time.Second || want != unavailable && took > time.Second {
					t.Errorf("it took %v", took)
				}
			})
		})
	}
}

func TestNoPriceIsOlderThanFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		market := pricetest.New("100")
		s := market.Service(storetest.NewMemory())
		wantPrice(t, s, "USD", "100.00")
		market.Set(down)
		time.Sleep(price.MaxAge)
		wantPrice(t, s, "USD", "100.00")
		time.Sleep(time.Second)
		wantPrice(t, s, "USD", unavailable)

		market.Set("100", down, "100", "100")
		market.SetAge(price.MaxAge + time.Second)
		wantPrice(t, s, "EUR", unavailable)
	})
}

func TestSourcesThatNowDisagreeEndTheOldPrice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		market := pricetest.New("100")
		s := market.Service(storetest.NewMemory())
		wantPrice(t, s, "USD", "100.00")
		market.Set("70", "80", "90", "100")
		time.Sleep(time.Minute)
		wantPrice(t, s, "USD", unavailable)
	})
}

func TestAllProcessesShareEachRound(t *testing.T) {
	for _, c := range []struct {
		name, said, code, want string
		rest                   time.Duration
	}{
		{"a price", "100", "USD", "100.00", time.Minute},
		{"a failure", down, "USD", unavailable, 20 * time.Second},
		{"a currency that is not listed", "100", "MNT", unavailable, 15 * time.Minute},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				market, data := pricetest.New(c.said), storetest.NewMemory()
				first := market.Service(data)
				var callers sync.WaitGroup
				for range 50 {
					callers.Go(func() { wantPrice(t, first, c.code, c.want) })
				}
				callers.Wait()
				time.Sleep(c.rest - time.Second)
				if wantPrice(t, market.Service(data), c.code, c.want); market.Requests() != 4 {
					t.Errorf("%d requests, want one for each source", market.Requests())
				}
				time.Sleep(time.Second)
				if wantPrice(t, first, c.code, c.want); market.Requests() != 8 {
					t.Errorf("%d requests, want a second round", market.Requests())
				}
			})
		})
	}
}

func TestOneAccountCannotWalkThroughTheCurrencies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		market := pricetest.New("100")
		s := market.Service(storetest.NewMemory())
		for _, code := range price.Currencies() {
			_, _ = s.Rate(t.Context(), "greedy", code)
		}
		if market.Requests() != 40 {
			t.Errorf("%d requests, want 10 rounds", market.Requests())
		}
		wantPrice(t, s, "USD", "100.00")
	})
}

func TestTimeoutAcrossAFreezeIsNotHeldAgainstTheSources(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		market := pricetest.New(silent)
		s := market.Service(storetest.NewMemory())
		var frozen atomic.Int64
		s.Now = func() time.Time { return time.Now().Add(time.Duration(frozen.Load())) }
		s.Prefetch("account", "USD")
		synctest.Wait()
		frozen.Store(int64(10 * time.Second))
		market.Set("100")
		wantPrice(t, s, "USD", "100.00")
	})
}

func TestSoonWaitsASecondAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, ok := pricetest.New(silent).Service(storetest.NewMemory()).Soon(t.Context(), "account", "USD")()
		if ok || time.Since(start) != time.Second {
			t.Errorf("got a price: %v, after %v", ok, time.Since(start))
		}
		time.Sleep(time.Minute)
	})
}
