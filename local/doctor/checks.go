package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/transport/api"
	"github.com/satchel-mcp/satchel/local/bridge/signin"
)

const (
	resourcePath = "/.well-known/oauth-protected-resource"
	issuerPath   = "/.well-known/oauth-authorization-server"
	listTools    = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
)

func (pr *probe) checkHealth(ctx context.Context) error {
	a, err := pr.request(ctx, "/healthz", "")
	if err == nil && a.status != http.StatusOK {
		return a.unexpected("200")
	}
	return err
}

func (pr *probe) checkURL(context.Context) error {
	if signin.Unencrypted(pr.given) {
		return problem{"Tokens would cross the network in the clear, and hosted chats refuse plain http", "Put the instance behind HTTPS, and set its endpoint to that address."}
	}
	if path := pr.given.Path; strings.Contains(path, "mcp") && path != api.MCPPath && path != api.PublicMCPPath {
		return problem{path + " is not the MCP path", "Give clients exactly " + pr.origin + api.MCPPath}
	}
	return nil
}

func (pr *probe) readDocument(ctx context.Context, path string, document any) error {
	a, err := pr.request(ctx, path, "")
	if err == nil && (a.status != http.StatusOK || json.Unmarshal(a.body, document) != nil) {
		return a.unexpected("a JSON document")
	}
	return err
}

// expectURL fails unless got, a URL from a metadata document, is the checked origin plus path.
func (pr *probe) expectURL(field, got, path string) error {
	if got == pr.origin+path {
		return nil
	}
	return problem{
		fmt.Sprintf("%s is %q, and a client that was given this address expects %q", field, got, pr.origin+path),
		"Use the address that the instance names, or start it with --endpoint " + pr.origin + " (on AWS, set the DomainName parameter).",
	}
}

func (pr *probe) checkResource(path string) func(context.Context) error {
	return func(ctx context.Context) error {
		var document oauthex.ProtectedResourceMetadata
		if err := pr.readDocument(ctx, path, &document); err != nil {
			return err
		}
		return errors.Join(
			pr.expectURL("The resource", document.Resource, api.MCPPath),
			pr.expectURL("The authorization server", strings.Join(document.AuthorizationServers, " "), ""),
		)
	}
}

func (pr *probe) checkIssuer(ctx context.Context) error {
	var document oauthex.AuthServerMeta
	if err := pr.readDocument(ctx, issuerPath, &document); err != nil {
		return err
	}
	if !slices.Contains(document.CodeChallengeMethodsSupported, "S256") {
		return problem{"The document offers no PKCE, so it is not Satchel's", "Have the proxy pass /.well-known/ to Satchel."}
	}
	return errors.Join(
		pr.expectURL("The issuer", document.Issuer, ""),
		pr.expectURL("The authorization endpoint", document.AuthorizationEndpoint, "/oauth/authorize"),
		pr.expectURL("The token endpoint", document.TokenEndpoint, "/api/oauth/token"),
		pr.expectURL("The registration endpoint", document.RegistrationEndpoint, "/api/oauth/register"),
	)
}

// checkOAuthRoutes sends empty requests, and expects Satchel's own refusals and not a proxy's.
func (pr *probe) checkOAuthRoutes(ctx context.Context) error {
	for _, path := range []string{"/api/oauth/register", "/api/oauth/token"} {
		a, err := pr.request(ctx, path, "{}")
		if err != nil {
			return err
		}
		var refusal struct{ Error string }
		if json.Unmarshal(a.body, &refusal) != nil || refusal.Error == "" || a.status != http.StatusBadRequest && a.status != http.StatusUnauthorized {
			return a.unexpected("an OAuth error")
		}
	}
	a, err := pr.request(ctx, "/oauth/authorize", "")
	if err == nil && (a.status != http.StatusBadRequest || !strings.HasPrefix(a.header.Get("Content-Type"), "text/html")) {
		return a.unexpected("a page that says what is missing")
	}
	return err
}

// challenge calls the MCP URL and returns the parameters of its Bearer challenge.
func (pr *probe) challenge(ctx context.Context, headers ...string) (map[string]string, error) {
	a, err := pr.request(ctx, api.MCPPath, listTools, headers...)
	if err != nil {
		return nil, err
	}
	if a.status != http.StatusUnauthorized {
		return nil, a.unexpected("401")
	}
	challenges, _ := oauthex.ParseWWWAuthenticate(a.header.Values("WWW-Authenticate")) // A malformed one is as good as none.
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return c.Params, nil
		}
	}
	if a.header.Get("X-Amzn-Remapped-WWW-Authenticate") != "" {
		return nil, problem{
			"The gateway renamed WWW-Authenticate to X-Amzn-Remapped-WWW-Authenticate, so only clients that try the well-known paths can connect",
			"Use an HTTP API, not a REST API or a Function URL. If it is one, put a proxy such as CloudFront in front that restores the name.",
		}
	}
	return nil, problem{"The 401 has no Bearer challenge", "Have the proxy pass the WWW-Authenticate header on unchanged."}
}

func (pr *probe) checkChallenge(ctx context.Context) error {
	params, err := pr.challenge(ctx)
	if err != nil {
		return err
	}
	return pr.expectURL("resource_metadata", params["resource_metadata"], resourcePath+api.MCPPath)
}

// checkTokenArrives compares two refusals, since a challenge may have been renamed.
func (pr *probe) checkTokenArrives(ctx context.Context) error {
	without, err := pr.request(ctx, api.MCPPath, listTools)
	if err != nil {
		return err
	}
	with, err := pr.request(ctx, api.MCPPath, listTools, "Authorization", "Bearer not-a-token")
	switch {
	case err != nil:
		return err
	case with.status != http.StatusUnauthorized:
		return with.unexpected("401")
	case string(with.body) == string(without.body):
		return problem{"A request with a token gets the answer for one with none", "Have the proxy pass the Authorization header on, and cache nothing under /api/."}
	default:
		return nil
	}
}

func (pr *probe) checkRevision(revision string) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := pr.callInfoTool(ctx, revision); err != nil {
			return errors.Join(err, problem{err.Error(), "Have the proxy pass POST bodies and all Mcp-* headers on unchanged. If there is none, upgrade the instance."})
		}
		return nil
	}
}

func (pr *probe) callInfoTool(ctx context.Context, revision string) error {
	transport := &mcp.StreamableClientTransport{Endpoint: pr.origin + api.PublicMCPPath, HTTPClient: pr.client, MaxRetries: -1, DisableStandaloneSSE: true}
	client := mcp.NewClient(&mcp.Implementation{Name: "satchel-doctor", Version: app.Version()}, nil)
	session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		return err
	}
	defer session.Close()
	if agreed := session.InitializeResult().ProtocolVersion; agreed != revision {
		return fmt.Errorf("the instance fell back to %s", agreed)
	}
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "get_instance_info"})
	if err == nil && result.IsError {
		return fmt.Errorf("get_instance_info failed: %v", result.StructuredContent)
	}
	return err
}
