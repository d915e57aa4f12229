//go:build integration && unix

package e2e_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/nbd-wtf/go-nostr"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/emulator"
)

// Seven slow payments and their listeners want fourteen invocations. The listeners
// then leave three, which must be enough for a browser's first visit.
func TestANewAccountsLambdaConcurrencyServesSlowPaymentsAndAFirstVisit(t *testing.T) {
	t.Parallel()
	const concurrency, payments, workers = 10, 12, 2
	in := e2e.Start(t, e2e.Lambda, func(c *app.Config) { c.PaymentWait, c.ReconcileEvery = 4*time.Second, time.Hour })
	server, owner := in.Servers()[0].(*emulator.Server), in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	agent := owner.Connect(e2e.Consent{DailyLimitSats: 1000})
	wallet.SetPermissions(simnet.Permissions{Methods: []string{"get_balance", "pay_invoice"}})
	// The relay holds the replies back, so that load cannot let one come early.
	held := make(chan *nostr.Event, payments)
	in.World.Relay.SetFaults(relay.Faults{DropReplies: true, Only: func(event *nostr.Event) bool {
		late := event.Kind == nwc.KindReply && wallet.IsPayment(event)
		if late {
			held <- event
		}
		return late
	}})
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
	e2e.Eventually(t, "two invocations listen for them all", func() bool { return server.Running() == workers })

	var assets []string
	for _, element := range in.Do(http.MethodGet, "/sign-in", nil).Find("link[href], [src]").EachIter() {
		assets = append(assets, element.AttrOr("href", element.AttrOr("src", "")))
	}
	if assets = slices.Compact(slices.Sorted(slices.Values(assets))); len(assets) == 0 || len(assets) > concurrency-workers {
		t.Fatalf("the sign-in page fetches %v", assets)
	}
	for i, response := range e2e.Together(len(assets), func(i int) *e2e.Response { return in.Do(http.MethodGet, assets[i], nil) }) {
		if response.Status != http.StatusOK {
			t.Errorf("%s: %s", assets[i], response)
		}
	}

	if response := owner.Do(http.MethodPost, "/wallet/pause", url.Values{}); response.Status >= http.StatusBadRequest {
		t.Errorf("Pause gave %s", response)
	}
	server.LimitConcurrency(workers)
	if response := in.Do(http.MethodGet, "/sign-in", nil); response.Status != http.StatusServiceUnavailable {
		t.Errorf("with every invocation taken, the gateway answered %d", response.Status)
	}
	server.LimitConcurrency(concurrency)

	in.World.Relay.SetFaults(relay.Faults{})
	for range payments {
		in.World.Relay.Publish(<-held)
	}
	// The wallet shows no records, so only its late replies can settle these.
	e2e.Eventually(t, "the late replies are recorded, and the workers end", func() bool { return server.Running() == 0 })
	for _, result := range unresolved {
		agent.Want("SUCCEEDED", agent.Must("wallet_payment_status", e2e.Args{"paymentId": result.PaymentID}))
		if requests := wallet.Truth(result.PaymentHash).Requests; requests != 1 {
			t.Errorf("the wallet got %d requests for %s", requests, result.PaymentID)
		}
	}
}
