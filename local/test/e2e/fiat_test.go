package e2e_test

import (
	"encoding/csv"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/pricetest"
)

func fiatOf(t *testing.T, result e2e.Result) string {
	t.Helper()
	var got struct {
		Fiat struct{ Amount, Currency string }
	}
	if err := result.Decode(&got); err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(got.Fiat.Amount + " " + got.Fiat.Currency)
}

func sendFiat(to string, amount any, currency, key string) e2e.Args {
	return e2e.Args{"to": to, "fiatAmount": amount, "currency": currency, "idempotencyKey": key, "yes": true}
}

func TestSendsInFiatWithOneKeyPayOnce(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		market := pricetest.New("2000000")
		in := e2e.Start(t, target, market.Serve(t))
		if target.Shared {
			in.AddServer()
		}
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.Standard)
		agent, address := owner.Connect(e2e.Consent{}), in.Shop.Address()
		if got := fiatOf(t, agent.Must("wallet_get_balance", nil)); got != "" || market.Requests() != 0 {
			t.Errorf("before anyone asked for fiat: %q and %d requests", got, market.Requests())
		}

		spellings := []any{"5", "5.00", "$5", 5, "5,00"}
		results := e2e.Together(len(spellings), func(i int) e2e.Result {
			return agent.Call("wallet_send", sendFiat(address, spellings[i], "usd", "tip"))
		})
		market.Set(pricetest.Down)
		_, paid := agent.Post("wallet_send", sendFiat(address, "5", "USD", "tip"))
		agent.Want("SUCCEEDED", paid)
		for _, result := range results {
			if result.PaymentID != paid.PaymentID || result.AmountSats != 250 || fiatOf(t, result) != "5.00 USD" {
				t.Errorf("want payment %s, got %s", paid.PaymentID, result)
			}
		}
		agent.Want("POSSIBLE_DUPLICATE", agent.Call("wallet_send", sendFiat(address, "5", "USD", "again")))
		agent.Want("INVALID_ARGUMENT", agent.Call("wallet_send", sendFiat(address, "1,000", "USD", "unclear")))
		refused := in.Do(http.MethodPost, "/api/payments/send", sendFiat(address, "5", "EUR", "euros"), "Authorization", "Bearer "+agent.Token)
		if refused.Status != http.StatusServiceUnavailable || !strings.Contains(refused.Body, "PRICE_UNAVAILABLE") {
			t.Errorf("with no price: %s", refused)
		}
		if wallet.Spent().SatsUp() != 250 {
			t.Errorf("the wallet paid %d msat", wallet.Spent())
		}
	})
}

// On Lambda the function that paid is frozen before the price comes.
func TestPaymentThatOutrunsThePriceGetsItsValueInTheExport(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		market := pricetest.New("2000000")
		market.SetDelay(time.Second)
		in := e2e.Start(t, target, market.Serve(t), func(c *app.Config) { c.ReconcileEvery = 250 * time.Millisecond })
		owner := in.Owner()
		owner.NewWallet(simnet.Standard)
		agent := owner.Connect(e2e.Consent{})
		if refused := owner.Do(http.MethodPut, "/api/account/currency", e2e.Args{"currency": "euros"}); refused.Status != http.StatusBadRequest {
			t.Errorf("a currency that is no code: %s", refused)
		}
		owner.Call(http.MethodPut, "/api/account/currency", e2e.Args{"currency": "eur"}, nil)
		paid := agent.Want("SUCCEEDED", agent.Pay(in.World.Invoice(125).Text))

		e2e.Eventually(t, "the export has the value", func() bool {
			rows, err := csv.NewReader(strings.NewReader(owner.Do(http.MethodGet, "/wallet/payments.csv", nil).Body)).ReadAll()
			return err == nil && rows[1][slices.Index(rows[0], "fiat_amount")] == "2.50" && rows[1][slices.Index(rows[0], "fiat_currency")] == "EUR"
		})
		if got := fiatOf(t, agent.Must("wallet_payment_status", e2e.Args{"paymentId": paid.PaymentID})); got != "2.50 EUR" {
			t.Errorf("the receipt has %q", got)
		}
		e2e.Eventually(t, "the balance has a value", func() bool {
			return strings.HasSuffix(fiatOf(t, agent.Must("wallet_get_balance", nil)), " EUR")
		})
	})
}

func TestInvoiceInFiat(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		market := pricetest.New("2000000")
		in := e2e.Start(t, target, market.Serve(t))
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.Standard)
		agent := owner.Connect(e2e.Consent{})
		made := agent.Must("wallet_make_invoice", e2e.Args{"fiatAmount": "€5,50", "currency": "eur"})
		if invoice, err := bolt11.Decode(made.Bolt11); err != nil || invoice.Amount.SatsUp() != 275 || fiatOf(t, made) != "5.50 EUR" {
			t.Errorf("%s, %v", made, err)
		}
		owner.Call(http.MethodPut, "/api/account/currency", e2e.Args{"currency": "EUR"}, nil)
		if inSats := agent.Must("wallet_make_invoice", e2e.Args{"amountSats": 100}); fiatOf(t, inSats) != "2.00 EUR" {
			t.Error(inSats)
		}

		market.Set(pricetest.Down)
		if found := agent.Must("wallet_lookup_invoice", e2e.Args{"paymentHash": made.PaymentHash}); fiatOf(t, found) != "5.50 EUR" {
			t.Error(found)
		}
		agent.Want("PRICE_UNAVAILABLE", agent.Call("wallet_make_invoice", e2e.Args{"fiatAmount": "5", "currency": "USD"}))
		agent.Want("INVALID_ARGUMENT", agent.Call("wallet_make_invoice", e2e.Args{"fiatAmount": "5", "currency": "EUR", "amountSats": 5}))
		agent.Want("INVALID_ARGUMENT", agent.Call("wallet_make_invoice", e2e.Args{}))
		if requests := wallet.Requests("make_invoice"); requests != 2 {
			t.Errorf("the wallet was asked for %d invoices", requests)
		}
	})
}

func TestSandboxHasAPlayPrice(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt, e2e.Sandbox)
	world, err := in.Local().Sandbox.World(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	agent := in.OwnerWith(nil).Connect(e2e.Consent{})
	if paid := agent.Want("SUCCEEDED", agent.Call("wallet_send", sendFiat(world.Shop.Address(), "0.25", "USD", "tip"))); paid.AmountSats != 250 {
		t.Error(paid)
	}
}
