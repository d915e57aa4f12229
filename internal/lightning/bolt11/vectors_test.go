//go:build integration

package bolt11_test

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/google/go-cmp/cmp"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

type vector struct {
	Label, Invoice string
	Derived        struct {
		Prefix, Description string
		Amount              msat.Amount `json:"amount_msat"`
		Timestamp           int64
		ExpirySeconds       int64  `json:"expiry_seconds"`
		PaymentSecret       string `json:"payment_secret"`
		PaymentHash         string `json:"payment_hash"`
		DescriptionHash     string `json:"description_hash"`
		Payee               string `json:"recovered_payee"`
	}
}

func TestTheSpecificationsExamples(t *testing.T) {
	var vectors struct {
		Key            string `json:"spec_example_private_key"`
		Valid, Invalid []vector
	}
	data, err := os.ReadFile(testenv.Shared(t, "vectors/bolt11.json"))
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &vectors); err != nil || len(vectors.Valid) < 3 || len(vectors.Invalid) == 0 {
		t.Fatalf("no vectors: %v", err)
	}

	for _, v := range vectors.Valid {
		got, err := bolt11.Decode(v.Invoice)
		if err != nil {
			t.Errorf("%s: %v", v.Label, err)
			continue
		}
		d := v.Derived
		want := bolt11.Invoice{
			Text: strings.ToLower(v.Invoice), Network: map[string]bolt11.Network{"lnbc": bolt11.Mainnet, "lntb": bolt11.Testnet}[d.Prefix],
			Amount: d.Amount, PaymentHash: d.PaymentHash, PaymentSecret: d.PaymentSecret, Payee: d.Payee,
			Description: d.Description, DescriptionHash: d.DescriptionHash, RouteHints: got.RouteHints,
			CreatedAt: time.Unix(d.Timestamp, 0), Expiry: time.Duration(d.ExpirySeconds) * time.Second,
		}
		if strings.Contains(v.Label, "high-S") {
			want.Payee = got.Payee // Implementations recover different keys from it.
		}
		if diff := cmp.Diff(want, *got); diff != "" {
			t.Errorf("%s: %s", v.Label, diff)
		}
		// The hops ask 2 msat and 30 ppm of 2,000,000,000, then 1 msat and 20 ppm of that sum.
		if strings.Contains(v.Label, "extra routing info") && got.DearestHintFee(got.Amount) != 60_002+40_002 {
			t.Errorf("the route hints %+v cost %d", got.RouteHints, got.DearestHintFee(got.Amount))
		}
	}

	// The first three have only fields that Encode writes, in its order.
	secret, _ := hex.DecodeString(vectors.Key)
	key, _ := btcec.PrivKeyFromBytes(secret)
	for _, v := range vectors.Valid[:3] {
		decoded, _ := bolt11.Decode(v.Invoice)
		if got, err := bolt11.Encode(*decoded, key); got != v.Invoice {
			t.Errorf("%s: encoded as %s, %v", v.Label, got, err)
		}
	}

	causes := map[string]string{
		"unknown feature": "feature 100", "checksum": "checksum", "no 1": "not a Lightning invoice", "mixed case": "upper and lower",
		"not recoverable": "signature is not valid", "too short": "too short", "multiplier": "multiplier", "sub-millisatoshi": "millisats",
		"`s` field": "payment secret", "high-S": "signature is not that of the payee",
	}
	for _, v := range vectors.Invalid {
		_, err := bolt11.Decode(v.Invoice)
		if !fault.Is(err, fault.InvalidInvoice) {
			t.Errorf("%s: got %v", v.Label, err)
			continue
		}
		for label, cause := range causes {
			if strings.Contains(v.Label, label) && !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: refused with %q", v.Label, err)
			}
		}
	}
}
