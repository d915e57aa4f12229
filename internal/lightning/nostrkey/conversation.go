package nostrkey

import (
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/nbd-wtf/go-nostr/nip04"
	"github.com/nbd-wtf/go-nostr/nip44"
)

// Cipher is a way to encrypt, by the name that NIP-47 gives it.
type Cipher string

// The ciphers.
const (
	NIP44 Cipher = "nip44_v2"
	NIP04 Cipher = "nip04"
)

// CipherOf tells from its form how a message was encrypted.
func CipherOf(content string) Cipher {
	if strings.Contains(content, "?iv=") {
		return NIP04
	}
	return NIP44
}

// Conversation holds the keys that two parties share. Deriving them costs as
// much as checking a signature, so keep it.
type Conversation struct {
	nip04Key []byte
	nip44Key [32]byte
}

// Conversation derives the keys shared with a public key, given in hex.
func (s *Secret) Conversation(public string) (*Conversation, error) {
	shared, err := nip04.ComputeSharedSecret(public, s.Reveal())
	if err != nil {
		return nil, err
	}
	// NIP-44 starts from the same point, so one multiplication serves both.
	key, err := hkdf.Extract(sha256.New, shared, []byte("nip44-v2"))
	if err != nil {
		return nil, err
	}
	return &Conversation{nip04Key: shared, nip44Key: [32]byte(key)}, nil
}

// Encrypt makes the content of an event.
func (c *Conversation) Encrypt(cipher Cipher, plain string) (string, error) {
	switch cipher {
	case NIP44:
		return nip44.Encrypt(plain, c.nip44Key)
	case NIP04:
		return nip04.Encrypt(plain, c.nip04Key)
	default:
		return "", fmt.Errorf("unknown cipher %q", cipher)
	}
}

// Decrypt reads the content of an event, in either cipher.
func (c *Conversation) Decrypt(content string) (plain string, err error) {
	defer func() {
		if recover() != nil {
			plain, err = "", errors.New("malformed ciphertext")
		}
	}()
	if CipherOf(content) == NIP04 {
		return nip04.Decrypt(content, c.nip04Key)
	}
	return nip44.Decrypt(content, c.nip44Key)
}
