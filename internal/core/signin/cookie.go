package signin

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/settings"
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
	Actor  account.Actor
	Cookie *http.Cookie
}

// CookieState exists once a cookie has answered a consent request or signed out. Its
// existence means that the cookie, and every copy of it, is no longer fresh.
type CookieState struct {
	SignedOut bool      `json:"signedOut,omitempty"`
	Until     time.Time `json:"until"`
}

// DropAfter is a time by which the cookie has expired.
func (c CookieState) DropAfter() time.Time { return c.Until }

// CookieStateAt returns a cookie's record, not yet loaded.
func CookieStateAt(accountID, signInID string) *store.Record[CookieState] {
	return store.At[CookieState](store.Key{Partition: account.Partition(accountID), Sort: "sign-in#" + signInID})
}

// CookieName has the __Host- prefix on HTTPS. Otherwise it includes the port, since
// browsers would mix up the cookies of two instances on one machine.
func (s *Service) CookieName() string {
	if s.secure() {
		return "__Host-satchel"
	}
	endpoint, _ := url.Parse(s.Tokens.Endpoint) // Checked at start-up.
	return "satchel" + endpoint.Port()
}

// SetCookie sets the new cookie, and signs out the one that it replaces. A redirect may
// have given an app a copy of the old one, which a later sign-out would not end.
func (s *Service) SetCookie(w http.ResponseWriter, r *http.Request, signedIn SignedIn) error {
	if err := s.SignOutRequest(r); err != nil {
		return err
	}
	http.SetCookie(w, signedIn.Cookie)
	return nil
}

// SignOutRequest ends the cookie that a request carries, if it is genuine. That includes one
// that does not work now and could again, as a disabled account's does.
func (s *Service) SignOutRequest(r *http.Request) error {
	if cookie, err := r.Cookie(s.CookieName()); err == nil {
		if claims, err := s.Tokens.VerifyJWT(token.Cookie, cookie.Value, s.Now()); err == nil {
			return s.SignOut(r.Context(), account.Actor{AccountID: claims.Subject, SignInID: claims.ID})
		}
	}
	return nil
}

// ClearedCookie returns a cookie that deletes the owner's from the browser.
func (s *Service) ClearedCookie() *http.Cookie { return s.cookie("", -1) }

func (s *Service) secure() bool { return strings.HasPrefix(s.Tokens.Endpoint, "https:") }

func (s *Service) cookie(value string, maxAgeSeconds int) *http.Cookie {
	return &http.Cookie{ //nolint:gosec // Secure wherever the endpoint allows it.
		Name: s.CookieName(), Value: value, Path: "/", MaxAge: maxAgeSeconds,
		HttpOnly: true, Secure: s.secure(), SameSite: http.SameSiteLaxMode,
	}
}

func (s *Service) newCookie(ctx context.Context, acct *account.Account) (SignedIn, error) {
	id := rand.Text()
	value, err := s.signJWT(ctx, token.Cookie, acct, id, cookieLifetime)
	if err != nil {
		return SignedIn{}, err
	}
	actor := account.Actor{AccountID: acct.ID, Role: acct.Role, Name: acct.Name, Fresh: true, SignInID: id, Generation: acct.Generation}
	return SignedIn{Actor: actor, Cookie: s.cookie(value, int(cookieLifetime.Seconds()))}, nil
}

func (s *Service) signJWT(ctx context.Context, audience token.Audience, acct *account.Account, id string, lifetime time.Duration) (string, error) {
	instance, err := settings.Load(ctx, s.Store)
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

// MarkStale returns the change that ends a cookie's freshness. state must be loaded.
func MarkStale(state *store.Record[CookieState], now time.Time) store.Change {
	state.Value.Until = now.Add(cookieLifetime).UTC()
	return state.Put()
}

// EndFreshness stops the actor's cookie from consenting or widening access. Call it before
// any redirect to an app: cookies ignore ports, so the redirect can carry the cookie to a
// program on the owner's computer.
func (s *Service) EndFreshness(ctx context.Context, actor account.Actor) error {
	return s.saveCookieState(ctx, actor, false)
}

// SignOut ends the actor's cookie, and every copy of it.
func (s *Service) SignOut(ctx context.Context, actor account.Actor) error {
	return s.saveCookieState(ctx, actor, true)
}

func (s *Service) saveCookieState(ctx context.Context, actor account.Actor, signedOut bool) error {
	return store.Retry(ctx, func() error {
		state := CookieStateAt(actor.AccountID, actor.SignInID)
		if err := store.Load(ctx, s.Store, state); err != nil {
			return err
		}
		state.Value.SignedOut = state.Value.SignedOut || signedOut
		return store.Save(ctx, s.Store, MarkStale(state, s.Now()))
	})
}

// SignOutEverywhere ends all of the account's cookies and API tokens.
func (s *Service) SignOutEverywhere(ctx context.Context, actor account.Actor) error {
	return account.Update(ctx, s.Store, actor.AccountID, func(acct *account.Account) ([]store.Change, error) {
		acct.Generation++
		return actor.Audit(s.Now(), acct.ID, "account.signed_out", "signed out everywhere, which also ended all API tokens"), nil
	})
}
