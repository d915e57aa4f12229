package account

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// FreshFor is how long after signing in an owner may widen access.
	FreshFor       = 5 * time.Minute
	cookieLifetime = 14 * 24 * time.Hour
)

// SignedIn is the result of signing in.
type SignedIn struct {
	Actor  Actor
	Cookie *http.Cookie
}

// SignIn is what has happened to one cookie. The record exists only once the
// cookie has answered an app or signed out, and holds for every copy of it.
type SignIn struct {
	SignedOut bool      `json:"signedOut,omitempty"`
	Until     time.Time `json:"until"`
}

// DropAfter is when the cookie has expired anyway.
func (s SignIn) DropAfter() time.Time { return s.Until }

// SignInAt returns a cookie's record, not yet loaded.
func SignInAt(accountID, signInID string) *store.Record[SignIn] {
	return store.At[SignIn](store.Key{Partition: Partition(accountID), Sort: "sign-in#" + signInID})
}

// CookieName is locked to the host on HTTPS. Otherwise it names the port, since
// browsers would mix up the cookies of two instances on one machine.
func (s *Service) CookieName() string {
	if s.secure() {
		return "__Host-satchel"
	}
	endpoint, _ := url.Parse(s.Tokens.Endpoint) // Checked at start-up.
	return "satchel" + endpoint.Port()
}

// SetCookie answers a request that signed in. It ends the cookie that the new one
// replaces, since a redirect may have left a copy with an app, and signing out
// would no longer reach it.
func (s *Service) SetCookie(w http.ResponseWriter, r *http.Request, signedIn SignedIn) error {
	if replaced, err := r.Cookie(s.CookieName()); err == nil {
		if claims, err := s.Tokens.VerifyJWT(token.Cookie, replaced.Value, s.Now()); err == nil {
			if err := s.SignOut(r.Context(), Actor{AccountID: claims.Subject, SignInID: claims.ID}); err != nil {
				return err
			}
		}
	}
	http.SetCookie(w, signedIn.Cookie)
	return nil
}

// ClearedCookie makes a browser forget the owner's cookie.
func (s *Service) ClearedCookie() *http.Cookie { return s.cookie("", -1) }

func (s *Service) secure() bool { return strings.HasPrefix(s.Tokens.Endpoint, "https:") }

func (s *Service) cookie(value string, maxAgeSeconds int) *http.Cookie {
	return &http.Cookie{ //nolint:gosec // Secure wherever the endpoint allows it.
		Name: s.CookieName(), Value: value, Path: "/", MaxAge: maxAgeSeconds,
		HttpOnly: true, Secure: s.secure(), SameSite: http.SameSiteLaxMode,
	}
}

func (s *Service) newCookie(ctx context.Context, acct *Account) (SignedIn, error) {
	id := rand.Text()
	value, err := s.signJWT(ctx, token.Cookie, acct, id, cookieLifetime)
	if err != nil {
		return SignedIn{}, err
	}
	actor := Actor{AccountID: acct.ID, Role: acct.Role, Fresh: true, SignInID: id, Generation: acct.Generation}
	return SignedIn{Actor: actor, Cookie: s.cookie(value, int(cookieLifetime.Seconds()))}, nil
}

func (s *Service) signJWT(ctx context.Context, audience token.Audience, acct *Account, id string, lifetime time.Duration) (string, error) {
	instance, err := s.Settings(ctx)
	if err != nil {
		return "", err
	}
	now := s.Now()
	return s.Tokens.SignJWT(audience, token.Claims{
		RegisteredClaims: jwt.RegisteredClaims{Subject: acct.ID, ID: id, IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(now.Add(lifetime))},
		Generation:       acct.Generation,
		Epoch:            instance.Epoch,
	})
}

// Staled returns the change that ends the freshness of the cookie whose record
// was loaded into signIn.
func Staled(signIn *store.Record[SignIn], now time.Time) store.Change {
	signIn.Value.Until = now.Add(cookieLifetime).UTC()
	return signIn.Put()
}

// EndFreshness must come before any redirect to an app. Cookies ignore ports,
// so the redirect can carry the cookie to a program on the owner's computer.
// From then on the cookie cannot consent to anything.
func (s *Service) EndFreshness(ctx context.Context, actor Actor) error {
	return s.markSignIn(ctx, actor, false)
}

// SignOut ends the actor's cookie, and every copy of it.
func (s *Service) SignOut(ctx context.Context, actor Actor) error {
	return s.markSignIn(ctx, actor, true)
}

func (s *Service) markSignIn(ctx context.Context, actor Actor, signedOut bool) error {
	return store.Retry(ctx, func() error {
		signIn := SignInAt(actor.AccountID, actor.SignInID)
		if err := store.Load(ctx, s.Store, signIn); err != nil {
			return err
		}
		signIn.Value.SignedOut = signIn.Value.SignedOut || signedOut
		return store.Save(ctx, s.Store, Staled(signIn, s.Now()))
	})
}

// SignOutEverywhere ends all of the account's cookies and API tokens.
func (s *Service) SignOutEverywhere(ctx context.Context, actor Actor) error {
	return s.update(ctx, actor.AccountID, func(acct *Account) ([]store.Change, error) {
		acct.Generation++
		return s.audited(actor, acct.ID, "account.signed_out", "Signed out everywhere, which also ended all API tokens."), nil
	})
}
