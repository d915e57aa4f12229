package debits_test

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// agent calls tools by bare HTTP requests, so that it can refresh its token and
// reconnect when the instance's clock has moved.
type agent struct {
	e2e.Agent
	scene   *scene
	consent e2e.Consent
}

func (s *scene) connect(consent e2e.Consent) *agent {
	s.t.Helper()
	return &agent{Agent: *s.owner.Connect(consent), scene: s, consent: consent}
}

func (a *agent) call(tool string, args e2e.Args) e2e.Result {
	a.scene.t.Helper()
	response, result := a.Post(tool, args)
	if response.Status != http.StatusOK {
		a.scene.t.Errorf("%s: %s", tool, response)
	}
	return result
}

func (a *agent) pay(invoice string) e2e.Result {
	a.scene.t.Helper()
	return a.call("wallet_pay_invoice", e2e.Args{"bolt11": invoice})
}

// send pays the shop's address. more holds further arguments.
func (a *agent) send(sats int64, key string, more ...e2e.Args) e2e.Result {
	a.scene.t.Helper()
	args := e2e.Args{"to": a.scene.Shop.Address(), "amountSats": sats, "idempotencyKey": key, "yes": true}
	for _, extra := range more {
		maps.Copy(args, extra)
	}
	return a.call("wallet_send", args)
}

// invoiceFromShop asks the shop's address for an invoice, through Satchel.
func (a *agent) invoiceFromShop(sats int64) string {
	a.scene.t.Helper()
	return a.call("lightning_address_get_invoice", e2e.Args{"address": a.scene.Shop.Address(), "amountSats": sats}).Bolt11
}

func (a *agent) status(payment e2e.Result) e2e.Result {
	a.scene.t.Helper()
	return a.call("wallet_payment_status", e2e.Args{"paymentId": payment.PaymentID})
}

// outcome checks on a payment until it is neither PENDING nor UNKNOWN.
func (a *agent) outcome(payment e2e.Result) e2e.Result {
	a.scene.t.Helper()
	a.scene.eventually("the payment is resolved", func() bool {
		if unresolved(payment) {
			payment = a.status(payment)
		}
		return !unresolved(payment)
	})
	return payment
}

func unresolved(payment e2e.Result) bool {
	return payment.Status == "PENDING" || payment.Status == "UNKNOWN"
}

// waitForStatus checks on a payment until it has that status.
func (a *agent) waitForStatus(want string, payment e2e.Result) e2e.Result {
	a.scene.t.Helper()
	a.scene.eventually("the payment is "+want, func() bool {
		payment = a.status(payment)
		return payment.Status == want
	})
	return payment
}

// wantDuplicate requires a POSSIBLE_DUPLICATE that names the earlier payment.
func (a *agent) wantDuplicate(of, got e2e.Result) {
	a.scene.t.Helper()
	if got.Error.Code != "POSSIBLE_DUPLICATE" || !strings.Contains(got.Error.Message, of.PaymentID) {
		a.scene.t.Fatalf("want a possible duplicate of %s, got %s", of.PaymentID, got)
	}
}

// chargedSats is what the budget counts, holds included. Reading it checks no payment.
func (a *agent) chargedSats() int64 {
	a.scene.t.Helper()
	var info struct {
		Connection struct {
			SpendBudget struct{ SpentLast24hSats int64 }
		}
	}
	if err := a.call("get_instance_info", nil).Decode(&info); err != nil {
		a.scene.t.Fatal(err)
	}
	return info.Connection.SpendBudget.SpentLast24hSats
}

// refresh gets a new access token, as an agent must after an hour.
func (a *agent) refresh() {
	a.scene.t.Helper()
	a.takeTokens(url.Values{"grant_type": {"refresh_token"}, "refresh_token": {a.RefreshToken}})
}

// reconnect connects the same app again, with Replace ticked.
func (a *agent) reconnect() {
	a.scene.t.Helper()
	const verifier = "a-verifier-that-is-at-least-43-characters-long"
	challenge, consent := sha256.Sum256([]byte(verifier)), a.consent
	consent.Replace = []string{a.ConnectionID}
	callback := a.scene.owner.Answer("/oauth/authorize?"+url.Values{
		"response_type": {"code"}, "client_id": {a.grant().ClientID},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])}, "code_challenge_method": {"S256"},
	}.Encode(), consent)
	a.takeTokens(url.Values{
		"grant_type": {"authorization_code"}, "code": {callback.Query().Get("code")}, "code_verifier": {verifier},
	})
	a.ConnectionID = a.grant().ID
}

func (a *agent) takeTokens(request url.Values) {
	a.scene.t.Helper()
	request.Set("client_id", a.grant().ClientID)
	var tokens struct {
		Access  string `json:"access_token"`
		Refresh string `json:"refresh_token"`
	}
	if response := a.scene.Do(http.MethodPost, "/api/oauth/token", request); response.Decode(&tokens) != nil || tokens.Access == "" {
		a.scene.t.Fatalf("no token: %s", response)
	}
	a.Token, a.RefreshToken = tokens.Access, tokens.Refresh
}

type grant struct{ ID, ClientID, ClientName string }

// grant returns the app's newest live connection.
func (a *agent) grant() grant {
	a.scene.t.Helper()
	var live struct{ Grants []grant }
	a.scene.owner.SignIn()
	a.scene.owner.Call(http.MethodGet, "/api/oauth/grants", nil, &live)
	for _, g := range live.Grants {
		if g.ClientName == a.Name {
			return g
		}
	}
	a.scene.t.Fatalf("%s is not connected", a.Name)
	return grant{}
}
