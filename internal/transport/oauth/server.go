// Package oauth is the authorization server's HTTP side: discovery, registration,
// tokens and revocation, and the checks on an authorization request. Package web
// renders the consent page.
package oauth

import (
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

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, body, err := h(r)
	if err != nil {
		writeError(w, r, err)
		return
	}
	edge.WriteJSON(w, status, body)
}

// Mount adds the routes, for any origin.
func (s *Server) Mount(mux *http.ServeMux) {
	route := func(method, path string, h handler) {
		open := edge.AnyOrigin(method)
		mux.Handle(method+" "+path, open.Handler(h))
		mux.HandleFunc("OPTIONS "+path, open.HandlerFunc)
	}
	route(http.MethodGet, resourceMetadataPath, s.byAddress("discovery", s.resourceMetadata))
	route(http.MethodGet, resourceMetadataPath+ResourcePath, s.byAddress("discovery", s.resourceMetadata))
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
