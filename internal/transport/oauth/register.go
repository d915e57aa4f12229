package oauth

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

// register follows RFC 7591. The answer holds what was kept of the request.
func (s *Server) register(r *http.Request) (int, any, error) {
	body, err := edge.TrimmedBody(r)
	if err != nil {
		return 0, nil, err
	}
	var metadata client.Metadata
	if err := json.Unmarshal(body, &metadata); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
			return 0, nil, fault.New(fault.InvalidArgument, "%s has the wrong type.", wrong.Field).Because(errMetadata)
		}
		return 0, nil, fault.New(fault.InvalidArgument, "The body must be a JSON object with redirect_uris.").Because(errMetadata)
	}
	registered, err := s.Clients.Register(metadata)
	if err != nil {
		return 0, nil, err
	}
	answer := map[string]any{
		"client_id":                  registered.ID,
		"client_id_issued_at":        registered.CreatedAt.Unix(),
		"client_name":                registered.Name,
		"redirect_uris":              registered.RedirectURIs,
		"token_endpoint_auth_method": registered.Method,
		"grant_types":                grantTypes,
		"response_types":             []string{"code"},
	}
	if registered.Secret != "" {
		answer["client_secret"], answer["client_secret_expires_at"] = registered.Secret, 0
	}
	return http.StatusCreated, answer, nil
}
