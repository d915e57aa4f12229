// Package vault holds an instance's keys, and seals and signs with them.
//
// Whatever it makes names the version of the key that made it, so it stays
// valid after a rotation. For the same reason a MAC can be verified later but
// not recomputed: never use one as a store key.
package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const versionBytes = 2

// MACSize is the length of every MAC.
const MACSize = versionBytes + sha256.Size

// ErrCannotOpen means that a sealed value was altered, is bound to something
// else, or was sealed with a key that the keyring lacks.
var ErrCannotOpen = errors.New("vault: the value was not sealed for this use with these keys")

// Keyring is every version of an instance's key. It is safe for concurrent use.
type Keyring struct {
	keys atomic.Pointer[[]key] // Oldest first, never empty.
	now  func() time.Time

	source    Source
	reloading sync.Mutex
	readAt    atomic.Pointer[time.Time]
	triedAt   time.Time
}

// key is one version.
type key struct {
	version uint16
	secret  string
	// from is when the key starts to seal and sign. It opens and verifies at once.
	from time.Time
	root []byte
	aead cipher.AEAD
}

func newKey(version uint16, secret string, from time.Time) key {
	k := key{version: version, secret: secret, from: from}
	k.root = must(hkdf.Extract(sha256.New, []byte(secret), []byte("satchel")))
	k.aead = must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(k.derive("seal", "")))))
	return k
}

func (k *key) derive(use, purpose string) []byte {
	return must(hkdf.Expand(sha256.New, k.root, string(frame(use, purpose)), sha256.Size))
}

func (k *key) header() []byte { return binary.BigEndian.AppendUint16(nil, k.version) }

func (k *key) mac(purpose string, parts []string) []byte {
	h := hmac.New(sha256.New, k.derive("mac", purpose))
	h.Write(frame(parts...))
	return h.Sum(k.header())
}

// frame puts each part's length before it, so ("ab", "c") differs from ("a", "bc").
func frame(parts ...string) []byte {
	framed := make([]byte, 0, 128)
	for _, part := range parts {
		framed = append(binary.AppendUvarint(framed, uint64(len(part))), part...)
	}
	return framed
}

// must is for constructors that fail only on a wrong key size.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *Keyring) current() *key {
	keys := *r.keys.Load()
	i := len(keys) - 1
	for i > 0 && r.now().Before(keys[i].from) {
		i--
	}
	return &keys[i]
}

func (r *Keyring) find(version uint16) *key {
	keys := *r.keys.Load()
	for i := range keys {
		if keys[i].version == version {
			return &keys[i]
		}
	}
	return nil
}

// keyOf finds the key named at the start of a sealed value or a MAC.
func (r *Keyring) keyOf(made []byte) *key {
	if len(made) < versionBytes {
		return nil
	}
	return r.find(binary.BigEndian.Uint16(made))
}

// Seal encrypts plain so that it opens only with the same boundTo.
func (r *Keyring) Seal(plain []byte, boundTo ...string) []byte {
	k := r.current()
	return k.aead.Seal(k.header(), nil, plain, frame(boundTo...)) //nolint:gosec // This AEAD draws its own nonce.
}

// Open reverses Seal.
func (r *Keyring) Open(sealed []byte, boundTo ...string) ([]byte, error) {
	k := r.keyOf(sealed)
	if k == nil {
		return nil, ErrCannotOpen
	}
	plain, err := k.aead.Open(nil, nil, sealed[versionBytes:], frame(boundTo...))
	if err != nil {
		return nil, ErrCannotOpen
	}
	return plain, nil
}

// Current reports whether sealed was made with the key that Seal uses now, or
// with a later one.
func (r *Keyring) Current(sealed []byte) bool {
	k := r.keyOf(sealed)
	return k != nil && k.version >= r.current().version
}

// MAC is a keyed hash of parts, under a key that serves only purpose.
func (r *Keyring) MAC(purpose string, parts ...string) []byte {
	return r.current().mac(purpose, parts)
}

// VerifyMAC reports, in constant time, whether MAC gave mac under any version.
func (r *Keyring) VerifyMAC(mac []byte, purpose string, parts ...string) bool {
	k := r.keyOf(mac)
	return k != nil && hmac.Equal(mac, k.mac(purpose, parts))
}

// SigningKey returns the HS256 key for purpose, and the ID for a JWT's "kid".
func (r *Keyring) SigningKey(purpose string) (id string, secret []byte) {
	k := r.current()
	return strconv.Itoa(int(k.version)), k.derive("sign", purpose)
}

// VerifyingKey returns the key that SigningKey gave with id, if it is still held.
func (r *Keyring) VerifyingKey(purpose, id string) (secret []byte, ok bool) {
	version, err := strconv.ParseUint(id, 10, 16)
	k := r.find(uint16(version))
	if err != nil || k == nil {
		return nil, false
	}
	return k.derive("sign", purpose), true
}

// String keeps the keys out of anything that prints a Keyring.
func (r *Keyring) String() string { return fmt.Sprintf("keyring at version %d", r.current().version) }
