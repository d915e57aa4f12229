// Package pasted removes the spaces, quotes and URI schemes that invoices,
// addresses and keys gain when they are copied.
package pasted

import (
	"net/url"
	"strings"
	"unicode"
)

// wrappers are what chats, mail and configuration files put around a value.
const wrappers = "\"'`<>“”‘’«»"

// Token cleans text that never contains a space: it drops spaces, line breaks
// and invisible characters wherever they are, and quotes around the whole.
func Token(text string) string {
	return strings.Trim(strings.Map(func(r rune) rune {
		if blank(r) {
			return -1
		}
		return r
	}, text), wrappers)
}

// Trim is Token for text in which an inner space is a mistake to report, since
// dropping it could turn one address into another.
func Trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return blank(r) || strings.ContainsRune(wrappers, r) })
}

func blank(r rune) bool {
	return unicode.IsSpace(r) || r > unicode.MaxASCII && unicode.Is(unicode.Cf, r)
}

// Destination takes an invoice, address or LNURL out of a lightning: or
// bitcoin: URI, and only trims other text. It reports false for a bitcoin: URI
// that has no lightning parameter.
func Destination(text string) (string, bool) {
	text = Trim(text)
	if rest, ok := CutScheme(text, "bitcoin"); ok {
		_, query, _ := strings.Cut(Token(rest), "?")
		values := Parameter(query, "lightning")
		if len(values) == 0 {
			return "", false
		}
		text = values[0]
	}
	text, _ = CutScheme(text, "lightning")
	return Trim(text), true
}

// CutScheme removes "scheme:" or "scheme://", in any letter case.
func CutScheme(text, scheme string) (string, bool) {
	name, rest, found := strings.Cut(text, ":")
	if !found || !strings.EqualFold(name, scheme) {
		return text, false
	}
	return strings.TrimPrefix(rest, "//"), true
}

// Parameter lists the values of a URI's parameter. Unlike url.ParseQuery, it
// takes names in any case, values that were never encoded, and HTML's "&amp;".
func Parameter(query, name string) []string {
	var values []string
	for pair := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(strings.TrimPrefix(pair, "amp;"), "=")
		if !strings.EqualFold(key, name) || value == "" {
			continue
		}
		if decoded, err := url.PathUnescape(value); err == nil {
			value = decoded
		}
		values = append(values, value)
	}
	return values
}
