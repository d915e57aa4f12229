package bench

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// historyPages list what grows without end. Each payments page has a month's chart.
var historyPages = []string{
	"/wallet/payments", "/wallet/payments?app={id}", "/wallet/payments?status=FAILED", "/wallet/payments?status=PENDING",
	"/wallet/activity", "/wallet/activity?topic=wallet", "/admin/activity",
}

var otherPages = []string{
	"/wallet", "/wallet/wallets/new", "/wallet/wallets/{walletId}", "/wallet/wallets/{walletId}/balance",
	"/wallet/apps", "/wallet/apps/keys/new", "/wallet/apps/{id}", "/wallet/payments/{paymentId}", "/approve/{paymentId}",
	"/wallet/notifications", "/wallet/waiting",
	"/wallet/invoices", "/wallet/invoices.csv", "/wallet/invoices/{paymentHash}", "/wallet/invoices/{paidHash}/status",
	"/wallet/addresses", "/wallet/addresses/{username}", "/wallet/account", "/wallet/price",
	"/admin", "/admin/users/{accountId}", "/admin/invitations", "/admin/settings",
}

func asPages(paths []string) (scenarios []scenario) {
	for _, path := range paths {
		scenarios = append(scenarios, repeated("page "+path, func(s *scene) request {
			return request{http.MethodGet, fillPath(path, maps.Clone(s.usual)), nil, s.withCookie(s.owner)}
		}))
	}
	return scenarios
}

const exportedPayments = 20

// export takes one app's payments out of the whole ledger, so that the file is
// as long on a large instance as on a small one.
var export = repeated(fmt.Sprintf("CSV export of %d payments", exportedPayments), func(s *scene) request {
	agent := s.owner.Connect(e2e.Consent{})
	for range exportedPayments {
		s.pay(agent, "SUCCEEDED")
	}
	return request{http.MethodGet, "/wallet/payments.csv?app=" + agent.ConnectionID, nil, s.withCookie(s.owner)}
})

var linkReturn = singleUse("return from linking a wallet", func(s *scene) request {
	owner := s.in.Owner()
	return request{http.MethodGet, owner.ApproveInHub(), nil, s.withCookie(owner)}
})

// form is a page's post. It is set up like an operation, whose arguments fill
// the wildcards of its path and fields.
type form struct{ like, path, fields string }

var forms = []form{
	{"set_paused", "/wallet/pause", ""},
	{"set_paused", "/wallet/resume", ""},
	{"add_wallet", "/wallet/wallets", "connection_string={connectionString}"},
	{"list_wallets", "/wallet/wallets/link", "hub_url=hub.test&hub_budget_sats=1000&hub_renewal=daily"},
	{"rename_wallet", "/wallet/wallets/{walletId}/name", "name={name}"},
	{"set_default_wallet", "/wallet/wallets/{walletId}/default", ""},
	{"update_wallet_rules", "/wallet/wallets/{walletId}/rules", "max_payment_sats={maxPaymentSats}"},
	{"replace_wallet_connection", "/wallet/wallets/{walletId}/connection", "connection_string={connectionString}"},
	{"remove_wallet", "/wallet/wallets/{walletId}/remove", ""},
	{"restore_wallet", "/wallet/wallets/{walletId}/restore", ""},
	{"update_grant", "/wallet/apps/{id}", "scope=write&scope=spend&wallet=all&daily_limit_sats=10000000&max_payment_sats={maxPaymentSats}"},
	{"create_grant", "/wallet/apps/keys", "name={name}&scope=read&wallet=all"},
	{"replace_grant_key", "/wallet/apps/{id}/key", ""},
	{"revoke_grant", "/wallet/apps/{id}/revoke", ""},
	{"resolve_payment", "/wallet/payments/{paymentId}/settle", "outcome=paid"},
	{"approve_payment", "/approve/{paymentId}", "nostr={nostrEvent}"},
	{"send_approval_code", "/approve/{paymentId}/code", ""},
	{"deny_payment", "/approve/{paymentId}/deny", ""},
	{"wallet_make_invoice", "/wallet/invoices", "amount_sats=1"},
	{"create_lightning_address", "/wallet/addresses", "username={username}"},
	{"set_address_wallet", "/wallet/addresses/{username}/wallet", "wallet={walletId}"},
	{"set_primary_address", "/wallet/addresses/{username}/primary", ""},
	{"delete_lightning_address", "/wallet/addresses/{username}/delete", ""},
	{"set_daily_limit", "/wallet/account/limit", "daily_limit_sats={dailyLimitSats}"},
	{"set_currency", "/wallet/account/name", "account_name={currency}"},
	{"set_currency", "/wallet/account/currency", "currency={currency}"},
	{"request_email", "/wallet/account/email", "email={email}"},
	{"confirm_email", "/wallet/account/email/confirm", "code={code}"},
	{"remove_email", "/wallet/account/email/remove", ""},
	{"create_webhook", "/wallet/notifications/webhooks", "url={url}"},
	{"delete_webhook", "/wallet/notifications/{id}/events", "event=invoice.paid"},
	{"test_webhook", "/wallet/notifications/{id}/test", ""},
	{"retry_webhook_delivery", "/wallet/notifications/{id}/retry", "event={eventId}"},
	{"delete_webhook", "/wallet/notifications/{id}/remove", ""},
	{"create_api_token", "/wallet/account/tokens", "expires_in=1h"},
	{"sign_out_everywhere", "/sign-out", ""},
	{"sign_out_everywhere", "/sign-out/everywhere", ""},
	{"set_user_role", "/admin/users/{accountId}/role", "role={role}"},
	{"set_user_disabled", "/admin/users/{accountId}/disabled", "disabled=true"},
	{"set_address_disabled", "/admin/users/{accountId}/addresses/{username}/disabled", "disabled=true"},
	{"create_invitation", "/admin/invitations", ""},
	{"withdraw_invitation", "/admin/invitations/{id}/withdraw", ""},
	{"update_settings", "/admin/settings", "notice={notice}"},
	{"update_settings", "/admin/settings/registration", "registration=open"},
}

func asForms() (scenarios []scenario) {
	for _, f := range forms {
		scenarios = append(scenarios, scenario{"form " + f.path, func(s *scene) func() request {
			usual := s.withCookie(s.owner)
			return func() request { return s.post(f, usual) }
		}})
	}
	return scenarios
}

func (s *scene) post(f form, cookie []string) request {
	args, owner := s.argumentsFor(registry.Operation(f.like))
	switch f.path {
	case "/wallet/resume":
		owner.Call(http.MethodPut, "/api/account/paused", args, nil)
	case "/wallet/addresses":
		owner, _ = s.newOwner() // The usual one has nearly all the addresses that it may.
	case "/admin/users/{accountId}/addresses/{username}/disabled":
		args["accountId"] = s.usual["accountId"]
	}
	if owner != nil {
		cookie = s.withCookie(owner)
	}
	for name, value := range args {
		if raw, ok := value.(json.RawMessage); ok {
			value = string(raw)
		}
		args[name] = url.QueryEscape(fmt.Sprint(value))
	}
	path := fillPath(f.path, args)
	fields, err := url.ParseQuery(fillPath(f.fields, args))
	check(s.t, err)
	return posted(path, fields, cookie)
}

// posted is a form as the pages' script sends it.
func posted(path string, fields url.Values, cookie []string) request {
	return request{http.MethodPost, path, fields, slices.Concat(cookie, []string{"Accept", "application/json"})}
}
