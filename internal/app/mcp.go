package app

import (
	"net/http"

	"github.com/satchel-mcp/satchel/internal/transport/mcp"
)

// MCP adds the two MCP URLs.
func (a *App) MCP(mux *http.ServeMux) {
	(&mcp.Server{API: a.operations(), Keys: a.Keys, Now: a.Now}).Mount(mux)
}
