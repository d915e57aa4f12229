//go:build integration

package e2e_test

import (
	"testing"

	"github.com/satchel-mcp/satchel/local/sandbox/shop"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestAPaidRequestOutlivesItsCall(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		if target.InProcess {
			t.Skip("the binary and the Lambdas have the two ways to hand off")
		}
		in, wallet, agent := newShopper(t, target)
		if first := fetch(agent, in.Shop.ReportURL(), 100); !purchaseIn(t, first).Pending || first.Payment.Status != "SUCCEEDED" {
			t.Fatalf("got %s", first)
		}
		// A request made anew would take longer than this call has.
		if second := fetch(agent, in.Shop.ReportURL(), 100); second.Body != shop.Report || wallet.Spent() != shop.ReportPrice {
			t.Errorf("got %s, for %d msat", second, wallet.Spent())
		}
	})
}
