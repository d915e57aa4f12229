package mcp

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

const jsonType = "application/json"

// response is a buffered HTTP response. The SDK writes into one, so that its
// output can be redacted and joined into a batch.
type response struct {
	status int
	header http.Header
	body   []byte
}

func (r *response) Header() http.Header { return r.header }

func (r *response) WriteHeader(status int) { r.status = status }

func (r *response) Write(p []byte) (int, error) {
	r.body = append(r.body, p...)
	return len(p), nil
}

func (r *response) send(w http.ResponseWriter) {
	if len(r.body) > 0 {
		w.Header().Set("Content-Type", jsonType)
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(r.body)))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // The client may have disconnected.
}

func accepted() *response { return &response{status: http.StatusAccepted} }

func invalidRequest(status int, id jsonrpc.ID, message string) *response {
	return errorResponse(status, id, &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: message})
}

// errorResponse encodes the error by hand, because the SDK omits an unknown ID
// where JSON-RPC requires null.
func errorResponse(status int, id jsonrpc.ID, cause *jsonrpc.Error) *response {
	body, _ := json.Marshal(struct { // Strings and numbers always encode.
		Version string         `json:"jsonrpc"`
		ID      any            `json:"id"`
		Error   *jsonrpc.Error `json:"error"`
	}{"2.0", id.Raw(), cause})
	return &response{status: status, body: redact.JSON(body)}
}
