//go:build unix

package main

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/e2e"
	"github.com/satchel-mcp/satchel/local/e2e/script"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// interview collects the questions that read back what a history has stored.
type interview struct{ questions []question }

func (i *interview) ask(credential []string, route string, body any) {
	q := question{Headers: credential}
	q.Method, q.Path, _ = strings.Cut(route, " ")
	if body != nil {
		text, _ := json.Marshal(body)
		q.Body = string(text)
	}
	i.questions = append(i.questions, q)
}

func cookieOf(owner *e2e.Owner) []string {
	owner.SignIn()
	endpoint, _ := url.Parse(owner.Script.Endpoint)
	return []string{"Cookie", owner.Script.Client.Jar.Cookies(endpoint)[0].String()}
}

func tokenOf(agent *e2e.Agent) []string { return []string{"Authorization", "Bearer " + agent.Token} }

// liveALittle leaves every kind of lasting record in an instance, but for passkeys,
// which its IP address cannot have. Add a new kind here, with a question that reads it.
func liveALittle(t *testing.T, in *e2e.Instance, admin *e2e.Owner) []question {
	var i interview
	wallet, removed := admin.NewWallet(simnet.Standard), admin.NewWallet(simnet.LNbits)
	admin.Call(http.MethodDelete, "/api/remote-wallets/"+removed.ID, nil, nil)
	admin.Call(http.MethodPatch, "/api/remote-wallets/"+wallet.ID+"/rules", e2e.Args{"maxPaymentSats": 5000}, nil)
	admin.Call(http.MethodPut, "/api/account/daily-limit", e2e.Args{"dailyLimitSats": 20_000}, nil)
	admin.Call(http.MethodPatch, "/api/settings", e2e.Args{"notice": "Ünïcode notice"}, nil)
	admin.Call(http.MethodPost, "/api/admin/invitations", e2e.Args{"note": "A friend"}, nil)
	admin.Call(http.MethodPost, "/api/account/email", e2e.Args{"email": "owner@example.com"}, nil)
	admin.Call(http.MethodPost, "/api/account/email/confirm", e2e.Args{"code": script.Code(in.Outbox.Messages()[0].Text)}, nil)
	for _, username := range []string{"tips", "gone"} {
		admin.Call(http.MethodPost, "/api/lightning-addresses", e2e.Args{"username": username}, nil)
	}
	admin.Call(http.MethodDelete, "/api/lightning-addresses/gone", nil, nil)
	var received struct{ Verify string }
	check(t, in.Do(http.MethodGet, "/api/lud16/tips/cb?amount=21000&comment=Thanks", nil).Decode(&received))

	agent, revoked := admin.Connect(e2e.Consent{ApproveAboveSats: new(int64(1000)), UseRole: true}), admin.Connect(e2e.Consent{})
	revoked.Want("SUCCEEDED", revoked.Pay(in.World.Invoice(5).Text))
	var connected struct{ Grants []struct{ ClientID string } }
	admin.Call(http.MethodGet, "/api/oauth/grants", nil, &connected)
	admin.Revoke(revoked)
	again := func(route, tool, outcome string, args e2e.Args) {
		if result := agent.Call(tool, args); outcome != "" {
			agent.Want(outcome, result)
		}
		i.ask(tokenOf(agent), route, args)
	}
	pay := func(sats int64, outcome string, faults simnet.Faults) {
		wallet.SetFaults(faults)
		again("POST /api/payments", "wallet_pay_invoice", outcome, e2e.Args{"bolt11": in.World.Invoice(sats).Text})
	}
	pay(21, "SUCCEEDED", simnet.Faults{Fee: 1500})
	again("POST /api/payments/send", "wallet_send", "SUCCEEDED", e2e.Args{"to": in.Shop.Address(), "amountSats": 30, "idempotencyKey": "once", "yes": true})
	again("POST /api/payments/l402", "l402_fetch", "", e2e.Args{"url": in.Shop.ForecastURL(), "maxSats": 100})
	pay(22, "FAILED", simnet.Faults{Outcome: simnet.NoRoute})
	pay(23, "UNKNOWN", simnet.Faults{ErrorCode: "INTERNAL"})
	pay(2000, "AWAITING_APPROVAL", simnet.Faults{})

	other := in.Owner()
	cookie := cookieOf(admin)
	for _, path := range []string{
		"/api/account", "/api/remote-wallets", "/api/removed-wallets", "/api/oauth/grants", "/api/settings",
		"/api/account/payments", "/api/account/payments?status=FAILED", "/api/account/activity?limit=100", "/api/admin/activity?limit=100", "/api/admin/users",
		"/api/admin/invitations", "/api/lightning-addresses", "/api/lightning-addresses/tips/invoices", "/api/usernames/gone",
		"/wallet", "/wallet/payments", "/wallet/apps", "/wallet/apps/" + revoked.ConnectionID, "/wallet/account",
	} {
		i.ask(cookie, "GET "+path, nil)
	}
	i.ask(nil, "GET "+strings.TrimPrefix(received.Verify, in.URL), nil)
	i.ask(tokenOf(agent), "GET /api/payments", nil)
	i.ask(tokenOf(agent), "GET /api/wallet/policies", nil)
	i.ask(tokenOf(revoked), "GET /api/account", nil)
	for _, owner := range []*e2e.Owner{admin, other} {
		i.ask([]string{"Authorization", owner.Script.NIP98(http.MethodPost, "/api/sign-in")}, "POST /api/sign-in", nil)
	}
	for n, newestFirst := range []*e2e.Agent{revoked, agent} {
		i.ask(nil, "POST /api/oauth/token", e2e.Args{"grant_type": "refresh_token", "refresh_token": newestFirst.RefreshToken, "client_id": connected.Grants[n].ClientID})
	}
	return i.questions
}
