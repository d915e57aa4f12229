// Package hosts_test connects to whole instances the way that MCP hosts do.
package hosts_test

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
)

const (
	tokenPath = "/api/oauth/token"
	callback  = "https://app.example/callback"
)

// flow is one app's way through OAuth, by plain HTTP.
type flow struct {
	*e2e.Instance
	t     *testing.T
	owner *e2e.Owner

	clientID, secret string
	useBasic         bool
	redirectURI      string
}

// answer is any JSON answer of the authorization server.
type answer struct {
	Status       int
	Error        string
	ClientID     string `json:"client_id"`
	ClientSecret string `json:"client_secret"`
	Access       string `json:"access_token"`
	Refresh      string `json:"refresh_token"`
	Scope        string
}

func newFlow(t *testing.T, target e2e.Target, configure ...func(*app.Config)) *flow {
	f := &flow{Instance: e2e.Start(t, target, configure...), t: t, redirectURI: callback}
	f.owner = f.Owner()
	f.owner.NewWallet(simnet.Standard)
	return f
}

// newPublicFlow has a public client registered already.
func newPublicFlow(t *testing.T, configure ...func(*app.Config)) *flow {
	t.Parallel()
	f := newFlow(t, e2e.Bolt, configure...)
	f.register(`{"client_name": "App", "token_endpoint_auth_method": "none", "redirect_uris": ["` + callback + `"]}`)
	return f
}

func (f *flow) read(response *e2e.Response) answer {
	a := answer{Status: response.Status}
	if err := response.Decode(&a); err != nil || response.Header.Get("Cache-Control") != "no-store" {
		f.t.Errorf("the answer is not JSON that must not be stored: %s", response)
	}
	return a
}

func (f *flow) want(a answer, status int, code string) answer {
	f.t.Helper()
	if a.Status != status || a.Error != code {
		f.t.Fatalf("got %d %q, want %d %q", a.Status, a.Error, status, code)
	}
	return a
}

func (f *flow) register(metadata string) {
	f.t.Helper()
	registered := f.want(f.read(f.Do(http.MethodPost, "/api/oauth/register", metadata)), http.StatusCreated, "")
	f.clientID, f.secret = registered.ClientID, registered.ClientSecret
}

// authorizeURL takes names and values in turn. An empty value leaves a parameter out.
func (f *flow) authorizeURL(changes ...string) string {
	return "/oauth/authorize?" + with(url.Values{
		"response_type": {"code"}, "client_id": {f.clientID}, "redirect_uri": {f.redirectURI}, "state": {"a b&c=é"},
		"code_challenge": {identitytest.Challenge}, "code_challenge_method": {"S256"},
	}, changes...).Encode()
}

func with(params url.Values, changes ...string) url.Values {
	for pair := range slices.Chunk(changes, 2) {
		if params.Set(pair[0], pair[1]); pair[1] == "" {
			params.Del(pair[0])
		}
	}
	return params
}

// answered checks what every redirect to the app must have, and returns its query.
func (f *flow) answered(location *url.URL) url.Values {
	f.t.Helper()
	query := location.Query()
	if !strings.HasPrefix(location.String(), f.redirectURI) || query.Get("iss") != f.URL || query.Get("state") != "a b&c=é" {
		f.t.Fatalf("the app is sent to %s", location)
	}
	return query
}

func (f *flow) approve(changes ...string) (code string) {
	f.t.Helper()
	return f.answered(f.owner.Answer(f.authorizeURL(changes...), e2e.Consent{})).Get("code")
}

func (f *flow) post(path string, fields ...string) answer {
	if f.useBasic {
		credentials := base64.StdEncoding.EncodeToString([]byte(f.clientID + ":" + f.secret))
		return f.read(f.Do(http.MethodPost, path, with(url.Values{}, fields...), "Authorization", "Basic "+credentials))
	}
	return f.read(f.Do(http.MethodPost, path, with(url.Values{}, append([]string{"client_id", f.clientID, "client_secret", f.secret}, fields...)...)))
}

func (f *flow) redeem(code string, changes ...string) answer {
	return f.post(tokenPath, append([]string{"grant_type", "authorization_code", "code", code, "code_verifier", identitytest.Verifier, "redirect_uri", f.redirectURI}, changes...)...)
}

func (f *flow) refresh(refreshToken string, changes ...string) answer {
	return f.post(tokenPath, append([]string{"grant_type", "refresh_token", "refresh_token", refreshToken}, changes...)...)
}

func (f *flow) connect() answer {
	f.t.Helper()
	return f.want(f.redeem(f.approve()), http.StatusOK, "")
}

func (f *flow) callBalance(authorization string) *e2e.Response {
	return f.Do(http.MethodPost, "/api/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "wallet_get_balance"}}`,
		"Authorization", authorization, "Accept", "application/json, text/event-stream")
}

func (f *flow) wantBalance(accessToken string) {
	f.t.Helper()
	var call struct {
		Result struct{ StructuredContent struct{ BalanceSats int64 } }
	}
	if response := f.callBalance("Bearer " + accessToken); response.Decode(&call) != nil || call.Result.StructuredContent.BalanceSats == 0 {
		f.t.Fatalf("the tool call gave %s", response)
	}
}
