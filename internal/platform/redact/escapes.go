package redact

import (
	"bytes"
	"strconv"
	"unicode/utf8"
)

// suspect is the quick test that spares clean text all other work: a secret
// holds one of three words, unless an escape hides a letter of it.
func suspect[T string | []byte](s T) bool {
	for i := range len(s) {
		switch s[i] {
		case '%':
			return true
		case '\\':
			if startsWith(s[i+1:], "u00") {
				return true
			}
		case ':':
			if endsWith(s[:i], "walletconnect") {
				return true
			}
		case '=':
			if endsWith(s[:i], "secret") {
				return true
			}
		case '1':
			if endsWith(s[:i], "nsec") {
				return true
			}
		}
	}
	return false
}

// startsWith ignores the case of s. The word is in lower case.
func startsWith[T string | []byte](s T, word string) bool {
	for i := range len(word) {
		if i == len(s) || s[i]|0x20 != word[i] {
			return false
		}
	}
	return true
}

func endsWith[T string | []byte](s T, word string) bool {
	return len(s) >= len(word) && startsWith(s[len(s)-len(word):], word)
}

// unescape undoes percent and JSON escapes of ASCII, however deeply nested, in
// one pass. Byte i of plain came from s[offsets[i]:offsets[i+1]].
func unescape(s string) (plain []byte, offsets []int) {
	plain, offsets = make([]byte, 0, len(s)), make([]int, 0, len(s)+1)
	for i := range len(s) {
		plain, offsets = append(plain, s[i]), append(offsets, i)
		for length, char := trailingEscape(plain); length > 0; length, char = trailingEscape(plain) {
			start := len(plain) - length
			plain, offsets = append(plain[:start], char), offsets[:start+1]
		}
	}
	return plain, append(offsets, len(s))
}

// trailingEscape returns the length and meaning of an escape that ends text.
func trailingEscape(text []byte) (length int, char byte) {
	if bytes.HasSuffix(text, []byte(`\\`)) || bytes.HasSuffix(text, []byte(`\/`)) || bytes.HasSuffix(text, []byte(`\"`)) {
		return 2, text[len(text)-1]
	}
	for _, prefix := range [...]string{`%`, `\u00`} {
		digits := len(text) - 2
		if digits < 0 || !bytes.HasSuffix(text[:digits], []byte(prefix)) {
			continue
		}
		if value, err := strconv.ParseUint(string(text[digits:]), 16, 8); err == nil && value < utf8.RuneSelf {
			return len(prefix) + 2, byte(value)
		}
	}
	return 0, 0
}
