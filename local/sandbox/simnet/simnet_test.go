package simnet_test

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

const opening = 1000 * msat.Sat

func pay(w *simnet.Wallet, invoice string) simnet.Reply {
	return w.Handle("pay_invoice", []byte(`{"invoice":"`+invoice+`"}`))
}

func TestMintedInvoiceIsRealAndPaidOnce(t *testing.T) {
	network := simnet.New(simnet.Config{})
	wallet := network.NewWallet(simnet.Standard, opening)
	invoice, err := network.Mint(simnet.Order{Amount: 21 * msat.Sat, Payee: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	decoded, err := bolt11.Decode(invoice.Text)
	if err != nil || decoded.Payee != invoice.Payee || !bolt11.ProvesPayment(invoice.Preimage, decoded.PaymentHash) {
		t.Fatalf("decoded %+v, %v; minted %+v", decoded, err, invoice)
	}

	wallet.SetFaults(simnet.Faults{Fee: msat.Sat})
	if got, want := string(pay(wallet, invoice.Text).Result), `{"preimage":"`+invoice.Preimage+`","fees_paid":1000}`; got != want {
		t.Errorf("result = %s, want %s", got, want)
	}
	if pay(wallet, invoice.Text).Error == nil {
		t.Error("a repeat was not refused")
	}
	wallet.SetFaults(simnet.Faults{PayRepeats: true, Silent: true})
	if !pay(wallet, invoice.Text).Silent {
		t.Error("a silent wallet answered")
	}
	if diff := cmp.Diff(simnet.Truth{Requests: 3, Paid: 2, Spent: 43 * msat.Sat}, wallet.Truth(invoice.PaymentHash)); diff != "" {
		t.Error(diff)
	}
}

func TestPaymentInFlightEndsWithTheClock(t *testing.T) {
	for outcome, left := range map[simnet.Outcome]msat.Amount{simnet.InFlightThenPaid: opening - 5, simnet.InFlightThenFailed: opening} {
		now := time.Unix(1_800_000_000, 0)
		network := simnet.New(simnet.Config{Now: func() time.Time { return now }})
		wallet := network.NewWallet(simnet.Standard, opening)
		wallet.SetFaults(simnet.Faults{Outcome: outcome, FlightTime: time.Minute, Times: 1})
		invoice := network.Register(simnet.Order{Amount: 5})

		if reply := pay(wallet, invoice.Text); reply.Delay != time.Minute || wallet.Truth(invoice.PaymentHash).InFlight != 1 {
			t.Fatalf("reply %+v, truth %+v", reply, wallet.Truth(invoice.PaymentHash))
		}
		now = now.Add(time.Minute)
		if wallet.Balance() != left || wallet.Faults() != (simnet.Faults{}) {
			t.Errorf("outcome %d left %d msat and faults %+v", outcome, wallet.Balance(), wallet.Faults())
		}
	}
}

func TestCoinosShowsNeitherOfItsOwnUsersThePreimage(t *testing.T) {
	network := simnet.New(simnet.Config{})
	payer, payee := network.NewWallet(simnet.Coinos, opening), network.NewWallet(simnet.Coinos, 0)
	payee.Handle("make_invoice", []byte(`{"amount":7000}`))
	invoice := payee.History()[0]
	pay(payer, invoice.Invoice)
	for _, wallet := range []*simnet.Wallet{payer, payee} {
		for _, method := range []string{"lookup_invoice", "list_transactions"} {
			shown := string(wallet.Handle(method, []byte(`{"payment_hash":"`+invoice.PaymentHash+`"}`)).Result)
			if !strings.Contains(shown, `"state":"settled"`) || strings.Contains(shown, invoice.Preimage) {
				t.Errorf("%s gave %s", method, shown)
			}
		}
	}
}

// Whatever happens, money is neither made nor lost, and what was saved rebuilds
// the same wallets.
func TestMoneyIsConservedAndRestored(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now := time.Unix(1_800_000_000, 0)
		saved := map[int]simnet.Transaction{}
		personality := rapid.SampledFrom(simnet.Personalities).Draw(t, "personality")
		build := func() (*simnet.Network, []*simnet.Wallet) {
			network := simnet.New(simnet.Config{Now: func() time.Time { return now }, Rand: rand.NewPCG(1, 2), Save: func(changed ...simnet.Transaction) {
				for _, tx := range changed {
					saved[tx.ID] = tx
				}
			}})
			return network, []*simnet.Wallet{network.NewWallet(personality, opening), network.NewWallet(personality, opening)}
		}
		network, wallets := build()
		invoices := []string{network.Register(simnet.Order{Amount: 1}).Text}
		anyWallet := rapid.SampledFrom(wallets)
		t.Repeat(map[string]func(*rapid.T){
			"register": func(t *rapid.T) {
				invoices = append(invoices, network.Register(simnet.Order{Amount: msat.Amount(rapid.IntRange(1, 600_000).Draw(t, "amount"))}).Text)
			},
			"make": func(t *rapid.T) {
				var made struct{ Invoice string }
				if json.Unmarshal(anyWallet.Draw(t, "payee").Handle("make_invoice", []byte(`{"amount":7000}`)).Result, &made) == nil {
					invoices = append(invoices, made.Invoice)
				}
			},
			"pay": func(t *rapid.T) {
				wallet := anyWallet.Draw(t, "payer")
				wallet.SetFaults(simnet.Faults{
					Outcome: simnet.Outcome(rapid.IntRange(0, 3).Draw(t, "outcome")), FlightTime: time.Minute,
					Fee: msat.Amount(rapid.IntRange(0, 50).Draw(t, "fee")), PayRepeats: rapid.Bool().Draw(t, "repeats"),
				})
				pay(wallet, rapid.SampledFrom(invoices).Draw(t, "invoice"))
			},
			"wait": func(*rapid.T) { now = now.Add(40 * time.Second) },
		})

		balances := []msat.Amount{wallets[0].Balance(), wallets[1].Balance()}
		total := balances[0] + balances[1]
		var history []simnet.Transaction
		for _, id := range slices.Sorted(maps.Keys(saved)) {
			tx := saved[id]
			history = append(history, tx)
			total += tx.Fee
			if tx.Wallet == 0 {
				total += tx.Received
			} else if tx.Outgoing && tx.State == simnet.Pending {
				total += tx.Amount
			}
		}
		if total != 2*opening || min(balances[0], balances[1]) < 0 {
			t.Fatalf("balances %v; with fees, flights and payees %d, want %d", balances, total, 2*opening)
		}
		restored, again := build()
		restored.Restore(history)
		for i, wallet := range wallets {
			if diff := cmp.Diff(wallet.History(), again[i].History()); diff != "" || again[i].Balance() != balances[i] {
				t.Fatalf("balance %d, want %d; %s", again[i].Balance(), balances[i], diff)
			}
		}
	})
}
