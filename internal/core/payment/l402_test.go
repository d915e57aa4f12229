package payment_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/connection"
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
	return serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			paid(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon="c2VjcmV0", invoice=%q`, invoice.Text))
		w.WriteHeader(http.StatusPaymentRequired)
	}))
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
	latest := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, fmt.Sprint(shop, "/", edition.Add(1)), http.StatusFound)
	}))
	for _, want := range []string{"/1", "/2"} {
		if result, err := f.fetch(latest); err != nil || result.Body != want {
			t.Errorf("got %+v, %v; want %s", result, err, want)
		}
	}
	f.wantRequests(1)
}

// shop issues a new challenge each time, whose token is good for that path only.
type shop struct {
	f      *fixture
	mu     sync.Mutex
	tokens map[string]string
	broken atomic.Bool
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	token, _, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "L402 "), ":")
	if path, ok := s.tokens[token]; ok && path == r.URL.Path {
		if s.broken.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		fmt.Fprint(w, "content")
		return
	}
	invoice := s.f.invoice(10)
	s.tokens[invoice.PaymentHash] = r.URL.Path
	w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon=%q, invoice=%q`, invoice.PaymentHash, invoice.Text))
	w.WriteHeader(http.StatusPaymentRequired)
}

func newShop(f *fixture) *shop { return &shop{f: f, tokens: map[string]string{}} }

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAFailedDeliveryBehindARedirectIsNotPaidAgain(t *testing.T) {
	for _, kind := range []string{"mirrors", "job"} {
		t.Run(kind, func(t *testing.T) {
			f := webFixture(t)
			s := newShop(f)
			a, b := serve(t, s), serve(t, s)
			targets := map[string][]string{"mirrors": {a + "/file", b + "/file"}, "job": {a + "/jobs/1", a + "/jobs/2"}}[kind]
			var n atomic.Int32
			front := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				http.Redirect(w, r, targets[(n.Add(1)-1)%2], http.StatusSeeOther)
			}))
			s.broken.Store(true)
			if result, err := f.fetch(front); err != nil || result.HTTPStatus != http.StatusBadGateway {
				t.Fatalf("got %+v, %v", result, err)
			}
			s.broken.Store(false)
			for payments := 1; payments <= 2; payments++ { // Once it is delivered, the other URL is another purchase.
				if result, err := f.fetch(front); err != nil || result.Body != "content" {
					t.Fatalf("got %+v, %v", result, err)
				}
				f.wantRequests(payments)
			}
		})
	}
}

func TestARejectionAfterASameOriginRedirectIsAnswered(t *testing.T) {
	f := webFixture(t)
	s := newShop(f)
	var moved atomic.Bool
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if moved.Load() && r.URL.Path == "/report" {
			http.Redirect(w, r, "/v2/report", http.StatusMovedPermanently)
			return
		}
		s.ServeHTTP(w, r)
	})) + "/report"
	_, err := f.fetch(url)
	f.ok(err)
	moved.Store(true)
	for range 2 {
		if result, err := f.fetch(url); err != nil || result.Body != "content" {
			t.Fatalf("got %+v, %v", result, err)
		}
	}
	f.wantRequests(2)
}

func TestAWrittenOffPurchaseThatWasPaidIsNotBoughtAgain(t *testing.T) {
	for _, between := range []string{"failure", "approval"} {
		t.Run(between, func(t *testing.T) {
			f := impatientWebFixture(t)
			url := serve(t, newShop(f))
			fetch := f.fetching(url)
			first := f.writeOff(fetch)
			var frozen string
			if between == "failure" {
				f.wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute, Times: 1})
				fetch().is(fault.PaymentFailed)
			} else {
				f.editApp(app, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
				frozen = fetch().is(payment.AwaitingApproval).PaymentID
			}
			f.wallet.Resolve("")
			f.answer(f.Status(context.Background(), f.agent(app), first)).is(payment.Succeeded)
			if frozen != "" {
				f.approve(frozen, f.lastCode()).is(fault.Conflict)
			}
			if result, err := f.fetch(url); err != nil || result.Body != "content" || result.Payment.PaymentID != first {
				t.Errorf("got %+v, %v", result, err)
			}
			f.wantSpent(10)
		})
	}
}

// impatientWebFixture is for payments that stay in flight.
func impatientWebFixture(t *testing.T) *fixture {
	f := webFixture(t)
	f.PaymentWait, f.HandOff = 100*time.Millisecond, func(context.Context, payment.Ref) {}
	return f
}

func (f *fixture) fetching(url string) func() answer {
	return func() answer {
		result, err := f.fetch(url)
		if result.Payment == nil {
			return f.answer(payment.Receipt{}, err)
		}
		return f.answer(*result.Payment, err)
	}
}

func TestAWrittenOffPaymentsPreimageGoesOnlyToItsSeller(t *testing.T) {
	for _, way := range []string{"own URL", "behind one redirect"} {
		t.Run(way, func(t *testing.T) {
			f := impatientWebFixture(t)
			invoice := f.invoice(10)
			var shown atomic.Value
			honest := seller(t, invoice, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "content") })
			other := seller(t, invoice, func(_ http.ResponseWriter, r *http.Request) { shown.Store(r.Header.Get("Authorization")) })
			if way != "own URL" {
				var n atomic.Int32
				a, b := honest, other
				honest = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					http.Redirect(w, r, map[bool]string{true: a, false: b}[n.Add(1) == 1], http.StatusFound)
				}))
				other = honest
			}
			f.writeOff(f.fetching(honest))
			f.editApp(app, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
			_, err := f.Deny(context.Background(), f.owner(), f.fetching(other)().is(payment.AwaitingApproval).PaymentID)
			f.ok(err)
			f.wallet.Resolve("")
			f.fetching(other)()
			f.wantRequests(1)
			if s, _ := shown.Load().(string); s != "" {
				t.Errorf("a server whose payment was denied got %q", s)
			}
		})
	}
}

func TestAChallengeAfterARedirectOutAndBackIsNotPaid(t *testing.T) {
	f := webFixture(t)
	var shopURL string
	hop := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, shopURL+"/file", http.StatusFound) }))
	shopURL = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") == "":
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon="c2VjcmV0", invoice=%q`, f.invoice(10).Text))
			w.WriteHeader(http.StatusPaymentRequired)
		case r.URL.Path == "/buy":
			http.Redirect(w, r, hop, http.StatusFound)
		default:
			fmt.Fprint(w, "content")
		}
	}))
	for range 2 {
		f.fetching(shopURL + "/buy")().is(payment.Succeeded)
	}
	f.wantRequests(1)
}

func TestAWrittenOffPurchaseIsLookedUpBeforeANewPriceIsRefused(t *testing.T) {
	f := impatientWebFixture(t)
	var price atomic.Int64
	price.Store(10)
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon="c2VjcmV0", invoice=%q`, f.invoice(price.Load()).Text))
			w.WriteHeader(http.StatusPaymentRequired)
		}
	}))
	f.writeOff(f.fetching(url))
	f.wallet.Resolve("")
	price.Store(101)
	f.fetching(url)().is(payment.Succeeded)
}

func TestAWrittenOffPurchaseThatALaterAttemptRecordsIsDelivered(t *testing.T) {
	f := impatientWebFixture(t)
	invoice := f.invoice(10)
	url := seller(t, invoice, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "content") })
	f.writeOff(f.fetching(url))
	f.pay(invoice).is(payment.Unknown)
	f.wallet.Resolve("")
	if result, err := f.fetch(url); err != nil || result.Body != "content" {
		t.Errorf("got %+v, %v", result, err)
	}
	f.wantSpent(10)
}
