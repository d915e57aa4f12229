package mcp

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

const jsonType = "application/json"

// answer is an HTTP answer not yet sent. The library writes into one too, so
// that what it says can be mended and gathered into a batch.
type answer struct {
	status int
	header http.Header
	body   []byte
	// ending follows body. Other answers share it, so that it is not copied.
	ending []byte
}

func (a *answer) Header() http.Header { return a.header }

func (a *answer) WriteHeader(status int) { a.status = status }

func (a *answer) Write(p []byte) (int, error) {
	a.body = append(a.body, p...)
	return len(p), nil
}

func (a *answer) write(w http.ResponseWriter) {
	if len(a.body) > 0 {
		w.Header().Set("Content-Type", jsonType)
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(a.body)+len(a.ending)))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(a.status)
	_, _ = w.Write(a.body) // The caller may have gone.
	_, _ = w.Write(a.ending)
}

func accepted() *answer { return &answer{status: http.StatusAccepted} }

func malformed(id jsonrpc.ID, message string) *answer {
	return refusal(http.StatusBadRequest, id, jsonrpc.CodeInvalidRequest, message)
}

func refusal(status int, id jsonrpc.ID, code int64, message string) *answer {
	return failed(status, id, &jsonrpc.Error{Code: code, Message: message})
}

// failed writes the error itself, because the library leaves out an unknown ID
// where JSON-RPC asks for null.
func failed(status int, id jsonrpc.ID, cause *jsonrpc.Error) *answer {
	body, _ := json.Marshal(struct { // Strings and numbers always encode.
		Version string         `json:"jsonrpc"`
		ID      any            `json:"id"`
		Error   *jsonrpc.Error `json:"error"`
	}{"2.0", id.Raw(), cause})
	return &answer{status: status, body: redact.JSON(body)}
}
