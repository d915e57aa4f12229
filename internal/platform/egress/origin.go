package egress

import (
	"context"
	"net"
	"net/http"
	"net/url"
)

// Origin is the same for every spelling of a URL's scheme, host and port.
func Origin(u *url.URL) string {
	to := destination(u)
	return u.Scheme + "://" + net.JoinHostPort(to.host, to.port)
}

type keptAtOriginKey struct{}

// KeepAtOrigin makes a request with the returned context lose those headers
// when a redirect leaves its origin.
func KeepAtOrigin(ctx context.Context, header http.Header) context.Context {
	return context.WithValue(ctx, keptAtOriginKey{}, header)
}

func dropOriginHeaders(request *http.Request) {
	request.Header.Del("Authorization")
	request.Header.Del("Cookie")
	kept, _ := request.Context().Value(keptAtOriginKey{}).(http.Header)
	for name := range kept {
		request.Header.Del(name)
	}
}
