package oauth

import (
	"errors"
	"net/url"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// Challenge is the WWW-Authenticate value for a request that the authenticator
// refused with err. It names no error when no token was sent (RFC 6750,
// section 3.1), or some clients give up before they begin.
func Challenge(endpoint string, err error) string {
	challenge := `Bearer resource_metadata="` + endpoint + resourceMetadataPath + ResourcePath + `", scope="` + connection.ScopeText(connection.AllScopes) + `"`
	if errors.Is(err, access.ErrNoCredential) {
		return challenge
	}
	return challenge + `, error="invalid_token", error_description="` + description(fault.From(err).Message) + `"`
}

// checkResources accepts the origin and the MCP URL, however they are spelt (RFC 8707).
func checkResources(endpoint string, resources []string) error {
	for _, resource := range resources {
		if name := canonical(resource); resource != "" && name != endpoint && name != endpoint+ResourcePath {
			return fault.New(fault.InvalidArgument, "The app asks for a resource that is not this instance (invalid_target). Set its MCP URL to exactly %s.", endpoint+ResourcePath).Because(errForeignResource)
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
