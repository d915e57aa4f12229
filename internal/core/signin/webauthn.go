package signin

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/untrusted"
)

const challengeLifetime = 5 * time.Minute

var (
	errPasskeysUnavailable = fault.New(fault.Conflict, "Passkeys need an endpoint with a host name, on HTTPS or at localhost. Sign in with a Nostr key.")
	errBadChallenge        = fault.New(fault.Forbidden, "The passkey answered a request that is too old, was already used or was not for this. Try again.")
	errBadPasskeyAnswer    = fault.New(fault.Forbidden, "The passkey's answer is not valid for this site, or the passkey did not verify you by PIN, fingerprint or face.")
	errUnknownPasskey      = fault.New(fault.Forbidden, "This passkey belongs to no account here. It may have been removed.")
)

type challengePurpose string

const (
	forSignUp  challengePurpose = "sign-up"
	forSignIn  challengePurpose = "sign-in"
	forAdd     challengePurpose = "add"
	forConfirm challengePurpose = "confirm"
)

// challenge is signed and given to the browser as the WebAuthn challenge. It
// comes back inside the answer, so any process can finish what another began.
type challenge struct {
	For       challengePurpose `json:"for"`
	Nonce     string           `json:"nonce"`
	ExpiresAt int64            `json:"exp"`
	AccountID string           `json:"account,omitempty"`
	Subject   string           `json:"subject,omitempty"`
}

func subjectDigest(subject string) string {
	if subject == "" {
		return ""
	}
	return token.Digest(subject)
}

func (s *Service) newChallenge(purpose challengePurpose, accountID, subject string) []byte {
	c := challenge{purpose, rand.Text(), s.Now().Add(challengeLifetime).Unix(), accountID, subjectDigest(subject)}
	return []byte(s.Tokens.Sign(token.Challenge, c))
}

func (s *Service) readChallenge(purpose challengePurpose, data protocol.CollectedClientData) (challenge, error) {
	var c challenge
	signed, err := base64.RawURLEncoding.DecodeString(data.Challenge)
	if err != nil || s.Tokens.Verify(token.Challenge, string(signed), &c) != nil || c.For != purpose || s.Now().Unix() >= c.ExpiresAt {
		return c, errBadChallenge
	}
	return c, nil
}

func (s *Service) useChallenge(ctx context.Context, c challenge) (store.Change, error) {
	return s.useOnce(ctx, c.Nonce, time.Unix(c.ExpiresAt, 0), errBadChallenge)
}

// webauthnUser implements webauthn.User. The user handle is the account's ID, so finding a
// passkey's account needs no index.
type webauthnUser struct {
	accountID string
	// name labels a new passkey on its device.
	name string
	keys []storedPasskey
}

func (user webauthnUser) WebAuthnID() []byte { return []byte(user.accountID) }

func (user webauthnUser) WebAuthnName() string {
	return cmp.Or(user.name, "Satchel account") + " " + user.accountID[max(0, len(user.accountID)-6):]
}

func (user webauthnUser) WebAuthnDisplayName() string { return user.WebAuthnName() }

func (user webauthnUser) WebAuthnCredentials() []webauthn.Credential {
	credentials := make([]webauthn.Credential, len(user.keys))
	for i, key := range user.keys {
		credentials[i] = key.Credential
	}
	return credentials
}

func (user webauthnUser) descriptors() []protocol.CredentialDescriptor {
	return webauthn.Credentials(user.WebAuthnCredentials()).CredentialDescriptors()
}

// PasskeysAvailable reports whether browsers allow passkeys at this endpoint.
func (s *Service) PasskeysAvailable() bool {
	_, err := s.relyingParty()
	return err == nil
}

func (s *Service) relyingParty() (*webauthn.WebAuthn, error) {
	endpoint, _ := url.Parse(s.Tokens.Endpoint) // Checked at start-up.
	host := endpoint.Hostname()
	if protocol.ValidateRPID(host) != nil || !s.secure() && host != "localhost" {
		return nil, errPasskeysUnavailable
	}
	return webauthn.New(&webauthn.Config{
		RPID: host, RPDisplayName: "Satchel", RPOrigins: []string{s.Tokens.Endpoint},
		AttestationPreference: protocol.PreferNoAttestation,
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			ResidentKey: protocol.ResidentKeyRequirementRequired, RequireResidentKey: protocol.ResidentKeyRequired(),
			UserVerification: protocol.VerificationRequired,
		},
		// Password managers report extensions that nobody asked for.
		ExtensionsUnsolicitedOutputPolicy: protocol.UnsolicitedOutputPolicyIgnore,
	})
}

func sessionData(user webauthnUser, data protocol.CollectedClientData) webauthn.SessionData {
	return webauthn.SessionData{
		Challenge: data.Challenge, UserID: user.WebAuthnID(),
		UserVerification: protocol.VerificationRequired, CredParams: webauthn.CredentialParametersDefault(),
	}
}

func (s *Service) creationOptions(purpose challengePurpose, user webauthnUser) (json.RawMessage, error) {
	party, err := s.relyingParty()
	if err != nil {
		return nil, err
	}
	options, _, err := party.BeginRegistration(user, webauthn.WithExclusions(user.descriptors()))
	if err != nil {
		return nil, err
	}
	options.Response.Challenge = s.newChallenge(purpose, user.accountID, "")
	return json.Marshal(options.Response)
}

// maxAnswerBytes has room for an attestation's certificates. It also bounds the
// CBOR inside an answer, where one byte can stand for a map.
const maxAnswerBytes = 24 << 10

func checkAnswerSize(response []byte) error {
	if len(response) > maxAnswerBytes || untrusted.Check(response) != nil {
		return errBadPasskeyAnswer
	}
	return nil
}

// verifyCreation checks the answer to creationOptions.
func (s *Service) verifyCreation(purpose challengePurpose, response []byte, name string) (challenge, storedPasskey, error) {
	party, err := s.relyingParty()
	if err != nil {
		return challenge{}, storedPasskey{}, err
	}
	if err := checkAnswerSize(response); err != nil {
		return challenge{}, storedPasskey{}, err
	}
	answer, err := protocol.ParseCredentialCreationResponseBytes(response)
	if err != nil {
		return challenge{}, storedPasskey{}, errBadPasskeyAnswer.Because(err)
	}
	c, err := s.readChallenge(purpose, answer.Response.CollectedClientData)
	if err != nil {
		return c, storedPasskey{}, err
	}
	user := webauthnUser{accountID: c.AccountID}
	credential, err := party.CreateCredential(user, sessionData(user, answer.Response.CollectedClientData), answer)
	if err != nil {
		return c, storedPasskey{}, errBadPasskeyAnswer.Because(err)
	}
	return c, s.newPasskey(name, *credential), nil
}

// requestOptions allows only user's passkeys, or any passkey if user has none.
func (s *Service) requestOptions(challenge []byte, user webauthnUser) (json.RawMessage, error) {
	party, err := s.relyingParty()
	if err != nil {
		return nil, err
	}
	options, _, err := party.BeginDiscoverableLogin(webauthn.WithChallenge(challenge), webauthn.WithAllowedCredentials(user.descriptors()))
	if err != nil {
		return nil, err
	}
	return json.Marshal(options.Response)
}

// parseAssertion parses the answer to requestOptions and checks its challenge. It does not
// check the signature: verifyAssertion does.
func (s *Service) parseAssertion(purpose challengePurpose, response []byte) (*protocol.ParsedCredentialAssertionData, challenge, error) {
	if err := checkAnswerSize(response); err != nil {
		return nil, challenge{}, err
	}
	answer, err := protocol.ParseCredentialRequestResponseBytes(response)
	if err != nil {
		return nil, challenge{}, errBadPasskeyAnswer.Because(err)
	}
	c, err := s.readChallenge(purpose, answer.Response.CollectedClientData)
	return answer, c, err
}

// verifyAssertion returns the passkey of user that signed answer, with its counter
// updated.
func (s *Service) verifyAssertion(answer *protocol.ParsedCredentialAssertionData, user webauthnUser) (*storedPasskey, error) {
	party, err := s.relyingParty()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(user.keys, func(key storedPasskey) bool { return bytes.Equal(key.Credential.ID, answer.RawID) })
	if i < 0 {
		return nil, errUnknownPasskey
	}
	credential, err := party.ValidateLogin(user, sessionData(user, answer.Response.CollectedClientData), answer)
	if err != nil {
		return nil, errBadPasskeyAnswer.Because(err)
	}
	user.keys[i].Credential = *credential
	return &user.keys[i], nil
}
