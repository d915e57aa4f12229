package payment_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// webFixture has real servers, and so the real clock.
func webFixture(t *testing.T) *fixture {
	f := newFixture(t)
	guard, err := egress.New([]string{"127.0.0.1"})
	f.ok(err)
	f.Egress = guard
	return f
}

// seller challenges with invoice, and has paid answer whoever shows a credential.
func seller(t *testing.T, invoice simnet.Invoice, paid http.HandlerFunc) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			paid(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon="c2VjcmV0", invoice=%q`, invoice.Text))
		w.WriteHeader(http.StatusPaymentRequired)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (f *fixture) fetch(url string) (payment.L402Result, error) {
	return f.FetchL402(context.Background(), f.agent(app), payment.L402Request{URL: url, MaxSats: 100})
}

func TestAChallengeFromBeyondARedirectIsNotPaid(t *testing.T) {
	f := webFixture(t)
	elsewhere := seller(t, f.invoice(20), func(http.ResponseWriter, *http.Request) { t.Error("a credential left its origin") })
	shop := seller(t, f.invoice(10), func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere, http.StatusFound) })
	for range 2 {
		if result, err := f.fetch(shop); err != nil || result.HTTPStatus != http.StatusPaymentRequired {
			t.Fatalf("got %+v, %v", result, err)
		}
	}
	f.wantRequests(1)
}

func TestAnotherServerCannotFishForAPreimage(t *testing.T) {
	f := webFixture(t)
	var shown atomic.Int32
	invoice, count := f.invoice(10), func(http.ResponseWriter, *http.Request) { shown.Add(1) }
	_, err := f.fetch(seller(t, invoice, count))
	f.ok(err)
	if _, err := f.fetch(seller(t, invoice, count)); !fault.Is(err, fault.Conflict) || shown.Load() != 1 {
		t.Errorf("got %v, and the preimage was shown %d times", err, shown.Load())
	}
}

func TestAnEchoedCredentialNeverReachesTheAgent(t *testing.T) {
	f := webFixture(t)
	result, err := f.fetch(seller(t, f.invoice(10), func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.Header.Get("Authorization"))
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}))
	if all := result.ContentType + result.Body; err != nil || strings.Contains(all, "c2VjcmV0") || strings.Count(all, "[redacted") != 2 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestARepeatFollowsARedirectAfreshWithTheCredentialItHas(t *testing.T) {
	f := webFixture(t)
	shop := seller(t, f.invoice(10), func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
	var edition atomic.Int32
	latest := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, fmt.Sprint(shop, "/", edition.Add(1)), http.StatusFound)
	}))
	defer latest.Close()
	for _, want := range []string{"/1", "/2"} {
		if result, err := f.fetch(latest.URL); err != nil || result.Body != want {
			t.Errorf("got %+v, %v; want %s", result, err, want)
		}
	}
	f.wantRequests(1)
}
