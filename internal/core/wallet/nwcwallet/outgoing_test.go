package nwcwallet_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/core/wallet/nwcwallet"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nwc"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/simulation"
)

func TestBuriedPaymentIsFoundWhateverTheWalletsClockSays(t *testing.T) {
	for _, skew := range []time.Duration{0, -3 * time.Hour, 3 * time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			// Zeus shows payments only in its list.
			zeus := simnet.New(simnet.Config{}).NewWallet(simnet.Zeus, 1000*msat.Sat)
			zeus.SetClockSkew(skew)
			pay := func() simnet.Invoice {
				invoice := zeus.Network().Register(simnet.Order{Amount: msat.Sat})
				if err := zeus.PayFromOwnApp(invoice.Text); err != nil {
					t.Fatal(err)
				}
				return invoice
			}
			buried, sentAt := pay(), time.Now()
			for range 150 {
				time.Sleep(time.Minute)
				pay()
			}

			report := findPayment(t, zeus, wallet.PaymentQuery{Invoice: buried.Text, PaymentHash: buried.PaymentHash, SentAt: []time.Time{sentAt}})
			if len(report.Records) != 1 || report.Records[0].Preimage != buried.Preimage {
				t.Errorf("with the wallet's clock off by %s: %+v", skew, report)
			}
		})
	}
}

func TestEveryRecordOfAHashIsFoundAcrossPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		zeus := simnet.New(simnet.Config{}).NewWallet(simnet.Zeus, 1000*msat.Sat)
		zeus.SetFaults(simnet.Faults{PayRepeats: true})
		pay := func(invoice simnet.Invoice) {
			zeus.Handle(nwc.MethodPayInvoice, []byte(`{"invoice":"`+invoice.Text+`"}`))
			time.Sleep(time.Second)
		}
		twice, sentAt := zeus.Network().Register(simnet.Order{Amount: msat.Sat}), time.Now()
		pay(twice)
		for range nwc.MaxPage {
			pay(zeus.Network().Register(simnet.Order{Amount: msat.Sat}))
		}
		pay(twice)

		query := wallet.PaymentQuery{Invoice: twice.Text, PaymentHash: twice.PaymentHash, SentAt: []time.Time{sentAt}, EveryRecord: true}
		if report := findPayment(t, zeus, query); len(report.Records) != 2 {
			t.Errorf("got %+v", report)
		}
	})
}

func TestARecordIsFoundInAHistoryTooBusyToSearchWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		zeus := simnet.New(simnet.Config{}).NewWallet(simnet.Zeus, 1000*msat.Sat)
		query := wallet.PaymentQuery{SentAt: []time.Time{time.Now()}}
		for i := range 900 {
			invoice := zeus.Network().Register(simnet.Order{Amount: msat.Sat})
			if err := zeus.PayFromOwnApp(invoice.Text); err != nil {
				t.Fatal(err)
			}
			if i == 0 {
				query.Invoice, query.PaymentHash = invoice.Text, invoice.PaymentHash
			}
			time.Sleep(time.Second)
		}
		if report := findPayment(t, zeus, query); len(report.Records) != 1 || report.Complete {
			t.Errorf("got %d records, complete: %t", len(report.Records), report.Complete)
		}
	})
}

func findPayment(t *testing.T, in *simnet.Wallet, query wallet.PaymentQuery) wallet.PaymentReport {
	relay := &simulation.Relay{Now: in.Now}
	remote := nwcwallet.New(&nwc.Wallet{Link: relay.Link(func(_ context.Context, request simulation.Request) error {
		relay.Reply(request.EventID, in.Handle(request.Method, request.Params))
		return nil
	})})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	return remote.FindPayment(ctx, query)
}
