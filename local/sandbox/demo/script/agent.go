package script

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// Nothing listens here: the owner hands over the redirect without following it.
const redirectURI = "https://agent.invalid/callback"

// ErrAskedAgain means that the instance no longer takes the agent's tokens.
var ErrAskedAgain = errors.New("the agent was sent to the consent page again")

// Args are a tool's arguments.
type Args = map[string]any

// Agent is an MCP client that the owner has connected.
type Agent struct {
	Session *mcp.ClientSession
	oauth   *auth.AuthorizationCodeHandler
}

// Connect starts from the MCP URL alone, as a host does: it is refused, discovers
// the authorization server, registers under name, and sends the owner to consent.
func Connect(ctx context.Context, owner *Owner, name string, consent Consent) (*Agent, error) {
	var asked atomic.Bool
	client := &http.Client{Transport: Transport}
	oauth, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		Client: client,
		DynamicClientRegistrationConfig: &auth.DynamicClientRegistrationConfig{Metadata: &oauthex.ClientRegistrationMetadata{
			ClientName: name, RedirectURIs: []string{redirectURI}, TokenEndpointAuthMethod: "none",
			GrantTypes: []string{"authorization_code", "refresh_token"},
		}},
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			if asked.Swap(true) {
				return nil, ErrAskedAgain
			}
			callback, err := owner.Answer(ctx, args.URL, consent)
			if err != nil {
				return nil, err
			}
			query := callback.Query()
			if query.Has("error") {
				return nil, fmt.Errorf("consent ended in %s: %s", query.Get("error"), query.Get("error_description"))
			}
			return &auth.AuthorizationResult{Code: query.Get("code"), State: query.Get("state"), Iss: query.Get("iss")}, nil
		},
	})
	if err != nil {
		return nil, err
	}
	transport := &mcp.StreamableClientTransport{Endpoint: owner.Endpoint + "/api/mcp", HTTPClient: client, OAuthHandler: oauth}
	session, err := mcp.NewClient(&mcp.Implementation{Name: name, Version: "1"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return nil, err
	}
	return &Agent{Session: session, oauth: oauth}, nil
}

// Call calls a tool. A tool's own error is a Result, not an error.
func (a *Agent) Call(ctx context.Context, tool string, args Args) (Result, error) {
	result, err := a.Session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return Result{}, fmt.Errorf("call %s: %w", tool, err)
	}
	return ReadResult(result)
}

// Tokens returns the agent's access and refresh tokens.
func (a *Agent) Tokens(ctx context.Context) (access, refresh string, err error) {
	source, err := a.oauth.TokenSource(ctx)
	if err != nil {
		return "", "", err
	}
	token, err := source.Token()
	if err != nil {
		return "", "", err
	}
	return token.AccessToken, token.RefreshToken, nil
}
