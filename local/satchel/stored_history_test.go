//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/relay"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
)

// questionList collects the questions that read back what a history has stored.
type questionList struct{ questions []question }

func (i *questionList) ask(credential []string, route string, body any) *question {
	q := question{Headers: credential}
	q.Method, q.Path, _ = strings.Cut(route, " ")
	if body != nil {
		text, _ := json.Marshal(body)
		q.Body = string(text)
	}
	i.questions = append(i.questions, q)
	return &i.questions[len(i.questions)-1]
}

func cookieOf(owner *e2e.Owner) []string {
	owner.SignIn()
	endpoint, _ := url.Parse(owner.Script.Endpoint)
	return []string{"Cookie", owner.Script.Client.Jar.Cookies(endpoint)[0].String()}
}

func tokenOf(agent *e2e.Agent) []string { return []string{"Authorization", "Bearer " + agent.Token} }

// populateLive leaves every kind of record in a live instance. Add a new kind to
// one of its parts, with a question whose answer depends on it.
func populateLive(t *testing.T, in *e2e.Instance, adminKey *nostrkey.Secret) []question {
	check(t, endEverything(t.Context(), in.Local().App.Store)) // As after a restore, tokens then name an epoch.
	h := &history{t: t, in: in, admin: in.OwnerWith(adminKey)}
	h.furnish()
	h.spend()
	h.makeKey()
	askOfChannels := h.addChannels()
	h.startUnfinishedFlows()
	h.useFiat()
	h.signIn()

	// The answers that list things come first, since other questions add to the lists.
	var lists questionList
	cookie := cookieOf(h.admin)
	for _, path := range []string{
		"/api/account", "/api/remote-wallets", "/api/removed-wallets", "/api/oauth/grants", "/api/settings",
		"/api/account/payments", "/api/account/payments?status=FAILED", "/api/account/activity?limit=100", "/api/admin/activity?limit=100", "/api/admin/users",
		"/api/admin/users?query=admin", "/api/admin/invitations", "/api/lightning-addresses", "/api/lightning-addresses/tips/invoices", "/api/usernames/gone",
		"/api/wallet/invoices", "/api/wallet/invoices?status=PAID", "/api/wallet/invoices?status=OPEN", "/api/wallet/invoices?reference=order+1",
		"/wallet", "/wallet/apps", "/wallet/account",
	} {
		lists.ask(cookie, "GET "+path, nil)
	}
	lists.ask(cookie, "GET /wallet", nil).Shows = "21 sats this month"
	lists.ask(cookie, "GET /wallet/payments", nil).Shows = "772.5 sats"
	h.ask(cookie, "GET /api/account/payments?status=FAILED", nil).After = 20 * time.Minute // The approval has lapsed.
	askOfChannels()
	return append(lists.questions, h.questions...)
}

type history struct {
	questionList
	t      *testing.T
	in     *e2e.Instance
	admin  *e2e.Owner
	wallet *e2e.Wallet
}

func (h *history) furnish() {
	in, admin := h.in, h.admin
	admin.Do(http.MethodPost, "/wallet/account/name", url.Values{"account_name": {"Admin"}})
	h.wallet = admin.NewWallet(simnet.Standard)
	admin.Call(http.MethodDelete, "/api/remote-wallets/"+admin.NewWallet(simnet.LNbits).ID, nil, nil)
	admin.Call(http.MethodPatch, "/api/remote-wallets/"+h.wallet.ID+"/rules", e2e.Args{"maxPaymentSats": 5000}, nil)
	admin.Call(http.MethodPut, "/api/account/daily-limit", e2e.Args{"dailyLimitSats": 4000}, nil)
	admin.Call(http.MethodPatch, "/api/settings", e2e.Args{"notice": "Ünïcode notice"}, nil)
	admin.Call(http.MethodPost, "/api/admin/invitations", e2e.Args{"note": "A friend"}, nil)
	admin.Call(http.MethodPost, "/api/account/email/confirm", h.mailedCode(admin, "owner@example.com"), nil)
	for _, username := range []string{"tips", "gone"} {
		admin.Call(http.MethodPost, "/api/lightning-addresses", e2e.Args{"username": username}, nil)
	}
	admin.Call(http.MethodDelete, "/api/lightning-addresses/gone", nil, nil)

	var received struct{ PR, Verify string }
	check(h.t, in.Do(http.MethodGet, "/api/lud16/tips/cb?amount=21000&comment=Thanks", nil).Decode(&received))
	_, err := in.World.PayIn(received.PR)
	check(h.t, err)
	in.Do(http.MethodGet, received.Verify, nil)
	h.ask(nil, "GET "+strings.TrimPrefix(received.Verify, in.URL), nil)

	admin.Call(http.MethodPost, "/api/wallet/invoices", e2e.Args{"amountSats": 34, "reference": "order 1"}, nil)
}

func (h *history) mailedCode(owner *e2e.Owner, address string) e2e.Args {
	owner.Call(http.MethodPost, "/api/account/email", e2e.Args{"email": address}, nil)
	return e2e.Args{"code": script.Code(h.in.Outbox.Messages()[0].Text)}
}

// spend makes a payment of each status and by each tool, and asks to repeat it.
func (h *history) spend() {
	in, admin := h.in, h.admin
	agent, revoked := admin.Connect(e2e.Consent{ApproveAboveSats: new(int64(1000)), UseRole: true}), admin.Connect(e2e.Consent{})
	revoked.Want("SUCCEEDED", revoked.Pay(in.World.Invoice(5).Text))
	var connected struct{ Grants []struct{ ClientID string } }
	admin.Call(http.MethodGet, "/api/oauth/grants", nil, &connected)
	admin.Revoke(revoked)

	again := func(route, tool, outcome string, args e2e.Args) e2e.Args {
		if result := agent.Call(tool, args); outcome != "" {
			agent.Want(outcome, result)
		}
		h.ask(tokenOf(agent), route, args)
		return args
	}
	pay := func(sats int64, outcome string, faults simnet.Faults) e2e.Args {
		h.wallet.SetFaults(faults)
		return again("POST /api/payments", "wallet_pay_invoice", outcome, e2e.Args{"bolt11": in.World.Invoice(sats).Text})
	}
	pay(321, "SUCCEEDED", simnet.Faults{Fee: 1500})
	h.wallet.SetFaults(simnet.Faults{})
	again("POST /api/payments/send", "wallet_send", "SUCCEEDED", e2e.Args{"to": in.Shop.Address(), "amountSats": 430, "idempotencyKey": "once", "yes": true})
	again("POST /api/payments/l402", "l402_fetch", "", e2e.Args{"url": in.Shop.ForecastURL(), "maxSats": 100})
	in.Shop.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { _, _ = w.Write(make([]byte, 65<<10)) })
	var kept struct{ ContentID string }
	check(h.t, agent.Must("l402_fetch", e2e.Args{"url": in.Shop.ImageURL(), "maxSats": 100}).Decode(&kept))
	h.ask(tokenOf(agent), "POST /api/payments/l402", e2e.Args{"contentId": kept.ContentID, "offset": 65<<10 - 3})
	in.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) })
	pay(22, "FAILED", simnet.Faults{Outcome: simnet.NoRoute})
	h.wallet.SetFaults(simnet.Faults{ErrorCode: "INTERNAL"})
	coffee := simnet.Order{Amount: 23_000, Description: "Coffee"}
	again("POST /api/payments", "wallet_pay_invoice", "UNKNOWN", e2e.Args{"bolt11": in.World.Order(coffee).Text})
	h.ask(tokenOf(agent), "POST /api/payments", e2e.Args{"bolt11": in.World.Order(coffee).Text})
	waiting := pay(2000, "AWAITING_APPROVAL", simnet.Faults{})
	// Only what was spent before takes this one past the account's cap.
	h.ask(tokenOf(agent), "POST /api/payments", e2e.Args{"bolt11": in.World.Invoice(3900).Text})

	h.ask(tokenOf(agent), "POST /api/payments", waiting)

	h.ask(tokenOf(agent), "GET /api/payments", nil)
	agent.Must("wallet_request_budget", e2e.Args{"amountSats": 500, "reason": "More data"})
	h.ask(tokenOf(agent), "GET /api/wallet/policies", nil)
	h.ask(tokenOf(revoked), "GET /api/account", nil)
	for n, newestFirst := range []*e2e.Agent{revoked, agent} {
		h.ask(nil, "POST /api/oauth/token", e2e.Args{"grant_type": "refresh_token", "refresh_token": newestFirst.RefreshToken, "client_id": connected.Grants[n].ClientID})
	}
}

// makeKey leaves an agent key with no end, and a connection that its owner has renamed.
func (h *history) makeKey() {
	owner := h.in.Owner()
	owner.Call(http.MethodPatch, "/api/oauth/grants/"+owner.Connect(e2e.Consent{Wallets: []string{"all"}}).ConnectionID, e2e.Args{"name": "Work laptop"}, nil)
	key := owner.CreateKey(e2e.Args{"name": "Nightly build", "allWallets": true, "remove": []string{"expiresAt"}})
	h.ask(cookieOf(owner), "GET /api/oauth/grants", nil)
	h.ask(tokenOf(key), "GET /api/account", nil)
}

// addChannels leaves a webhook with a test that it refused, an UNKNOWN payment, and a wallet out of
// reach. It returns the question to ask once time has passed, when all three wait to be sent.
func (h *history) addChannels() (askLater func()) {
	owner := h.in.Owner()
	wallet, agent := owner.NewWallet(simnet.Standard), owner.Connect(e2e.Consent{})
	var made struct{ ID, EventID string }
	owner.SignIn()
	owner.Call(http.MethodPost, "/api/webhooks", e2e.Args{"url": h.in.Shop.ForecastURL(), "events": []string{"payment.unknown", "wallet.unreachable"}}, &made)
	owner.Call(http.MethodPost, "/api/webhooks/"+made.ID+"/test", nil, &made)
	wallet.SetFaults(simnet.Faults{ErrorCode: "INTERNAL"})
	agent.Want("UNKNOWN", agent.Pay(h.in.World.Invoice(9).Text))
	h.in.World.Relay.SetFaults(relay.Faults{Down: true})
	agent.Want("WALLET_UNAVAILABLE", agent.Call("wallet_get_balance", nil))
	h.in.World.Relay.SetFaults(relay.Faults{})
	pushKey, err := h.in.Local().App.Notify.PushKey(h.t.Context())
	check(h.t, err)

	cookie := cookieOf(owner)
	h.ask(cookie, "GET /wallet/notifications", nil).Shows = pushKey
	h.ask(cookie, "POST /api/webhooks/"+made.ID+"/deliveries/"+made.EventID+"/retry", nil)
	return func() { h.ask(cookie, "GET /wallet/notifications/"+made.ID, nil).Shows = "Waiting to be sent: 3." }
}

// startUnfinishedFlows leaves a mail address to be confirmed, and a consent to be redeemed by a client with a secret.
func (h *history) startUnfinishedFlows() {
	owner := h.in.Owner()
	owner.NewWallet(simnet.Standard)
	code := h.mailedCode(owner, "other@example.com")

	var client map[string]any
	check(h.t, h.in.Do(http.MethodPost, "/api/oauth/register", e2e.Args{"redirect_uris": []string{identitytest.RedirectURI}}).Decode(&client))
	callback := owner.Answer(fmt.Sprintf("/oauth/authorize?response_type=code&code_challenge_method=S256&code_challenge=%s&client_id=%s", identitytest.Challenge, client["client_id"]), e2e.Consent{})
	h.ask(nil, "POST /api/oauth/token", e2e.Args{
		"grant_type": "authorization_code", "code": callback.Query().Get("code"), "code_verifier": identitytest.Verifier,
		"client_id": client["client_id"], "client_secret": client["client_secret"],
	})
	h.ask(cookieOf(owner), "POST /api/account/email/confirm", code)

	// Only a request that is still pending is refused for the hub's missing key.
	returned, _, _ := strings.Cut(owner.ApproveInHub(), "&")
	h.ask(cookieOf(owner), "GET "+returned, nil).Shows = "did not send back its key"
}

// signIn asks with each kind of credential, and with those that are used up.
func (h *history) signIn() {
	in, admin := h.in, h.admin
	h.ask(cookieOf(admin), "GET /api/account", nil)
	admin.Do(http.MethodPost, "/sign-out", url.Values{})

	nostrProof := func() []string { return []string{"Authorization", admin.Script.NIP98(http.MethodPost, "/api/sign-in")} }
	used := nostrProof()
	admin.Do(http.MethodPost, "/api/sign-in", nil, used...)
	h.ask(used, "POST /api/sign-in", nil)
	h.ask(nostrProof(), "POST /api/sign-in", nil)

	var issued struct{ Token string }
	admin.Call(http.MethodPost, "/api/jwt", nil, &issued)
	h.ask([]string{"Authorization", "Bearer " + issued.Token}, "GET /api/account", nil)

	passkey := identitytest.NewPasskey(in.URL)
	answer := func(path string, respond func(options []byte) []byte) url.Values {
		return url.Values{"passkey": {string(respond([]byte(admin.Do(http.MethodPost, path+"/options", url.Values{}).Body)))}}
	}
	admin.Do(http.MethodPost, "/wallet/account/passkeys", answer("/wallet/account/passkeys", passkey.Create))
	h.ask([]string{"Content-Type", "application/x-www-form-urlencoded"}, "POST /sign-in/passkey", nil).Body = answer("/sign-in/passkey", passkey.Get).Encode()
}

// populateSandbox leaves the records that only a sandbox has, which its wallet answers from.
func populateSandbox(t *testing.T, in *e2e.Instance) []question {
	var i questionList
	world, err := in.Local().Sandbox.World(t.Context())
	check(t, err)
	agent := in.OwnerWith(nil).Connect(e2e.Consent{})
	agent.Want("SUCCEEDED", agent.Call("wallet_send", e2e.Args{"to": world.Shop.Address(), "amountSats": 21, "idempotencyKey": "once", "yes": true}))
	i.ask(tokenOf(agent), "GET /api/wallet/balance", nil)
	i.ask(tokenOf(agent), "GET /api/wallet/transactions", nil)

	owner := in.Owner()
	to := owner.BeginLink(url.Values{"hub_budget_sats": {"500"}, "hub_renewal": {"never"}})
	to, err = url.Parse(owner.Do(http.MethodPost, to.RequestURI(), url.Values{}).Header.Get("Location"))
	check(t, err)
	owner.Do(http.MethodGet, to.RequestURI(), nil)
	linked := owner.Connect(e2e.Consent{})
	linked.Want("SUCCEEDED", linked.Call("wallet_send", e2e.Args{"to": world.Shop.Address(), "amountSats": 22, "idempotencyKey": "once", "yes": true}))
	i.ask(tokenOf(linked), "GET /api/wallet/balance", nil)
	return i.questions
}
