// Package label tidies the short names that people and apps give to things.
package label

import (
	"strings"
	"unicode"

	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

// MaxChars is the length of the longest label.
const MaxChars = 100

// joiners are invisible, but emoji and scripts such as Persian need them.
const joiners = "\u200c\u200d"

// Clean drops control and direction characters, which could make a name pass
// for another, puts one space between words, and cuts the rest to MaxChars.
// It redacts secrets first, since a secret that is cut short might not be recognised.
func Clean(text string) string {
	visible := strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		}
		if unicode.In(r, unicode.Cc, unicode.Cf) && !strings.ContainsRune(joiners, r) {
			return -1
		}
		return r
	}, text)
	chars := []rune(redact.Text(strings.Join(strings.Fields(visible), " ")))
	return strings.Trim(string(chars[:min(len(chars), MaxChars)]), " "+joiners)
}
