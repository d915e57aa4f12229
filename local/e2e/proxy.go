package e2e

import (
	"net/http"
	"net/http/httputil"
)

// Proxy serves a reverse proxy so that it loses no request or answer by chance.
func Proxy(proxy *httputil.ReverseProxy) http.Handler {
	// A kept connection would hold up a server's shutdown, or lead to a dead one.
	proxy.Transport = &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a quick answer closes the request's body under the proxy, which then drops the answer.
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 has no need of it.
		proxy.ServeHTTP(w, r)
	})
}
