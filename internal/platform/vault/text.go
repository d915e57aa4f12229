package vault

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The text form is a flat JSON object, so that Secrets Manager can generate it:
//
//	{"key1": "<random>", "key2": "<random>", "key2From": "2027-01-02T15:04:05Z"}
const (
	keyPrefix      = "key"
	fromSuffix     = "From"
	minSecretChars = 32
)

const developmentMark = "development-only"

// DevelopmentKey is a public key text for `sam local`. A deployed function refuses it.
const DevelopmentKey = `{"key1":"` + developmentMark + `-this-key-protects-nothing"}`

// Generate returns a new random keyring.
func Generate() *Keyring { return newKeyring([]key{newKey(1, newSecret(), time.Time{})}) }

func newSecret() string { return rand.Text() + rand.Text() }

func newKeyring(keys []key) *Keyring {
	r := &Keyring{now: time.Now}
	r.keys.Store(&keys)
	return r
}

// Parse reads a keyring's text form. Its errors never quote the text.
func Parse(text []byte) (*Keyring, error) {
	var fields map[string]string
	if json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &fields) != nil || len(fields) == 0 {
		return nil, errors.New(`the key is not a UTF-8 JSON object of the form {"key1": "<random text>"}`)
	}
	var keys []key
	for name, secret := range fields {
		if owner, isFrom := strings.CutSuffix(name, fromSuffix); isFrom && fields[owner] != "" {
			continue
		}
		version, _ := strconv.ParseUint(strings.TrimPrefix(name, keyPrefix), 10, 16)
		if version == 0 || name != fieldName(uint16(version)) {
			return nil, errors.New("the key has a field that is none of key1, key2, key2From and so on")
		}
		if len(secret) < minSecretChars {
			return nil, fmt.Errorf("%s is shorter than %d characters", name, minSecretChars)
		}
		var from time.Time
		if text, ok := fields[name+fromSuffix]; ok && from.UnmarshalText([]byte(text)) != nil {
			return nil, fmt.Errorf("%s is not a time such as 2027-01-02T15:04:05Z", name+fromSuffix)
		}
		keys = append(keys, newKey(uint16(version), secret, from))
	}
	slices.SortFunc(keys, func(a, b key) int { return cmp.Compare(a.version, b.version) })
	return newKeyring(keys), nil
}

func fieldName(version uint16) string { return keyPrefix + strconv.Itoa(int(version)) }

// Text returns the keys themselves, in the form that Parse reads.
func (r *Keyring) Text() []byte {
	fields := map[string]string{}
	for _, k := range *r.keys.Load() {
		fields[fieldName(k.version)] = k.secret
		if !k.from.IsZero() {
			fields[fieldName(k.version)+fromSuffix] = k.from.UTC().Format(time.RFC3339)
		}
	}
	return append(must(json.MarshalIndent(fields, "", "  ")), '\n')
}

// IsDevelopment reports whether any version is the public DevelopmentKey.
func (r *Keyring) IsDevelopment() bool {
	return slices.ContainsFunc(*r.keys.Load(), func(k key) bool { return strings.HasPrefix(k.secret, developmentMark) })
}
