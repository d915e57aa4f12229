// Package redact removes wallet connection strings, Nostr secret keys and agent keys
// from text that is about to leave the process. It is the second line of defence:
// no result or log line is meant to hold one in the first place.
package redact

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"sync"
)

// What takes a secret's place.
const (
	connectionMark = "[redacted connection string]"
	keyMark        = "[redacted secret key]"
)

// patterns match text in which escapes have been undone.
var patterns = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)(nostr[+ ]?walletconnect:/*[0-9a-z][^\s"'<>]*)` +
		`|nsec1[02-9ac-hj-np-z]{20,}` +
		`|satchel_ak_[0-9a-z_-]{8,}` +
		// A connection string that was cut short or broken across lines.
		`|secret=[0-9a-f]{20,}`)
})

// Text returns s without its secrets, whether they are written plainly,
// percent-encoded or JSON-escaped, once or several times over.
func Text(s string) string {
	if !mayHoldSecret(s) {
		return s
	}
	plain, offsets := unescape(s)
	var clean strings.Builder
	done := 0
	for _, match := range patterns().FindAllSubmatchIndex(plain, -1) {
		clean.WriteString(s[done:offsets[match[0]]])
		if isConnection := match[2] >= 0; isConnection {
			clean.WriteString(connectionMark)
		} else {
			clean.WriteString(keyMark)
		}
		done = offsets[match[1]]
	}
	return clean.String() + s[done:]
}

// JSON applies Text to every string in a valid JSON document, keys included.
// The result is valid too, and is doc itself if there was nothing to remove.
func JSON(doc []byte) []byte {
	if !mayHoldSecret(doc) {
		return doc
	}
	clean := make([]byte, 0, len(doc))
	for {
		start := bytes.IndexByte(doc, '"')
		if start < 0 {
			return append(clean, doc...)
		}
		end := start + literalLength(doc[start:])
		clean = append(append(clean, doc[:start]...), cleanLiteral(doc[start:end])...)
		doc = doc[end:]
	}
}

// literalLength measures the JSON string at the start of doc, quotes included.
func literalLength(doc []byte) int {
	for i := 1; i < len(doc); i++ {
		switch doc[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return len(doc)
}

func cleanLiteral(literal []byte) []byte {
	var text string
	if !mayHoldSecret(literal) {
		return literal
	}
	if json.Unmarshal(literal, &text) != nil {
		return []byte(Text(string(literal)))
	}
	clean := Text(text)
	if clean == text {
		return literal
	}
	encoded, _ := json.Marshal(clean) // A string always encodes.
	return encoded
}
