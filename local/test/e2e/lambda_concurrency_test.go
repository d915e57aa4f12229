//go:build integration && unix

package e2e_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/emulator"
)

// Seven slow payments and their listeners want fourteen invocations. The listeners
// then leave three, which must be enough for a browser's first visit.
func TestANewAccountsLambdaConcurrencyServesSlowPaymentsAndAFirstVisit(t *testing.T) {
	t.Parallel()
	const concurrency, payments = 10, 7
	in := e2e.Start(t, e2e.Lambda, func(c *app.Config) { c.PaymentWait, c.ReconcileEvery = 4*time.Second, time.Hour })
	server, owner := in.Servers()[0].(*emulator.Server), in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	agent := owner.Connect(e2e.Consent{DailyLimitSats: 1000})
	wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid})
	server.LimitConcurrency(concurrency)

	unresolved := e2e.Together(payments, func(int) e2e.Result {
		invoice := e2e.Args{"bolt11": in.World.Invoice(21).Text}
		for t.Context().Err() == nil {
			if response, result := agent.Post("wallet_pay_invoice", invoice); response.Status != http.StatusServiceUnavailable {
				return result
			}
			time.Sleep(100 * time.Millisecond)
		}
		return e2e.Result{}
	})
	for _, result := range unresolved {
		agent.Want("UNKNOWN", result)
	}
	e2e.Eventually(t, "every payment has a listener", func() bool { return server.Running() == payments })

	var assets []string
	for _, element := range in.Do(http.MethodGet, "/sign-in", nil).Find("link[href], [src]").EachIter() {
		assets = append(assets, element.AttrOr("href", element.AttrOr("src", "")))
	}
	if assets = slices.Compact(slices.Sorted(slices.Values(assets))); len(assets) == 0 || len(assets) > concurrency-payments {
		t.Fatalf("the sign-in page fetches %v", assets)
	}
	for i, response := range e2e.Together(len(assets), func(i int) *e2e.Response { return in.Do(http.MethodGet, assets[i], nil) }) {
		if response.Status != http.StatusOK {
			t.Errorf("%s: %s", assets[i], response)
		}
	}

	for _, result := range unresolved {
		wallet.Resolve(result.PaymentHash)
		agent.Want("SUCCEEDED", agent.Must("wallet_payment_status", e2e.Args{"paymentId": result.PaymentID}))
		if requests := wallet.Truth(result.PaymentHash).Requests; requests != 1 {
			t.Errorf("the wallet got %d requests for %s", requests, result.PaymentID)
		}
	}

	server.LimitConcurrency(payments)
	if response := in.Do(http.MethodGet, "/sign-in", nil); response.Status != http.StatusServiceUnavailable {
		t.Errorf("with every invocation taken, the gateway answered %d", response.Status)
	}
}
