package page

import (
	"fmt"
	"html/template"
	"regexp"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/satchel-mcp/satchel/internal/core/label"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

func functions() template.FuncMap {
	return template.FuncMap{
		"asset":     assetURL,
		"clean":     clean,
		"icon":      icon,
		"qr":        QR,
		"sats":      Sats,
		"exactSats": ExactSats,
		"short":     Short,
		"iso":       func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"verbatim":  func(s string) Verbatim { return Verbatim(s) },
	}
}

// Verbatim is a string that is escaped but not cleaned, for a value that must
// come back from a form exactly as it went out.
type Verbatim string

// Text makes untrusted text safe to show. It drops the controls that
// reorder text, which could make one name look like another or reach past the
// <bdi> around it, and then redacts secrets.
func Text(s string) string {
	return redact.Text(strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Bidi_Control, r) {
			return -1
		}
		return r
	}, s))
}

func clean(value any) any {
	if s, ok := value.(string); ok {
		return Text(s)
	}
	return value
}

// Sats writes a number with its thousands grouped.
func Sats(n int64) string { return label.Grouped(n) }

// ExactSats writes an amount in sats, with its millisats if it has any.
func ExactSats(amount msat.Amount) string {
	return Sats(amount.SatsDown()) + strings.TrimRight(fmt.Sprintf(".%03d", amount%msat.Sat), "0.")
}

// Short abbreviates a key or a hash to its two ends.
func Short(s string) string {
	const head, tail = 10, 6
	runes := []rune(Text(s))
	if len(runes) <= head+tail+1 {
		return s
	}
	return string(runes[:head]) + "…" + string(runes[len(runes)-tail:])
}

// A point is refused: "1.000" is one to some people and a thousand to others.
var wholeNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d{1,16}|[1-9]\d{0,2}([,\p{Zs}]\d{3}){1,4})$`)
})

// ParseWhole reads a whole number that may have its thousands grouped, as Sats writes it.
func ParseWhole(typed string) (n int64, ok bool) {
	if !wholeNumber().MatchString(typed) {
		return 0, false
	}
	for _, r := range typed {
		if r >= '0' && r <= '9' {
			n = n*10 + int64(r-'0')
		}
	}
	return n, true
}
