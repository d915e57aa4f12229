package e2e_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func send(agent *e2e.Agent, to string, sats int64, key string) e2e.Result {
	return agent.Call("wallet_send", e2e.Args{"to": to, "amountSats": sats, "idempotencyKey": key, "yes": true})
}

func TestTwentySendsWithOneKeyMakeOneRequest(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target)
		if target.Shared {
			in.AddServer()
		}
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.Standard)
		wallet.SetFaults(simnet.Faults{PayRepeats: true, Delay: 50 * time.Millisecond})
		agent := owner.Connect(e2e.Consent{})
		address := in.Shop.Address()

		if refused := agent.Call("wallet_send", e2e.Args{"to": address, "idempotencyKey": "tip", "yes": true}); !strings.Contains(refused.Error.Message, "amountSats is required") {
			t.Errorf("without an amount: %s", refused)
		}
		unconfirmed := agent.Want("CONFIRMATION_REQUIRED", agent.Call("wallet_send", e2e.Args{"to": address, "amountSats": 100, "idempotencyKey": "tip"}))
		if unconfirmed.AmountSats != 100 || wallet.Requests("pay_invoice") != 0 {
			t.Errorf("without yes: %s", unconfirmed)
		}

		results := e2e.Together(20, func(int) e2e.Result { return send(agent, address, 100, "tip") })
		paid := agent.Want("SUCCEEDED", send(agent, "lightning:"+strings.ToUpper(address), 100, "tip"))
		for _, result := range results {
			if result.PaymentID != paid.PaymentID || result.IsError {
				t.Errorf("want payment %s, got %s", paid.PaymentID, result)
			}
		}
		agent.Want("IDEMPOTENCY_CONFLICT", send(agent, address, 101, "tip"))
		if requests := wallet.Requests("pay_invoice"); requests != 1 || wallet.Spent().SatsUp() != 100 || paid.Payee != address {
			t.Errorf("%d requests took %d msat: %s", requests, wallet.Spent(), paid)
		}
	})
}

func TestRetryOfAnUnresolvedSendIsAPossibleDuplicate(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target, e2e.Impatient)
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.Standard)
		wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid, Silent: true, PayRepeats: true})
		agent := owner.Connect(e2e.Consent{})
		address := in.Shop.Address()

		lost := agent.Want("UNKNOWN", send(agent, address, 100, "first"))
		fresh := agent.Must("lightning_address_get_invoice", e2e.Args{"address": address, "amountSats": 100})
		for how, retry := range map[string]e2e.Result{"a new key": send(agent, address, 100, "second"), "a fresh invoice": agent.Pay(fresh.Bolt11)} {
			if retry.Error.Code != "POSSIBLE_DUPLICATE" || !strings.Contains(retry.Error.Message, lost.PaymentID) {
				t.Errorf("retry with %s: %s", how, retry)
			}
		}
		e2e.Eventually(t, "the wallet has the request", func() bool { return wallet.Requests("pay_invoice") > 0 })

		// The wallet says no more, so only the shop's LUD-21 URL can settle it.
		wallet.SetFaults(simnet.Faults{Method: "*", ErrorCode: "INTERNAL"})
		wallet.Resolve(lost.PaymentHash)
		e2e.Eventually(t, "the send is settled", func() bool { return send(agent, address, 100, "first").Status == "SUCCEEDED" })
		if requests := wallet.Requests("pay_invoice"); requests != 1 {
			t.Errorf("%d requests reached the wallet", requests)
		}
	})
}

func TestAddressThatAsksForMoreIsNotPaid(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	agent := owner.Connect(e2e.Consent{})
	in.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.URL.RawQuery = "amount=100001"
		next.ServeHTTP(w, r)
	})
	if got := send(agent, in.Shop.Address(), 100, "tip"); !got.IsError || wallet.Requests("pay_invoice") != 0 {
		t.Errorf("%d requests: %s", wallet.Requests("pay_invoice"), got)
	}
}
