package web_test

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

const (
	hostedCallback = "https://chat.example/callback"
	// sixMinutes makes a sign-in stale.
	sixMinutes = 6 * time.Minute
)

// client is an app with a name and a redirect URI of the test's choosing.
type client struct {
	t      *testing.T
	in     *e2e.Instance
	config oauth2.Config
	// state holds characters that a page must return from a form unchanged.
	state, verifier string
	token           *oauth2.Token
}

func register(t *testing.T, in *e2e.Instance, name, redirectURI string) *client {
	t.Helper()
	var registered struct {
		ID string `json:"client_id"`
	}
	metadata := e2e.Args{"client_name": name, "redirect_uris": []string{redirectURI}, "token_endpoint_auth_method": "none"}
	if response := in.Do(http.MethodPost, "/api/oauth/register", metadata); response.Decode(&registered) != nil || registered.ID == "" {
		t.Fatal(response)
	}
	return &client{t: t, in: in, state: "\"<&+ \u202e" + rand.Text(), verifier: oauth2.GenerateVerifier(), config: oauth2.Config{
		ClientID: registered.ID, RedirectURL: redirectURI,
		Endpoint: oauth2.Endpoint{AuthURL: in.URL + "/oauth/authorize", TokenURL: in.URL + "/api/oauth/token", AuthStyle: oauth2.AuthStyleInParams},
	}}
}

func connect(t *testing.T, in *e2e.Instance, owner *e2e.Owner, name, redirectURI string, consent e2e.Consent) *client {
	t.Helper()
	c := register(t, in, name, redirectURI)
	c.redeem(owner.Answer(c.authorizeURL(), consent))
	return c
}

func (c *client) authorizeURL() string {
	return c.config.AuthCodeURL(c.state, oauth2.S256ChallengeOption(c.verifier))
}

func (c *client) redeem(callback *url.URL) {
	c.t.Helper()
	if query := callback.Query(); query.Get("state") != c.state || query.Get("iss") != c.in.URL {
		c.t.Fatalf("the answer has the wrong state or issuer: %s", callback)
	}
	var err error
	c.token, err = c.config.Exchange(c.t.Context(), callback.Query().Get("code"), oauth2.VerifierOption(c.verifier))
	check(c.t, err)
}

// refresh is for a test that has moved the clock.
func (c *client) refresh() {
	c.t.Helper()
	var err error
	c.token, err = c.config.TokenSource(c.t.Context(), &oauth2.Token{RefreshToken: c.token.RefreshToken}).Token()
	check(c.t, err)
}

// caller authenticates the client's access token.
func (c *client) caller() *access.Caller {
	c.t.Helper()
	caller, err := c.in.Local().App.Auth.Bearer(c.t.Context(), c.token.AccessToken)
	check(c.t, err)
	return caller
}

func (c *client) post(tool string, args e2e.Args) *e2e.Response {
	c.t.Helper()
	call := e2e.Args{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": e2e.Args{"name": tool, "arguments": args}}
	return c.in.Do(http.MethodPost, "/api/mcp", call, "Authorization", "Bearer "+c.token.AccessToken)
}

// call calls a tool, which must end in that payment status or error code, or in neither.
func (c *client) call(outcome, tool string, args e2e.Args) e2e.Result {
	c.t.Helper()
	var answer struct{ Result *mcp.CallToolResult }
	if response := c.post(tool, args); response.Decode(&answer) != nil || answer.Result == nil {
		c.t.Fatal(response)
	}
	result, err := script.ReadResult(answer.Result)
	if err != nil || result.Outcome() != outcome {
		c.t.Fatalf("%s: want %q, got %s (%v)", tool, outcome, result, err)
	}
	return result
}

func (c *client) pay(outcome, invoice string) e2e.Result {
	c.t.Helper()
	return c.call(outcome, "wallet_pay_invoice", e2e.Args{"bolt11": invoice})
}

// fields makes a form from names and values in turn.
func fields(pairs ...string) url.Values {
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	return form
}

// expect checks an answer's status, and that a reader would see each text in it.
func expect(t *testing.T, response *e2e.Response, status int, texts ...string) *e2e.Response {
	t.Helper()
	if response.Status != status {
		t.Fatalf("want status %d, got %s", status, response)
	}
	for _, text := range texts {
		if !strings.Contains(response.Text(), text) {
			t.Fatalf("want %q in %s", text, response)
		}
	}
	return response
}

func getPage(t *testing.T, owner *e2e.Owner, path string, texts ...string) *e2e.Response {
	t.Helper()
	return expect(t, owner.Do(http.MethodGet, path, nil), http.StatusOK, texts...)
}

// submit posts a form that must be accepted.
func submit(t *testing.T, owner *e2e.Owner, path string, pairs ...string) {
	t.Helper()
	expect(t, owner.Do(http.MethodPost, path, fields(pairs...)), http.StatusSeeOther)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
