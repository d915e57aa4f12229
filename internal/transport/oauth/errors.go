package oauth

import (
	"errors"
	"net/http"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

var (
	errForeignResource = errors.New("oauth: foreign resource")
	errGrantType       = errors.New("oauth: unsupported grant type")
	errMetadata        = errors.New("oauth: invalid client metadata")
)

// classify names an error as OAuth does. Whatever it does not know is the
// server's fault, because a 4xx makes clients forget their credentials.
func classify(err error) (status int, code string) {
	switch {
	case errors.Is(err, connection.ErrBadGrant):
		return http.StatusBadRequest, "invalid_grant"
	case errors.Is(err, client.ErrUnknown), errors.Is(err, client.ErrWrongSecret):
		return http.StatusUnauthorized, "invalid_client"
	case errors.Is(err, client.ErrRedirectURI):
		return http.StatusBadRequest, "invalid_redirect_uri"
	case errors.Is(err, errMetadata):
		return http.StatusBadRequest, "invalid_client_metadata"
	case errors.Is(err, errForeignResource):
		return http.StatusBadRequest, "invalid_target"
	case errors.Is(err, errGrantType):
		return http.StatusBadRequest, "unsupported_grant_type"
	case errors.Is(err, account.ErrDisabled):
		return http.StatusServiceUnavailable, "temporarily_unavailable"
	case fault.Is(err, fault.InvalidArgument):
		return http.StatusBadRequest, "invalid_request"
	case fault.Is(err, fault.RateLimited):
		return http.StatusTooManyRequests, "temporarily_unavailable"
	default:
		return http.StatusInternalServerError, "server_error"
	}
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	status, code := classify(err)
	problem := edge.ProblemOf(err)
	problem.SetRetryAfter(w)
	if _, _, basic := r.BasicAuth(); basic && status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="Satchel"`)
	}
	if status == http.StatusInternalServerError {
		edge.LogFailure(w, err)
	}
	edge.WriteJSON(w, status, map[string]string{"error": code, "error_description": description(problem.Message)})
}

// description keeps to the characters that RFC 6749 allows in an error_description.
func description(message string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || r == '"' || r == '\\' {
			return -1
		}
		return r
	}, message)
}
