package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/transport/api"
	"github.com/satchel-mcp/satchel/local/e2e"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// scenario is one kind of call. requests sets it up, and returns a maker of them.
type scenario struct {
	name     string
	requests func(*scene) func() request
}

var registry = api.New(api.Services{})

// The calls that the first table compares.
var (
	listTools = scenario{"tools/list", func(s *scene) func() request {
		return func() request { return rpc("tools/list", e2e.Args{}, withToken(s.agent)) }
	}}
	balance = asTool(registry.Operation("wallet_get_balance"))
	payment = asTool(registry.Operation("wallet_pay_invoice"))
)

// everyScenario follows the registry, so a new operation is timed or fails the
// tests. The history pages come before anything adds to a small instance's payments.
func everyScenario() []scenario {
	var tools, routes []scenario
	for _, op := range registry.Operations() {
		if op.Tool {
			tools = append(tools, asTool(op))
		}
		if op.Route != "" {
			routes = append(routes, asRoute(op))
		}
	}
	return slices.Concat(asPages(historyPages), []scenario{listTools}, tools, routes, asPages(otherPages), asForms(), []scenario{export, consent}, signingIn)
}

var signingIn = []scenario{
	{"page /sign-in", func(*scene) func() request {
		return func() request { return request{method: http.MethodGet, path: "/sign-in"} }
	}},
	{"POST /api/sign-in", func(s *scene) func() request {
		return func() request {
			return request{http.MethodPost, "/api/sign-in", nil, []string{"Authorization", s.owner.Script.NIP98(http.MethodPost, "/api/sign-in")}}
		}
	}},
	{"page /oauth/authorize", func(s *scene) func() request {
		page := request{http.MethodGet, s.authorizePath(s.newClient()), nil, s.withCookie(s.owner)}
		return func() request { return page }
	}},
	{"POST /api/oauth/register", func(*scene) func() request {
		return func() request {
			return request{method: http.MethodPost, path: "/api/oauth/register", body: registration}
		}
	}},
	{"POST /api/oauth/token, code", func(s *scene) func() request {
		return func() request { return s.redemption(s.newClient()) }
	}},
	{"POST /api/oauth/token, refresh", func(s *scene) func() request {
		return func() request {
			clientID := s.newClient()
			redeem := s.redemption(clientID)
			var tokens struct {
				Refresh string `json:"refresh_token"`
			}
			check(s.t, s.in.Do(redeem.method, redeem.path, redeem.body).Decode(&tokens))
			redeem.body = url.Values{"grant_type": {"refresh_token"}, "refresh_token": {tokens.Refresh}, "client_id": {clientID}}
			return redeem
		}
	}},
}

const redirectURI = "http://127.0.0.1/callback"

var (
	registration = e2e.Args{"redirect_uris": []string{redirectURI}, "token_endpoint_auth_method": "none"}
	verifier     = oauth2.GenerateVerifier()
)

func (s *scene) newClient() string {
	var client struct {
		ID string `json:"client_id"`
	}
	check(s.t, s.in.Do(http.MethodPost, "/api/oauth/register", registration).Decode(&client))
	return client.ID
}

func (*scene) authorizePath(clientID string) string {
	config := oauth2.Config{ClientID: clientID, RedirectURL: redirectURI, Endpoint: oauth2.Endpoint{AuthURL: "/oauth/authorize"}}
	return config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier))
}

func (s *scene) redemption(clientID string) request {
	owner, _ := s.newOwner()
	code := owner.Answer(s.authorizePath(clientID), e2e.Consent{}).Query().Get("code")
	return request{method: http.MethodPost, path: "/api/oauth/token", body: url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {redirectURI}, "client_id": {clientID},
	}}
}

func rpc(method string, params e2e.Args, headers []string) request {
	return request{http.MethodPost, "/api/mcp", e2e.Args{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers}
}

func asTool(op *api.Operation) scenario {
	return scenario{op.ID, func(s *scene) func() request {
		return func() request {
			args, _ := s.argumentsFor(op)
			return rpc("tools/call", e2e.Args{"name": op.ID, "arguments": args}, withToken(s.agent))
		}
	}}
}

func asRoute(op *api.Operation) scenario {
	method, path, _ := strings.Cut(op.Route, " ")
	return scenario{op.Route, func(s *scene) func() request {
		usual := withToken(s.agent)
		if op.Class == access.Owner {
			usual = s.withCookie(s.owner)
		}
		return func() request {
			args, owner := s.argumentsFor(op)
			r := request{method, fillPath(path, args), args, usual}
			if owner != nil {
				r.headers = s.withCookie(owner)
			}
			if method == http.MethodGet {
				query := url.Values{}
				for name, value := range args {
					query.Set(name, fmt.Sprint(value))
				}
				r.path, r.body = r.path+"?"+query.Encode(), nil
			}
			return r
		}
	}}
}

// fillPath moves arguments into a path's wildcards.
func fillPath(path string, args e2e.Args) string {
	for name, value := range args {
		if filled := strings.Replace(path, "{"+name+"}", fmt.Sprint(value), 1); filled != path {
			path = filled
			delete(args, name)
		}
	}
	return path
}

// argumentsFor returns arguments with which an operation does its whole job. One
// that uses something up gets an owner of its own to call it.
func (s *scene) argumentsFor(op *api.Operation) (args e2e.Args, owner *e2e.Owner) {
	args = e2e.Args{}
	for _, name := range op.InputSchema().Required {
		args[name] = s.usual[name]
	}
	var wallet *e2e.Wallet
	var waiting e2e.Result
	switch op.ID {
	case "wallet_pay_invoice":
		args["bolt11"] = s.in.World.Invoice(1).Text
	case "wallet_send":
		args = e2e.Args{"to": s.in.Shop.Address(), "amountSats": 1, "idempotencyKey": newName(), "yes": true}
	case "l402_fetch":
		args = e2e.Args{"url": s.in.Shop.ForecastURL() + "?" + newName(), "maxSats": 100}
	case "api_write":
		args = e2e.Args{"operationId": "rename_wallet", "params": e2e.Args{"walletId": s.wallet.ID, "name": newName()}}
	case "rename_wallet":
		args["name"] = newName()
	case "create_lightning_address":
		args["username"] = newName()
	case "request_address_invoice":
		args["username"] = s.newAddress(s.owner) // Each gives only so many a minute.
	case "set_address_wallet":
		args["walletId"] = s.wallet.ID
	case "update_settings":
		args["notice"] = newName()
	case "update_grant", "update_wallet_rules":
		args["maxPaymentSats"] = 1000 + rand.N(1000)
	case "withdraw_invitation":
		var invitation struct{ Invitations []struct{ ID string } }
		s.owner.Call(http.MethodPost, "/api/admin/invitations", e2e.Args{}, nil)
		s.owner.Call(http.MethodGet, "/api/admin/invitations", nil, &invitation)
		args["id"] = invitation.Invitations[0].ID
	case "sign_out_everywhere":
		owner = s.in.Owner()
	case "set_paused":
		owner, args["paused"] = s.in.Owner(), true
	case "set_daily_limit":
		owner, args["dailyLimitSats"] = s.in.Owner(), 1000
	case "set_user_role":
		args = e2e.Args{"accountId": accountID(s.in.Owner()), "role": "VIEWER"}
	case "set_user_disabled":
		args = e2e.Args{"accountId": accountID(s.in.Owner()), "disabled": true}
	case "set_address_disabled":
		holder, _ := s.newOwner()
		args = e2e.Args{"username": s.newAddress(holder), "disabled": true}
	case "request_email":
		owner, args["email"] = s.in.Owner(), newEmail()
	case "confirm_email":
		owner = s.in.Owner()
		args["code"] = s.requestEmail(owner)
	case "remove_email":
		owner = s.in.Owner()
		s.verifyEmail(owner)
	case "send_approval_code":
		owner, waiting = s.unresolved("AWAITING_APPROVAL")
		args["paymentId"] = waiting.PaymentID
		s.verifyEmail(owner)
	case "add_wallet":
		owner, args["connectionString"] = s.in.Owner(), s.in.World.Wallet(simnet.Standard).URI
	case "remove_wallet", "restore_wallet":
		owner, wallet = s.newOwner()
		if args["walletId"] = wallet.ID; op.ID == "restore_wallet" {
			owner.Call(http.MethodDelete, "/api/remote-wallets/"+wallet.ID, nil, nil)
		}
	case "delete_lightning_address":
		owner, _ = s.newOwner()
		args["username"] = s.newAddress(owner)
	case "revoke_grant":
		owner, _ = s.newOwner()
		args["id"] = owner.Connect(e2e.Consent{}).ConnectionID
	case "resolve_payment":
		owner, waiting = s.unresolved("UNKNOWN")
		args = e2e.Args{"paymentId": waiting.PaymentID, "paid": true}
	case "approve_payment", "deny_payment":
		owner, waiting = s.unresolved("AWAITING_APPROVAL")
		if args["paymentId"] = waiting.PaymentID; op.ID == "approve_payment" {
			form, err := owner.Script.SignApproval(s.t.Context(), waiting.ApprovalURL)
			check(s.t, err)
			args["nostrEvent"] = json.RawMessage(form.Get("nostr"))
		}
	}
	return args, owner
}
