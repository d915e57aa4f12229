package e2e_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"testing"

	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// A connection that broke after a 502 would at times take the next request with it.
func TestTheProxyKeepsAConnectionThatItHasNoServerFor(t *testing.T) {
	t.Parallel()
	callers := make(chan string, 20)
	front := httptest.NewServer(e2e.Proxy(&httputil.ReverseProxy{
		Rewrite:  func(r *httputil.ProxyRequest) { callers <- r.In.RemoteAddr },
		ErrorLog: log.New(io.Discard, "", 0),
	}))
	defer front.Close()
	browser := script.Browser{Endpoint: front.URL, Client: &http.Client{Transport: &http.Transport{MaxConnsPerHost: 1}}}
	connections := map[string]bool{}
	for range cap(callers) {
		if got, err := browser.Do(t.Context(), http.MethodPost, "/", "a body"); err != nil || got.Status != http.StatusBadGateway {
			t.Fatalf("got %v, %v", got, err)
		}
		connections[<-callers] = true
	}
	if len(connections) > cap(callers)/2 { // A loaded client gives up on the odd one by itself.
		t.Errorf("%d requests took %d connections", cap(callers), len(connections))
	}
}
