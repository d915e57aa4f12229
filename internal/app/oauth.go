package app

import (
	"net/http"

	"github.com/satchel-mcp/satchel/internal/transport/oauth"
)

// OAuth mounts discovery, registration, and the token and revocation endpoints.
func (a *App) OAuth(mux *http.ServeMux) {
	server := &oauth.Server{
		Endpoint: a.Config.Endpoint, Clients: a.Clients, Connections: a.Connections,
		Limiter: a.Limiter, AnonymousPerMinute: a.Config.RateLimitAnonymous,
	}
	server.Mount(mux)
}
