package access

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// ErrNoCredential means that the request carried neither a token nor a cookie.
var ErrNoCredential = fault.New(fault.Unauthenticated, "This needs a token, and no Authorization header has one after the word Bearer. Connect with OAuth, or send an API token.")

// Authenticator turns a credential into a Caller, with one read of the store and no cache.
// It returns UNAUTHENTICATED only for an invalid credential, since that code makes clients
// discard it. A store error is returned unchanged.
type Authenticator struct {
	Store  store.Store
	Tokens token.Signer
	Now    func() time.Time
	Log    *slog.Logger
}

// BearerToken returns the token in an Authorization header, or "" if it has none.
func BearerToken(authorization string) string {
	scheme, text, _ := strings.Cut(strings.TrimSpace(authorization), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(text)
}

// Bearer authenticates an OAuth access token, an agent key or an API token.
func (a *Authenticator) Bearer(ctx context.Context, text string) (*Caller, error) {
	switch {
	case text == "":
		return nil, ErrNoCredential
	case strings.HasPrefix(text, string(token.Access)):
		return a.accessToken(ctx, text)
	case strings.HasPrefix(text, connection.KeyPrefix):
		state, err := connection.LoadByKey(ctx, a.Store, text)
		if err != nil {
			return nil, err
		}
		return a.connectionCaller(ctx, state, 0)
	case strings.HasPrefix(text, string(token.Refresh)):
		return nil, fault.New(fault.Unauthenticated, "This is a refresh token. Exchange it for an access token first.")
	}
	claims, err := a.Tokens.VerifyJWT(token.APIToken, text, a.Now())
	if err != nil {
		return nil, invalidCredential(err, "token", "Get a new one.")
	}
	return a.ownerCaller(ctx, APIToken, claims)
}

// Cookie authenticates the value of the owner's cookie.
func (a *Authenticator) Cookie(ctx context.Context, value string) (*Caller, error) {
	if value == "" {
		return nil, ErrNoCredential
	}
	now := a.Now()
	claims, err := a.Tokens.VerifyJWT(token.Cookie, value, now)
	if err != nil {
		return nil, invalidCredential(err, "cookie", "Sign in again.")
	}
	state := signin.CookieStateAt(claims.Subject, claims.ID)
	caller, err := a.ownerCaller(ctx, Cookie, claims, state)
	if err != nil {
		return nil, err
	}
	if state.Value.SignedOut {
		return nil, fault.New(fault.Unauthenticated, "You have signed out. Sign in again.")
	}
	caller.SignInID = claims.ID
	caller.Fresh = !state.Exists() && now.Sub(claims.IssuedAt.Time) < signin.FreshFor
	return caller, nil
}

// ownerCaller checks the claims of a cookie or an API token against the account and the
// settings. It loads others in the same round trip.
func (a *Authenticator) ownerCaller(ctx context.Context, via Via, claims token.Claims, others ...store.Loadable) (*Caller, error) {
	acct, instance := account.At(claims.Subject), settings.At()
	if err := store.Load(ctx, a.Store, append(others, acct, instance)...); err != nil {
		return nil, err
	}
	switch {
	case !acct.Exists() || claims.Epoch != instance.Value.Epoch:
		return nil, fault.New(fault.Unauthenticated, "This credential was revoked when the instance was restored from a backup. Sign in again.")
	case claims.Generation != acct.Value.Generation:
		return nil, fault.New(fault.Unauthenticated, "This credential was revoked when the owner signed out everywhere. Sign in again.")
	case acct.Value.Disabled && via == Cookie: // UNAUTHENTICATED makes pages offer a sign-in.
		return nil, fault.New(fault.Unauthenticated, "%s", account.ErrDisabled.Message)
	case acct.Value.Disabled:
		return nil, account.ErrDisabled
	}
	actor := acct.Value.AsOwner()
	actor.Generation, actor.ByAPIToken = claims.Generation, via == APIToken
	return &Caller{Actor: actor, Via: via, Account: *acct, Settings: instance.Value}, nil
}

func (a *Authenticator) accessToken(ctx context.Context, text string) (*Caller, error) {
	claims, err := connection.ReadAccess(a.Tokens, text, a.Now())
	if err != nil {
		return nil, invalidCredential(err, "access token", "Refresh it, or connect the app again.")
	}
	state, err := connection.Load(ctx, a.Store, claims.AccountID, claims.ConnectionID)
	if err != nil {
		return nil, err
	}
	return a.connectionCaller(ctx, state, claims.Generation)
}

// connectionCaller checks that a genuine credential's connection still works. generation
// is the access token's, and zero for an agent key.
func (a *Authenticator) connectionCaller(ctx context.Context, state connection.State, generation int) (*Caller, error) {
	c, now := &state.Connection.Value, a.Now()
	if reason := state.Ended(now); reason != "" {
		return nil, fault.New(fault.Unauthenticated, "%s", c.ExplainEnd(reason))
	}
	if state.Account.Value.Disabled {
		return nil, account.ErrDisabled
	}
	if err := state.RecordUse(ctx, a.Store, generation, now); err != nil {
		a.Log.WarnContext(ctx, "last use not recorded", "connectionId", c.ID, "error", err)
	}
	actor := c.AsActor()
	actor.Role = state.Account.Value.Role.CappedAt(c.Role)
	return &Caller{
		Actor: actor, Via: OAuth, Account: *state.Account, Connection: *state.Connection, Settings: state.Settings.Value,
	}, nil
}

func invalidCredential(err error, what, remedy string) error {
	switch {
	case errors.Is(err, token.ErrExpired):
		return fault.New(fault.Unauthenticated, "The %s has expired. %s", what, remedy)
	case errors.Is(err, token.ErrOtherInstance):
		return fault.New(fault.Unauthenticated, "The %s was issued by another instance, or before this one's endpoint changed. Check the URL, and sign in or connect again.", what)
	default:
		return fault.New(fault.Unauthenticated, "The %s is not valid: it is garbled, of another kind, or was not issued by this instance. %s", what, remedy)
	}
}
