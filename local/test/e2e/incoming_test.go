package e2e_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

type incoming struct {
	Bolt11, PaymentHash, Status, Reference string
	AmountSats                             int64
	ExpiresAt                              time.Time
}

func decodeIncoming(t *testing.T, result e2e.Result) (v incoming) {
	t.Helper()
	if err := result.Decode(&v); err != nil {
		t.Fatal(err)
	}
	return v
}

func payIn(t *testing.T, in *e2e.Instance, invoice incoming) {
	t.Helper()
	if _, err := in.World.PayIn(invoice.Bolt11); err != nil {
		t.Fatal(err)
	}
}

func TestAnAgentWaitsForItsInvoicesToBePaidOrExpire(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target, func(c *app.Config) { c.ReconcileEvery = time.Hour })
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.AlbyHub)
		agent := owner.Connect(e2e.Consent{})
		paid := decodeIncoming(t, agent.Must("wallet_make_invoice", e2e.Args{"amountSats": 21, "reference": "order 1"}))
		brief := decodeIncoming(t, agent.Must("wallet_make_invoice", e2e.Args{"amountSats": 22, "expiresInSeconds": 4}))
		await := func(made incoming) incoming {
			return decodeIncoming(t, agent.Must("wallet_lookup_invoice", e2e.Args{"paymentHash": made.PaymentHash, "waitSeconds": 25}))
		}

		news := make(chan incoming)
		go func() { news <- await(paid) }()
		e2e.Eventually(t, "the agent waits", func() bool { return wallet.Requests("lookup_invoice") > 0 })
		payIn(t, in, paid)
		if got := <-news; got.Status != "PAID" || got.Reference != "order 1" || got.AmountSats != 21 || !got.ExpiresAt.Equal(paid.ExpiresAt) {
			t.Errorf("got %+v", got)
		}
		if got := await(brief); got.Status != "EXPIRED" {
			t.Errorf("got %+v", got)
		}
		for query, want := range map[string]incoming{"status=PAID": paid, "status=EXPIRED": brief, "reference=order+1": paid} {
			var listed struct{ Invoices []incoming }
			owner.Call(http.MethodGet, "/api/wallet/invoices?"+query, nil, &listed)
			if len(listed.Invoices) != 1 || listed.Invoices[0].PaymentHash != want.PaymentHash {
				t.Errorf("%s lists %+v", query, listed)
			}
		}
	})
}

func TestAnInvoiceIsFoundPaidThoughNobodyAsks(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target, e2e.Impatient)
		owner := in.Owner()
		owner.NewWallet(simnet.Coinos) // It sends no notifications.
		var made incoming
		owner.Call(http.MethodPost, "/api/wallet/invoices", e2e.Args{"amountSats": 21}, &made)
		payIn(t, in, made)
		// The page of an invoice contacts no wallet.
		e2e.Eventually(t, "it is paid", func() bool {
			return owner.Do(http.MethodGet, "/wallet/invoices/"+made.PaymentHash, nil).Find("h1").Text() == "Paid"
		})
	})
}

func TestWaitingForAPaymentEndsWithItsNewsAndSparesTheWallet(t *testing.T) {
	e2e.Each(t, func(t *testing.T, target e2e.Target) {
		in := e2e.Start(t, target, func(c *app.Config) { c.PaymentWait, c.ReconcileEvery = time.Second, time.Hour })
		owner := in.Owner()
		wallet := owner.NewWallet(simnet.Standard)
		agent := owner.Connect(e2e.Consent{ApproveAboveSats: new(int64(50))})
		status := func(paymentID string, waitSeconds int) e2e.Result {
			return agent.Call("wallet_payment_status", e2e.Args{"paymentId": paymentID, "waitSeconds": waitSeconds})
		}

		waiting := agent.Want("AWAITING_APPROVAL", agent.Pay(in.World.Invoice(100).Text))
		news := make(chan e2e.Result)
		go func() { news <- status(waiting.PaymentID, 25) }()
		agent.Want("AWAITING_APPROVAL", status(waiting.PaymentID, 1))
		owner.Call(http.MethodPost, "/api/account/payments/"+waiting.PaymentID+"/deny", nil, nil)
		agent.Want("FAILED", <-news)

		wallet.SetFaults(simnet.Faults{ErrorCode: "INTERNAL"})
		unknown := agent.Want("UNKNOWN", agent.Pay(in.World.Order(simnet.Order{Amount: 5000, Payee: "another"}).Text))
		before := wallet.Requests("lookup_invoice")
		for range 2 {
			for _, result := range e2e.Together(5, func(int) e2e.Result { return status(unknown.PaymentID, 1) }) {
				agent.Want("UNKNOWN", result)
			}
		}
		if asked := wallet.Requests("lookup_invoice") - before; asked == 0 || asked > 6 {
			t.Errorf("ten waits made %d lookups", asked)
		}
	})
}
