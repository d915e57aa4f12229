package oauth

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// The paths of the authorization server and its one resource.
const (
	AuthorizePath = "/oauth/authorize"

	resourcePath         = "/api/mcp"
	resourceMetadataPath = "/.well-known/oauth-protected-resource"
	serverMetadataPath   = "/.well-known/oauth-authorization-server"
	registerPath         = "/api/oauth/register"
	tokenPath            = "/api/oauth/token" //nolint:gosec // A path.
	revokePath           = "/api/oauth/revoke"
)

const (
	codeGrant    = "authorization_code"
	refreshGrant = "refresh_token"
)

var grantTypes = []string{codeGrant, refreshGrant}

// resourceMetadata is RFC 9728's document.
func (s *Server) resourceMetadata(*http.Request) (int, any, error) {
	return http.StatusOK, map[string]any{
		"resource":                 s.Endpoint + resourcePath,
		"resource_name":            "Satchel",
		"authorization_servers":    []string{s.Endpoint},
		"scopes_supported":         connection.AllScopes,
		"bearer_methods_supported": []string{"header"},
	}, nil
}

// serverMetadata is RFC 8414's document.
func (s *Server) serverMetadata(*http.Request) (int, any, error) {
	return http.StatusOK, map[string]any{
		"issuer":                 s.Endpoint,
		"authorization_endpoint": s.Endpoint + AuthorizePath,
		"token_endpoint":         s.Endpoint + tokenPath,
		"registration_endpoint":  s.Endpoint + registerPath,
		"revocation_endpoint":    s.Endpoint + revokePath,

		"scopes_supported":                               connection.AllScopes,
		"response_types_supported":                       []string{"code"},
		"response_modes_supported":                       []string{"query"},
		"grant_types_supported":                          grantTypes,
		"code_challenge_methods_supported":               []string{"S256"},
		"token_endpoint_auth_methods_supported":          client.Methods,
		"revocation_endpoint_auth_methods_supported":     client.Methods,
		"authorization_response_iss_parameter_supported": true,
		"client_id_metadata_document_supported":          true,
	}, nil
}

// Challenge is the WWW-Authenticate value for a request that the authenticator
// refused with err. It names no error when no token was sent (RFC 6750,
// section 3.1), or some clients give up before they begin.
func Challenge(endpoint string, err error) string {
	challenge := `Bearer resource_metadata="` + endpoint + resourceMetadataPath + resourcePath + `", scope="` + connection.ScopeText(connection.AllScopes) + `"`
	if errors.Is(err, access.ErrNoCredential) {
		return challenge
	}
	return challenge + `, error="invalid_token", error_description="` + description(fault.From(err).Message) + `"`
}

// checkResources accepts the origin and the MCP URL, however they are spelt (RFC 8707).
func checkResources(endpoint string, resources []string) error {
	for _, resource := range resources {
		if name := canonical(resource); resource != "" && name != endpoint && name != endpoint+resourcePath {
			return fault.New(fault.InvalidArgument, "The app asks for a resource that is not this instance (invalid_target). Set its MCP URL to exactly %s.", endpoint+resourcePath).Because(errForeignResource)
		}
	}
	return nil
}

func canonical(resource string) string {
	u, err := url.Parse(strings.TrimSpace(resource))
	if err != nil || u.User != nil || u.Fragment != "" {
		return ""
	}
	host := strings.TrimSuffix(strings.ToLower(u.Host), map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	return u.Scheme + "://" + host + strings.TrimRight(u.JoinPath().Path, "/")
}
