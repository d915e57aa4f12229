package oauth

import (
	"net/http"
	"net/url"

	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
)

func (s *Server) token(r *http.Request) (int, any, error) {
	form, formErr := readForm(r)
	if err := s.limitToken(r, form); err != nil {
		return 0, nil, err
	}
	if formErr != nil {
		return 0, nil, formErr
	}
	tokens, err := s.grant(r, form)
	return http.StatusOK, map[string]any{
		"access_token":  tokens.Access,
		"token_type":    "Bearer",
		"expires_in":    int(connection.AccessLifetime.Seconds()),
		"refresh_token": tokens.Refresh,
		"scope":         connection.ScopeText(tokens.Scopes),
	}, err
}

// limitToken counts a genuine refresh against its connection alone, so that
// nobody who shares its address can cut it off.
func (s *Server) limitToken(r *http.Request, form url.Values) error {
	if claims, err := s.Connections.ReadRefresh(form.Get("refresh_token")); err == nil {
		return s.Limiter.Take(r.Context(), "oauth-refresh#"+claims.ConnectionID, 1, ratelimit.PerMinute(refreshesPerMinute))
	}
	return s.limitAddress(r, "token")
}

func (s *Server) grant(r *http.Request, form url.Values) (connection.Tokens, error) {
	if err := checkResources(s.Endpoint, form["resource"]); err != nil {
		return connection.Tokens{}, err
	}
	switch form.Get("grant_type") {
	case codeGrant:
		if err := require(form, "code", "code_verifier"); err != nil {
			return connection.Tokens{}, err
		}
		return s.Connections.Redeem(r.Context(), connection.Redemption{
			Client: credentials(r, form), Code: form.Get("code"), Verifier: form.Get("code_verifier"), RedirectURI: form.Get("redirect_uri"),
		})
	case refreshGrant:
		if err := require(form, "refresh_token"); err != nil {
			return connection.Tokens{}, err
		}
		return s.Connections.Refresh(r.Context(), credentials(r, form), form.Get("refresh_token"))
	case "":
		return connection.Tokens{}, require(form, "grant_type")
	default:
		return connection.Tokens{}, fault.New(fault.InvalidArgument, "grant_type must be %s or %s.", codeGrant, refreshGrant).Because(errGrantType)
	}
}

// revoke follows RFC 7009. The prefix makes token_type_hint needless.
func (s *Server) revoke(r *http.Request) (int, any, error) {
	form, err := readForm(r)
	if err != nil {
		return 0, nil, err
	}
	if err := require(form, "token"); err != nil {
		return 0, nil, err
	}
	return http.StatusOK, struct{}{}, s.Connections.RevokeToken(r.Context(), credentials(r, form), form.Get("token"))
}

// credentials takes a secret by either method, whichever the client registered,
// since clients mix them up. IDs and secrets that Satchel issues need no escaping.
func credentials(r *http.Request, form url.Values) client.Credentials {
	shown := client.Credentials{ID: form.Get("client_id"), Secret: form.Get("client_secret")}
	if id, secret, ok := r.BasicAuth(); ok && id != "" {
		shown.ID = unescaped(id)
		if secret != "" {
			shown.Secret = unescaped(secret)
		}
	}
	return shown
}

func unescaped(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}
