//go:build integration && unix

package e2e_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

func TestEveryEventIsReplayed(t *testing.T) {
	t.Parallel()
	d := deployWithRig(t, 1000, func(c *app.Config) { c.ReconcileEvery = time.Hour })
	d.agent.Must("create_lightning_address", e2e.Args{"username": "sample"})
	earlier, invoice := d.agent.Want("SUCCEEDED", d.agent.Pay(d.rig.Mint(testenv.Order{AmountSats: 1}).Bolt11)), d.rig.Mint(testenv.Order{AmountSats: 21})

	var me struct{ ID string }
	var list struct{ Grants []struct{ ClientID string } }
	d.owner.Call(http.MethodGet, "/api/oauth/grants", nil, &list)
	if err := d.agent.Must("get_my_account", nil).Decode(&me); err != nil {
		t.Fatal(err)
	}
	signedIn := d.Do(http.MethodPost, "/api/sign-in", nil, "Authorization", d.owner.Script.NIP98(http.MethodPost, "/api/sign-in"))
	cookie, _, _ := strings.Cut(signedIn.Header.Get("Set-Cookie"), ";")
	fill := strings.NewReplacer(
		"${ACCESS_TOKEN}", d.agent.Token, "${REFRESH_TOKEN}", d.agent.RefreshToken, "${CLIENT_ID}", list.Grants[0].ClientID,
		"${REDIRECT_URI}", url.QueryEscape("https://agent.invalid/callback"), "${COOKIE}", cookie,
		"${NIP98_HEADER}", d.owner.Script.NIP98(http.MethodPost, "/api/sign-in"),
		"${INVOICE}", invoice.Bolt11, "${ACCOUNT_ID}", me.ID, "${PAYMENT_ID}", earlier.PaymentID,
	)

	type answer struct {
		status int // zero for an event that is not HTTP
		has    string
	}
	wanted := map[string]answer{
		"api/health":              {200, ""},
		"api/lightning-address":   {200, `"callback":"` + d.URL + `/api/lud16/sample/cb"`},
		"api/list-connections":    {200, d.agent.ConnectionID},
		"mcp/balance":             {200, `"balanceSats":99999999`},
		"mcp/challenge":           {401, `resource_metadata="` + d.URL + `/.well-known/oauth-protected-resource/api/mcp"`},
		"mcp/initialize":          {200, `"protocolVersion":"2025-11-25"`},
		"mcp/instance-info":       {200, `"mcpUrl":"` + d.URL + `/api/mcp"`},
		"mcp/list-tools":          {200, `"wallet_pay_invoice"`},
		"mcp/pay-invoice":         {200, invoice.Preimage},
		"oauth/form-body":         {400, `"unsupported_grant_type"`},
		"oauth/refresh":           {200, `"access_token"`},
		"oauth/register":          {201, `"client_id"`},
		"oauth/resource-metadata": {200, `"resource":"` + d.URL + `/api/mcp"`},
		"oauth/server-metadata":   {200, `"issuer":"` + d.URL + `"`},
		"reconcile/listen":        {0, "null"},
		"reconcile/schedule":      {0, `"Checked":0`},
		"web/consent":             {200, d.agent.Name},
		"web/sign-in":             {200, "HttpOnly"},
		"web/wallet":              {200, "Rig"},
	}
	folder := testenv.Project(t, "events")
	files, _ := filepath.Glob(filepath.Join(folder, "*", "*"))
	if loose, _ := filepath.Glob(filepath.Join(folder, "*.json")); len(files)+len(loose) != len(wanted) {
		t.Errorf("events/ has %d files, and %d answers are known", len(files)+len(loose), len(wanted))
	}
	for _, file := range files {
		function := filepath.Base(filepath.Dir(file))
		name := function + "/" + strings.TrimSuffix(filepath.Base(file), ".json")
		event, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var request events.APIGatewayV2HTTPRequest
		if err := json.Unmarshal(event, &request); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if key, routed := d.server.Stack.Route(request.RawPath); request.RawPath != "" && (key != request.RouteKey || routed.Name != function) {
			t.Errorf("%s: the gateway would send it by %s to %s", name, key, routed.Name)
		}

		raw, err := d.server.Invoke(function, []byte(fill.Replace(string(event))))
		var response events.APIGatewayV2HTTPResponse
		got := string(raw)
		if json.Unmarshal(raw, &response) == nil && response.StatusCode != 0 {
			got = strings.Join(append(response.Cookies, response.Headers["Www-Authenticate"], response.Body), "\n")
		}
		if want, known := wanted[name]; err != nil || !known || response.StatusCode != want.status || !strings.Contains(got, want.has) {
			t.Errorf("%s: want %+v, got %d %.600s (%v)", name, want, response.StatusCode, got, err)
		}
	}
}
