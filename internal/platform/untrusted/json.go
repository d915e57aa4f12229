// Package untrusted decodes JSON that others wrote. A few bytes of JSON can
// stand for a map or a struct of hundreds, so a limit on bytes does not bound
// what decoding takes. A limit on the number of values does.
package untrusted

import (
	"encoding/json"
	"fmt"
)

// MaxValues is the most values, at any depth, in a document that is decoded.
const MaxValues = 2000

// ErrTooManyValues completes the sentence "The JSON …".
var ErrTooManyValues = fmt.Errorf("has more than %d values", MaxValues)

// Values counts the values in JSON text without allocating. An empty array or
// object counts as two. It does not check that the text is valid.
func Values(data []byte) int {
	count, inString := 1, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == ',' || c == '[' || c == '{'):
			count++
		}
	}
	return count
}

// Check returns ErrTooManyValues for JSON that must not be decoded.
func Check(data []byte) error {
	if Values(data) > MaxValues {
		return ErrTooManyValues
	}
	return nil
}

// Unmarshal is json.Unmarshal for a document that passes Check.
func Unmarshal(data []byte, into any) error {
	if err := Check(data); err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
