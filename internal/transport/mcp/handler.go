// Package mcp serves the operations of package api over MCP: Streamable HTTP
// with plain JSON answers and no sessions.
package mcp

import (
	"context"
	"mime"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
	"github.com/satchel-mcp/satchel/internal/transport/api"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

// Server serves both MCP URLs.
type Server struct {
	API   *api.Registry
	Store store.Store
	Keys  *vault.Keyring
	Now   func() time.Time
}

// Mount adds the routes. Nothing else is built until a request needs it.
func (s *Server) Mount(mux *http.ServeMux) {
	// Any origin may call, since only bearer tokens count here and a page cannot borrow those.
	open := edge.AnyOrigin(http.MethodPost)
	for path, public := range map[string]bool{api.MCPPath: false, api.PublicMCPPath: true} {
		e := &endpoint{Server: s, public: public, lists: newToolLists()}
		e.protocol = sync.OnceValue(e.newProtocol)
		mux.Handle(path, open.Handler(e))
	}
}

// endpoint is one of the two URLs.
type endpoint struct {
	*Server
	public   bool
	protocol func() http.Handler
	lists    *toolLists
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", "POST, OPTIONS")
		if r.Method == http.MethodOptions {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		refusal(http.StatusMethodNotAllowed, jsonrpc.ID{}, jsonrpc.CodeInvalidRequest, "This MCP server takes POST only. It has no event stream and no sessions.").write(w)
		return
	}
	caller, err := e.authenticate(r)
	if err != nil {
		e.API.Refuse(w, err)
		return
	}
	messages, refused := readMessages(r)
	if err := e.API.Throttle(r.Context(), caller, max(len(messages.raw), 1)); err != nil {
		edge.WriteError(w, err)
		return
	}
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != jsonType {
		refused = refusal(http.StatusUnsupportedMediaType, jsonrpc.ID{}, jsonrpc.CodeInvalidRequest, "Content-Type must be application/json.")
	}
	if refused != nil {
		refused.write(w)
		return
	}
	messages.answerWith(func(raw []byte) *answer { return e.answer(r, caller, raw) }).write(w)
}

func (e *endpoint) authenticate(r *http.Request) (*access.Caller, error) {
	if e.public {
		return access.Nobody(), nil
	}
	return e.API.Bearer(r)
}

// exchange is what the handlers of one request share. The library passes them
// the values of the request's context but not its deadline, so that comes along here.
type exchange struct {
	ctx    context.Context
	caller *access.Caller
}

type exchangeKey struct{}
