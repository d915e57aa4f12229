package mcp

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/transport/api"
)

// tool is an operation with its entry in tools/list, encoded on first use.
type tool struct {
	*api.Operation
	entry func() []byte
}

func toolsOf(registry *api.Registry) []tool {
	var tools []tool
	for _, op := range registry.Operations() {
		if op.Tool {
			tools = append(tools, tool{op, sync.OnceValue(func() []byte {
				entry, _ := json.Marshal(describe(op)) // Tests list every tool.
				return entry
			})})
		}
	}
	return tools
}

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

// maxListFrames bounds the frames kept: about one for each make and version of host.
const maxListFrames = 256

// listFrame is a tools/list result with its tools cut out.
type listFrame struct{ before, after []byte }

// listTools has the library check the request and answer with an empty list,
// and puts the caller's tools in. That answer depends on the request's form and
// never on who sent it, so a host's next request skips the library.
func (e *endpoint) listTools(header http.Header, request *jsonrpc.Request, caller *access.Caller, askLibrary func() *answer) *answer {
	form := sha256.Sum256(append(fmt.Appendf(nil, "%q%q", header.Values(revisionHeader), header.Values("Mcp-Method")), request.Params...))
	frame, known := e.listFrames.Get(form)
	if !known {
		given := askLibrary()
		var response struct{ Result json.RawMessage }
		if json.Unmarshal(given.body, &response) != nil || response.Result == nil {
			return given
		}
		frame.before, frame.after, _ = bytes.Cut(response.Result, []byte(`"tools":[]`))
		e.listFrames.Add(form, frame)
	}

	id, _ := json.Marshal(request.ID.Raw()) // A string or a number.
	parts, separator := [][]byte{[]byte(`{"jsonrpc":"2.0","id":`), id, []byte(`,"result":`), frame.before, []byte(`"tools":[`)}, []byte(nil)
	for _, t := range e.tools {
		if t.OpenTo(caller) {
			parts, separator = append(parts, separator, t.entry()), []byte{','}
		}
	}
	return &answer{status: http.StatusOK, body: bytes.Join(append(parts, []byte{']'}, frame.after, []byte{'}'}), nil)}
}
