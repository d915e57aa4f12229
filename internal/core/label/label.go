// Package label tidies the short names that people and apps give to things.
package label

import (
	"strings"
	"unicode"
)

// MaxChars is the length of the longest label.
const MaxChars = 100

// Clean drops control and direction characters, which could make a name pass
// for another, puts one space between words, and cuts the rest to MaxChars.
func Clean(text string) string {
	visible := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		}
		if unicode.In(r, unicode.Cc, unicode.Cf) {
			return -1
		}
		return r
	}, text)
	chars := []rune(strings.Join(strings.Fields(visible), " "))
	return strings.TrimSpace(string(chars[:min(len(chars), MaxChars)]))
}
