// Package mcp serves the operations of package api over MCP: Streamable HTTP
// with plain JSON answers and no sessions.
package mcp

import (
	"mime"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/internal/transport/api"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

// Server serves both MCP URLs.
type Server struct {
	API  *api.Registry
	Keys *vault.Keyring
	Now  func() time.Time
}

// Mount adds the routes.
func (s *Server) Mount(mux *http.ServeMux) {
	// Any origin may call, because these routes ignore cookies and take only bearer tokens.
	cors := edge.AnyOrigin(http.MethodPost)
	cards := s.cards()
	for path, public := range map[string]bool{api.MCPPath: false, api.PublicMCPPath: true} {
		e := &endpoint{Server: s, public: public, cards: cards}
		e.sdkHandler = sdk.NewStreamableHTTPHandler(e.serverFor, &sdk.StreamableHTTPOptions{
			Stateless: true, JSONResponse: true,
			// It would refuse the Host that a tunnel sends.
			DisableLocalhostProtection: true,
		})
		mux.Handle(path, cors.Handler(e))
	}
}

// endpoint is one of the two URLs.
type endpoint struct {
	*Server
	public     bool
	cards      map[string]func() (string, error)
	sdkHandler http.Handler
	// servers maps a set of listed tools to its *sdk.Server. Scopes and roles allow only a few sets.
	servers sync.Map
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", "POST, OPTIONS")
		if r.Method == http.MethodOptions {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		invalidRequest(http.StatusMethodNotAllowed, jsonrpc.ID{}, "This MCP server takes POST only. It has no event stream and no sessions.").send(w)
		return
	}
	caller, err := e.authenticate(r)
	if err != nil {
		e.API.Refuse(w, err)
		return
	}
	messages, rejection := readMessages(r)
	if err := e.API.Throttle(r.Context(), caller, max(len(messages.raw), 1)); err != nil {
		edge.WriteError(w, err)
		return
	}
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != jsonType {
		rejection = invalidRequest(http.StatusUnsupportedMediaType, jsonrpc.ID{}, "Content-Type must be application/json.")
	}
	if rejection != nil {
		rejection.send(w)
		return
	}
	if len(messages.raw) > 1 {
		r = r.WithContext(purchase.WithoutMedia(r.Context()))
	}
	messages.serveEach(func(raw []byte) *response { return e.serveMessage(r, caller, raw) }).send(w)
}

func (e *endpoint) authenticate(r *http.Request) (*access.Caller, error) {
	if e.public {
		return access.Nobody(), nil
	}
	return e.API.Bearer(r)
}
