package e2e_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/sandbox/shop"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func newShopper(t *testing.T, target e2e.Target, configure ...func(*app.Config)) (*e2e.Instance, *e2e.Wallet, *e2e.Agent) {
	t.Helper()
	in := e2e.Start(t, target, configure...)
	owner := in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	return in, wallet, owner.Connect(e2e.Consent{})
}

func fetch(agent *e2e.Agent, url string, maxSats int64) e2e.Result {
	return agent.Call("l402_fetch", e2e.Args{"url": url, "maxSats": maxSats})
}

// bystander is a loopback server that counts what reaches it.
type bystander struct {
	*httptest.Server
	connections, requests, credentials atomic.Int32
}

func newBystander(t *testing.T) *bystander {
	t.Helper()
	b := new(bystander)
	b.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		b.requests.Add(1)
		if r.Header.Get("Authorization") != "" {
			b.credentials.Add(1)
		}
	}))
	b.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			b.connections.Add(1)
		}
	}
	b.Start()
	t.Cleanup(b.Close)
	return b
}

func TestL402PurchaseIsPaidOnceThoughItsSecondRequestFails(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in, wallet, agent := newShopper(t, target)
		url, price := in.Shop.ForecastURL(), shop.ForecastPrice.SatsUp()

		if got := fetch(agent, url, price-1); !got.IsError || !strings.Contains(got.Error.Message, "maxSats") || wallet.Requests("pay_invoice") != 0 {
			t.Errorf("a price above maxSats: %s", got)
		}

		var credential atomic.Value
		for _, fail := range []func(http.ResponseWriter){
			func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
			func(w http.ResponseWriter) { w.WriteHeader(http.StatusServiceUnavailable) },
		} {
			in.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if shown := r.Header.Get("Authorization"); shown != "" {
					credential.Store(shown)
					fail(w)
					return
				}
				next.ServeHTTP(w, r)
			})
			if got := fetch(agent, url, price); got.HTTPStatus == http.StatusOK || !strings.Contains(got.JSON, "SUCCEEDED") {
				t.Errorf("want the failure and the payment, got %s", got)
			}
		}

		in.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) })
		bought := fetch(agent, url, price)
		if bought.HTTPStatus != http.StatusOK || !strings.Contains(bought.Body, shop.Forecast) {
			t.Errorf("retry: %s", bought)
		}
		if requests := wallet.Requests("pay_invoice"); requests != 1 || wallet.Spent() != shop.ForecastPrice {
			t.Errorf("%d requests took %d msat", requests, wallet.Spent())
		}
		shown, _ := credential.Load().(string)
		if macaroon, _, _ := strings.Cut(strings.TrimPrefix(shown, "L402 "), ":"); strings.Contains(bought.JSON, macaroon) {
			t.Errorf("the agent can read the credential %q in %s", shown, bought)
		}
	})
}

func TestL402CredentialStaysWithItsOrigin(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		elsewhere := newBystander(t)
		in, wallet, agent := newShopper(t, target, e2e.AllowHost(elsewhere.Listener.Addr().String()))
		in.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Header.Get("Authorization") != "" {
				http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
				return
			}
			next.ServeHTTP(w, r)
		})

		got := fetch(agent, in.Shop.ForecastURL(), 100)
		if wallet.Spent() != shop.ForecastPrice || elsewhere.requests.Load() != 1 || elsewhere.credentials.Load() != 0 {
			t.Errorf("another origin got %d requests, %d with the credential: %s", elsewhere.requests.Load(), elsewhere.credentials.Load(), got)
		}
	})
}

func TestL402NeverConnectsToAPrivateAddress(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		private := newBystander(t)
		in, _, agent := newShopper(t, target)
		secure := strings.Replace(private.URL, "http:", "https:", 1)
		in.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.Redirect(w, r, secure, http.StatusFound)
		})

		for _, url := range []string{private.URL, secure, strings.Replace(secure, "127.0.0.1", "localhost", 1), in.Shop.ForecastURL()} {
			if got := fetch(agent, url, 100); got.Error.Code != "INVALID_ARGUMENT" || !strings.Contains(got.Error.Message, "--allow-host") {
				t.Errorf("%s: %s", url, got)
			}
		}
		if connections := private.connections.Load(); connections != 0 {
			t.Errorf("the private address got %d connections", connections)
		}
	})
}
