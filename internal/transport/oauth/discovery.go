package oauth

import (
	"net/http"

	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
)

// The paths of the authorization server and its one resource.
const (
	AuthorizePath = "/oauth/authorize"
	ResourcePath  = "/api/mcp"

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
		"resource":                 s.Endpoint + ResourcePath,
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
