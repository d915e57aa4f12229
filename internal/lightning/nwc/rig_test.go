//go:build integration

package nwc

import (
	"errors"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

func TestTenThousandWalletsLeakNothing(t *testing.T) { checkNoLeak(t, 10_000, defaultMaxWallets) }

func TestWithAnIndependentRelayAndWallet(t *testing.T) {
	for advertised, cipher := range map[string]nostrkey.Cipher{"nip44_v2 nip04": nostrkey.NIP44, "nip04": nostrkey.NIP04, "none": nostrkey.NIP04} {
		t.Run(advertised, func(t *testing.T) {
			t.Parallel()
			rig, pool := testenv.StartRig(t, "--encryption="+advertised, "--balance-sats=1000"), newPool(t)
			found := must[Discovery](t)(pool.Discover(t.Context(), must[Connection](t)(ParseConnection(rig.URI))))
			if found.Dialect.Cipher != cipher || found.Info.Network != "mainnet" {
				t.Fatalf("discovered %+v", found)
			}
			wallet := must[*Wallet](t)(pool.Open(rig.URI, found.Dialect))
			pay := func(order testenv.Order, amount msat.Amount) {
				t.Helper()
				invoice := rig.Mint(order)
				exchange := must[Exchange](t)(wallet.PreparePayment(t.Context(), invoice.Bolt11, amount, time.Now().Add(time.Minute)))
				defer exchange.Close()
				if err := exchange.Send(t.Context()); err != nil {
					t.Fatal(err)
				}
				preimage, fee := must[Reply](t)(exchange.Await(within(t, long))).Paid()
				if preimage != invoice.Preimage || fee == nil || *fee != 1500 || rig.Stats().Pays[invoice.PaymentHash] != 1 {
					t.Fatalf("got %q and fee %v after %v", preimage, fee, rig.Stats().Pays)
				}
			}

			rig.Reset()
			rig.Fault(testenv.Fault{FeeMsats: 1500, AllowRepeat: true})
			pay(testenv.Order{AmountSats: 10}, 0)
			pay(testenv.Order{}, 20*msat.Sat)
			if balance := must[msat.Amount](t)(wallet.Balance(t.Context())); balance != 967*msat.Sat {
				t.Errorf("the balance is %d", balance)
			}

			made := must[Transaction](t)(wallet.MakeInvoice(t.Context(), InvoiceRequest{Amount: 5 * msat.Sat, Description: "Café ☕"}))
			invoice := must[*bolt11.Invoice](t)(bolt11.Decode(made.Invoice))
			rig.Resolve(invoice.PaymentHash, "settled")
			received := must[Transaction](t)(wallet.Lookup(t.Context(), invoice.PaymentHash))
			if invoice.Description != "Café ☕" || received.State != Settled || !bolt11.ProvesPayment(received.Preimage, invoice.PaymentHash) {
				t.Errorf("made %+v, then saw %+v", invoice, received)
			}
			if sent := must[[]Transaction](t)(wallet.Transactions(t.Context(), Filter{Direction: Outgoing})); len(sent) != 2 || sent[0].Amount != 20*msat.Sat {
				t.Errorf("listed %+v", sent)
			}
			_, err := wallet.Lookup(t.Context(), invoice.PaymentSecret)
			if refusal, ok := errors.AsType[*WalletError](err); !ok || refusal.Code != CodeNotFound {
				t.Errorf("an unknown hash gave %v", err)
			}

			stats := rig.Stats()
			if r := stats.Relay; r.Connections != 1 || r.Subscriptions != 1 || r.BadEvents != 0 || stats.Ciphers[string(cipher)] != r.Events {
				t.Errorf("the rig saw %+v", stats)
			}
			rig.Kick()
			pay(testenv.Order{AmountSats: 10}, 0)
		})
	}
}
