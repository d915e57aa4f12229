package bolt11

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

var testKey, testPayee = btcec.PrivKeyFromBytes(bytes.Repeat([]byte{7}, 32))

func sample() Invoice {
	return Invoice{
		Network: Regtest, Amount: 21 * msat.Sat, PaymentHash: strings.Repeat("ab", 32),
		Description: "Coffee", CreatedAt: time.Unix(1_800_000_000, 0).UTC(),
	}
}

func encode(t testing.TB, invoice Invoice) string {
	t.Helper()
	text, err := Encode(invoice, testKey)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

type rawField struct {
	kind  byte
	words []byte
}

var (
	hashField        = rawField{fieldPaymentHash, toWords(bytes.Repeat([]byte{1}, 32))}
	secretField      = rawField{fieldPaymentSecret, toWords(bytes.Repeat([]byte{2}, 32))}
	descriptionField = rawField{fieldDescription, toWords([]byte("Tea"))}
	leastFields      = []rawField{hashField, secretField, descriptionField}
)

// craft signs what Encode would never write.
func craft(t testing.TB, prefix string, fields []rawField, more ...rawField) string {
	t.Helper()
	w := writer{words: numberWords(1_800_000_000, timestampWords)}
	for _, field := range slices.Concat(fields, more) {
		w.field(field.kind, field.words)
	}
	text, err := sign(prefix, w.words, testKey)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func hexOf(size int) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.Byte(), size, size), hex.EncodeToString)
}

func hints() *rapid.Generator[[]RouteHint] {
	hop := rapid.Custom(func(t *rapid.T) Hop {
		return Hop{
			Node: hexOf(keyBytes).Draw(t, "node"), ChannelID: rapid.Uint64().Draw(t, "channel"),
			FeeBaseMsat: rapid.Uint32().Draw(t, "base"), FeePerMillion: rapid.Uint32().Draw(t, "rate"),
			CLTVExpiryBlocks: rapid.Uint16().Draw(t, "delta"),
		}
	})
	return rapid.SliceOfN(rapid.Map(rapid.SliceOfN(hop, 1, 4), func(hops []Hop) RouteHint { return hops }), 1, 3)
}

func TestDecodeReadsWhatEncodeWrote(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		unit := rapid.SampledFrom([]int64{1, 100, 1000, 100_000, 100_000_000, 100_000_000_000}).Draw(t, "unit")
		want := Invoice{
			Network:     rapid.SampledFrom([]Network{Mainnet, Testnet, Signet, Regtest}).Draw(t, "network"),
			Amount:      msat.Amount(unit * rapid.Int64Range(0, int64(msat.Max)/unit).Draw(t, "count")),
			PaymentHash: hexOf(32).Draw(t, "hash"), PaymentSecret: hexOf(32).Draw(t, "secret"),
			Payee:      hex.EncodeToString(testPayee.SerializeCompressed()),
			CreatedAt:  time.Unix(rapid.Int64Range(0, 1<<35-1).Draw(t, "created"), 0).UTC(),
			Expiry:     time.Duration(rapid.Int64Range(1, 1<<30).Draw(t, "expiry")) * time.Second,
			RouteHints: hints().Draw(t, "hints"),
		}
		if rapid.Bool().Draw(t, "hashed") {
			want.DescriptionHash = hexOf(32).Draw(t, "descriptionHash")
		} else {
			want.Description = rapid.StringN(0, -1, MaxDescriptionBytes).Draw(t, "description")
		}
		var err error
		if want.Text, err = Encode(want, testKey); err != nil {
			t.Fatal(err)
		}
		got, err := Decode(want.Text)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(&want, got); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestPastedFormsGiveTheCleanFormsResult(t *testing.T) {
	clean := encode(t, sample())
	want, err := Decode(clean)
	if err != nil {
		t.Fatal(err)
	}
	upper := strings.ToUpper(clean)
	for name, text := range map[string]string{
		"upper case":           upper,
		"spaces and breaks":    " \t" + clean + "\r\n",
		"wrapped by mail":      clean[:60] + "\r\n" + clean[60:120] + "\n " + clean[120:],
		"invisible characters": "\uFEFF" + clean[:40] + "\u00AD\u200B" + clean[40:] + "\u00A0",
		"quoted":               "“" + clean + "”",
		"code span":            "`" + clean + "`",
		"lightning:":           "lightning:" + clean,
		"lightning://":         "Lightning://" + clean,
		"lightning: and space": "lightning: " + clean,
		"QR code":              "LIGHTNING:" + upper,
		"unified":              "bitcoin:bcrt1qexample?amount=0.00000021&label=a%20b&lightning=" + clean + "&message=x",
		"unified QR code":      "BITCOIN:BCRT1QEXAMPLE?LIGHTNING=" + upper,
		"unified, no address":  "bitcoin:?lightning=" + clean,
		"unified from HTML":    "bitcoin:bcrt1qexample?amount=1&amp;lightning=lightning%3A" + clean,
	} {
		got, err := Decode(text)
		if err != nil || !cmp.Equal(want, got) || !Recognize(text) {
			t.Errorf("%s: got %+v, %v; recognized: %t", name, got, err, Recognize(text))
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	clean := encode(t, sample())
	_, stranger := btcec.PrivKeyFromBytes(bytes.Repeat([]byte{8}, 32))
	cutField, _ := sign("lnbc", append(numberWords(0, timestampWords), fieldDescription, 31, 31), testKey)
	for _, c := range []struct{ text, cause string }{
		{" ", "empty"},
		{"hello", "not a Lightning invoice"},
		{"lnbcfan@example.com", "lightning address"},
		{"LNURL1DP68GURN", "LNURL"},
		{"lno1qgsqvgnwgcg35z6", "BOLT12"},
		{"nostr+walletconnect://abc?secret=def", "connection string"},
		{"bitcoin:bc1qexample?amount=1", "on-chain"},
		{clean[:len(clean)-1], "checksum"},
		{clean[:30] + "…" + clean[90:], "character"},
		{"L" + clean[1:], "upper and lower case"},
		{clean + strings.Repeat("q", MaxLength), "longer than"},
		{cutField, "middle of a field"},
		{craft(t, "lnbc10x", leastFields), "multiplier"},
		{craft(t, "lnbc11p", leastFields), "millisats"},
		{craft(t, "lnbc0n", leastFields), "positive"},
		{craft(t, "lnbc-5n", leastFields), "positive"},
		{craft(t, "lnbc21000001", leastFields), "all the bitcoin"},
		{craft(t, "lnbc184467440737095517n", leastFields), "all the bitcoin"},
		{craft(t, "lnbc99999999999999999999990p", leastFields), "all the bitcoin"},
		{craft(t, "lnbc", nil, secretField, descriptionField), "no payment hash"},
		{craft(t, "lnbc", nil, hashField, descriptionField), "no payment secret"},
		{craft(t, "lnbc", nil, hashField, secretField), "description"},
		{craft(t, "lnbc", leastFields, rawField{fieldPaymentHash, secretField.words}), "more than one payment hash"},
		{craft(t, "lnbc", leastFields, rawField{fieldFeatures, numberWords(1<<30, 0)}), "feature 30"},
		{craft(t, "lnbc", leastFields, rawField{fieldRouteHint, toWords(make([]byte, hopBytes+1))}), "route hint"},
		{craft(t, "lnbc", leastFields, rawField{fieldPayee, toWords(stranger.SerializeCompressed())}), "signature"},
	} {
		_, err := Decode(c.text)
		if !fault.Is(err, fault.InvalidInvoice) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%.40s: got %v, want a refusal about %q", c.text, err, c.cause)
		}
	}
}

func TestUnusualFieldsAreRead(t *testing.T) {
	got, err := Decode(craft(t, "lntbs10p", nil, hashField, secretField,
		rawField{fieldDescription, toWords([]byte("a\xffb"))},
		rawField{fieldExpiry, bytes.Repeat([]byte{31}, 40)},
		rawField{fieldPayee, toWords(testPayee.SerializeCompressed())},
		rawField{fieldPaymentHash, make([]byte, hashWords-1)},
		rawField{fieldFeatures, numberWords(1<<61, 0)},
		rawField{31, []byte{1, 2, 3}}))
	if err != nil {
		t.Fatal(err)
	}
	if got.Network != Signet || got.Amount != 1 || got.Description != "a\uFFFDb" || got.Expiry != maxExpiry || got.PaymentHash != strings.Repeat("01", 32) {
		t.Errorf("got %+v", got)
	}
}

func TestEncodeRefusesWhatItCannotWrite(t *testing.T) {
	for name, spoil := range map[string]func(*Invoice){
		"network":     func(i *Invoice) { i.Network = "litecoin" },
		"amount":      func(i *Invoice) { i.Amount = -1 },
		"hash":        func(i *Invoice) { i.PaymentHash = "abcd" },
		"time":        func(i *Invoice) { i.CreatedAt = time.Time{} },
		"description": func(i *Invoice) { i.Description = strings.Repeat("a", MaxDescriptionBytes+1) },
	} {
		invoice := sample()
		spoil(&invoice)
		if _, err := Encode(invoice, testKey); err == nil {
			t.Errorf("a bad %s was written", name)
		}
	}
}

func TestDearestHintFeeAgreesWithExactArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		invoice := Invoice{RouteHints: hints().Draw(t, "hints")}
		amount := rapid.Int64Range(0, int64(msat.Max)).Draw(t, "amount")
		want, overflows := int64(0), false
		for _, hint := range invoice.RouteHints {
			carried := big.NewInt(amount)
			for _, hop := range slices.Backward(hint) {
				share := new(big.Int).Mul(carried, big.NewInt(int64(hop.FeePerMillion)))
				carried.Add(carried, share.Div(share, big.NewInt(1_000_000))).Add(carried, big.NewInt(int64(hop.FeeBaseMsat)))
			}
			if carried.Cmp(big.NewInt(int64(msat.Max))) > 0 {
				overflows = true
			} else {
				want = max(want, carried.Int64()-amount)
			}
		}
		got := invoice.DearestHintFee(msat.Amount(amount))
		// Past all the bitcoin there is, the total need only stay out of reach.
		if outOfReach := overflows && got.Plus(msat.Amount(amount)) == msat.Max; !got.Valid() || !outOfReach && (overflows || int64(got) != want) {
			t.Fatalf("got %d, want %d", got, want)
		}
	})
	if fee := new(Invoice).DearestHintFee(msat.Sat); fee != 0 {
		t.Errorf("without hints the fee is %d", fee)
	}
}

func TestOnlyTheRealPreimageProvesPayment(t *testing.T) {
	hashOf := func(preimage []byte) string { sum := sha256.Sum256(preimage); return hex.EncodeToString(sum[:]) }
	preimage := bytes.Repeat([]byte{0xAB}, 32)
	if !ProvesPayment(strings.Repeat("AB", 32), hashOf(preimage)) {
		t.Error("the real preimage proves nothing")
	}
	for _, c := range [][2]string{{"", hashOf(nil)}, {"ab", hashOf(preimage[:1])}, {strings.Repeat("0", 64), hashOf(preimage)}, {"row-17", hashOf(preimage)}} {
		if ProvesPayment(c[0], c[1]) {
			t.Errorf("%q proves payment", c[0])
		}
	}
}

func checkDecoding(t *testing.T, text string) {
	t.Helper()
	invoice, err := Decode(text)
	if err != nil {
		if !fault.Is(err, fault.InvalidInvoice) {
			t.Fatalf("got %v", err)
		}
		return
	}
	if !invoice.Amount.Valid() || !invoice.DearestHintFee(invoice.Amount).Valid() || len(invoice.PaymentHash) != 64 ||
		invoice.ExpiresAt().Before(invoice.CreatedAt) || invoice.ExpiresAt().Year() > 9999 {
		t.Fatalf("accepted %+v", invoice)
	}
	if again, err := Decode(invoice.Text); err != nil || !cmp.Equal(invoice, again) {
		t.Fatalf("the clean form reads as %+v, %v", again, err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(f, sample()))
	f.Add("bitcoin:?lightning=LNBC1")
	f.Fuzz(checkDecoding)
}

// FuzzSignedFields gets past the checksum and the signature, which stop FuzzDecode.
func FuzzSignedFields(f *testing.F) {
	seed := sample()
	seed.PaymentSecret, seed.Expiry = seed.PaymentHash, time.Minute
	seed.RouteHints = []RouteHint{{{Node: strings.Repeat("02", keyBytes), FeePerMillion: 1}}}
	words, _ := seed.words()
	f.Add("2500u", words)
	f.Fuzz(func(t *testing.T, amount string, data []byte) {
		words := make([]byte, len(data))
		for i, b := range data {
			words[i] = b & 31
		}
		if text, err := sign("lnbc"+amount, words, testKey); err == nil {
			checkDecoding(t, text)
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	text := encode(b, sample())
	for b.Loop() {
		if _, err := Decode(text); err != nil {
			b.Fatal(err)
		}
	}
}
