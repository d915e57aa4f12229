// Package token signs and verifies the credentials that an instance issues. Each carries
// its own claims, so the store holds no usable credential.
package token

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"

	"github.com/satchel-mcp/satchel/internal/platform/vault"
)

// Kind is a token's prefix. Each kind is signed with a key of its own.
type Kind string

// The kinds of token.
const (
	Access     Kind = "satchel_at_"
	Refresh    Kind = "satchel_rt_"
	Invitation Kind = "satchel_inv_"
	Claim      Kind = "satchel_claim_"
	Challenge  Kind = "satchel_challenge_"
)

// Why a token does not verify.
var (
	ErrNotGenuine    = errors.New("token: not one that this instance signed")
	ErrOtherInstance = errors.New("token: issued for another endpoint")
	ErrExpired       = errors.New("token: expired")
)

const (
	maxTokenBytes = 2048
	instanceChars = 8
)

var encoding = base64.RawURLEncoding.Strict()

// Signer binds tokens to one instance's keys and endpoint.
type Signer struct {
	Keys     *vault.Keyring
	Endpoint string
}

// Sign returns kind's prefix, then the instance's tag, then claims and their
// MAC. The same claims give the same token until the key is rotated.
func (s Signer) Sign(kind Kind, claims any) string {
	payload, err := json.Marshal(claims)
	if err != nil {
		panic(err) // Claims are structs of strings and numbers.
	}
	mac := s.Keys.MAC(string(kind), s.Endpoint, string(payload))
	return string(kind) + s.instanceTag() + encoding.EncodeToString(append(mac, payload...))
}

// Verify fills claims from a token that Sign gave.
func (s Signer) Verify(kind Kind, text string, claims any) error {
	rest, ok := strings.CutPrefix(text, string(kind))
	if !ok || len(rest) < instanceChars || !wellFormed(text) {
		return ErrNotGenuine
	}
	signed, err := encoding.DecodeString(rest[instanceChars:])
	if err != nil || len(signed) <= vault.MACSize {
		return ErrNotGenuine
	}
	if rest[:instanceChars] != s.instanceTag() {
		return ErrOtherInstance
	}
	mac, payload := signed[:vault.MACSize], signed[vault.MACSize:]
	if !s.Keys.VerifyMAC(mac, string(kind), s.Endpoint, string(payload)) || json.Unmarshal(payload, claims) != nil {
		return ErrNotGenuine
	}
	return nil
}

// wellFormed refuses long texts, and line breaks, which the base64 decoder would skip so
// that many texts would verify as one token.
func wellFormed(text string) bool {
	return len(text) <= maxTokenBytes && !strings.ContainsAny(text, "\r\n")
}

// instanceTag lets Verify tell another instance's token from a garbled one. Security does
// not rest on it: the MAC covers the endpoint.
func (s Signer) instanceTag() string { return Digest(s.Endpoint)[:instanceChars] }

// Digest returns the SHA-256 hash in hex, which is stored in place of a random secret.
func Digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
