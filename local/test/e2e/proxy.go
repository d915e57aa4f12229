package e2e

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httputil"
)

// Proxy serves a reverse proxy so that it loses no request or answer by chance.
func Proxy(proxy *httputil.ReverseProxy) http.Handler {
	// A kept connection would hold up a server's shutdown, or lead to a dead one.
	proxy.Transport = &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Left to the proxy, the body may still be in use when the server is done with it.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The caller has gone.
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		proxy.ServeHTTP(w, r)
	})
}
