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

func TestSilentConnectionsGiveWayToOneWithARequest(t *testing.T) {
	t.Parallel()
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, len(r.Header)) }))
	bounded := newBoundedListener(web.Listener, 2)
	web.Listener, web.Config.ConnState = bounded, bounded.track
	web.Start()
	defer web.Close()
	for range 2 {
		silent, err := new(net.Dialer).DialContext(t.Context(), "tcp", bounded.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer silent.Close()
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
