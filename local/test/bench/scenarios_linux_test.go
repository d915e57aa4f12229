package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/transport/api"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// scenario is one kind of call. requests sets it up, and returns a maker of them.
type scenario struct {
	name     string
	requests func(*scene) func() request
}

// repeated is a scenario that sends one request again and again.
func repeated(name string, build func(*scene) request) scenario {
	return scenario{name, func(s *scene) func() request {
		r := build(s)
		return func() request { return r }
	}}
}

// singleUse is a scenario whose request works only once.
func singleUse(name string, build func(*scene) request) scenario {
	return scenario{name, func(s *scene) func() request {
		return func() request { return build(s) }
	}}
}

var registry = api.New(api.Services{})

// The calls that the first table compares.
var (
	listTools = repeated("tools/list", func(s *scene) request { return rpc("tools/list", e2e.Args{}, withToken(s.agent)) })
	balance   = asTool(registry.Operation("wallet_get_balance"))
	payment   = asTool(registry.Operation("wallet_pay_invoice"))
)

// everyScenario follows the registry, and a test holds it against the routes. The
// history pages come before anything adds to a small instance's payments.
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
	return slices.Concat(asPages(historyPages), []scenario{listTools}, tools, routes, features(), asPages(otherPages), asForms(), []scenario{linkReturn, export}, credentials, connecting, anonymous)
}

// anonymous is what the server says to anybody, apart from the operations.
var anonymous = append(asGets(
	"/healthz", "/api/openapi.json", "/assets/any/app.js", "/.well-known/lnurlp/{username}", "/.well-known/oauth-authorization-server",
	"/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/api/mcp",
	"/manifest.webmanifest", "/service-worker.js", "/icon-192.png", "/icon-512.png",
), repeated("tools/list, public", func(*scene) request {
	r := rpc("tools/list", e2e.Args{}, nil)
	r.path = api.PublicMCPPath
	return r
}))

func asGets(paths ...string) (scenarios []scenario) {
	for _, path := range paths {
		scenarios = append(scenarios, repeated("GET "+path, func(s *scene) request {
			return request{method: http.MethodGet, path: fillPath(path, maps.Clone(s.usual))}
		}))
	}
	return scenarios
}

func rpc(method string, params e2e.Args, headers []string) request {
	return request{http.MethodPost, "/api/mcp", e2e.Args{"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers}
}

func asTool(op *api.Operation) scenario {
	return singleUse(op.ID, func(s *scene) request {
		args, _ := s.argumentsFor(op)
		return toolCall(op, args, withToken(s.agent))
	})
}

func toolCall(op *api.Operation, args e2e.Args, headers []string) request {
	return rpc("tools/call", e2e.Args{"name": op.ID, "arguments": args}, headers)
}

func restCall(op *api.Operation, args e2e.Args, headers []string) request {
	method, path, _ := strings.Cut(op.Route, " ")
	r := request{method, fillPath(path, args), args, headers}
	if method == http.MethodGet {
		query := url.Values{}
		for name, value := range args {
			query.Set(name, fmt.Sprint(value))
		}
		r.path, r.body = r.path+"?"+query.Encode(), nil
	}
	return r
}

func asRoute(op *api.Operation) scenario {
	return scenario{op.Route, func(s *scene) func() request {
		usual := withToken(s.agent)
		if op.Class == access.Owner {
			usual = s.withCookie(s.owner)
		}
		return func() request {
			args, owner := s.argumentsFor(op)
			if owner != nil {
				return restCall(op, args, s.withCookie(owner))
			}
			return restCall(op, args, usual)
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
		args = e2e.Args{"to": s.in.Shop.Address(), "amountSats": 1, "idempotencyKey": newName(), "comment": newName(), "yes": true}
	case "lightning_address_get_invoice":
		args["amountSats"] = s.usual["amountSats"]
	case "l402_fetch":
		args = e2e.Args{"url": s.in.Shop.ForecastURL() + "?" + newName(), "maxSats": 100}
	case "api_write":
		args = e2e.Args{"operationId": "rename_wallet", "params": e2e.Args{"walletId": s.wallet.ID, "name": newName()}}
	case "rename_wallet":
		args["name"] = newName()
	case "wallet_make_invoice":
		args["amountSats"] = 1
	case "create_lightning_address":
		args["username"] = newName()
	case "request_address_invoice":
		holder, _ := s.newOwner() // A wallet gives only so many a minute.
		args["username"] = s.newAddress(holder)
	case "verify_address_payment":
		holder, _ := s.newOwner() // And answers only so many checks.
		var received struct{ Verify string }
		username := s.newAddress(holder)
		check(s.t, s.agent.Must("request_address_invoice", e2e.Args{"username": username, "amount": 1000}).Decode(&received))
		args = e2e.Args{"username": username, "paymentHash": path.Base(received.Verify)}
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
	case "set_daily_limit", "set_account_limits":
		owner, args["dailyLimitSats"] = s.in.Owner(), 1000
	case "set_currency":
		owner, args["currency"] = s.in.Owner(), "EUR"
	case "set_user_role":
		args = e2e.Args{"accountId": accountID(s.in.Owner()), "role": "VIEWER"}
	case "set_user_disabled":
		args = e2e.Args{"accountId": accountID(s.in.Owner()), "disabled": true}
	case "set_address_disabled":
		holder, _ := s.newOwner()
		args = e2e.Args{"username": s.newAddress(holder), "disabled": true}
	case "create_webhook":
		owner, args["url"] = s.in.Owner(), s.in.Shop.Origin+webhookPath
	case "set_webhook_events", "test_webhook", "retry_webhook_delivery", "delete_webhook":
		var made struct{ ID, EventID string }
		owner = s.in.Owner()
		owner.Call(http.MethodPost, "/api/webhooks", e2e.Args{"url": s.in.Shop.Origin + webhookPath}, &made)
		if args = (e2e.Args{"id": made.ID}); op.ID == "set_webhook_events" {
			args["events"] = []string{"invoice.paid"}
		} else if op.ID == "retry_webhook_delivery" {
			owner.Call(http.MethodPost, "/api/webhooks/"+made.ID+"/test", nil, &made)
			args["eventId"] = made.EventID
		}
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
	case "create_grant":
		owner, _ = s.newOwner()
	case "replace_grant_key":
		owner, _ = s.newOwner()
		args["id"] = owner.CreateKey(e2e.Args{"name": newName()}).ConnectionID
	case "revoke_grant":
		owner, _ = s.newOwner()
		args["id"] = owner.Connect(e2e.Consent{}).ConnectionID
	case "wallet_request_budget":
		args = e2e.Args{"amountSats": 1, "reason": "More"}
	case "send_budget_code", "answer_budget_request":
		owner, _ = s.newOwner()
		var asked struct{ RequestID string }
		check(s.t, owner.Connect(e2e.Consent{}).Must("wallet_request_budget", e2e.Args{"amountSats": 1, "reason": "More"}).Decode(&asked))
		if args = (e2e.Args{"requestId": asked.RequestID}); op.ID == "send_budget_code" {
			s.verifyEmail(owner)
		} else {
			args["answer"] = "decline"
		}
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
