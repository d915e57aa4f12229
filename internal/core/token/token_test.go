package token_test

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// signer has a fixed key, so that every fuzzing process agrees on what is genuine.
func signer(t testing.TB) token.Signer {
	keys, err := vault.Parse([]byte(vault.DevelopmentKey))
	if err != nil {
		t.Fatal(err)
	}
	return token.Signer{Keys: keys, Endpoint: "https://satchel.example"}
}

func signJWT(t testing.TB, s token.Signer, audience token.Audience) string {
	signed, err := s.SignJWT(audience, token.Claims{RegisteredClaims: jwt.RegisteredClaims{Subject: "acct_1", ExpiresAt: jwt.NewNumericDate(now.Add(time.Hour))}})
	if err != nil {
		t.Fatal(err)
	}
	return signed
}

func FuzzOnlyTheGenuineTokenVerifies(f *testing.F) {
	s := signer(f)
	access, cookie := s.Sign(token.Access, "claims"), signJWT(f, s, token.Cookie)
	elsewhere := token.Signer{Keys: s.Keys, Endpoint: "https://other.example"}
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","kid":"1"}`)) + cookie[strings.Index(cookie, "."):strings.LastIndex(cookie, ".")+1]
	for _, seed := range []string{
		"", access, cookie, unsigned, access + "\n", cookie + "\n", access + "=", string(token.Access),
		strings.Replace(s.Sign(token.Refresh, "claims"), string(token.Refresh), string(token.Access), 1),
		access[:len(token.Access)+8] + elsewhere.Sign(token.Access, "claims")[len(token.Access)+8:],
		signJWT(f, s, token.APIToken), signJWT(f, elsewhere, token.Cookie),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var claims string
		if err := s.Verify(token.Access, text, &claims); (err == nil) != (text == access) {
			t.Errorf("as an access token, %q gives %v", text, err)
		}
		if _, err := s.VerifyJWT(token.Cookie, text, now); (err == nil) != (text == cookie) {
			t.Errorf("as a cookie, %q gives %v", text, err)
		}
	})
}

func TestTokensOutliveAKeyRotation(t *testing.T) {
	old := signer(t)
	rotated, from, err := old.Keys.Rotated()
	if err != nil {
		t.Fatal(err)
	}
	keys, err := vault.Load(t.Context(), func(context.Context) ([]byte, error) { return rotated.Text(), nil }, func() time.Time { return from })
	if err != nil {
		t.Fatal(err)
	}
	later := token.Signer{Keys: keys, Endpoint: old.Endpoint}
	if later.Sign(token.Refresh, 1) == old.Sign(token.Refresh, 1) {
		t.Fatal("the new key is not in use")
	}
	_, err = later.VerifyJWT(token.Cookie, signJWT(t, old, token.Cookie), now)
	if err := errors.Join(err, later.Verify(token.Refresh, old.Sign(token.Refresh, 1), new(int))); err != nil {
		t.Fatal(err)
	}
}
