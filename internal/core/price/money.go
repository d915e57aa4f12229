package price

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/bojanz/currency"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

const maxAmountBytes = 40

// Money is an amount of a fiat currency. Equal amounts have equal fields.
type Money struct {
	Amount   string `json:"amount" doc:"A decimal number"`
	Currency string `json:"currency" doc:"ISO 4217"`
}

// Known reports whether m has an amount.
func (m Money) Known() bool { return m.Amount != "" }

// OrNil is for results, which leave out an amount that is not known.
func (m Money) OrNil() *Money {
	if !m.Known() {
		return nil
	}
	return &m
}

// String is the form for models and keys, such as "1000.50 USD".
func (m Money) String() string { return m.Amount + " " + m.Currency }

// Display is the form for people, such as "$1,000.50".
func (m Money) Display() string {
	amount, err := currency.NewAmount(m.Amount, m.Currency)
	if err != nil {
		return m.String() // The currency has been withdrawn since.
	}
	return currency.NewFormatter(currency.NewLocale("en")).Format(amount)
}

// Beside writes sats for people, with any of the amounts that are known: "5000 sats ($5.00, €4.60)".
func Beside(sats int64, amounts ...*Money) string {
	var shown []string
	for _, m := range amounts {
		if m != nil {
			shown = append(shown, m.Display())
		}
	}
	if len(shown) == 0 {
		return fmt.Sprintf("%d sats", sats)
	}
	return fmt.Sprintf("%d sats (%s)", sats, strings.Join(slices.Compact(shown), ", "))
}

// Currencies lists the ISO 4217 codes in use, sorted.
func Currencies() []string { return slices.Sorted(slices.Values(currency.GetCurrencyCodes())) }

// Digits is the number of decimal places that a currency has.
func Digits(code string) uint8 {
	digits, _ := currency.GetDigits(code)
	return digits
}

// ParseCurrency takes an ISO 4217 code in any case.
func ParseCurrency(text string) (string, error) {
	code := strings.ToUpper(strings.TrimSpace(text))
	if code == "" || !currency.IsValid(code) {
		return "", invalid("The currency must be the three-letter ISO 4217 code of a fiat currency in use, such as USD or EUR.")
	}
	return code, nil
}

// Asked is the arguments that give an amount in fiat, as the caller wrote them.
type Asked struct{ Amount, Currency string }

// Parse returns the zero Money if the caller gave no fiat. sats is the amount
// that it gave in sats, or zero.
func (a Asked) Parse(sats int64) (Money, error) {
	hasAmount, hasCurrency := strings.TrimSpace(a.Amount) != "", strings.TrimSpace(a.Currency) != ""
	switch {
	case !hasAmount && !hasCurrency:
		return Money{}, nil
	case !hasAmount:
		return Money{}, invalid("currency goes only with fiatAmount. Give both, or amountSats alone.")
	case sats != 0:
		return Money{}, invalid("Give amountSats or fiatAmount, not both.")
	case !hasCurrency:
		return Money{}, invalid("fiatAmount needs currency, an ISO 4217 code such as USD.")
	}
	code, err := ParseCurrency(a.Currency)
	if err != nil {
		return Money{}, err
	}
	return parseAmount(a.Amount, code)
}

func parseAmount(text, code string) (Money, error) {
	if len(text) > maxAmountBytes {
		return Money{}, invalid("fiatAmount is longer than %d characters.", maxAmountBytes)
	}
	number, err := plainNumber(withoutUnit(text, code), code)
	if err != nil {
		return Money{}, err
	}
	amount, err := currency.NewAmount(number, code)
	switch {
	case err != nil:
		return Money{}, err
	case !amount.IsPositive():
		return Money{}, invalid("fiatAmount must be more than zero.")
	case !amount.Round().Equal(amount):
		return Money{}, invalid("fiatAmount has too many decimal places: %s has %d.", code, Digits(code))
	}
	return Money{Amount: amount.Round().Number(), Currency: code}, nil
}

// withoutUnit drops the currency's own code and symbol from around a number.
func withoutUnit(text, code string) string {
	symbol, _ := currency.GetSymbol(code, currency.NewLocale("en"))
	text, symbol = strings.ToUpper(strings.TrimSpace(text)), strings.ToUpper(symbol)
	// A Canadian writes CA$ as $.
	for _, unit := range []string{code, symbol, strings.TrimLeftFunc(symbol, unicode.IsLetter)} {
		text = strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(text, unit), unit))
	}
	return text
}

// numberForms match a number's whole part and its fraction: with no groups, and
// then grouped by commas, by points, and by spaces or apostrophes.
var numberForms = sync.OnceValue(func() (forms []*regexp.Regexp) {
	for _, form := range []string{
		`^(\d+)$()`, `^(\d*)[.,](\d+)$`,
		`^([1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d+))?$`,
		`^([1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d+))?$`,
		`^([1-9]\d{0,2}(?:[\p{Zs}'’]\d{3})+)(?:[.,](\d+))?$`,
	} {
		forms = append(forms, regexp.MustCompile(form))
	}
	return forms
})

// plainNumber rewrites a number that has exactly one reading as digits and a point.
func plainNumber(text, code string) (string, error) {
	var readings []string
	for _, form := range numberForms() {
		if parts := form.FindStringSubmatch(text); parts != nil {
			whole := strings.Join(strings.FieldsFunc(parts[1], func(r rune) bool { return !unicode.IsDigit(r) }), "")
			readings = append(readings, strings.TrimSuffix("0"+whole+"."+parts[2], "."))
		}
	}
	switch {
	case len(readings) == 0:
		return "", invalid(`fiatAmount must be a positive decimal number of %s, such as "5" or "1000.50", with no sign, word or other currency's symbol.`, code)
	// A dinar has three decimal places, so "1.500" is the plain form of one and a half.
	case len(readings) > 1 && (Digits(code) < 3 || strings.Contains(text, ",")):
		return "", invalid("fiatAmount %q has two readings, since its separator may mark thousands or decimals. Write it with no thousands separator and at most %d decimal places.", text, Digits(code))
	}
	return readings[0], nil
}

func invalid(format string, args ...any) error {
	return fault.New(fault.InvalidArgument, format, args...)
}
