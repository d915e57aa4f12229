// Package pricetest plays the four price sources, each in its own format.
package pricetest

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// What a source can do in place of giving a price.
const (
	Down   = "down"
	Silent = "silent"
)

// Market lists USD and EUR, at one price.
type Market struct {
	mu       sync.Mutex
	prices   []string
	delay    time.Duration
	age      time.Duration
	requests int
}

// New returns a market that has been Set.
func New(prices ...string) *Market { return &Market{prices: prices} }

// Set gives the prices of coinbase, kraken, mempool and bitstamp. The last one stands for the rest.
func (m *Market) Set(prices ...string) { m.change(func() { m.prices = prices }) }

// SetDelay makes every answer that late.
func (m *Market) SetDelay(d time.Duration) { m.change(func() { m.delay = d }) }

// SetAge makes the sources that date their prices say that they are that old.
func (m *Market) SetAge(d time.Duration) { m.change(func() { m.age = d }) }

// Requests counts those to all sources.
func (m *Market) Requests() (n int) {
	m.change(func() { n = m.requests })
	return n
}

func (m *Market) change(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

// answer returns the index of the source that a request is for, and its answer with a place for the price.
func answer(target string, at int64) (source int, body string) {
	for _, code := range []string{"USD", "EUR"} {
		switch target {
		case "/v2/prices/BTC-" + code + "/spot":
			return 0, `{"data":{"amount":"PRICE","base":"BTC","currency":"` + code + `"}}`
		case "/0/public/Ticker?pair=XBT" + code:
			return 1, `{"error":[],"result":{"XXBTZ` + code + `":{"a":["1","1","1.000"],"c":["PRICE","0.002"],"o":"1"}}}`
		case "/api/v1/prices":
			return 2, fmt.Sprintf(`{"time":%d,"USD":PRICE,"EUR":PRICE}`, at)
		case "/api/v2/ticker/btc" + strings.ToLower(code) + "/":
			return 3, fmt.Sprintf(`{"timestamp":"%d","open":"1","last":"PRICE"}`, at)
		}
	}
	if strings.HasPrefix(target, "/0/public/") {
		return 1, `{"error":["EQuery:Unknown asset pair"]}`
	}
	return 0, ""
}

func (m *Market) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	m.requests++
	source, body := answer(r.URL.RequestURI(), time.Now().Add(-m.age).Unix())
	said, delay := m.prices[min(source, len(m.prices)-1)], m.delay
	m.mu.Unlock()
	if said == Silent {
		delay = time.Hour
	}
	select {
	case <-time.After(delay):
	case <-r.Context().Done():
		return
	}
	switch {
	case said == Down:
		w.WriteHeader(http.StatusServiceUnavailable)
	case body == "":
		http.NotFound(w, r)
	default:
		_, _ = fmt.Fprint(w, strings.ReplaceAll(body, "PRICE", said))
	}
}

// FetchWithin reaches the market with no socket, as synctest needs.
func (m *Market) FetchWithin(r *http.Request, _ egress.Limits) (*egress.Response, error) {
	w := httptest.NewRecorder()
	m.ServeHTTP(w, r)
	return &egress.Response{Status: w.Code, Body: w.Body.Bytes()}, r.Context().Err()
}

// Service returns one process's prices, which come from the market with no socket.
func (m *Market) Service(s store.Store) *price.Service {
	sources := price.DefaultSources()
	for i := range sources {
		sources[i].Origin = "https://market.invalid"
	}
	return &price.Service{
		Store: s, Egress: m, Limiter: &ratelimit.Limiter{Store: s, Now: time.Now}, Log: slog.New(slog.DiscardHandler), Now: time.Now, Sources: sources,
	}
}

// Serve puts the market on loopback until the test ends, and returns the setting that makes an instance use it.
func (m *Market) Serve(t testing.TB) func(*app.Config) {
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	return func(c *app.Config) {
		c.AllowHost, c.PriceSource = append(c.AllowHost, server.Listener.Addr().String()), nil
		for _, source := range price.DefaultSources() {
			c.PriceSource = append(c.PriceSource, source.Name+"="+server.URL)
		}
	}
}
