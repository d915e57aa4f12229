package bench

import (
	"net/http"
	"net/url"

	"golang.org/x/oauth2"

	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// connecting is an app's way from registration to revocation.
var connecting = []scenario{
	repeated("POST /api/oauth/register", func(*scene) request {
		return request{method: http.MethodPost, path: "/api/oauth/register", body: registration}
	}),
	repeated("page /oauth/authorize", func(s *scene) request {
		return request{http.MethodGet, s.authorizePath(s.newClient()), nil, s.withCookie(s.owner)}
	}),
	// Each consent needs its own sign-in.
	singleUse("form /oauth/authorize", func(s *scene) request {
		owner, _ := s.newOwner()
		action, fields, err := owner.Do(http.MethodGet, s.authorizePath(s.newClient()), nil).Form("form:has([name=decision])")
		check(s.t, err)
		fields["decision"], fields["scope"] = []string{"approve"}, []string{"read", "write", "spend"}
		return request{http.MethodPost, action, fields, s.withCookie(owner)}
	}),
	singleUse("POST /api/oauth/token, code", func(s *scene) request { return s.redemption(s.newClient()) }),
	singleUse("POST /api/oauth/token, refresh", func(s *scene) request {
		clientID, token := s.newRefreshToken()
		return posted("/api/oauth/token", url.Values{"grant_type": {"refresh_token"}, "refresh_token": {token}, "client_id": {clientID}}, nil)
	}),
	singleUse("POST /api/oauth/revoke", func(s *scene) request {
		clientID, token := s.newRefreshToken()
		return posted("/api/oauth/revoke", url.Values{"token": {token}, "client_id": {clientID}}, nil)
	}),
}

const redirectURI = "http://127.0.0.1/callback"

var (
	registration = e2e.Args{"redirect_uris": []string{redirectURI}, "token_endpoint_auth_method": "none"}
	verifier     = oauth2.GenerateVerifier()
)

func (s *scene) newClient() string {
	var client struct {
		ID string `json:"client_id"`
	}
	check(s.t, s.in.Do(http.MethodPost, "/api/oauth/register", registration).Decode(&client))
	return client.ID
}

func (*scene) authorizePath(clientID string) string {
	config := oauth2.Config{ClientID: clientID, RedirectURL: redirectURI, Endpoint: oauth2.Endpoint{AuthURL: "/oauth/authorize"}}
	return config.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier))
}

func (s *scene) redemption(clientID string) request {
	owner, _ := s.newOwner()
	code := owner.Answer(s.authorizePath(clientID), e2e.Consent{}).Query().Get("code")
	return request{method: http.MethodPost, path: "/api/oauth/token", body: url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {redirectURI}, "client_id": {clientID},
	}}
}

func (s *scene) newRefreshToken() (clientID, token string) {
	clientID = s.newClient()
	var tokens oauth2.Token
	check(s.t, s.answer(s.redemption(clientID)).Decode(&tokens))
	return clientID, tokens.RefreshToken
}
