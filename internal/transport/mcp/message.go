package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

// The revisions of MCP at which this package's behaviour changes. They compare as text.
const (
	revisionWithoutBatches   = "2025-06-18"
	revisionWithoutHandshake = "2026-07-28"
)

// servedMethods are the methods of the capabilities that the server declares.
var servedMethods = []string{
	"initialize", "ping", "server/discover", "tools/list", "tools/call",
	"resources/list", "resources/templates/list", "resources/read",
}

// revision is empty for an initialize request, and for clients older than the header.
func revision(header http.Header) string { return header.Get("Mcp-Protocol-Version") }

type requestStateKey struct{}

type requestState struct {
	ctx    context.Context
	caller *access.Caller
}

// requestOf returns the HTTP request's context and caller to an SDK handler.
// The context that the SDK passes has the request's values but not its deadline.
func requestOf(sdkContext context.Context) (context.Context, *access.Caller) {
	state, _ := sdkContext.Value(requestStateKey{}).(requestState)
	return state.ctx, state.caller
}

// serveMessage passes one JSON-RPC message to the SDK.
func (e *endpoint) serveMessage(r *http.Request, caller *access.Caller, raw []byte) *response {
	message, err := jsonrpc.DecodeMessage(raw)
	if err != nil {
		return invalidRequest(http.StatusBadRequest, jsonrpc.ID{}, fmt.Sprintf("This is not a JSON-RPC 2.0 message: %v.", err))
	}
	request, isRequest := message.(*jsonrpc.Request)
	if !isRequest {
		return accepted()
	}
	if early := answerWithoutSDK(request, revision(r.Header)); early != nil {
		return early
	}

	// The SDK drops a response once its context ends. A payment's result may come
	// just after the deadline, and must still be sent.
	inner := r.Clone(context.WithValue(context.WithoutCancel(r.Context()), requestStateKey{}, requestState{r.Context(), caller}))
	inner.Body = io.NopCloser(bytes.NewReader(raw))
	inner.Header.Set("Accept", "*/*") // The SDK rejects a client that does not accept event streams.
	buffered := &response{status: http.StatusOK, header: http.Header{}}
	e.sdkHandler.ServeHTTP(buffered, inner)

	if buffered.header.Get("Content-Type") != jsonType {
		return invalidRequest(buffered.status, request.ID, strings.TrimSpace(string(buffered.body)))
	}
	buffered.body = redact.JSON(buffered.body) // The SDK's errors quote the request.
	return buffered
}

// answerWithoutSDK handles notifications, which mean nothing without a session,
// and the faults that the SDK would report in plain text. It returns nil for
// any other request.
func answerWithoutSDK(request *jsonrpc.Request, revision string) *response {
	served, supported := slices.Contains(servedMethods, request.Method), sdk.SupportedProtocolVersions()
	switch {
	case revision != "" && revision < revisionWithoutHandshake && !slices.Contains(supported, revision):
		data, _ := json.Marshal(sdk.UnsupportedProtocolVersionData{Supported: supported, Requested: revision}) // Strings always encode.
		return errorResponse(http.StatusBadRequest, request.ID, &jsonrpc.Error{Code: sdk.CodeUnsupportedProtocolVersion, Message: "unsupported protocol version", Data: data})
	case !request.IsCall() && served:
		return invalidRequest(http.StatusBadRequest, request.ID, request.Method+" needs an id.")
	case !request.IsCall():
		return accepted()
	case !served:
		status := http.StatusOK // Older clients read no body after any other status.
		if revision >= revisionWithoutHandshake {
			status = http.StatusNotFound
		}
		message := fmt.Sprintf("This server has no method %.64q.", redact.Text(request.Method))
		return errorResponse(status, request.ID, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: message})
	default:
		return nil
	}
}
