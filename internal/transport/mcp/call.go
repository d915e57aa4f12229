package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/transport/api"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

// callTool runs the operation that the request names, whether or not it is listed to the caller.
func (e *endpoint) callTool(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	ctx, caller := requestOf(ctx)
	op := e.API.Operation(request.Params.Name)
	if op == nil || !op.OverMCP() {
		message := fmt.Sprintf("There is no tool %.64q. tools/list names them, and api_list_operations the other operations.", redact.Text(request.Params.Name))
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: message}
	}
	started := time.Now()
	call := toolCall{e, caller, op, request}
	outcome, err := call.run(ctx)
	if err != nil {
		return nil, err
	}
	e.log(ctx, "tool call", op, caller, outcome, time.Since(started))
	return call.result(outcome), nil
}

// toolCall is one tools/call request.
type toolCall struct {
	*endpoint
	caller  *access.Caller
	op      *api.Operation
	request *sdk.CallToolRequest
}

func (c toolCall) arguments() (api.Arguments, error) {
	return api.ParseArguments(c.request.Params.Arguments)
}

func toolResult(outcome api.Outcome) *sdk.CallToolResult {
	content := []sdk.Content{&sdk.TextContent{Text: string(outcome.JSON)}}
	if media := outcome.Media(); media != nil && media.IsImage {
		content = append(content, &sdk.ImageContent{MIMEType: media.MIMEType, Data: media.Data})
	} else if media != nil {
		content = append(content, &sdk.AudioContent{MIMEType: media.MIMEType, Data: media.Data})
	}
	return &sdk.CallToolResult{
		Content:           content,
		StructuredContent: json.RawMessage(outcome.JSON),
		IsError:           outcome.Problem != nil,
	}
}

// log omits arguments, results and error messages, which may hold private text.
func (e *endpoint) log(ctx context.Context, what string, op *api.Operation, caller *access.Caller, outcome api.Outcome, took time.Duration) {
	level, summary, paid := slog.LevelInfo, "OK", outcome.Payment()
	if outcome.Problem != nil {
		summary = string(outcome.Problem.Code)
	} else if paid != nil {
		summary = string(paid.Status)
	}
	attrs := []slog.Attr{
		slog.String("tool", op.ID),
		slog.String("outcome", summary),
		slog.String("via", string(caller.Via)),
		slog.String("accountId", caller.AccountID),
		slog.String("connectionId", caller.ConnectionID),
		slog.Float64("durationMs", float64(took.Microseconds())/1000),
	}
	if paid != nil && paid.PaymentID != "" {
		attrs = append(attrs, slog.String("paymentId", paid.PaymentID))
	}
	if summary == string(fault.Internal) {
		level, attrs = slog.LevelError, append(attrs, slog.String("error", outcome.Cause.Error()))
	}
	e.API.Log.LogAttrs(ctx, level, what, attrs...)
	edge.MarkLogged(ctx)
}
