package e2e

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/satchel-mcp/satchel/local/sandbox/shop"
)

// Shop is a lightning address and an L402 API on a host of their own.
type Shop struct {
	*shop.Shop
	intercept atomic.Pointer[Interceptor]
}

// Interceptor answers a request itself, or passes it on to next.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Intercept puts a function in front of the shop.
func (s *Shop) Intercept(interceptor Interceptor) { s.intercept.Store(&interceptor) }

func (in *Instance) openShop() (host string) {
	in.Shop = &Shop{Shop: &shop.Shop{Network: in.World.Network}}
	storefront := in.Shop.Handler()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := in.Shop.intercept.Load(); intercept != nil {
			(*intercept)(w, r, storefront)
		} else {
			storefront.ServeHTTP(w, r)
		}
	}))
	host = server.Listener.Addr().String()
	in.Shop.Origin = "http://" + host
	server.Start()
	in.t.Cleanup(server.Close)
	return host
}
