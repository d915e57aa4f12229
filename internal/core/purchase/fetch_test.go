package purchase_test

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
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

type buyer struct {
	*paymenttest.Fixture
	purchases *purchase.Service
}

// webFixture has real servers, and so the real clock.
func webFixture(t *testing.T) *buyer {
	f := paymenttest.New(t)
	guard, err := egress.New([]string{"127.0.0.1"})
	f.OK(err)
	return newBuyer(f, guard)
}

func newBuyer(f *paymenttest.Fixture, guard *egress.Guard) *buyer {
	s := &purchase.Service{Store: f.Store, Keys: f.Engine.Keys, Egress: guard, Payments: f.Engine, Now: time.Now}
	s.HandOff = func(_ context.Context, job purchase.Job) {
		f.Background.Go(func() { f.OK(s.Deliver(context.Background(), job)) })
	}
	return &buyer{f, s}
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

func (f *buyer) fetch(url string) (purchase.Result, error) {
	return f.purchases.Fetch(context.Background(), f.Agent(paymenttest.App), purchase.Request{URL: url, MaxSats: 100})
}

func TestAChallengeFromBeyondARedirectIsNotPaid(t *testing.T) {
	f := webFixture(t)
	elsewhere := seller(t, f.Invoice(20), func(http.ResponseWriter, *http.Request) { t.Error("a credential left its origin") })
	shop := seller(t, f.Invoice(10), func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere, http.StatusFound) })
	for range 2 {
		if result, err := f.fetch(shop); !fault.Is(err, fault.PossibleDuplicate) || result.HTTPStatus != http.StatusPaymentRequired {
			t.Fatalf("got %+v, %v", result, err)
		}
	}
	f.WantRequests(1)
}

func TestAnotherServerCannotFishForAPreimage(t *testing.T) {
	f := webFixture(t)
	var shown atomic.Int32
	invoice, count := f.Invoice(10), func(http.ResponseWriter, *http.Request) { shown.Add(1) }
	_, err := f.fetch(seller(t, invoice, count))
	f.OK(err)
	if _, err := f.fetch(seller(t, invoice, count)); !fault.Is(err, fault.Conflict) || shown.Load() != 1 {
		t.Errorf("got %v, and the preimage was shown %d times", err, shown.Load())
	}
}

func TestAnEchoedCredentialNeverReachesTheAgent(t *testing.T) {
	f := webFixture(t)
	result, err := f.fetch(seller(t, f.Invoice(10), func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", r.Header.Get("Authorization"))
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}))
	if all := result.ContentType + result.Body; err != nil || strings.Contains(all, "c2VjcmV0") || strings.Count(all, "[redacted") != 2 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestARepeatFollowsARedirectAfreshWithTheCredentialItHas(t *testing.T) {
	f := webFixture(t)
	shop := seller(t, f.Invoice(10), func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
	var edition atomic.Int32
	latest := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, fmt.Sprint(shop, "/", edition.Add(1)), http.StatusFound)
	}))
	for _, want := range []string{"/1", "/2"} {
		if result, err := f.fetch(latest); err != nil || result.Body != want {
			t.Errorf("got %+v, %v; want %s", result, err, want)
		}
	}
	f.WantRequests(1)
}

// shop issues a new challenge each time, whose token is good for that path only.
type shop struct {
	f      *buyer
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
	invoice := s.f.Invoice(10)
	s.tokens[invoice.PaymentHash] = r.URL.Path
	w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon=%q, invoice=%q`, invoice.PaymentHash, invoice.Text))
	w.WriteHeader(http.StatusPaymentRequired)
}

func newShop(f *buyer) *shop { return &shop{f: f, tokens: map[string]string{}} }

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
				f.WantRequests(payments)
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
	f.OK(err)
	moved.Store(true)
	for range 2 {
		if result, err := f.fetch(url); err != nil || result.Body != "content" {
			t.Fatalf("got %+v, %v", result, err)
		}
	}
	f.WantRequests(2)
}

func TestADeclaredFailedPurchaseThatWasPaidIsNotBoughtAgain(t *testing.T) {
	for _, between := range []string{"failure", "approval"} {
		t.Run(between, func(t *testing.T) {
			f := impatientWebFixture(t)
			url := serve(t, newShop(f))
			fetch := f.fetching(url)
			first := f.DeclareFailed(fetch)
			var waiting string
			if between == "failure" {
				f.Wallet.SetFaults(simnet.Faults{ErrorCode: "RATE_LIMITED", Times: 1})
				fetch().Is(fault.PaymentFailed)
			} else {
				f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
				waiting = fetch().Is(ledger.AwaitingApproval).PaymentID
			}
			f.Wallet.Resolve("")
			f.Answer(f.Engine.Status(context.Background(), f.Agent(paymenttest.App), first)).Is(ledger.Succeeded)
			if waiting != "" {
				f.Approve(waiting, f.LastCode()).Is(fault.Conflict)
			}
			if result, err := f.fetch(url); err != nil || result.Body != "content" || result.Payment.PaymentID != first {
				t.Errorf("got %+v, %v", result, err)
			}
			f.WantSpent(10)
		})
	}
}

// impatientWebFixture is for payments that stay in flight.
func impatientWebFixture(t *testing.T) *buyer {
	f := webFixture(t)
	f.Engine.PaymentWait, f.Engine.HandOff = 100*time.Millisecond, func(context.Context, payment.Ref) {}
	return f
}

func (f *buyer) fetching(url string) func() paymenttest.Answer {
	return func() paymenttest.Answer {
		result, err := f.fetch(url)
		if result.Payment == nil {
			return f.Answer(payment.Receipt{}, err)
		}
		return f.Answer(*result.Payment, err)
	}
}

func TestADeclaredFailedPaymentsPreimageGoesOnlyToItsSeller(t *testing.T) {
	for _, way := range []string{"own URL", "behind one redirect"} {
		t.Run(way, func(t *testing.T) {
			f := impatientWebFixture(t)
			invoice := f.Invoice(10)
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
			f.DeclareFailed(f.fetching(honest))
			f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(0)) })
			_, err := f.Engine.Deny(context.Background(), f.Owner(), f.fetching(other)().Is(ledger.AwaitingApproval).PaymentID)
			f.OK(err)
			f.Wallet.Resolve("")
			f.fetching(other)()
			f.WantRequests(1)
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
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon="c2VjcmV0", invoice=%q`, f.Invoice(10).Text))
			w.WriteHeader(http.StatusPaymentRequired)
		case r.URL.Path == "/buy":
			http.Redirect(w, r, hop, http.StatusFound)
		default:
			fmt.Fprint(w, "content")
		}
	}))
	for range 2 {
		f.fetching(shopURL + "/buy")().Is(fault.PossibleDuplicate)
	}
	f.WantRequests(1)
}

func TestADeclaredFailedPurchaseIsLookedUpBeforeANewPriceIsRefused(t *testing.T) {
	f := impatientWebFixture(t)
	var price atomic.Int64
	price.Store(10)
	url := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon="c2VjcmV0", invoice=%q`, f.Invoice(price.Load()).Text))
			w.WriteHeader(http.StatusPaymentRequired)
		}
	}))
	f.DeclareFailed(f.fetching(url))
	f.Wallet.Resolve("")
	price.Store(101)
	f.fetching(url)().Is(ledger.Succeeded)
}

func TestADeclaredFailedPurchaseThatALaterAttemptRecordsIsDelivered(t *testing.T) {
	f := impatientWebFixture(t)
	invoice := f.Invoice(10)
	url := seller(t, invoice, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "content") })
	f.DeclareFailed(f.fetching(url))
	f.Pay(invoice).Is(ledger.Unknown)
	f.Wallet.Resolve("")
	if result, err := f.fetch(url); err != nil || result.Body != "content" {
		t.Errorf("got %+v, %v", result, err)
	}
	f.WantSpent(10)
}
