package connection

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/token"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

const (
	// AccessLifetime is how long an access token works.
	AccessLifetime = time.Hour
	// ReplayGrace is how long after a rotation the previous refresh token still returns the
	// current tokens.
	ReplayGrace = 15 * time.Minute
)

// ErrBadGrant is the cause of every error that OAuth calls invalid_grant.
var ErrBadGrant = errors.New("connection: invalid grant")

func badGrant(why string) error {
	return fault.New(fault.Unauthenticated, "%s", why).Because(ErrBadGrant)
}

// Claims are the signed content of an access or refresh token. The same claims give the
// same token, so the store needs only the generation to issue the current refresh token
// again or to recognise an old one.
type Claims struct {
	AccountID    string `json:"a"`
	ConnectionID string `json:"c"`
	Generation   int    `json:"g"`
	// ExpiresAt is in Unix seconds, and only in an access token.
	ExpiresAt int64 `json:"e,omitempty"`
}

// Tokens are the answer to a redemption or a refresh.
type Tokens struct {
	Access, Refresh string
	Scopes          []Scope
}

func (s *Service) issue(c *Connection, generation int) Tokens {
	claims := Claims{AccountID: c.AccountID, ConnectionID: c.ID, Generation: generation}
	refresh := s.Tokens.Sign(token.Refresh, claims)
	claims.ExpiresAt = s.Now().Add(AccessLifetime).Unix()
	return Tokens{Access: s.Tokens.Sign(token.Access, claims), Refresh: refresh, Scopes: c.Scopes}
}

// ReadAccess returns the claims of a genuine, unexpired access token.
func ReadAccess(tokens token.Signer, text string, now time.Time) (Claims, error) {
	var claims Claims
	if err := tokens.Verify(token.Access, text, &claims); err != nil {
		return Claims{}, err
	}
	if now.Unix() >= claims.ExpiresAt {
		return Claims{}, token.ErrExpired
	}
	return claims, nil
}

// ReadRefresh returns the claims of a genuine refresh token, of any generation.
func (s *Service) ReadRefresh(text string) (Claims, error) {
	var claims Claims
	err := s.Tokens.Verify(token.Refresh, text, &claims)
	return claims, err
}

// Refresh rotates a connection's tokens.
func (s *Service) Refresh(ctx context.Context, credentials client.Credentials, refreshToken string) (tokens Tokens, err error) {
	claims, err := s.ReadRefresh(refreshToken)
	if errors.Is(err, token.ErrOtherInstance) {
		return Tokens{}, badGrant("The refresh token was issued by another instance, or before this one's endpoint changed.")
	}
	if err != nil {
		return Tokens{}, badGrant("The refresh token is not one that this instance issued.")
	}
	err = store.Retry(ctx, func() error {
		tokens, err = s.refresh(ctx, credentials, claims)
		return err
	})
	return tokens, err
}

func (s *Service) refresh(ctx context.Context, credentials client.Credentials, claims Claims) (Tokens, error) {
	state, err := Load(ctx, s.Store, claims.AccountID, claims.ConnectionID)
	if err != nil {
		return Tokens{}, err
	}
	c, usage, now := &state.Connection.Value, &state.Usage.Value, s.Now().UTC()
	if reason := state.Ended(now); reason != "" {
		return Tokens{}, badGrant(reason.Explain())
	}
	if _, err := s.authenticateClient(ctx, credentials, c.ClientID); err != nil {
		return Tokens{}, err
	}
	if state.Account.Value.Disabled {
		return Tokens{}, account.ErrDisabled // Not ErrBadGrant: the token works again if the account is enabled.
	}
	switch {
	case claims.Generation == usage.Generation:
		usage.Generation, usage.RotatedAt, usage.Delivered = usage.Generation+1, now, false
		if err := store.Save(ctx, s.Store, state.Usage.Put()); err != nil {
			return Tokens{}, err
		}
	case claims.Generation == usage.Generation-1 && (now.Sub(usage.RotatedAt) <= ReplayGrace || !usage.Delivered):
		// The client refreshed twice at once, or never got the answer. It gets the current tokens.
	default:
		if err := s.end(ctx, c.AccountID, c.ID, TokenReused); err != nil {
			return Tokens{}, err
		}
		return Tokens{}, badGrant(TokenReused.Explain())
	}
	return s.issue(c, usage.Generation), nil
}

// RevokeToken ends the connection of an access token, a refresh token or an agent key. As
// RFC 7009 asks, an invalid token is not an error.
func (s *Service) RevokeToken(ctx context.Context, credentials client.Credentials, text string) error {
	if strings.HasPrefix(text, KeyPrefix) {
		return s.revokeKey(ctx, text)
	}
	claims, err := s.ReadRefresh(text)
	if err != nil {
		claims, err = ReadAccess(s.Tokens, text, s.Now())
	}
	if genuine := err == nil; !genuine {
		return nil
	}
	c := At(claims.AccountID, claims.ConnectionID)
	if err := store.Load(ctx, s.Store, c); err != nil || !c.Exists() {
		return err
	}
	if _, err := s.authenticateClient(ctx, credentials, c.Value.ClientID); err != nil {
		return err
	}
	return s.end(ctx, claims.AccountID, claims.ConnectionID, Disconnected)
}
