package bridge

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	catalog "github.com/satchel-mcp/satchel/internal/transport/mcp"
	"github.com/satchel-mcp/satchel/local/bridge/signin"
)

const paymentUnansweredMessage = "The connection to the instance broke before it answered, so this payment may have been made. " +
	"Do not pay again, and do not fetch a new invoice for it. Check with wallet_list_payments, and then wallet_payment_status."

// callInstance passes a call on, first getting a connection if it needs one.
func (b *bridge) callInstance(ctx context.Context, r *mcp.CallToolRequest) (mcp.Result, error) {
	l, err := b.clientFor(ctx, r.ClientInfo())
	if err != nil {
		return failure(err), nil
	}
	if paymentID, resumed := strings.CutPrefix(r.Params.RequestState, approvalState); resumed {
		return b.awaitApproval(ctx, r, l, payment{id: paymentID}, nil), nil
	}

	var result *mcp.CallToolResult
	call := toolCall(r.Params.Name, r.Params.Arguments, &result)
	if err = l.do(ctx, call); errors.Is(err, signin.ErrSignedOut) {
		// Try the public endpoint first, unless this call has already done so and is resuming.
		if r.Params.RequestState != consentState {
			if err := l.public.do(ctx, "", call); err != nil {
				return errorToHost(err)
			}
			// A card in an old chat calls unasked, which is no reason to show a consent page.
			if errorCode(result) != fault.Unauthenticated || r.Params.Meta[catalog.CardCallKey] != nil {
				return result, nil
			}
		}
		if early := b.connect(ctx, r, l); early != nil {
			return early, nil
		}
		err = l.do(ctx, call)
	}

	spends := b.maySpend(r.Params.Name)
	switch {
	case spends && errors.Is(err, errUnanswered):
		return resultOf(object{"status": "UNKNOWN", "message": paymentUnansweredMessage}), nil
	case err != nil:
		return errorToHost(err)
	}
	if paid := paymentIn(result); spends && paid.status == awaitingApproval && strings.HasPrefix(paid.approvalURL, l.client.Origin+"/") {
		return b.awaitApproval(ctx, r, l, paid, result), nil
	}
	return result, nil
}

// maySpend is also true of an unknown tool, which a newer instance may have.
func (b *bridge) maySpend(name string) bool {
	spends, known := b.preview.Spends[name]
	return spends || !known
}

// toolCall returns the request that calls a tool and leaves its answer in result.
func toolCall(name string, arguments json.RawMessage, result **mcp.CallToolResult) sessionRequest {
	return func(ctx context.Context, session *mcp.ClientSession) error {
		params := &mcp.CallToolParams{Name: name}
		if len(arguments) > 0 {
			params.Arguments = arguments
		}
		answer, err := session.CallTool(ctx, params)
		if err == nil {
			// The other fields, such as _meta, belong to the session with the instance.
			*result = &mcp.CallToolResult{Content: answer.Content, StructuredContent: answer.StructuredContent, IsError: answer.IsError}
		}
		return err
	}
}

// errorToHost passes on the instance's protocol errors as such, and makes any other
// a tool error, which the model gets to read.
func errorToHost(err error) (mcp.Result, error) {
	if rejected, ok := err.(*jsonrpc.Error); ok { //nolint:errorlint // A wrapped one is the library's own.
		return nil, rejected
	}
	return failure(err), nil
}
