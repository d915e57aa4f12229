package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

const maxBatch = 20

// messages is the body of one POST: a single JSON-RPC message or a batch.
type messages struct {
	raw     []json.RawMessage
	isBatch bool
}

// readMessages returns the messages, or the response that rejects the body.
func readMessages(r *http.Request) (messages, *response) {
	body, err := edge.TrimmedBody(r)
	if err != nil || !json.Valid(body) {
		return messages{}, errorResponse(http.StatusBadRequest, jsonrpc.ID{}, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "The body is not valid JSON."})
	}
	if body[0] != '[' {
		return messages{raw: []json.RawMessage{body}}, nil
	}
	if revision(r.Header) >= revisionWithoutBatches {
		return messages{}, invalidRequest(http.StatusBadRequest, jsonrpc.ID{}, "MCP has no batches since "+revisionWithoutBatches+". Send one message in each request.")
	}
	var batch []json.RawMessage
	if err := json.Unmarshal(body, &batch); err != nil || len(batch) == 0 || len(batch) > maxBatch {
		return messages{}, invalidRequest(http.StatusBadRequest, jsonrpc.ID{}, fmt.Sprintf("A batch holds 1 to %d messages.", maxBatch))
	}
	return messages{raw: batch, isBatch: true}, nil
}

// serveEach runs the messages of a batch concurrently, as they share one
// deadline. The SDK would reject a whole batch for one faulty message.
func (m messages) serveEach(serve func([]byte) *response) *response {
	if !m.isBatch {
		return serve(m.raw[0])
	}
	responses := make([]*response, len(m.raw))
	var running sync.WaitGroup
	for i, raw := range m.raw {
		running.Go(func() { responses[i] = serve(raw) })
	}
	running.Wait()

	var bodies [][]byte
	for _, one := range responses {
		if len(one.body) > 0 {
			bodies = append(bodies, one.body)
		}
	}
	if len(bodies) == 0 {
		return accepted()
	}
	return &response{status: http.StatusOK, body: fmt.Appendf(nil, "[%s]", bytes.Join(bodies, []byte{','}))}
}
