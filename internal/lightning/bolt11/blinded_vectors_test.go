//go:build integration

package bolt11_test

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

func TestBlindedInvoicesFromLnd(t *testing.T) {
	var vectors struct {
		Invoices []struct {
			Invoice, PaymentHash, Description string
			AmountMsats                       msat.Amount
			Paths                             []struct{ BaseFeeMsats, FeePerMillion msat.Amount }
		}
	}
	data, err := os.ReadFile(testenv.Shared(t, "vectors/bolt11-blinded.json"))
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &vectors); err != nil || len(vectors.Invoices) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	for _, v := range vectors.Invoices {
		got, err := bolt11.Decode(v.Invoice)
		if err != nil {
			t.Fatal(err)
		}
		fee := v.Paths[0].BaseFeeMsats + v.AmountMsats*v.Paths[0].FeePerMillion/1_000_000
		if got.PaymentHash != v.PaymentHash || got.Amount != v.AmountMsats || got.Description != v.Description ||
			got.Payee != "" || len(got.BlindedPaths) != len(v.Paths) || got.DearestHintFee(got.Amount) != fee {
			t.Errorf("got %+v, want %+v", got, v)
		}
	}
}
