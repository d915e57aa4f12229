package e2e_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// A gateway rewrites headers, cookies, queries and form bodies, so the pages are
// walked wherever they can run.
func TestEveryLinkedPageAndAssetLoads(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target)
		owner := in.Owner()
		owner.NewWallet(simnet.Standard)
		agent := owner.Connect(e2e.Consent{})
		paid := agent.Want("SUCCEEDED", agent.Pay(in.World.Invoice(21).Text))
		owner.Do(http.MethodPost, "/wallet/addresses", url.Values{"username": {"tips"}})

		loaded := map[string]bool{}
		for queue := []string{"/wallet"}; len(queue) > 0; queue = queue[1:] {
			if loaded[queue[0]] {
				continue
			}
			loaded[queue[0]] = true
			page := owner.Do(http.MethodGet, queue[0], nil)
			if page.Status != http.StatusOK || page.Body == "" {
				t.Errorf("%s: %s", queue[0], page)
			}
			for _, link := range page.Find(`[href^="/"], [src^="/"]`).EachIter() {
				queue = append(queue, link.AttrOr("href", link.AttrOr("src", "")))
			}
		}
		for _, path := range []string{"/wallet/payments/" + paid.PaymentID, "/wallet/payments.csv?", "/wallet/addresses/tips", "/wallet/activity"} {
			if !loaded[path] {
				t.Errorf("no link led to %s", path)
			}
		}
	})
}
