package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

const maxBatch = 20

// messages is the body of one POST.
type messages struct {
	raw     []json.RawMessage
	isBatch bool
}

func readMessages(r *http.Request) (messages, *answer) {
	body, err := edge.TrimmedBody(r)
	if err != nil || !json.Valid(body) {
		return messages{}, refusal(http.StatusBadRequest, jsonrpc.ID{}, jsonrpc.CodeParseError, "The body is not valid JSON.")
	}
	if body[0] != '[' {
		return messages{raw: []json.RawMessage{body}}, nil
	}
	if revision(r.Header) >= revisionWithoutBatches {
		return messages{}, malformed(jsonrpc.ID{}, "MCP has no batches since "+revisionWithoutBatches+". Send one message in each request.")
	}
	var batch []json.RawMessage
	if err := json.Unmarshal(body, &batch); err != nil || len(batch) == 0 || len(batch) > maxBatch {
		return messages{}, malformed(jsonrpc.ID{}, fmt.Sprintf("A batch holds 1 to %d messages.", maxBatch))
	}
	return messages{raw: batch, isBatch: true}, nil
}

// answerWith answers the messages of a batch side by side, as they share one
// deadline, and each by itself, so that a faulty one cannot hide a payment's answer.
func (m messages) answerWith(answerOne func([]byte) *answer) *answer {
	if !m.isBatch {
		return answerOne(m.raw[0])
	}
	answers := make([]*answer, len(m.raw))
	var running sync.WaitGroup
	for i, raw := range m.raw {
		running.Go(func() { answers[i] = answerOne(raw) })
	}
	running.Wait()

	var bodies [][]byte
	for _, one := range answers {
		if len(one.body) > 0 {
			bodies = append(bodies, slices.Concat(one.body, one.ending))
		}
	}
	if len(bodies) == 0 {
		return accepted()
	}
	return &answer{status: http.StatusOK, body: jsonArray(bodies)}
}

func jsonArray(elements [][]byte) []byte {
	return fmt.Appendf(nil, "[%s]", bytes.Join(elements, []byte{','}))
}
