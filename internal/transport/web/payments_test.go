package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/local/e2e"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

func TestPaymentsAreFilteredTotalledAndExported(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	// From one in the morning, no run of this test meets a midnight.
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
		"":                  {24, "2,242 sats 23 payments, with 35 sats in fees"},
		"app=" + earlyID:    {22, "2,233 sats 22 payments, with 33 sats in fees"},
		"until=" + firstDay: {22, "2,233 sats"},
		"from=" + secondDay: {2, "9 sats 1 payment, with 2 sats in fees"},
		"status=FAILED":     {1, ""},
		"from=1900-01-01":   {24, "2,242 sats"},
		"from=9999-12-31":   {0, "0 sats"},
	} {
		listed := 0
		for path := "/wallet/payments?" + query; path != ""; {
			page := view(t, owner, path, want.total)
			listed += page.Find(".list a.item").Length()
			path = page.Find("[rel=next]").AttrOr("href", "")
		}
		exported := strings.Count(view(t, owner, "/wallet/payments.csv?"+query).Body, "\r\n") - 1
		if listed != want.payments || exported != want.payments {
			t.Errorf("%q lists %d and exports %d, want %d", query, listed, exported, want.payments)
		}
	}
	for _, query := range []string{"from=yesterday", "status=LOST", "cursor=garbled", "from=" + secondDay + "&until=" + firstDay} {
		expect(t, owner.Do(http.MethodGet, "/wallet/payments?"+query, nil), http.StatusBadRequest)
	}
}
