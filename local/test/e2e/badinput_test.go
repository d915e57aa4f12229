package e2e_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

func TestBadPaymentIsRefusedByCauseAndSendsNothing(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target)
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.Standard)
		agent := owner.Connect(e2e.Consent{DailyLimitSats: 100})
		good := in.World.Invoice(21).Text
		expired := in.World.Order(simnet.Order{Amount: msat.Sat, Age: 2 * time.Hour}).Text
		testnet := sandboxtest.New(t, simnet.Config{Chain: bolt11.Testnet}).Invoice(1).Text

		for name, c := range map[string]struct {
			args       e2e.Args
			code, says string
		}{
			"cut short":         {e2e.Args{"bolt11": good[:len(good)-9]}, "INVALID_INVOICE", "checksum"},
			"not an invoice":    {e2e.Args{"bolt11": "two coffees"}, "INVALID_INVOICE", "invoice"},
			"expired":           {e2e.Args{"bolt11": expired}, "INVOICE_EXPIRED", "expired"},
			"another network":   {e2e.Args{"bolt11": testnet}, "WRONG_NETWORK", "testnet"},
			"no invoice":        {e2e.Args{}, "INVALID_ARGUMENT", "bolt11"},
			"no amount":         {e2e.Args{"bolt11": in.World.Invoice(0).Text}, "INVALID_ARGUMENT", "amountSats"},
			"another amount":    {e2e.Args{"bolt11": good, "amountSats": 22}, "INVALID_ARGUMENT", "amountSats"},
			"a fraction":        {e2e.Args{"bolt11": good, "amountSats": 21.5}, "INVALID_ARGUMENT", "amountSats"},
			"misspelt argument": {e2e.Args{"bolt11": good, "dry_run": true}, "INVALID_ARGUMENT", "dry_run"},
			"unknown wallet":    {e2e.Args{"bolt11": good, "walletId": "savings"}, "WALLET_NOT_FOUND", "list_wallets"},
			"past the limit":    {e2e.Args{"bolt11": in.World.Invoice(91).Text}, "BUDGET_EXCEEDED", "100"},
		} {
			got := agent.Call("wallet_pay_invoice", c.args)
			if !got.IsError || got.Error.Code != c.code || got.Error.Retryable || !strings.Contains(got.Error.Message, c.says) {
				t.Errorf("%s: want %s that says %q, got %s", name, c.code, c.says, got)
			}
		}

		token := agent.Token
		for _, bad := range []string{"", "nonsense", token[:len(token)-4], agent.RefreshToken} {
			agent.Token = bad
			if refused, _ := agent.Post("wallet_pay_invoice", e2e.Args{"bolt11": good}); refused.Status != http.StatusUnauthorized || !strings.Contains(refused.Body, "token") {
				t.Errorf("token %q: %s", bad, refused)
			}
		}

		if requests, left := wallet.Requests("pay_invoice"), remainingSats(t, agent); requests != 0 || left != 100 {
			t.Errorf("%d requests reached the wallet, and %d sats are left", requests, left)
		}
		agent.Want("SUCCEEDED", agent.Pay(good))
	})
}

func TestInvoiceAsPastedIsTheSamePayment(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	wallet := owner.NewWallet(simnet.Standard)
	wallet.SetFaults(simnet.Faults{PayRepeats: true})
	agent := owner.Connect(e2e.Consent{})
	invoice := in.World.Invoice(21)

	for i, pasted := range []string{
		"LIGHTNING:" + strings.ToUpper(invoice.Text),
		invoice.Text,
		" \n" + invoice.Text[:60] + "\r\n" + invoice.Text[60:] + "\n",
		"bitcoin:bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4?amount=0.00000021&lightning=" + invoice.Text,
	} {
		if got := agent.Want("SUCCEEDED", agent.Pay(pasted)); got.AlreadyPaid != (i > 0) || got.Preimage != invoice.Preimage {
			t.Errorf("%q: %s", pasted, got)
		}
	}
	if truth := wallet.Truth(invoice.PaymentHash); truth.Requests != 1 {
		t.Errorf("the wallet saw %+v", truth)
	}
}

func TestBadConnectionStringIsRefusedByCause(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Bolt)
	owner := in.Owner()
	good := in.World.Wallet(simnet.Standard).URI
	start, secret, _ := strings.Cut(good, "&secret=")
	revoked := in.World.Wallet(simnet.Standard)
	revoked.SetFaults(simnet.Faults{Revoked: true})
	notAllowed := sandboxtest.NewRelay(t)

	for name, c := range map[string]struct{ pasted, says string }{
		"an address":     {"alice@example.com", "nostr+walletconnect"},
		"no secret":      {start, "secret"},
		"a short secret": {good[:len(good)-2], "secret"},
		"no relay":       {strings.Replace(good, "relay=", "rely=", 1), "relay"},
		"a short key":    {strings.Replace(good, good[22:26], "", 1), "key"},
		"a plain relay":  {strings.Replace(good, url.QueryEscape(in.World.Relay.URL), notAllowed.URL, 1), "--allow-host"},
		"revoked":        {revoked.URI, "UNAUTHORIZED"},
	} {
		got := owner.Do(http.MethodPost, "/api/remote-wallets", e2e.Args{"name": "Everyday", "connectionString": c.pasted})
		if got.Status < http.StatusBadRequest || !strings.Contains(got.Body, c.says) || strings.Contains(got.Body, secret[:40]) {
			t.Errorf("%s: want a refusal that says %q and keeps the secret, got %s", name, c.says, got)
		}
	}
	if dialled := notAllowed.Stats().Connections; dialled != 0 {
		t.Errorf("a relay that is not allowed got %d connections", dialled)
	}

	id := owner.AddWallet("Everyday", good)
	var listed struct{ Wallets []struct{ ID string } }
	if err := owner.Connect(e2e.Consent{Wallets: []string{"all"}}).Must("list_wallets", nil).Decode(&listed); err != nil || len(listed.Wallets) != 1 || listed.Wallets[0].ID != id {
		t.Errorf("the account has %+v (%v)", listed, err)
	}
}
