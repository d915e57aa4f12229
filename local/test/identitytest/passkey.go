package identitytest

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncbor"
)

// Passkey is a software authenticator with one passkey, and answers as a browser does.
type Passkey struct {
	// ID is in base64url, as an account lists it.
	ID      string
	Key     *ecdsa.PrivateKey
	Origin  string
	Counter uint32
	// Unverified has the device skip its check of the person.
	Unverified bool

	handle string
}

var b64 = base64.RawURLEncoding.EncodeToString

// NewPasskey returns a passkey for the site at origin.
func NewPasskey(origin string) Passkey {
	return Passkey{ID: b64([]byte(rand.Text())), Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), Origin: origin}
}

// Create answers the options for making a passkey.
func (p *Passkey) Create(options []byte) []byte {
	clientData, authData := p.begin("webauthn.create", options, protocol.FlagAttestedCredentialData)
	id, point := must(base64.RawURLEncoding.DecodeString(p.ID)), must(p.Key.PublicKey.Bytes())
	coseKey := must(webauthncbor.Marshal(map[int]any{1: 2, 3: -7, -1: 1, -2: point[1:33], -3: point[33:]}))
	authData = slices.Concat(authData, make([]byte, 16), []byte{0, byte(len(id))}, id, coseKey) //nolint:gosec // An ID is short.
	attestation := must(webauthncbor.Marshal(map[string]any{"fmt": "none", "attStmt": map[string]any{}, "authData": authData}))
	return p.answer(map[string]string{"clientDataJSON": b64(clientData), "attestationObject": b64(attestation)})
}

// Get answers the options for signing in or approving.
func (p *Passkey) Get(options []byte) []byte {
	clientData, authData := p.begin("webauthn.get", options, 0)
	clientHash := sha256.Sum256(clientData)
	signed := sha256.Sum256(slices.Concat(authData, clientHash[:]))
	signature := must(ecdsa.SignASN1(rand.Reader, p.Key, signed[:]))
	return p.answer(map[string]string{"clientDataJSON": b64(clientData), "authenticatorData": b64(authData), "signature": b64(signature), "userHandle": p.handle})
}

func (p *Passkey) begin(kind string, options []byte, flags protocol.AuthenticatorFlags) (clientData, authData []byte) {
	var asked struct {
		Challenge, RPID string
		RP, User        struct{ ID string }
	}
	if err := json.Unmarshal(options, &asked); err != nil {
		panic(err)
	}
	p.handle = cmp.Or(asked.User.ID, p.handle)
	if flags |= protocol.FlagUserPresent; !p.Unverified {
		flags |= protocol.FlagUserVerified
	}
	site := sha256.Sum256([]byte(cmp.Or(asked.RPID, asked.RP.ID)))
	return fmt.Appendf(nil, `{"type":%q,"challenge":%q,"origin":%q}`, kind, asked.Challenge, p.Origin),
		binary.BigEndian.AppendUint32(append(site[:], byte(flags)), p.Counter)
}

func (p *Passkey) answer(response map[string]string) []byte {
	return must(json.Marshal(map[string]any{
		"id": p.ID, "rawId": p.ID, "type": "public-key", "response": response,
		"clientExtensionResults": map[string]any{"credProps": map[string]bool{"rk": true}},
	}))
}

func must[V any](value V, err error) V {
	if err != nil {
		panic(err)
	}
	return value
}
