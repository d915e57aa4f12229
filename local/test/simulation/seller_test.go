package simulation_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// sellerKinds are also the first labels of the sellers' host names. Only a
// lasting seller's token works twice, and a redirecting one leads to two of those.
var sellerKinds = []string{"single-use", "lasting", "refusing", "slow", "redirecting"}

// sellers answer every request that leaves an instance. A URL's "item" is one
// account's order, and what is sold is the hash of the invoice that paid for it.
type sellers struct {
	world *world

	mu     sync.Mutex
	byHash map[string]*sale
}

// sale is a challenge, and what became of it.
type sale struct {
	host, item string
	// served counts the paid requests that the seller took.
	served int
}

func (s *sellers) RoundTrip(r *http.Request) (*http.Response, error) {
	d := s.world.dice("seller", r.URL.String())
	time.Sleep(d.between(time.Millisecond, 200*time.Millisecond))
	w := httptest.NewRecorder()
	switch kind, _, _ := strings.Cut(r.URL.Host, "."); {
	case kind == "redirecting":
		http.Redirect(w, r, "https://lasting."+pick(d, "east", "west")+".test"+r.URL.RequestURI(), http.StatusFound)
	case s.serve(w, r, kind):
		if kind == "slow" {
			time.Sleep(d.between(20*time.Second, 170*time.Second))
		}
		if s.world.fault(d, 10, "seller breaks off") {
			return nil, errUnreachable
		}
	default:
		order := simnet.Order{Amount: msat.Amount(1+len(r.URL.Host)) * msat.Sat, Payee: r.URL.Host}
		invoice := s.world.issue(d, order, "", "")
		s.mu.Lock()
		s.byHash[invoice.PaymentHash] = &sale{host: r.URL.Host, item: r.URL.Query().Get("item")}
		s.mu.Unlock()
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon="token-%s", invoice=%q`, invoice.PaymentHash, invoice.Text))
		w.WriteHeader(http.StatusPaymentRequired)
	}
	response := w.Result()
	response.Request = r
	return response, r.Context().Err()
}

// serve answers a good credential, and reports whether there was one.
func (s *sellers) serve(w http.ResponseWriter, r *http.Request, kind string) bool {
	hash, preimage, _ := strings.Cut(strings.TrimPrefix(r.Header.Get("Authorization"), "L402 token-"), ":")
	s.mu.Lock()
	defer s.mu.Unlock()
	sold := s.byHash[hash]
	switch {
	case sold == nil:
		return false
	case sold.host != r.URL.Host || !bolt11.ProvesPayment(preimage, hash):
		s.world.t.Errorf("seed %d: %s got a wrong credential, sold by %s", s.world.seed, r.URL.Host, sold.host)
		return false
	case kind == "refusing", kind != "lasting" && sold.served > 0:
		return false
	}
	sold.served++
	fmt.Fprint(w, hash)
	return true
}
