package contract_test

import (
	"path"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// accessFixtures is a household with one of everything for operations to name.
type accessFixtures struct {
	*household
	payer, script                             client
	spare                                     *e2e.Wallet
	id, grantID, paymentID, username, invoice string
	// other is an account for administrators to act on.
	other *accessFixtures
}

func furnish(h *household, consent e2e.Consent) *accessFixtures {
	h.t.Helper()
	e := &accessFixtures{household: h, id: h.accountID(), spare: h.owner.NewWallet(simnet.Standard), username: h.newAddress(), script: h.apiToken()}
	consent.Wallets = []string{"all"}
	e.payer, e.grantID = h.connect(consent)
	e.paymentID = e.payer.tool("wallet_pay_invoice", e2e.Args{"bolt11": h.in.World.Invoice(1).Text}).want(h.t, succeeded).field(h.t, "paymentId")
	e.invoice = h.must("wallet_make_invoice", e2e.Args{"amountSats": 1}).field(h.t, "paymentHash")
	h.must("request_address_invoice", e2e.Args{"username": e.username, "amount": 1000})
	return e
}

// addressOfNewWallet is for payers' calls, of which a wallet takes only a few a minute.
func (e *accessFixtures) addressOfNewWallet() string {
	e.t.Helper()
	owner, username := e.in.Owner(), unique()
	owner.NewWallet(simnet.Standard)
	owner.Call("POST", "/api/lightning-addresses", e2e.Args{"username": username}, nil)
	return username
}

func (e *accessFixtures) budgetRequestID() string {
	e.t.Helper()
	return e.payer.tool("wallet_request_budget", e.argumentsFor("wallet_request_budget")).field(e.t, "requestId")
}

// webhook returns the ID of one, which it adds if there is none.
func (e *accessFixtures) webhook() string {
	e.t.Helper()
	var listed struct{ Webhooks []struct{ ID string } }
	if e.cookie.rest("list_webhooks", nil).decode(e.t, &listed); len(listed.Webhooks) > 0 {
		return listed.Webhooks[0].ID
	}
	return e.cookie.rest("create_webhook", e2e.Args{"url": e.in.Shop.ForecastURL(), "events": []string{"wallet.unreachable"}}).field(e.t, "id")
}

// argumentsFor readies the fixtures for an operation, and returns arguments with which it works once.
func (e *accessFixtures) argumentsFor(operationID string) e2e.Args {
	e.t.Helper()
	wallet, spare, world := e.wallet.ID, e2e.Args{"walletId": e.spare.ID}, e.in.World
	switch operationID {
	case "wallet_get_balance", "wallet_list_invoices", "wallet_list_transactions", "set_default_wallet":
		return e2e.Args{"walletId": wallet}
	case "wallet_lookup_invoice":
		return e2e.Args{"walletId": wallet, "paymentHash": e.invoice}
	case "wallet_make_invoice":
		return e2e.Args{"walletId": wallet, "amountSats": 1}
	case "rename_wallet":
		return e2e.Args{"walletId": wallet, "name": unique()}
	case "update_wallet_rules":
		return e2e.Args{"walletId": wallet, "maxPaymentSats": 1000}
	case "replace_wallet_connection":
		return e2e.Args{"walletId": wallet, "connectionString": e.wallet.URI}
	case "add_wallet":
		return e2e.Args{"connectionString": world.Wallet(simnet.Standard).URI}
	case "remove_wallet":
		e.cookie.rest("restore_wallet", spare)
		return spare
	case "restore_wallet":
		e.cookie.rest("remove_wallet", spare)
		return spare

	case "decode_invoice":
		return e2e.Args{"bolt11": world.Invoice(1).Text}
	case "wallet_pay_invoice":
		return e2e.Args{"walletId": wallet, "bolt11": world.Invoice(1).Text}
	case "wallet_send":
		return e2e.Args{"walletId": wallet, "to": e.in.Shop.Address(), "amountSats": 1, "idempotencyKey": unique(), "comment": unique(), "yes": true}
	case "l402_fetch":
		return e2e.Args{"walletId": wallet, "url": e.in.Shop.ForecastURL() + "?" + unique(), "maxSats": 100}
	case "wallet_payment_status", "send_approval_code", "approve_payment", "deny_payment":
		return e2e.Args{"paymentId": e.paymentID}
	case "wallet_request_budget":
		return e2e.Args{"amountSats": 1, "reason": "More"}
	case "send_budget_code":
		return e2e.Args{"requestId": e.budgetRequestID()}
	case "answer_budget_request":
		return e2e.Args{"requestId": e.budgetRequestID(), "answer": "withdraw"}
	case "resolve_payment":
		return e2e.Args{"paymentId": e.paymentID, "paid": true}

	case "lightning_address_get_invoice":
		return e2e.Args{"address": e.in.Shop.Address(), "amountSats": 1}
	case "resolve_lightning_address", "check_address_availability", "get_lightning_address", "list_address_invoices", "set_primary_address":
		return e2e.Args{"username": e.username}
	case "request_address_invoice":
		return e2e.Args{"username": e.addressOfNewWallet(), "amount": 1000}
	case "verify_address_payment":
		username := e.addressOfNewWallet()
		verify := e.must("request_address_invoice", e2e.Args{"username": username, "amount": 1000}).field(e.t, "verify")
		return e2e.Args{"username": username, "paymentHash": path.Base(verify)}
	case "create_lightning_address":
		return e2e.Args{"username": unique(), "walletId": wallet}
	case "set_address_wallet":
		return e2e.Args{"username": e.username, "walletId": wallet}
	case "delete_lightning_address":
		return e2e.Args{"username": e.newAddress()}

	case "create_grant":
		return e2e.Args{"name": unique()}
	case "replace_grant_key":
		return e2e.Args{"id": e.cookie.rest("create_grant", e2e.Args{"name": unique()}).field(e.t, "id")}
	case "update_grant":
		return e2e.Args{"id": e.grantID, "maxPaymentSats": 1000}
	case "revoke_grant":
		_, id := e.connect(e2e.Consent{})
		return e2e.Args{"id": id}
	case "set_paused":
		return e2e.Args{"paused": false}
	case "set_currency":
		return e2e.Args{"currency": ""}
	case "set_daily_limit":
		return e2e.Args{"dailyLimitSats": 5000}
	case "create_webhook":
		return e2e.Args{"url": e.in.Shop.ForecastURL()}
	case "set_webhook_events":
		return e2e.Args{"id": e.webhook(), "events": []string{}}
	case "test_webhook", "delete_webhook":
		return e2e.Args{"id": e.webhook()}
	case "retry_webhook_delivery":
		id := e.webhook()
		return e2e.Args{"id": id, "eventId": e.cookie.rest("test_webhook", e2e.Args{"id": id}).field(e.t, "eventId")}
	case "request_email":
		return e2e.Args{"email": unique() + "@example.com"}
	case "confirm_email":
		return e2e.Args{"code": "no code"}

	case "list_user_addresses":
		return e2e.Args{"accountId": e.other.id}
	case "set_user_disabled":
		return e2e.Args{"accountId": e.other.id, "disabled": false}
	case "set_user_role":
		return e2e.Args{"accountId": e.other.id, "role": "USER"}
	case "set_address_disabled":
		return e2e.Args{"username": e.other.username, "disabled": false}
	case "withdraw_invitation":
		var listed struct{ Invitations []struct{ ID string } }
		e.cookie.rest("list_invitations", nil).decode(e.t, &listed)
		if len(listed.Invitations) == 0 {
			return e2e.Args{"id": "none"}
		}
		return e2e.Args{"id": listed.Invitations[0].ID}
	default:
		return e2e.Args{}
	}
}

// codeAfterAccessCheck is the error that an authorized caller gets from an operation whose arguments above cannot succeed.
var codeAfterAccessCheck = map[string]string{"send_approval_code": "CONFLICT", "send_budget_code": "CONFLICT", "confirm_email": "INVALID_ARGUMENT"}
