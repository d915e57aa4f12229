package server

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestStalledConnectionsGiveWayToOneWithARequest(t *testing.T) {
	t.Parallel()
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	bounded := newBoundedListener(web.Listener, 1)
	web.Listener = bounded
	bounded.attach(web.Config)
	web.Start()
	defer web.Close()
	// Each of these has to give way to the next.
	for _, start := range []string{"", "GET / HT", "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{"} {
		silent, err := new(net.Dialer).DialContext(t.Context(), "tcp", bounded.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer silent.Close()
		_, _ = fmt.Fprint(silent, start)
	}

	// There are more of these than places for large headers, so each must give its place back.
	client := web.Client()
	client.Timeout = time.Minute
	for range 10 {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, web.URL, nil)
		request.Header.Set("Cookie", strings.Repeat("x", 2*smallHeaderBytes))
		response, err := client.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.Copy(io.Discard, response.Body)
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Fatal(response.Status)
		}
	}
}
