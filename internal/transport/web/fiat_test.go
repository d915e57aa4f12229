package web_test

import (
	"net/http"
	"testing"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/pricetest"
)

func TestNoPageAsksAPriceSource(t *testing.T) {
	t.Parallel()
	market := pricetest.New(pricetest.Down)
	owner := e2e.Start(t, e2e.Bolt, market.Serve(t)).Owner()
	owner.NewWallet(simnet.Standard)
	submit(t, owner, "/wallet/account/currency", "currency", "usd")
	for _, path := range []string{"/wallet", "/wallet/apps", "/wallet/payments", "/wallet/account"} {
		getPage(t, owner, path)
	}
	if market.Requests() != 0 {
		t.Errorf("the pages made %d requests", market.Requests())
	}
	expect(t, owner.Do(http.MethodGet, "/wallet/price", nil), http.StatusServiceUnavailable, "sats alone")
}
