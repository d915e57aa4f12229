// Package nostrkey is what Satchel does with Nostr keys: it reads them, signs
// and checks events, and encrypts. It wraps go-nostr, which leaves event IDs
// unchecked and panics on some malformed input.
package nostrkey

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/btcsuite/btcd/btcec/v2"
	"github.com/btcsuite/btcd/btcec/v2/schnorr"
	"github.com/btcsuite/btcd/btcutil/bech32"

	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
)

const keyBytes = 32

// Errors from parsing complete the sentence "The key …", and never quote it.
var (
	// ErrIsSecret means that an nsec was given where a public key belongs.
	ErrIsSecret = errors.New("is a secret key (nsec), where a public one belongs")
	errIsPublic = errors.New("is a public key (npub), where a secret one belongs")
	errNotAKey  = errors.New("is not a valid secp256k1 key")
)

// ParsePublic reads an npub, an nprofile or a hex key as people paste it, and
// returns lower-case hex.
func ParsePublic(text string) (string, error) {
	text = clean(text)
	if strings.HasPrefix(text, "nprofile1") {
		text = cmp.Or(profileKey(text), text)
	}
	key, err := parse(text, "npub", "nsec", ErrIsSecret)
	if err != nil {
		return "", err
	}
	if _, err := schnorr.ParsePubKey(key); err != nil {
		return "", errNotAKey
	}
	return hex.EncodeToString(key), nil
}

// Secret is a private key. Printed or logged, it shows nothing.
type Secret struct {
	key    *btcec.PrivateKey
	public string
}

// ParseSecret reads an nsec or hex key as people paste it.
func ParseSecret(text string) (*Secret, error) {
	key, err := parse(clean(text), "nsec", "npub", errIsPublic)
	if err != nil {
		return nil, err
	}
	return SecretFromBytes([keyBytes]byte(key))
}

// SecretFromBytes refuses the few values that are not keys.
func SecretFromBytes(key [keyBytes]byte) (*Secret, error) {
	var scalar btcec.ModNScalar
	if scalar.SetBytes(&key) != 0 || scalar.IsZero() {
		return nil, errNotAKey
	}
	private := btcec.PrivKeyFromScalar(&scalar)
	return &Secret{key: private, public: hex.EncodeToString(schnorr.SerializePubKey(private.PubKey()))}, nil
}

// Generate makes a new key.
func Generate() *Secret {
	for {
		var key [keyBytes]byte
		_, _ = rand.Read(key[:]) // It never fails.
		if secret, err := SecretFromBytes(key); err == nil {
			return secret
		}
	}
}

// Public is the public key in hex.
func (s *Secret) Public() string { return s.public }

// Reveal returns the secret itself in hex.
func (s *Secret) Reveal() string { return hex.EncodeToString(s.key.Serialize()) }

func (s *Secret) String() string { return "[secret key]" }

// LogValue keeps the key out of logs.
func (s *Secret) LogValue() slog.Value { return slog.StringValue(s.String()) }

func clean(text string) string {
	text, _ = pasted.CutScheme(strings.ToLower(pasted.Token(text)), "nostr")
	return text
}

// profileKey finds the key, of type zero, among an nprofile's entries of type,
// length and value. go-nostr's reader panics on one that is cut short.
func profileKey(nprofile string) string {
	_, words, _ := bech32.DecodeNoLimit(nprofile)
	entries, _ := bech32.ConvertBits(words, 5, 8, false)
	for len(entries) >= 2 && len(entries) >= 2+int(entries[1]) {
		value := entries[2 : 2+int(entries[1])]
		if entries[0] == 0 {
			return hex.EncodeToString(value)
		}
		entries = entries[2+len(value):]
	}
	return ""
}

func parse(text, prefix, otherPrefix string, errOther error) ([]byte, error) {
	switch {
	case text == "":
		return nil, errors.New("is missing")
	case strings.HasPrefix(text, otherPrefix+"1"):
		return nil, errOther
	case strings.HasPrefix(text, prefix+"1"):
		found, key, err := bech32.DecodeToBase256(text)
		if err != nil || found != prefix || len(key) != keyBytes {
			return nil, fmt.Errorf("is an %s that is cut short or mistyped", prefix)
		}
		return key, nil
	}
	key, err := hex.DecodeString(text)
	if err != nil || len(key) != keyBytes {
		return nil, errors.New("is cut short or mistyped")
	}
	return key, nil
}
