package bridge

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

type object = map[string]any

// fieldsOf returns a result's structured content, which is nil unless it is an object.
func fieldsOf(result *mcp.CallToolResult) object {
	fields, _ := result.StructuredContent.(object)
	return fields
}

func errorCode(result *mcp.CallToolResult) fault.Code {
	problem, _ := fieldsOf(result)["error"].(object)
	code, _ := problem["code"].(string)
	return fault.Code(code)
}

// payment holds the fields of a payment result that the bridge reads.
type payment struct{ status, id, approvalURL string }

// paymentIn finds a payment that is the whole result, or its "payment" member.
func paymentIn(result *mcp.CallToolResult) (p payment) {
	fields := fieldsOf(result)
	if nested, ok := fields["payment"].(object); ok {
		fields = nested
	}
	p.status, _ = fields["status"].(string)
	p.id, _ = fields["paymentId"].(string)
	p.approvalURL, _ = fields["approvalUrl"].(string)
	return p
}

// resultOf gives the same JSON as structured content and as text, as the instance does.
func resultOf(fields object) *mcp.CallToolResult {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // A model copies links from this text.
	_ = encoder.Encode(fields)   // They came from JSON, or are strings.
	return &mcp.CallToolResult{
		Content:           []mcp.Content{&mcp.TextContent{Text: string(bytes.TrimSpace(text.Bytes()))}},
		StructuredContent: fields,
		IsError:           fields["error"] != nil,
	}
}

func failure(err error) *mcp.CallToolResult { return resultOf(object{"error": problemOf(err)}) }

// problemOf includes the text of an unexpected error, which arose on the user's own computer.
func problemOf(err error) edge.Problem {
	if refused, ok := errors.AsType[*refusalError](err); ok {
		return refused.Problem
	}
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return edge.ProblemOf(known)
	}
	if errors.Is(err, errUnanswered) {
		return edge.ProblemOf(fault.New(fault.UpstreamFailed, "The connection to the instance broke before it answered. If the call changes something, check whether it did before repeating it."))
	}
	return edge.ProblemOf(fault.New(fault.UpstreamFailed, "The call did not go through, and nothing was done: %v.", err))
}
