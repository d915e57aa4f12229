package web_test

import (
	"encoding/csv"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestListsTellAppsApartAndShowAReconnectedOneAsOne(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	pay := func(c *client, sats int64) string {
		c.pay("SUCCEEDED", in.World.Invoice(sats).Text)
		return c.caller().ConnectionID
	}
	first := pay(connect(t, in, owner, "Claude", hostedCallback, e2e.Consent{}), 100)
	namesake := pay(connect(t, in, owner, "Claude", "https://other.example/callback", e2e.Consent{}), 7)
	again := pay(connect(t, in, owner, "Claude", hostedCallback, e2e.Consent{Replace: []string{first}}), 20)

	getPage(t, owner, "/wallet/apps", "Claude (2)")
	getPage(t, owner, "/wallet/payments", "120 sats by Claude", "7 sats by Claude (2)", "· Claude (2) 7 sats")
	owner.Call(http.MethodPatch, "/api/oauth/grants/"+again, e2e.Args{"name": "=Work"}, nil)
	for _, id := range []string{first, again} {
		shown := getPage(t, owner, "/wallet/payments?app="+id, "120 sats by =Work", "· =Work 100 sats", "· =Work 20 sats")
		if strings.Count(shown.Body, `<option value="conn_`) != 2 || !strings.Contains(shown.Body, again+`" selected`) || strings.Count(shown.Body, "<rect") != 1 {
			t.Errorf("the filter or the chart splits the app: %s", shown.Body)
		}
	}

	rows, err := csv.NewReader(strings.NewReader(getPage(t, owner, "/wallet/payments.csv").Body)).ReadAll()
	check(t, err)
	for i, want := range [][]string{{"'=Work", first, again}, {"Claude", namesake, namesake}, {"'=Work", first, first}} {
		for j, column := range []string{"app", "app_id", "connection_id"} {
			if got := rows[i+1][slices.Index(rows[0], column)]; got != want[j] {
				t.Errorf("row %d has the %s %q, want %q", i+1, column, got, want[j])
			}
		}
	}
	getPage(t, owner, "/wallet/activity", "name from “Claude” to “=Work”.")

	submit(t, owner, "/wallet/apps/"+namesake+"/revoke")
	if listed := getPage(t, owner, "/wallet/apps", "Ended apps", "other.example"); strings.Contains(listed.Body, first) {
		t.Error("a replaced connection is listed as an ended app")
	}
}

func TestManageRefusesAnOutdatedFormAndRemembersTheLimit(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	path := "/wallet/apps/" + owner.CreateKey(e2e.Args{"name": "Job", "scopes": []string{"spend"}, "dailyLimitSats": 5000, "approveAboveSats": 0}).ConnectionID
	getPage(t, owner, "/wallet/apps", "an agent key", "Wallets"+simnet.Standard.Name, "Asks you above0 sats")
	revision := regexp.MustCompile(`name="revision" value="(\w+)"`).FindStringSubmatch(getPage(t, owner, path).Body)[1]

	for range 2 { // The second is a double tap.
		submit(t, owner, path, "revision", revision, "name", "Job", "scope", "read", "wallet", "all")
	}
	outdated := fields("revision", revision, "name", "Renamed", "scope", "spend", "wallet", "all", "daily_limit_sats", "5000")
	expect(t, owner.Do(http.MethodPost, path, outdated), http.StatusConflict, "nothing was saved")
	if form := getPage(t, owner, path).Body; !strings.Contains(form, `name="daily_limit_sats" value="5,000"`) || strings.Contains(form, `value="spend" checked`) {
		t.Errorf("the form is %s", form)
	}
}
