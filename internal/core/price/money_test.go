package price_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/local/test/pricetest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

func TestAmountsAsPeopleWriteThem(t *testing.T) {
	for want, spellings := range map[string][]string{
		"5.00 USD":       {"5", "5.00", " 5.0 ", "$5", "$ 5.00", "5$", "5 usd", "USD 5", "$5 USD", "005", "5.0000"},
		"0.50 USD":       {".5", "0,50", "0.500"},
		"5.50 EUR":       {"5,50", "5,5 €", "€5.50"},
		"1000.50 USD":    {"1,000.50", "1.000,50", "1 000,50", "1\u202f000.5", "1'000.50"},
		"1000000.00 USD": {"1,000,000", "1.000.000"},
		"5.00 CAD":       {"$5", "CA$5"},
		"500 JPY":        {"500", "¥500", "500.00"},
		"1.500 KWD":      {"1.500", "1,5"},
	} {
		for _, text := range spellings {
			got, err := price.Asked{Amount: text, Currency: strings.ToLower(want[len(want)-4:])}.Parse(0)
			if err != nil || got.String() != want {
				t.Errorf("%q is %s, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestAmountsThatWouldNeedAGuess(t *testing.T) {
	for cause, all := range map[string][]price.Asked{
		"two readings":     {{"1,000", "USD"}, {"1.000", "EUR"}, {"1,500", "KWD"}},
		"decimal places":   {{"0.001", "USD"}, {"5.5", "JPY"}},
		"more than zero":   {{"0", "USD"}, {"0.00", "USD"}},
		"positive decimal": {{"-5", "USD"}, {"$5", "EUR"}, {"CA$5", "USD"}, {"5 EUR", "USD"}, {"1e3", "USD"}, {"NaN", "USD"}, {"5k", "USD"}, {"1,00,0", "USD"}, {"5 50", "USD"}, {"$", "USD"}, {"50¢", "USD"}},
		"longer than":      {{strings.Repeat("9", 41), "USD"}},
		"ISO 4217 code of": {{"5", "BTC"}, {"5", "dollars"}, {"5", "$"}, {"5", "XXX"}},
		"needs currency":   {{"$5", ""}},
		"only with":        {{"", "USD"}},
	} {
		for _, asked := range all {
			if got, err := asked.Parse(0); !fault.Is(err, fault.InvalidArgument) || !strings.Contains(err.Error(), cause) {
				t.Errorf("%v is %s, %v; want an error about %q", asked, got, err, cause)
			}
		}
	}
	if _, err := (price.Asked{"5", "USD"}).Parse(100); err == nil || !strings.Contains(err.Error(), "not both") {
		t.Errorf("with sats too: %v", err)
	}
}

func TestConversionIsExactToTheNearestUnit(t *testing.T) {
	nearest := func(a, b, over int64) int64 {
		n := new(big.Int).Mul(big.NewInt(2*a), big.NewInt(b))
		return n.Div(n.Add(n, big.NewInt(over)), big.NewInt(2*over)).Int64()
	}
	dollars := func(cents int64) string { return fmt.Sprintf("%d.%02d", cents/100, cents%100) }
	rapid.Check(t, func(r *rapid.T) {
		perBitcoin, cents := rapid.Int64Range(100_000, 1e10).Draw(r, "price"), rapid.Int64Range(1, 1e9).Draw(r, "cents")
		s := pricetest.New(dollars(perBitcoin)).Service(storetest.NewMemory())
		sats, err := s.Sats(t.Context(), "account", price.Money{Amount: dollars(cents), Currency: "USD"})
		if want := nearest(cents, 1e8, perBitcoin); sats != want || (err != nil) != (want == 0) {
			r.Fatalf("got %d sats, %v; want %d", sats, err, want)
		}
		rate, _ := s.Cached("USD")
		if got, want := rate.Value(msat.Amount(sats)*msat.Sat).Amount, dollars(nearest(sats, perBitcoin, 1e8)); got != want {
			r.Fatalf("%d sats are worth %s, want %s", sats, got, want)
		}
	})
}

func TestPlayPrice(t *testing.T) {
	s := new(price.Service)
	if sats, err := s.Sats(t.Context(), "account", price.Money{Amount: "5.00", Currency: "USD"}); sats != 5000 || err != nil {
		t.Errorf("$5 is %d sats, %v", sats, err)
	}
	if _, err := s.Sats(t.Context(), "account", price.Money{Amount: strings.Repeat("9", 40), Currency: "USD"}); !fault.Is(err, fault.InvalidArgument) {
		t.Errorf("a huge amount: %v", err)
	}
}
