package simnet_test

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// shown is the part of a record that these tests read.
type shown struct {
	State     simnet.State
	Preimage  string
	Fee       *msat.Amount `json:"fees_paid"`
	CreatedAt int64        `json:"created_at"`
}

func lookUp(t *testing.T, w *simnet.Wallet, invoice simnet.Invoice) (record shown) {
	t.Helper()
	if err := json.Unmarshal(w.Handle("lookup_invoice", []byte(`{"payment_hash":"`+invoice.PaymentHash+`"}`)).Result, &record); err != nil {
		t.Fatal(err)
	}
	return record
}

// walletWithClock returns a funded wallet, and the time of its network.
func walletWithClock(personality *simnet.Personality) (*simnet.Wallet, *time.Time) {
	now := time.Unix(1_800_000_000, 0)
	return simnet.New(simnet.Config{Now: func() time.Time { return now }}).NewWallet(personality, opening), &now
}

func TestDearestHintIsChargedAndItsFeeShownLate(t *testing.T) {
	wallet, now := walletWithClock(simnet.Standard)
	invoice, err := wallet.Network().Mint(simnet.Order{Amount: msat.Sat, HintFees: []msat.Amount{0, 500 * msat.Sat}})
	if err != nil {
		t.Fatal(err)
	}
	if decoded, err := bolt11.Decode(invoice.Text); err != nil || len(decoded.RouteHints) != 2 {
		t.Fatalf("decoded %+v, %v", decoded, err)
	}
	wallet.SetFaults(simnet.Faults{FeeKnownAfter: time.Minute})
	if reply := string(pay(wallet, invoice.Text).Result); strings.Contains(reply, "fees_paid") || wallet.Spent() != 501*msat.Sat {
		t.Errorf("spent %d msat, and replied %s", wallet.Spent(), reply)
	}
	if fee := lookUp(t, wallet, invoice).Fee; fee != nil {
		t.Errorf("a fee of %d is shown at once", *fee)
	}
	*now = now.Add(time.Minute)
	if fee := lookUp(t, wallet, invoice).Fee; fee == nil || *fee != 500*msat.Sat {
		t.Errorf("the fee shown later is %v", fee)
	}
}

func TestRecordChangesWhenThePaymentEnds(t *testing.T) {
	for outcome, states := range map[simnet.Outcome][2]simnet.State{
		simnet.InFlightThenPaid:   {simnet.Failed, simnet.Settled},
		simnet.InFlightThenFailed: {simnet.Settled, simnet.Failed},
	} {
		wallet, _ := walletWithClock(simnet.Standard)
		invoice := wallet.Network().Register(simnet.Order{Amount: msat.Sat})
		wallet.SetFaults(simnet.Faults{Outcome: outcome, ShownAs: states[0]})
		reply := pay(wallet, invoice.Text)
		if got := lookUp(t, wallet, invoice); got.State != states[0] || got.Preimage != "" || reply.Silent {
			t.Errorf("in flight, it shows %+v and replied %+v", got, reply)
		}
		wallet.Resolve("")
		if got := lookUp(t, wallet, invoice); got.State != states[1] {
			t.Errorf("in the end it shows %+v", got)
		}
	}
}

func TestSkewedClockDatesAndFiltersRecords(t *testing.T) {
	wallet, now := walletWithClock(simnet.Standard)
	wallet.SetClockSkew(-2 * time.Second)
	invoice := wallet.Network().Register(simnet.Order{Amount: msat.Sat})
	pay(wallet, invoice.Text)
	listed := wallet.Handle("list_transactions", []byte(`{"from":`+strconv.FormatInt(now.Unix(), 10)+`}`))
	if got := lookUp(t, wallet, invoice); got.CreatedAt != now.Unix()-2 || strings.Contains(string(listed.Result), invoice.PaymentHash) {
		t.Errorf("at %d it shows %+v, and lists %s", now.Unix(), got, listed.Result)
	}
}

func TestAlbyHubRefusesWhatItsOwnerHasPaid(t *testing.T) {
	wallet, _ := walletWithClock(simnet.AlbyHub)
	invoice := wallet.Network().Register(simnet.Order{Amount: msat.Sat})
	if err := wallet.PayFromOwnApp(invoice.Text); err != nil || wallet.Requests("pay_invoice") != 0 || !wallet.History()[0].FromOwnApp {
		t.Fatalf("%v, with history %+v", err, wallet.History())
	}
	if got := pay(wallet, invoice.Text).Error; got == nil || *got != (simnet.Error{Code: "INTERNAL", Message: "this invoice has already been paid"}) {
		t.Errorf("a request for it got %+v", got)
	}
}
