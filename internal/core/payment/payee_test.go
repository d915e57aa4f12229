package payment_test

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/ledger"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/paymenttest"
)

// fixedPriceLink asks 20.5 sats, and gives each invoice the action made for its preimage.
func fixedPriceLink(t *testing.T, f *paymenttest.Fixture, action func(preimage string) any) string {
	const price = 20_500
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := map[string]any{"callback": "/invoice", "minSendable": price, "maxSendable": price}
		if r.URL.Path == "/invoice" {
			invoice := f.Mint(simnet.Order{Amount: price})
			answer = map[string]any{"pr": invoice.Text, "successAction": action(invoice.Preimage)}
		}
		f.OK(json.NewEncoder(w).Encode(answer))
	}))
	t.Cleanup(server.Close)
	guard, err := egress.New([]string{"127.0.0.1"})
	f.OK(err)
	f.Engine.LNURL = &lnurl.Client{Egress: guard}
	return lnurl.Encode(server.URL + "/link")
}

func voucher(preimage string) any {
	key, _ := hex.DecodeString(preimage)
	block, _ := aes.NewCipher(key)
	iv, text := bytes.Repeat([]byte{7}, aes.BlockSize), append([]byte("CODE-1234"), bytes.Repeat([]byte{7}, 7)...)
	cipher.NewCBCEncrypter(block, iv).CryptBlocks(text, text)
	return map[string]any{"tag": "aes", "description": "Your code", "ciphertext": text, "iv": iv}
}

func sendTo(t *testing.T, f *paymenttest.Fixture, request payment.SendRequest) paymenttest.Answer {
	return f.Answer(f.Engine.Send(t.Context(), f.Agent(paymenttest.App), request))
}

func TestEveryKindOfSuccessActionIsShownOnlyOncePaid(t *testing.T) {
	fixed := func(action string) func(string) any { return func(string) any { return json.RawMessage(action) } }
	for want, action := range map[payment.SuccessAction]func(string) any{
		{Tag: "message", Message: "Locker 12"}:                                      fixed(`{"tag":"message","message":"Locker 12"}`),
		{Tag: "url", Description: "Ticket", URL: "https://127.0.0.1/t"}:             fixed(`{"tag":"url","description":"Ticket","url":"https://127.0.0.1/t"}`),
		{Tag: "url", Description: "Ticket", URL: "https://a.test/t", OffSite: true}: fixed(`{"tag":"url","description":"Ticket","url":"https://a.test/t"}`),
		{Tag: "aes", Description: "Your code", Secret: "CODE-1234"}:                 voucher,
	} {
		f := paymenttest.New(t)
		request := payment.SendRequest{To: fixedPriceLink(t, f, action), IdempotencyKey: "key"}
		if estimate := sendTo(t, f, request).Is(fault.ConfirmationRequired); estimate.AmountSats != 21 || estimate.SuccessAction != nil {
			t.Errorf("the estimate is %+v", estimate)
		}
		request.Yes = true
		for range 2 {
			got := *sendTo(t, f, request).Is(ledger.Succeeded).SuccessAction
			if want.Note = got.Note; got != want || !strings.Contains(got.Note, "untrusted") {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
		f.WantRequests(1)
	}
}

func TestAVoucherSurvivesARetryUnderANewKeyAndALateSuccess(t *testing.T) {
	f := paymenttest.New(t)
	f.Engine.PaymentWait = 100 * time.Millisecond
	link := fixedPriceLink(t, f, voucher)
	f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.NoRoute})
	failed := sendTo(t, f, payment.SendRequest{To: link, IdempotencyKey: "one", AmountSats: 21, Yes: true})
	f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid})
	f.Answer(f.Engine.Status(t.Context(), f.Agent(paymenttest.App), failed.PaymentID)).Is(ledger.Failed)
	open := sendTo(t, f, payment.SendRequest{To: link, IdempotencyKey: "two", Yes: true}).Is(ledger.Unknown)
	if open.PaymentHash != failed.PaymentHash || open.SuccessAction != nil {
		t.Errorf("after %+v came %+v", failed, open)
	}
	f.Wallet.Resolve("")
	if paid := f.Answer(f.Engine.Status(t.Context(), f.Agent(paymenttest.App), open.PaymentID)).Is(ledger.Succeeded); paid.SuccessAction.Secret != "CODE-1234" {
		t.Errorf("got %+v", paid.SuccessAction)
	}
}

// blind mints an order behind a path of that fee, signed by a key of its own.
func blind(f *paymenttest.Fixture, order simnet.Order, fee uint32) (_ simnet.Invoice, signer string) {
	order.Payee, order.BlindedPaths = rand.Text(), []bolt11.BlindedPath{{FeeBaseMsat: 1}, {FeeBaseMsat: fee}}
	invoice := f.Mint(order)
	return invoice, invoice.Payee
}

func TestABlindedInvoiceReservesItsPathsFeeAndNamesNoPayee(t *testing.T) {
	paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
		invoice, signer := blind(f, simnet.Order{Amount: 100 * msat.Sat}, 40_000)
		dryRun := payment.InvoiceRequest{Bolt11: invoice.Text, Options: payment.Options{DryRun: true}}
		if estimate := f.PayAs(paymenttest.App, dryRun).Is(payment.DryRun); estimate.FeeReserve.TotalSats != 40 || estimate.Payee == signer {
			t.Errorf("got %+v with %+v", estimate, estimate.FeeReserve)
		}
		f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.AllowedPayees = []string{signer} })
		f.Pay(invoice).Is(fault.PolicyDenied)
		f.PayAs(paymenttest.OtherApp, payment.InvoiceRequest{Bolt11: invoice.Text}).Is(ledger.Succeeded)
	})
}

func TestABlindedInvoiceEscapesNoRuleOnEarlierPayments(t *testing.T) {
	order := simnet.Order{Amount: 100 * msat.Sat, Description: "Tea"}
	for name, c := range map[string]struct {
		first func(*paymenttest.Fixture, simnet.Invoice)
		then  any
	}{
		"unresolved": {func(f *paymenttest.Fixture, invoice simnet.Invoice) {
			f.Wallet.SetFaults(simnet.Faults{Outcome: simnet.InFlightThenPaid})
			f.Pay(invoice).Is(ledger.Unknown)
			f.Pay(f.Mint(order)).Is(fault.PossibleDuplicate)
		}, fault.PossibleDuplicate},
		"denied": {func(f *paymenttest.Fixture, invoice simnet.Invoice) {
			_, err := f.Engine.Deny(t.Context(), f.Owner(), f.AwaitApproval(invoice))
			f.OK(err)
			f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = nil })
		}, ledger.AwaitingApproval},
		"costly": {func(f *paymenttest.Fixture, invoice simnet.Invoice) {
			f.Wallet.SetFaults(simnet.Faults{Fee: 50 * msat.Sat, Times: 1})
			f.Pay(invoice).Is(ledger.Succeeded)
			f.Pay(f.Mint(simnet.Order{Amount: msat.Sat, Payee: "another"})).Is(ledger.Succeeded)
		}, ledger.AwaitingApproval},
	} {
		for _, firstBlinded := range []bool{false, true} {
			t.Run(name, func(t *testing.T) {
				paymenttest.Run(t, func(_ *testing.T, f *paymenttest.Fixture) {
					first := f.Mint(order)
					if firstBlinded {
						first, _ = blind(f, order, 0)
					}
					c.first(f, first)
					second, _ := blind(f, order, 0)
					f.Pay(second).Is(c.then)
				})
			})
		}
	}
}

func TestWhatCannotBePaidIsNamedByEveryWayIn(t *testing.T) {
	f := paymenttest.New(t)
	for text, what := range map[string]string{
		"lno1qgsqvgnwgcg35z6": "BOLT12 offer", "BITCOIN:?LNO=LNO1QGSQVGNWGCG35Z6": "BOLT12 offer",
		" ₿alice@pay.test\n": "BIP-353", "lightning:₿alice@pay.test": "BIP-353", //nolint:gocritic // The spaces are as pasted.
		"bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4": "on-chain", "1BvBMSEYstWetqTFn5Au4m4GFg7xJaNVN2": "on-chain", "bitcoin:bc1qexample?amount=1": "on-chain",
	} {
		_, asAddress := lnurl.Parse(text)
		_, paying := f.Engine.PayInvoice(t.Context(), f.Agent(paymenttest.App), payment.InvoiceRequest{Bolt11: text})
		_, sending := f.Engine.Send(t.Context(), f.Agent(paymenttest.App), payment.SendRequest{To: text, IdempotencyKey: "key", AmountSats: 1})
		for _, err := range []error{asAddress, paying, sending} {
			if err == nil || !strings.Contains(err.Error(), what) || !strings.Contains(err.Error(), "Ask the payee for") {
				t.Errorf("%q: got %v", text, err)
			}
		}
	}
}

func TestADenialJustAfterALapseStillCounts(t *testing.T) {
	for _, polled := range []bool{false, true} {
		t.Run(fmt.Sprint("agent polled ", polled), func(t *testing.T) {
			paymenttest.Run(t, func(t *testing.T, f *paymenttest.Fixture) {
				invoicesLasting(f, time.Minute)
				f.EditApp(paymenttest.App, func(c *connection.Connection) { c.Rules.ApproveAboveSats = new(int64(100)) })
				id := sendAs(f, paymenttest.App, "shop@example.com", 900, "big").Is(ledger.AwaitingApproval).PaymentID
				time.Sleep(70 * time.Second)
				if polled {
					statusOf(t, f, id)
				}
				_, err := f.Engine.Deny(t.Context(), f.Owner(), id)
				f.OK(err)
				for i := range int64(9) {
					sendAs(f, paymenttest.App, "shop@example.com", 100-i, fmt.Sprint(i))
				}
				if lost := f.Wallet.Spent().SatsUp(); lost > 0 {
					t.Errorf("%d sats went to the denied payee", lost)
				}
				entries, err := activity.List(t.Context(), f.Store, activity.Filter{AccountID: f.Owner().AccountID})
				if f.OK(err); !strings.Contains(fmt.Sprint(entries.Items), "denied the payment of 900") {
					t.Errorf("no entry for the denial in %v", entries.Items)
				}
			})
		})
	}
}
