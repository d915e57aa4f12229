package purchase_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

const item = "https://shop.test/item"

// market has sellers in memory, on synctest's clock. Each sells at 10 sats.
type market struct {
	*buyer
	t *testing.T
	// lasting tokens open their whole host. Others work once.
	lasting bool
	// front sees each request first, and reports whether it answered. paid answers a good token.
	front func(http.ResponseWriter, *http.Request) bool
	paid  http.HandlerFunc

	mu     sync.Mutex
	hostOf map[string]string
	served int
}

func inMarket(t *testing.T, test func(*testing.T, *market)) {
	t.Helper()
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		guard, err := egress.New(nil)
		f.OK(err)
		m := &market{buyer: newBuyer(f, guard), t: t, hostOf: map[string]string{}, paid: saying("text/plain", "content")}
		guard.Client().Transport = m
		test(t, m)
	})
}

func saying(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		fmt.Fprint(w, body)
	}
}

// breakOff is a header that makes the connection fail after the body.
const breakOff = "Break-Off"

func (m *market) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" {
		return nil, http.ErrSchemeMismatch
	}
	w := httptest.NewRecorder()
	if m.front == nil || !m.front(w, r) {
		m.sell(w, r)
	}
	response := w.Result()
	if response.Request = r; response.Header.Get(breakOff) != "" {
		response.Body = io.NopCloser(io.MultiReader(response.Body, iotest.ErrReader(io.ErrUnexpectedEOF)))
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return response, nil
}

func (m *market) sell(w http.ResponseWriter, r *http.Request) {
	token, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "L402 "), ":")
	m.mu.Lock()
	host := m.hostOf[token]
	if host == r.URL.Hostname() {
		if m.served++; !m.lasting {
			delete(m.hostOf, token)
		}
	} else if host != "" {
		m.t.Errorf("%s was shown a token of %s", r.URL.Host, host)
	}
	m.mu.Unlock()
	if host == r.URL.Hostname() {
		m.paid(w, r)
	} else {
		m.challenge(w, r)
	}
}

func (m *market) challenge(w http.ResponseWriter, r *http.Request) {
	invoice := m.Invoice(10)
	token := "token" + invoice.PaymentHash
	m.mu.Lock()
	m.hostOf[token] = r.URL.Hostname()
	m.mu.Unlock()
	w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon=%q, invoice=%q`, token, invoice.Text))
	w.WriteHeader(http.StatusPaymentRequired)
}

func (m *market) ask(request purchase.Request) (purchase.Result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 28*time.Second)
	defer cancel()
	request.MaxSats = 100
	return m.purchases.Fetch(ctx, m.Agent(paymenttest.App), request)
}

func (m *market) get(url string) purchase.Result {
	m.t.Helper()
	result, err := m.ask(purchase.Request{URL: url})
	if err != nil {
		m.t.Fatalf("got %v beside %+v", err, result)
	}
	return result
}

func (m *market) wantContent(url string, spentSats int64) {
	m.t.Helper()
	if got := m.get(url); got.Body != "content" || got.Payment == nil {
		m.t.Fatalf("got %+v", got)
	}
	m.WantSpent(spentSats)
}

func (m *market) wantError(code fault.Code, text string) purchase.Result {
	m.t.Helper()
	result, err := m.ask(purchase.Request{URL: item})
	if !fault.Is(err, code) || !strings.Contains(err.Error(), text) {
		m.t.Fatalf("got %v beside %+v, want %s about %q", err, result, code, text)
	}
	return result
}

// readOn returns the whole text that a result begins.
func (m *market) readOn(result purchase.Result) string {
	m.t.Helper()
	var text strings.Builder
	for text.WriteString(result.Body); result.NextOffset > 0; text.WriteString(result.Body) {
		var err error
		result, err = m.purchases.Read(context.Background(), m.Agent(paymenttest.App), result.ContentID, new(result.NextOffset))
		m.OK(err)
	}
	return text.String()
}

func badGateway(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }

func (m *market) wantDebited(sats int64) {
	m.t.Helper()
	if got := m.Wallet.Spent().SatsUp(); got != sats {
		m.t.Errorf("the wallet paid %d sats, want %d", got, sats)
	}
}

func (m *market) lapseTokens() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.hostOf)
}

// repeatChallenge makes the seller give one challenge until it is shown.
func (m *market) repeatChallenge() {
	var open string
	m.front = func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "" {
			open = ""
			return false
		}
		if open == "" {
			m.challenge(w, r)
			open = w.Header().Get("WWW-Authenticate")
			return true
		}
		w.Header().Set("WWW-Authenticate", open)
		w.WriteHeader(http.StatusPaymentRequired)
		return true
	}
}

func tokenOf(r *http.Request) string {
	token, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "L402 "), ":")
	return token
}

// insist repeats a call until it gives the content, at most that many times.
func (m *market) insist(r purchase.Request, times int) (got purchase.Result) {
	m.t.Helper()
	for i := 0; i < times && got.Body != "content"; i++ {
		got, _ = m.ask(r)
		time.Sleep(10 * time.Minute)
	}
	return got
}

func redirectingTo(link string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, link, http.StatusSeeOther) }
}

func repeating(paymentID string) purchase.Request {
	return purchase.Request{URL: item, Options: payment.Options{RepeatOf: paymentID}}
}
