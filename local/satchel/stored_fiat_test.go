//go:build unix

package main

import (
	"net/http"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// useFiat leaves an owner with a currency, its prices, and a send that was ordered in it.
func (h *history) useFiat() {
	owner := h.in.Owner()
	owner.NewWallet(simnet.Standard)
	owner.Call(http.MethodPut, "/api/account/currency", e2e.Args{"currency": "EUR"}, nil)
	agent := owner.Connect(e2e.Consent{})
	send := e2e.Args{"to": h.in.Shop.Address(), "fiatAmount": "5", "currency": "EUR", "idempotencyKey": "once", "yes": true}
	agent.Want("SUCCEEDED", agent.Call("wallet_send", send))
	h.ask(tokenOf(agent), "POST /api/payments/send", send)
	h.ask(cookieOf(owner), "GET /wallet/price", nil)
}
