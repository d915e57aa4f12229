package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/btcec/v2"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/transport/web"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestPaymentsAreFilteredTotalledAndExported(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	// Start at 01:00 UTC, so that the day cannot change while the test runs.
	in.Advance(time.Until(time.Now().Truncate(24 * time.Hour).Add(25 * time.Hour)))
	owner := in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	wallet.SetFaults(simnet.Faults{Fee: 1500})
	early, late := connect(t, in, owner, "Early", hostedCallback, e2e.Consent{}), connect(t, in, owner, "Late", hostedCallback, e2e.Consent{})
	firstDay, earlyID := in.Now().UTC().Format(time.DateOnly), early.caller().ConnectionID
	for range 22 {
		early.pay("SUCCEEDED", in.World.Invoice(100).Text)
	}
	submit(t, owner, "/wallet/apps/"+earlyID+"/revoke")
	in.Advance(24 * time.Hour)
	secondDay := in.Now().UTC().Format(time.DateOnly)
	late.refresh()
	late.pay("SUCCEEDED", in.World.Invoice(7).Text)
	wallet.SetFaults(simnet.Faults{ErrorCode: "INSUFFICIENT_BALANCE"})
	late.pay("FAILED", in.World.Invoice(9).Text)

	for query, want := range map[string]struct {
		payments int
		total    string
	}{
		"":                  {24, "2,241.5 sats 23 payments, with 34.5 sats in fees"},
		"app=" + earlyID:    {22, "2,233 sats 22 payments, with 33 sats in fees"},
		"until=" + firstDay: {22, "2,233 sats"},
		"from=" + secondDay: {2, "8.5 sats 1 payment, with 1.5 sats in fees"},
		"status=FAILED":     {1, "9 sats by Late"},
		"from=1900-01-01":   {24, "2,241.5 sats"},
		"from=9999-12-31":   {0, "0 sats"},
	} {
		listed := 0
		for path := "/wallet/payments?" + query; path != ""; {
			page := getPage(t, owner, path, want.total)
			listed += page.Find(".list a.item").Length()
			path = page.Find("[rel=next]").AttrOr("href", "")
		}
		exported := strings.Count(getPage(t, owner, "/wallet/payments.csv?"+query).Body, "\r\n") - 1
		if listed != want.payments || exported != want.payments {
			t.Errorf("%q lists %d and exports %d, want %d", query, listed, exported, want.payments)
		}
	}
	for _, query := range []string{"from=yesterday", "status=LOST", "cursor=garbled", "from=" + secondDay + "&until=" + firstDay} {
		expect(t, owner.Do(http.MethodGet, "/wallet/payments.csv?"+query, nil), http.StatusBadRequest)
	}
}

func TestALongExportComesInPartsThatLeaveNothingOut(t *testing.T) {
	web.LimitExports(t, 1)
	in := e2e.Start(t, e2e.InProcess("memory", func(testing.TB) store.Store { return storetest.NewMemory() }))
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	agent := connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{})
	var paymentIDs []string
	for range store.MaxPageSize + 1 {
		paymentIDs = append(paymentIDs, agent.pay("SUCCEEDED", in.World.Invoice(1).Text).PaymentID)
	}

	offer := getPage(t, owner, "/wallet/payments.csv", "do not fit in one file")
	both := getPage(t, owner, offer.Find("a.primary").AttrOr("href", "")).Body + getPage(t, owner, offer.Find("[rel=next]").AttrOr("href", "")).Body
	for _, id := range paymentIDs {
		if times := strings.Count(both, id); times != 1 {
			t.Errorf("%s is exported %d times", id, times)
		}
	}
}

func TestApprovalWarnsOfASteepRouteHint(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	agent := connect(t, in, owner, "Chat", hostedCallback, e2e.Consent{ApproveAboveSats: new(int64(0))})
	plain := in.World.Invoice(100).Text
	if page := getPage(t, owner, agent.pay("AWAITING_APPROVAL", plain).ApprovalURL, "10 sats held for routing fees"); strings.Contains(page.Text(), "unusually high") {
		t.Errorf("an ordinary invoice gets a warning: %s", page)
	}

	invoice, err := bolt11.Decode(in.World.Invoice(100).Text)
	check(t, err)
	invoice.RouteHints = []bolt11.RouteHint{{{Node: invoice.Payee, FeeBaseMsat: 900_000}}}
	key, err := btcec.NewPrivateKey()
	check(t, err)
	steep, err := bolt11.Encode(*invoice, key)
	check(t, err)
	getPage(t, owner, agent.pay("AWAITING_APPROVAL", steep).ApprovalURL, "unusually high routing fee: 900 sats")
}
