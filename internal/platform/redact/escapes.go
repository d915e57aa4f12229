package redact

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// mayHoldSecret is a cheap filter. Every secret contains "walletconnect:",
// "secret=", "nsec1" or "ak_", or else an escape that may hide one of those.
func mayHoldSecret[T string | []byte](s T) bool {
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
		case '_':
			if endsWith(s[:i], "ak") {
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

// maxLayers bounds the work on text that is escaped over and over.
const maxLayers = 8

// unescape undoes percent and JSON escapes of ASCII, a layer at a time. Byte i
// of plain came from s[offsets[i]:offsets[i+1]].
func unescape(s string) (plain []byte, offsets []int) {
	plain, offsets = []byte(s), make([]int, len(s))
	for i := range offsets {
		offsets[i] = i
	}
	for range maxLayers {
		kept := 0
		for i := 0; i < len(plain); kept++ {
			char, length := firstChar(plain[i:])
			plain[kept], offsets[kept] = char, offsets[i]
			i += length
		}
		if kept == len(plain) {
			break
		}
		plain, offsets = plain[:kept], offsets[:kept]
	}
	return plain, append(offsets, len(s))
}

// firstChar returns the byte that text starts with, and the length of its spelling.
func firstChar(text []byte) (char byte, length int) {
	var digits int
	switch {
	case text[0] == '%':
		digits = len(`%`)
	case bytes.HasPrefix(text, []byte(`\u00`)):
		digits = len(`\u00`)
	case text[0] == '\\' && len(text) > 1 && strings.IndexByte(`\/"`, text[1]) >= 0:
		return text[1], 2
	}
	var decoded [1]byte
	if digits > 0 && len(text) >= digits+2 {
		if _, err := hex.Decode(decoded[:], text[digits:digits+2]); err == nil && decoded[0] < utf8.RuneSelf {
			return decoded[0], digits + 2
		}
	}
	return text[0], 1
}

// Spellings matches a base64 secret with or without its padding, also where its signs are percent-encoded or JSON-escaped.
func Spellings(secret string) *regexp.Regexp {
	spelt := func(char rune) string {
		if unicode.IsLetter(char) || unicode.IsDigit(char) {
			return string(char)
		}
		return fmt.Sprintf(`(?:\\*%s|(?i:%%(?:25)*%02[2]x|\\+u%04[2]x))`, regexp.QuoteMeta(string(char)), char)
	}
	var pattern strings.Builder
	for _, char := range strings.TrimRight(secret, "=") {
		pattern.WriteString(spelt(char))
	}
	return regexp.MustCompile(pattern.String() + spelt('=') + "{0,2}")
}
