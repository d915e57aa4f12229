package hosts_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/local/test/e2e"
)

// host is how an MCP host is reported to behave. None of them was run for this.
type host struct {
	name string
	// metadata is the members of its registration, or of its document.
	metadata    string
	hasDocument bool
	useBasic    bool
	redirectURI string
	// shown is how the consent page must name where the answer goes.
	shown string
	scope string
	// resource follows the endpoint, unless there is none.
	resource   string
	noResource bool
	// registersAnew is for a host that makes a new client for each connection.
	registersAnew bool
}

const (
	claudeCallback  = "https://claude.ai/api/mcp/auth_callback"
	chatGPTCallback = "https://chatgpt.com/connector_platform_oauth_redirect"
	grokCallback    = "https://grok.com/connectors-oauth-exchange-code/"
	cursorCallback  = "cursor://anysphere.cursor-mcp/oauth/callback"
	thisComputer    = "program on this computer"
	public          = `"token_endpoint_auth_method": "none", `

	claudeCode = public + `"redirect_uris": ["http://localhost/callback", "http://127.0.0.1/callback"]`
	cursor     = public + `"redirect_uris": ["` + cursorCallback + `", "https://www.cursor.com/agents/mcp/oauth/callback", "http://localhost:8787/callback"]`
	vsCode     = public + `"application_type": "native", "grant_types": ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"],
		"redirect_uris": ["https://insiders.vscode.dev/redirect", "https://vscode.dev/redirect", "http://127.0.0.1/", "http://127.0.0.1:33418/"]`
)

var hosts = []host{
	{
		name: "claude.ai", redirectURI: claudeCallback, shown: "claude.ai", scope: "read write spend", resource: "/api/mcp", registersAnew: true,
		metadata: `"token_endpoint_auth_method": "client_secret_post", "scope": "claudeai", "redirect_uris": ["` + claudeCallback + `"]`,
	},
	{
		name: "claude.ai by document", hasDocument: true, redirectURI: claudeCallback, shown: "claude.ai", resource: "/api/mcp",
		metadata: public + `"grant_types": ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:jwt-bearer"], "redirect_uris": ["` + claudeCallback + `"]`,
	},
	{name: "Claude Code", metadata: claudeCode, redirectURI: "http://localhost:54321/callback", shown: thisComputer, scope: "read write spend offline_access", resource: "/"},
	{name: "Claude Code by document", hasDocument: true, metadata: claudeCode, redirectURI: "http://127.0.0.1:3118/callback", shown: thisComputer, scope: "offline_access", resource: "/"},
	{
		name: "ChatGPT", useBasic: true, redirectURI: "https://chatgpt.com/connector/oauth/abc123", shown: "chatgpt.com", resource: "/api/mcp",
		metadata: `"logo_uri": null, "redirect_uris": ["https://chatgpt.com/connector/oauth/abc123"]`,
	},
	{
		name: "ChatGPT by document", hasDocument: true, redirectURI: chatGPTCallback, shown: "chatgpt.com", resource: "/api/mcp",
		metadata: `"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
			"jwks_uri": "https://chatgpt.com/oauth/jwks.json", "redirect_uris": ["` + chatGPTCallback + `"]`,
	},
	{name: "Cursor", metadata: cursor, redirectURI: cursorCallback, shown: "cursor:", resource: "/api/mcp"},
	{name: "Cursor on loopback", metadata: cursor, redirectURI: "http://localhost:8787/callback", shown: thisComputer, resource: "/api/mcp/"},
	{name: "VS Code", metadata: vsCode, redirectURI: "http://127.0.0.1:50123/", shown: thisComputer, resource: "/api/mcp"},
	{name: "VS Code by document", hasDocument: true, metadata: vsCode, redirectURI: "https://vscode.dev/redirect", shown: "vscode.dev", resource: "/api/mcp"},
	{name: "Codex", metadata: public + `"redirect_uris": ["http://127.0.0.1/callback"]`, redirectURI: "http://127.0.0.1:41234/callback", shown: thisComputer, noResource: true},
	{name: "Grok", metadata: public + `"redirect_uris": ["` + grokCallback + `"]`, redirectURI: grokCallback, shown: "grok.com"},
}

func TestEveryHostConnectsRefreshesAndCalls(t *testing.T) {
	e2e.EachStore(t, func(t *testing.T, target e2e.Target) {
		for _, h := range hosts {
			t.Run(h.name, func(t *testing.T) { h.play(t, target) })
		}
	})
}

func (h host) play(t *testing.T, target e2e.Target) {
	metadata := `"client_name": "` + h.name + `", ` + h.metadata
	var fetches atomic.Int32
	publisher := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if fetches.Add(1) > 1 {
			w.WriteHeader(http.StatusForbidden) // As a data centre's requests often are.
			return
		}
		_, _ = io.WriteString(w, `{"client_id": "http://`+r.Host+`/client.json", `+metadata+`}`)
	}))
	defer publisher.Close()

	f := newFlow(t, target, e2e.AllowHost(publisher.Listener.Addr().String()))
	f.clientID, f.useBasic, f.redirectURI = publisher.URL+"/client.json", h.useBasic, h.redirectURI
	f.discover()
	if !h.hasDocument {
		f.register("{" + metadata + "}")
	}
	resource := f.URL + h.resource
	if h.noResource {
		resource = ""
	}
	if page := f.owner.Do(http.MethodGet, f.authorizeURL(), nil).Text(); !strings.Contains(page, h.shown) || h.hasDocument && !strings.Contains(page, "127.0.0.1") {
		t.Errorf("the consent page does not say who asks: %s", page)
	}
	first := f.want(f.redeem(f.approve("scope", h.scope, "resource", resource), "resource", resource), http.StatusOK, "")
	f.wantBalance(first.Access)

	// Any host may do as Codex did: send one refresh token five times at once, and again minutes later.
	f.Advance(2 * time.Hour)
	refresh := func(int) answer { return f.refresh(first.Refresh, "resource", resource, "scope", h.scope) }
	refreshed := e2e.Together(5, refresh)
	f.wantBalance(refreshed[0].Access)
	f.Advance(8 * time.Minute)
	for _, again := range append(refreshed, refresh(0)) {
		if f.want(again, http.StatusOK, ""); again.Refresh != refreshed[0].Refresh || again.Scope != "read write spend" {
			t.Fatalf("a repeated refresh gave %+v", again)
		}
		f.wantBalance(again.Access)
	}
	if fetches.Load() > 1 {
		t.Error("the document was fetched again before the next consent")
	}

	// Connecting again replaces the first connection, though the document can no longer be read.
	if h.registersAnew {
		f.register("{" + metadata + "}")
	}
	_, form, err := f.owner.Do(http.MethodGet, f.authorizeURL(), nil).Form(`form:has([name=decision])`)
	if err != nil {
		t.Fatal(err)
	}
	code := f.answered(f.owner.Answer(f.authorizeURL(), e2e.Consent{Replace: form["replace"]})).Get("code")
	f.wantBalance(f.want(f.redeem(code), http.StatusOK, "").Access)
	if response := f.callBalance("Bearer " + refreshed[0].Access); response.Status != http.StatusUnauthorized {
		t.Errorf("the replaced connection gives %s", response)
	}
}

// discover starts as a host does, from the 401. Grok gives up at an error in the
// first challenge, and VS Code at a resource other than the URL that was typed.
func (f *flow) discover() {
	f.t.Helper()
	challenge := f.callBalance("").Header.Get("WWW-Authenticate")
	match := regexp.MustCompile(`^Bearer .*resource_metadata="([^"]+)"`).FindStringSubmatch(challenge)
	if match == nil || strings.Contains(challenge, "error") {
		f.t.Fatalf("the first challenge is %q", challenge)
	}
	for _, location := range []string{match[1], "/.well-known/oauth-protected-resource"} {
		var metadata struct {
			Resource string
			Servers  []string `json:"authorization_servers"`
		}
		response := f.Do(http.MethodGet, location, nil)
		if response.Decode(&metadata) != nil || metadata.Resource != f.URL+"/api/mcp" || !slices.Equal(metadata.Servers, []string{f.URL}) {
			f.t.Fatalf("%s gives %s", location, response)
		}
	}
}
