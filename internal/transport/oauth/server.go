// Package oauth is the authorization server's HTTP side: discovery, registration,
// tokens and revocation, and the checks on an authorization request. Package web
// renders the consent page.
package oauth

import (
	"encoding/json"
	"net/http"

	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

const (
	// Hosted chats send all their users' requests from a few addresses, so an
	// address gets this many times the anonymous allowance here.
	sharedAddressFactor = 10
	refreshesPerMinute  = 60
)

// Server serves every OAuth endpoint but the consent page.
type Server struct {
	Endpoint    string
	Clients     *client.Service
	Connections *connection.Service
	Limiter     *ratelimit.Limiter
	// AnonymousPerMinute is the instance's allowance for one address.
	AnonymousPerMinute int
}

// handler returns the status and JSON body of a successful answer.
type handler func(*http.Request) (status int, body any, err error)

// Mount adds the routes.
func (s *Server) Mount(mux *http.ServeMux) {
	route := func(method, path string, h handler) {
		mux.HandleFunc(method+" "+path, h.serve)
		mux.HandleFunc("OPTIONS "+path, preflight(method))
	}
	route(http.MethodGet, resourceMetadataPath, s.byAddress("discovery", s.resourceMetadata))
	route(http.MethodGet, resourceMetadataPath+resourcePath, s.byAddress("discovery", s.resourceMetadata))
	route(http.MethodGet, serverMetadataPath, s.byAddress("discovery", s.serverMetadata))
	route(http.MethodPost, registerPath, s.byAddress("register", s.register))
	route(http.MethodPost, tokenPath, s.token)
	route(http.MethodPost, revokePath, s.byAddress("revoke", s.revoke))
}

func (s *Server) byAddress(group string, next handler) handler {
	return func(r *http.Request) (int, any, error) {
		if err := s.limitAddress(r, group); err != nil {
			return 0, nil, err
		}
		return next(r)
	}
}

func (s *Server) limitAddress(r *http.Request, group string) error {
	limit := ratelimit.PerMinute(sharedAddressFactor * s.AnonymousPerMinute)
	return s.Limiter.Take(r.Context(), "oauth-"+group+"#"+edge.ClientIP(r.Context()), 1, limit)
}

// serve answers any origin, since no cookie counts here.
func (h handler) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Origin", "*")
	w.Header().Set("Access-Control-Expose-Headers", "Retry-After, WWW-Authenticate")
	w.Header().Set("Cache-Control", "no-store")
	status, body, err := h(r)
	if err != nil {
		writeError(w, r, err)
		return
	}
	writeJSON(w, status, body)
}

func preflight(method string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Allow-Methods", method+", OPTIONS")
		w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type, MCP-Protocol-Version, *")
		w.Header().Set("Access-Control-Max-Age", "86400")
		w.WriteHeader(http.StatusNoContent)
	}
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // Fails only if the client has gone.
}
