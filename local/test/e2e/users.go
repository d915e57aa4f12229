package e2e

import (
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/sandboxtest"
)

// The types of package script that tests name.
type (
	// Args are a tool's arguments.
	Args = script.Args
	// Consent is how the owner fills in the consent form.
	Consent = script.Consent
	// Result is a tool's answer.
	Result = script.Result
	// Response is an HTTP answer.
	Response = script.Response
)

// Do sends a request with no cookie. See script.Browser.Do.
func (in *Instance) Do(method, path string, body any, headers ...string) *Response {
	in.t.Helper()
	response, err := script.NewBrowser(in.URL).Do(in.t.Context(), method, path, body, headers...)
	check(in.t, err)
	return response
}

// Owner is a signed-in person. Whatever goes wrong fails the test.
type Owner struct {
	Script *script.Owner

	in   *Instance
	t    testing.TB
	apps atomic.Int32
}

// Owner signs in with a new Nostr key.
func (in *Instance) Owner() *Owner {
	in.t.Helper()
	return in.OwnerWith(nostrkey.Generate())
}

// OwnerWith signs in with a key or, given nil, to a sandbox's demo account.
func (in *Instance) OwnerWith(key *nostrkey.Secret) *Owner {
	in.t.Helper()
	owner := &Owner{Script: &script.Owner{Browser: script.NewBrowser(in.URL), Key: key, Now: in.Now}, in: in, t: in.t}
	owner.SignIn()
	return owner
}

// SignIn makes the sign-in fresh again, as it is not after Connect.
func (o *Owner) SignIn() {
	o.t.Helper()
	check(o.t, o.Script.SignIn(o.t.Context()))
}

// Do sends a request with the owner's cookie. See script.Browser.Do.
func (o *Owner) Do(method, path string, body any, headers ...string) *Response {
	o.t.Helper()
	response, err := o.Script.Do(o.t.Context(), method, path, body, headers...)
	check(o.t, err)
	return response
}

// Call makes a REST request that must succeed. result may be nil.
func (o *Owner) Call(method, path string, body, result any) {
	o.t.Helper()
	check(o.t, o.Script.Call(o.t.Context(), method, path, body, result))
}

// AddWallet adds a wallet by its connection string, and returns its ID.
func (o *Owner) AddWallet(name, connectionString string) string {
	o.t.Helper()
	o.SignIn()
	var added struct{ ID string }
	o.Call(http.MethodPost, "/api/remote-wallets", Args{"name": name, "connectionString": connectionString}, &added)
	return added.ID
}

// Wallet is a simulated wallet that an owner has added.
type Wallet struct {
	*sandboxtest.Wallet
	ID string
}

// NewWallet makes a funded wallet in the instance's world, and adds it.
func (o *Owner) NewWallet(personality *simnet.Personality) *Wallet {
	o.t.Helper()
	wallet := o.in.World.Wallet(personality)
	return &Wallet{Wallet: wallet, ID: o.AddWallet(personality.Name, wallet.URI)}
}

// Answer fills in the consent page at a URL, for a client of the test's own, and
// returns where the browser is sent.
func (o *Owner) Answer(authorizeURL string, consent Consent) *url.URL {
	o.t.Helper()
	callback, err := o.Script.Answer(o.t.Context(), authorizeURL, consent)
	check(o.t, err)
	return callback
}

// Connect takes a new agent through discovery, registration and consent.
func (o *Owner) Connect(consent Consent) *Agent {
	o.t.Helper()
	name := "Agent " + strconv.Itoa(int(o.apps.Add(1)))
	connected, err := script.Connect(o.t.Context(), o.Script, name, consent)
	check(o.t, err)
	o.t.Cleanup(func() { _ = connected.Session.Close() })
	agent := &Agent{Script: connected, Name: name, in: o.in, t: o.t}
	agent.Token, agent.RefreshToken, err = connected.Tokens(o.t.Context())
	check(o.t, err)
	agent.ConnectionID, err = o.Script.ConnectionID(o.t.Context(), name)
	check(o.t, err)
	return agent
}

// CreateKey makes an agent key. The agent has no MCP session: it calls with Post.
func (o *Owner) CreateKey(args Args) *Agent {
	o.t.Helper()
	o.SignIn()
	var made struct{ ID, Name, Key string }
	o.Call(http.MethodPost, "/api/oauth/grants", args, &made)
	return &Agent{Name: made.Name, ConnectionID: made.ID, Token: made.Key, in: o.in, t: o.t}
}

// Revoke ends an agent's connection.
func (o *Owner) Revoke(agent *Agent) {
	o.t.Helper()
	check(o.t, o.Script.Revoke(o.t.Context(), agent.ConnectionID))
}

// Agent is a connected MCP client.
type Agent struct {
	Script *script.Agent
	// The tokens are those first issued.
	Name, ConnectionID, Token, RefreshToken string

	in *Instance
	t  testing.TB
}

// Call calls a tool, from any goroutine. No answer at all fails the test.
func (a *Agent) Call(tool string, args Args) Result {
	a.t.Helper()
	result, err := a.Script.Call(a.t.Context(), tool, args)
	if err != nil {
		a.t.Error(err)
		result.IsError = true
	}
	return result
}

// Must calls a tool that must not give an error.
func (a *Agent) Must(tool string, args Args) Result {
	a.t.Helper()
	result := a.Call(tool, args)
	if result.IsError {
		a.t.Fatalf("%s: %s", tool, result)
	}
	return result
}

// Pay calls wallet_pay_invoice.
func (a *Agent) Pay(invoice string) Result {
	a.t.Helper()
	return a.Call("wallet_pay_invoice", Args{"bolt11": invoice})
}

// Want stops the test unless the result has that payment status or error code.
func (a *Agent) Want(outcome string, result Result) Result {
	a.t.Helper()
	if result.Status != outcome && result.Error.Code != outcome {
		a.t.Fatalf("want %s, got %s", outcome, result)
	}
	return result
}

// Post calls a tool by one bare HTTP request with the first token, for a test
// that expects the SDK's client to be refused or cut off.
func (a *Agent) Post(tool string, args Args) (*Response, Result) {
	a.t.Helper()
	call := Args{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": Args{"name": tool, "arguments": args}}
	response, err := script.NewBrowser(a.in.URL).Do(a.t.Context(), http.MethodPost, "/api/mcp", call, "Authorization", "Bearer "+a.Token)
	if err != nil {
		return &Response{Body: err.Error()}, Result{IsError: true}
	}
	var answer struct{ Result *mcp.CallToolResult }
	if response.Decode(&answer) != nil || answer.Result == nil {
		return response, Result{IsError: true}
	}
	result, err := script.ReadResult(answer.Result)
	if err != nil {
		a.t.Error(err)
	}
	return response, result
}
