package purchase_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

// sellAtOneNode has one node and one description. /big costs 90 sats, and the rest 10.
func sellAtOneNode(m *market, paid http.HandlerFunc) {
	m.front = func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "" {
			paid(w, r)
			return true
		}
		amount := 10 * msat.Sat
		if r.URL.Path == "/big" {
			amount = 90 * msat.Sat
		}
		invoice := m.Mint(simnet.Order{Amount: amount, Payee: "shop", Description: "Item"})
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`L402 macaroon=%q, invoice=%q`, invoice.PaymentHash, invoice.Text))
		w.WriteHeader(http.StatusPaymentRequired)
		return true
	}
}

func TestADenialCoversEverySpellingOfItsHost(t *testing.T) {
	for _, url := range []string{item, "https://shop.test./item", "https://www.shop.test/item"} {
		t.Run(url, func(t *testing.T) {
			inMarket(t, func(t *testing.T, m *market) {
				sellAtOneNode(m, m.paid)
				m.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(10)) })
				_, err := m.Engine.Deny(t.Context(), m.Owner(), m.get("https://shop.test/big").Payment.PaymentID)
				m.OK(err)
				if got := m.get(url).Payment.Status; got != ledger.AwaitingApproval {
					t.Errorf("after a denial: %s, and the wallet paid %d", got, m.Wallet.Spent().SatsUp())
				}
			})
		})
	}
}

func TestAPurchaseIsOneOrderUnderEverySpellingOfItsURL(t *testing.T) {
	for name, faults := range map[string]simnet.Faults{"undelivered": {}, "UNKNOWN": {Outcome: simnet.InFlightThenPaid, Times: 1}} {
		for _, url := range []string{item, "https://shop.test:443/item", "https://shop.test./item", "https://shop.test.:443/item", item + "?", "https://shop.test/%69tem", "https://shop.test/a/../item"} {
			t.Run(name+" "+url, func(t *testing.T) {
				inMarket(t, func(_ *testing.T, m *market) {
					sellAtOneNode(m, badGateway)
					m.Wallet.SetFaults(faults)
					m.get(item)
					_, _ = m.ask(purchase.Request{URL: url})
					m.Wallet.Resolve("")
					m.wantDebited(10)
				})
			})
		}
	}
}
