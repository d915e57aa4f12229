package debits_test

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/shop"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

func TestReplacementInheritsWhatItsAppDid(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{})
		forecast, price := e2e.Args{"url": s.Shop.ForecastURL(), "maxSats": 100}, shop.ForecastPrice.SatsUp()
		s.eventually("the forecast is bought", func() bool { return s.agent.call("l402_fetch", forecast).HTTPStatus == http.StatusOK })
		s.wallet.SetFaults(pendingUntilResolved)
		lost := s.agent.Want("UNKNOWN", s.agent.send(300, "rent"))
		s.waitForRequests(s.wallet, 2)
		s.wallet.SetFaults(simnet.Faults{PayRepeats: true})

		s.agent.reconnect()
		s.agent.reconnect()
		charged, listed := s.agent.chargedSats(), s.agent.call("wallet_list_payments", nil)
		repeated, underNewKey := s.agent.send(300, "rent"), s.agent.send(300, "rent again")
		bought := s.agent.call("l402_fetch", forecast)
		s.wallet.Resolve("")

		s.wantDebited(300 + price)
		if charged != 310+price || len(listed.Payments) != 2 || repeated.PaymentID != lost.PaymentID || bought.HTTPStatus != http.StatusOK {
			t.Errorf("the replacement is charged %d sats, lists %s, repeats to %s and fetches %s", charged, listed, repeated, bought)
		}
		s.agent.wantDuplicate(lost, underNewKey)
		s.agent.waitForStatus("SUCCEEDED", lost)
		s.wantCharged(300 + price)
	})
}

func TestUnresolvedSendBlocksTheSameSendByAnotherApp(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{})
		s.wallet.SetFaults(pendingUntilResolved)
		s.agent.Want("UNKNOWN", s.agent.send(300, "rent"))
		s.waitForRequests(s.wallet, 1)
		s.owner.Revoke(&s.agent.Agent)

		other := s.connect(e2e.Consent{})
		repeated := other.send(300, "rent")
		s.wallet.Resolve("")
		s.wantDebited(300)
		other.Want("POSSIBLE_DUPLICATE", repeated)
	})
}

func TestSameSendUnderANewKeyNeedsRepeatOf(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{patient: true})
		first := s.agent.Want("SUCCEEDED", s.agent.send(50, "first"))
		var retries []e2e.Result
		for i := range 18 {
			retries = append(retries, s.agent.send(50, "retry "+strconv.Itoa(i)))
		}
		retries = append(retries, s.agent.pay(s.agent.invoiceFromShop(50)))
		s.wantDebited(50)
		for _, retry := range retries {
			s.agent.wantDuplicate(first, retry)
		}

		// One repeatOf pays once more, however often it is retried.
		second := s.agent.Want("SUCCEEDED", s.agent.send(50, "second", e2e.Args{"repeatOf": first.PaymentID}))
		s.agent.wantDuplicate(second, s.agent.send(50, "third", e2e.Args{"repeatOf": first.PaymentID}))
		s.wantDebited(100)

		s.agent.Want("SUCCEEDED", s.agent.send(51, "another amount"))
		s.agent.Want("SUCCEEDED", s.agent.send(50, "another comment", e2e.Args{"comment": "for the other thing"}))
		s.Advance(11 * time.Minute)
		s.agent.Want("SUCCEEDED", s.agent.send(50, "later"))
		s.wantDebited(251)
		s.wantCharged(251)
	})
}

func TestInvoiceFetchedFromAnAddressCountsAsASendToIt(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{})
		// As a large custodian does, the address gives each invoice a memo and a node of its own.
		var invoices atomic.Int64
		s.Shop.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Path != shop.CallbackPath {
				next.ServeHTTP(w, r)
				return
			}
			invoice := s.World.Order(simnet.Order{Amount: 300 * msat.Sat, Payee: "node " + strconv.FormatInt(invoices.Add(1), 10)})
			_, _ = w.Write([]byte(`{"pr":"` + invoice.Text + `"}`))
		})
		s.wallet.SetFaults(pendingUntilResolved)
		lost := s.agent.Want("UNKNOWN", s.agent.send(300, "rent"))
		s.waitForRequests(s.wallet, 1)

		byInvoice := s.agent.pay(s.agent.invoiceFromShop(300))
		s.wallet.Resolve("")
		s.wantDebited(300)
		s.agent.wantDuplicate(lost, byInvoice)
	})
}

func TestDifferentInvoicesThatLookAlikeAreAllPaid(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		s := newScene(t, target, setup{patient: true})
		invoices := make([]string, 5)
		for i := range invoices {
			invoices[i] = s.World.Order(simnet.Order{Amount: 100 * msat.Sat, Payee: "custodian", NoDescription: true}).Text
		}
		s.wallet.SetFaults(simnet.Faults{Delay: 200 * time.Millisecond})
		results := e2e.Together(len(invoices), func(i int) e2e.Result { return s.agent.pay(invoices[i]) })
		s.wantDebited(500)
		for _, result := range results {
			s.agent.Want("SUCCEEDED", result)
		}
		s.wantCharged(500)
	})
}
