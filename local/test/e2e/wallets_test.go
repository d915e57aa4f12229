package e2e_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

const (
	compatibilityPage = "../../../docs/wallet-compatibility.md"
	transferColumn    = "To an own wallet"
)

// The columns of the page's table, and the faults that bring each about.
var walletOutcomes = map[string]simnet.Faults{
	"Paid":                   {Fee: msat.Sat},
	"No route":               {Outcome: simnet.NoRoute},
	"In flight, then paid":   {Outcome: simnet.InFlightThenPaid},
	"In flight, then failed": {Outcome: simnet.InFlightThenFailed},
	"Paid in silence":        {Silent: true},
	"Just revoked":           {Revoked: true},
	transferColumn:           {},
}

// documented reads a cell of the first table on the compatibility page.
func documented(t *testing.T, row, column string) string {
	t.Helper()
	page, err := os.ReadFile(compatibilityPage)
	if err != nil {
		t.Fatal(err)
	}
	var heading []string
	for line := range strings.Lines(string(page)) {
		cells := strings.Split(strings.Trim(line, "| \r\n"), " | ")
		if heading == nil && cells[0] == "Wallet" {
			heading = cells
		}
		for i, name := range heading {
			if cells[0] == row && name == column && len(cells) == len(heading) {
				return cells[i]
			}
		}
	}
	t.Fatalf("%s has no cell for %s, %s", compatibilityPage, row, column)
	return ""
}

func TestWalletOutcomesAreAsDocumented(t *testing.T) {
	t.Parallel()
	for _, personality := range simnet.Personalities {
		for column, faults := range walletOutcomes {
			t.Run(personality.Name+"/"+column, func(t *testing.T) {
				t.Parallel()
				playOutcome(t, personality, column, faults)
			})
		}
	}
}

func playOutcome(t *testing.T, personality *simnet.Personality, column string, faults simnet.Faults) {
	t.Helper()
	want := documented(t, personality.Name, column)
	in := e2e.Start(t, e2e.Bolt, func(c *app.Config) {
		// The wait is cut short only where no reply would decide the payment.
		if faults.Silent || faults.Outcome == simnet.InFlightThenPaid || faults.Outcome == simnet.InFlightThenFailed || want == "UNKNOWN" {
			c.PaymentWait = time.Second
		}
	})
	owner := in.Owner()
	wallet, other := owner.NewWallet(personality), owner.NewWallet(personality)
	agent := owner.Connect(e2e.Consent{Wallets: []string{"all"}})
	// An earlier payment gives the wallet an unrelated record to mislead with.
	agent.Pay(in.World.Invoice(7).Text)
	e2e.Eventually(t, "the earlier payment is made", func() bool { return wallet.Spent() > 0 })

	wallet.SetFaults(faults)
	var payment e2e.Result
	if column == transferColumn {
		payment = agent.Call("wallet_send", e2e.Args{"to": other.ID, "amountSats": 100, "idempotencyKey": "move", "yes": true})
	} else {
		payment = agent.Pay(in.World.Order(simnet.Order{Amount: 100 * msat.Sat, Expiry: 5 * time.Minute}).Text)
	}
	e2e.Eventually(t, "the wallet has the request", func() bool {
		return payment.PaymentID == "" || wallet.Truth(payment.PaymentHash).Requests > 0
	})
	wantTruthful(t, payment, wallet.Truth(payment.PaymentHash))

	recheck := func() {
		in.Advance(time.Minute)
		payment = agent.Call("wallet_payment_status", e2e.Args{"paymentId": payment.PaymentID})
		wantTruthful(t, payment, wallet.Truth(payment.PaymentHash))
	}
	if wallet.Truth(payment.PaymentHash).InFlight > 0 {
		recheck()
		wantHonestReads(t, agent, wallet, payment.PaymentHash)
		in.Advance(10 * time.Minute)
		recheck()
		wallet.Resolve(payment.PaymentHash)
	}
	// A revoked wallet has no more to say, and would only keep the test waiting.
	if !faults.Revoked {
		recheck()
		wantHonestReads(t, agent, wallet, payment.PaymentHash)
	}
	if payment.Status != want {
		t.Errorf("%s says %s, got %s", compatibilityPage, want, payment)
	}
}

func wantTruthful(t *testing.T, payment e2e.Result, truth simnet.Truth) {
	t.Helper()
	if payment.Status == "" || truth.Requests != 1 ||
		payment.Status == "SUCCEEDED" && truth.Paid == 0 ||
		payment.Status == "FAILED" && truth.Paid+truth.InFlight > 0 {
		t.Fatalf("the wallet did %+v, and Satchel said %s", truth, payment)
	}
}

// wantHonestReads checks that no read calls an unpaid payment settled.
func wantHonestReads(t *testing.T, agent *e2e.Agent, wallet *e2e.Wallet, paymentHash string) {
	t.Helper()
	if wallet.Truth(paymentHash).Paid > 0 {
		return
	}
	var history struct{ Transactions []e2e.Result }
	listed := agent.Must("wallet_list_transactions", nil)
	if err := listed.Decode(&history); err != nil {
		t.Fatal(err)
	}
	for _, tx := range history.Transactions {
		if tx.AmountSats == 100 && (tx.Settled || tx.Preimage != "") {
			t.Errorf("nothing was paid, yet the history is %s", listed)
		}
	}
	if found := agent.Call("wallet_lookup_invoice", e2e.Args{"paymentHash": paymentHash}); found.Settled || found.Preimage != "" {
		t.Errorf("nothing was paid, yet the lookup is %s", found)
	}
}

func TestIncomingInvoiceIsSettledOnlyOncePaid(t *testing.T) {
	t.Parallel()
	for _, personality := range simnet.Personalities {
		t.Run(personality.Name, func(t *testing.T) {
			t.Parallel()
			in := e2e.Start(t, e2e.Bolt)
			owner := in.Owner()
			owner.NewWallet(personality)
			agent := owner.Connect(e2e.Consent{})
			// The first of two is paid, so that a wallet that mixes them up shows.
			paid, unpaid := agent.Must("wallet_make_invoice", e2e.Args{"amountSats": 5}), agent.Must("wallet_make_invoice", e2e.Args{"amountSats": 5})
			if _, err := in.World.PayIn(paid.Bolt11); err != nil {
				t.Fatal(err)
			}

			if got := agent.Call("wallet_lookup_invoice", e2e.Args{"paymentHash": unpaid.PaymentHash}); got.Settled || got.Preimage != "" {
				t.Errorf("the unpaid invoice: %s", got)
			}
			if got := agent.Must("wallet_lookup_invoice", e2e.Args{"paymentHash": paid.PaymentHash}); !got.Settled {
				t.Errorf("the paid invoice: %s", got)
			}
		})
	}
}
