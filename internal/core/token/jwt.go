package token

import (
	"errors"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Audience is what a JWT is for. Each audience has a key of its own.
type Audience string

// The audiences.
const (
	Cookie   Audience = "cookie"
	APIToken Audience = "api"
)

// Claims are those of a cookie or an API token. The subject is an account's ID.
type Claims struct {
	jwt.RegisteredClaims
	// Generation and Epoch must still be the account's and the instance's.
	Generation int    `json:"gen,omitempty"`
	Epoch      string `json:"epoch,omitempty"`
}

// SignJWT names the instance and the audience in claims, and signs them.
func (s Signer) SignJWT(audience Audience, claims Claims) (string, error) {
	claims.Issuer, claims.Audience = s.Endpoint, jwt.ClaimStrings{s.audience(audience)}
	unsigned := jwt.NewWithClaims(jwt.SigningMethodHS256, claims)
	keyID, key := s.Keys.SigningKey(string(audience))
	unsigned.Header["kid"] = keyID
	return unsigned.SignedString(key)
}

// VerifyJWT returns the claims of an unexpired JWT that SignJWT gave.
func (s Signer) VerifyJWT(audience Audience, text string, now time.Time) (Claims, error) {
	if !wellFormed(text) {
		return Claims{}, ErrNotGenuine
	}
	key := func(t *jwt.Token) (any, error) {
		keyID, _ := t.Header["kid"].(string)
		if key, ok := s.Keys.VerifyingKey(string(audience), keyID); ok {
			return key, nil
		}
		return nil, ErrNotGenuine
	}
	var claims Claims
	_, err := jwt.ParseWithClaims(text, &claims, key,
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithStrictDecoding(),
		jwt.WithIssuer(s.Endpoint), jwt.WithAudience(s.audience(audience)),
		jwt.WithExpirationRequired(), jwt.WithTimeFunc(func() time.Time { return now }))
	switch {
	case err == nil:
		return claims, nil
	case claims.Issuer != "" && claims.Issuer != s.Endpoint:
		return Claims{}, ErrOtherInstance
	case errors.Is(err, jwt.ErrTokenExpired):
		return Claims{}, ErrExpired
	default:
		return Claims{}, ErrNotGenuine
	}
}

func (s Signer) audience(audience Audience) string { return s.Endpoint + "#" + string(audience) }
