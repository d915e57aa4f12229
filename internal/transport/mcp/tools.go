package mcp

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/transport/api"
)

// describe declares no output schema. Some clients turn a result that misses
// one into an error, and an error invites a second payment.
func describe(op *api.Operation) *sdk.Tool {
	return &sdk.Tool{
		Name: op.ID, Title: op.Title, Description: op.Description, InputSchema: op.InputSchema(),
		Annotations: &sdk.ToolAnnotations{
			ReadOnlyHint:    op.ReadOnly(),
			IdempotentHint:  op.ReadOnly(),
			DestructiveHint: new(op.Destructive()),
			OpenWorldHint:   new(op.OpenWorld),
			Title:           op.Title, // Where revisions before 2025-06-18 look.
		},
	}
}

// maxListForms bounds the forms kept: about one for each make and version of host.
const maxListForms = 256

// toolLists keeps the encoded parts of tools/list, which cost many times more to
// make than to send. Which tools a caller sees is decided for each request.
type toolLists struct {
	// openings are results up to their tools, by the form of the request.
	openings *lru.Cache[[sha256.Size]byte, []byte]
	// endings are answers from their tools on, by which tools those are. Scopes
	// and roles allow only a few.
	endings sync.Map
}

func newToolLists() *toolLists {
	openings, _ := lru.New[[sha256.Size]byte, []byte](maxListForms) // It fails only for a size below one.
	return &toolLists{openings: openings}
}

// listTools has the library check the request and answer with an empty list,
// and puts the caller's tools in. That answer depends on the request's form and
// never on who sent it, so a host's next request skips the library.
func (e *endpoint) listTools(header http.Header, request *jsonrpc.Request, caller *access.Caller, askLibrary func() *answer) *answer {
	form := sha256.Sum256(append(fmt.Appendf(nil, "%q%q", header.Values(revisionHeader), header.Values("Mcp-Method")), request.Params...))
	opening, known := e.lists.openings.Get(form)
	if !known {
		given := askLibrary()
		var response struct{ Result map[string]json.RawMessage }
		if json.Unmarshal(given.body, &response) != nil || response.Result == nil {
			return given
		}
		delete(response.Result, "tools")
		opening = []byte{'{'}
		for _, name := range slices.Sorted(maps.Keys(response.Result)) {
			opening = fmt.Appendf(opening, "%q:%s,", name, response.Result[name])
		}
		e.lists.openings.Add(form, opening)
	}
	id, _ := json.Marshal(request.ID.Raw()) // A string or a number.
	return &answer{status: http.StatusOK, body: fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"result":%s`, id, opening), ending: e.listEnding(caller)}
}

func (e *endpoint) listEnding(caller *access.Caller) []byte {
	operations := e.API.Operations()
	shown := make([]byte, len(operations))
	for i, op := range operations {
		if op.Tool && op.OpenTo(caller) {
			shown[i] = 1
		}
	}
	if ending, known := e.lists.endings.Load(string(shown)); known {
		return ending.([]byte)
	}
	tools := []*sdk.Tool{}
	for i, op := range operations {
		if shown[i] == 1 {
			tools = append(tools, describe(op))
		}
	}
	encoded, _ := json.Marshal(tools) // Tests list every tool.
	ending := fmt.Appendf(nil, `"tools":%s}}`, encoded)
	e.lists.endings.Store(string(shown), ending)
	return ending
}
